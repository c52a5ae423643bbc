"""Runs a loop in StableHLO through JAX's PJRT client. All of JAX's private parts are used here.

An audit's bundle holds a copy of this file, so it imports nothing but JAX and NumPy.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import backend

# JAX has no public way to run a foreign program on several replicas. These releases were tried.
OLDEST = (0, 7)
NEWEST = (0, 10)
_PLATFORMS = {"cpu": "cpu", "gpu": "cuda", "tpu": "tpu"}
_ALIAS = re.compile(r"parameter_number = (\d+) : i64\}, output_index = array<i64(?:: (\d+))?>")


def require_known_version() -> None:
    """Raises RuntimeError unless this JAX is one whose private parts are known."""
    if not OLDEST <= jax.__version_info__[:2] <= NEWEST:
        wanted = f"jax>={OLDEST[0]}.{OLDEST[1]},<{NEWEST[0]}.{NEWEST[1] + 1}"
        raise RuntimeError(f"This is JAX {jax.__version__}. Run: pip install '{wanted}'")


def configure(kinds: Collection[str], cpu_devices: int) -> None:
    """Keeps JAX from claiming other kinds of device. Call it before JAX is first used."""
    jax.config.update("jax_platforms", ",".join(_PLATFORMS[kind] for kind in sorted(kinds)))
    jax.config.update("jax_num_cpu_devices", cpu_devices)


def devices(kind: str | None = None) -> list[Any]:
    """Returns this host's devices of a kind, or of the best kind that it has."""
    jax.config.update("jax_enable_x64", True)  # The clocks are 64-bit integers.
    return jax.local_devices(backend=kind)


class Loop:
    """A compiled loop with a replica on each of some devices, and the values of its variables.

    The program takes stacks of batches, two counts and then the values, and returns those of the
    values that it has changed.
    """

    def __init__(self, text: str, values: Sequence[np.ndarray], devices: Sequence[Any]) -> None:
        self._devices = list(devices)
        mesh = jax.sharding.Mesh(np.array(devices), ["replicas"])
        self._sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
        self._program = devices[0].client.compile_and_load(text, self._devices, _options(devices))
        self._replaced = {int(result or 0): int(given) for given, result in _ALIAS.findall(text)}
        self._values = list(map(self._on_each, values))

    def __call__(self, feed: Sequence[np.ndarray], steps: int, updates: int) -> None:
        """Starts the program. Each replica gets its share of the global batches in `feed`."""
        shares = (np.split(stack, len(self._devices), axis=1) for stack in feed)
        counts = np.array([steps, updates], np.int32)
        given = [*map(self._dealt, shares), *map(self._on_each, counts)]
        results = self._program.execute_sharded(given + self._values)
        for number, parts in enumerate(results.disassemble_into_single_device_arrays()):
            self._values[self._replaced[number] - len(given)] = self._joined(parts)

    def read(self, place: int, replica: int = 0) -> np.ndarray:
        """Returns a copy of one of the values, once the program has ended."""
        return np.array(self._values[place].addressable_data(replica))

    def write(self, place: int, value: Any) -> None:
        """Replaces one of the values."""
        old = self._values[place]
        self._values[place] = self._on_each(np.asarray(value, old.dtype).reshape(old.shape))

    def _on_each(self, value: np.ndarray) -> jax.Array:
        # The program overwrites its values, and on the CPU JAX may use an array's own memory.
        return self._dealt([np.array(value) for _ in self._devices])

    def _dealt(self, parts: Sequence[np.ndarray]) -> jax.Array:
        return self._joined(jax.device_put(list(parts), self._devices))

    def _joined(self, parts: Sequence[jax.Array]) -> jax.Array:
        """JAX takes the parts for copies of each other, but hands each replica its own."""
        return jax.make_array_from_single_device_arrays(parts[0].shape, self._sharding, parts)


def compile_only(text: str, devices: Sequence[Any]) -> Any:
    """Compiles a program with a replica for each device. They may be those of an absent TPU."""
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client

    with mlir.make_ir_context():
        try:
            module = mlir.ir.Module.parse(text)
        except mlir.ir.MLIRError as error:
            raise RuntimeError(str(error)) from None
        listed = xla_client.DeviceList(tuple(devices))
        return devices[0].client.compile(module, listed, _options(devices))


def _options(devices: Sequence[Any]) -> Any:
    assignment = np.array([[device.id] for device in devices])
    return backend.get_compile_options(len(devices), 1, device_assignment=assignment)
