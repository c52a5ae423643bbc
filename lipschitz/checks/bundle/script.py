"""Runs this bundle's training loops on JAX's first device, and compares them with a CPU's results.

Usage: python FILE.zip. It needs JAX and NumPy, and exits with 0 if all agree, or else with 1.
"""

import io
import json
import os
import sys
import time
import zipfile
from typing import Any

import numpy as np

_SIDE = 128
_TIMED_SECONDS = 1


def main() -> int:
    """Prints a line for each program, and the verdict."""
    os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")  # libtpu would ask a cloud's metadata server
    with zipfile.ZipFile(sys.argv[0]) as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    contents = json.loads(files["contents.json"])
    for name, value in _tpu_variables().items():
        os.environ.setdefault(name, value)
    import pjrt  # type: ignore[import-not-found]

    pjrt.require_known_version()
    device = pjrt.devices()[0]
    print(f"{device.device_kind}, with JAX {pjrt.jax.__version__}")
    passed = True
    for program in contents["programs"]:
        with np.load(io.BytesIO(files[program["arrays"]])) as stored:
            arrays = dict(stored)
        values = [arrays[f"value {place}"] for place in range(program["values"])]
        loop = pjrt.Loop(files[program["text"]].decode(), values, [device])
        # Only the first batches are stored. The timed calls use them again and again.
        feed = [np.resize(arrays[f"feed {name}"], shape) for name, shape in program["feed"]]
        limit = _tolerance(contents["tolerance"], pjrt.jax, device, program["products"])
        errors = {x["name"]: _error(loop, feed, values, arrays, x) for x in program["results"]}
        failed = [
            x["name"] for x in program["results"] if not errors[x["name"]] <= _limit(x, limit)
        ]
        speed = _steps_a_second(loop, feed, values, program)
        verdict = f"MISMATCH in {', '.join(failed)}" if failed else "agrees"
        print(
            f"{program['name']}: {verdict}. The largest error is {np.max([*errors.values()]):.1e} "
            f"at a tolerance of {limit:.1e}. {speed:,.1f} steps a second."
        )
        passed = passed and not failed
    print("Passed." if passed else "Failed.")
    return 0 if passed else 1


def _tpu_variables() -> dict[str, str]:
    """Describes this machine's TPU, if it has one, as the metadata server would have."""
    import tpu_host  # type: ignore[import-not-found]

    return tpu_host.environment()


def _tolerance(rule: dict[str, float], jax: Any, device: Any, dtype: str) -> float:
    """Returns a multiple of the error of one product of matrices on the device."""
    left, right = np.random.RandomState(0).normal(size=(2, _SIDE, _SIDE))
    operands = (jax.device_put(x, device).astype(dtype) for x in (left, right))
    error = _relative_error(np.asarray(jax.numpy.matmul(*operands), np.float64), left @ right)
    return min(max(rule["least"], rule["amplification"] * error), rule["most"])


def _limit(result: dict[str, Any], tolerance: float) -> float:
    """An update is far smaller than the weights in which it is rounded, and so may differ more."""
    return max(min(result["allowance"] * tolerance, result["most"]), tolerance)


def _error(loop: Any, feed: list, values: list, arrays: dict, result: dict[str, Any]) -> float:
    """Makes a step from the stored values, and compares the change of some of them."""
    _restart(loop, values)
    loop(feed, 1, result["updates"])
    changes = [np.ravel(loop.read(place) - values[place]) for place in result["places"]]
    compared = arrays[f"compared {result['name']}"]
    return _relative_error(np.concatenate(changes)[compared], arrays[result["name"]])


def _steps_a_second(loop: Any, feed: list, values: list, program: dict[str, Any]) -> float:
    _restart(loop, values)
    most = max(len(feed[0]) // program["updates"], 1)
    done = 0
    began = time.perf_counter()
    while time.perf_counter() - began < _TIMED_SECONDS:
        steps = min(done + 1, most)
        loop(feed, steps, program["updates"])
        loop.read(program["results"][0]["places"][0])  # which waits for the device
        done += steps
    return done / (time.perf_counter() - began)


def _restart(loop: Any, values: list) -> None:
    for place, value in enumerate(values):
        loop.write(place, value)


def _relative_error(value: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(value - truth) / (np.linalg.norm(truth) or 1e-30))


if __name__ == "__main__":
    sys.exit(main())
