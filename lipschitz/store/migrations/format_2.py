"""From format 2 to 3. Format 2 stored real examples, and the values of single rows in a scaling."""

import contextlib
import itertools
import math
import operator
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from lipschitz.data import pooling, summary
from lipschitz.data.space import Space
from lipschitz.store.migrations.old_defaults import spelt_out
from lipschitz.store.migrations.old_run import OldRun

Json = dict[str, Any]

_PUBLIC = {
    *("@Digits()", "@FashionMnist()", "@EightGaussians()", "@TwentyFiveGaussians()"),
    *("@SwissRoll()", "@Dirac()", "@PointMasses()", "@Funnels()"),
}
_AIMLESS = {"@R1()", "@R2()", "@R1R2()", "@Constraint()"}
_KINDS = {
    "@WeightClipping()": "clipping",
    "@GradientPenalty()": "penalty",
    "@OneSidedGradientPenalty()": "penalty",
    "@Dragan()": "penalty",
    "@AdaptiveGradientPenalty()": "penalty",
    "@SpectralNormalization()": "normalization",
    "@GradientNormalization()": "normalization",
    "@BjorckGroupSort()": "normalization",
}
_REAL = ("real", "nearest", "fake")  # the last is a known pair's, and may be a blurred copy
_WHOLE_RANGES = ((0, 255), (0, 65535))
_MARK = "# Written by lipschitz, in format 3.\n"


def manifest(content: Json) -> Json:
    """Marks the trials that widening added, and completes the gin text."""
    return content | {
        "format": 3,
        "runs": _with_widening(content["runs"]),
        "baselines": {label: [folder] for label, folder in content.get("baselines", {}).items()},
        "settings": gin_text(content["settings"]),
    }


def _with_widening(runs: list[Json]) -> list[Json]:
    """A plan lists its trials round by round, and within a round arm by arm.

    So the points of an arm's first unbroken stretch are those of its first round. With one arm, one
    condition and one seed the stretch never breaks, and all its trials count as first ones.
    """
    cell = operator.itemgetter("condition", "arm")
    first: dict[tuple[str, str], list[Json]] = {}
    for key, stretch in itertools.groupby((x for x in runs if x["phase"] == "tune"), cell):
        first.setdefault(key, [run["swept"] for run in stretch])
    return [
        run | {"is_widened": cell(run) in first and run["swept"] not in first[cell(run)]}
        for run in runs
    ]


def gin_text(text: str) -> str:
    """Spells out the settings whose defaults have changed, below the lines that it has."""
    defaults = {"Study.split_by_seed": "False", "Training.average_warmup": "False"}
    if "@FileData()" in text:
        defaults["FileData.rules"] = "False"
    return spelt_out(text, defaults) + _MARK


def record(content: Json, path: Path) -> Json:
    """Adds the files that the run read, its constraint's aim, and what its data gives away."""
    if not (data := content.get("data")):
        return content | {"format": 3}
    settings = content.get("settings", {})
    is_public = settings.get("Blurred.data", settings.get("Training.data")) in _PUBLIC
    space = data["space"] | {"is_pooled": is_public or _is_pooled(data["space"])}
    constraint = settings.get("Training.constraint")
    return content | {
        "format": 3,
        "lipschitz_constant": None if constraint in _AIMLESS else 1.0,
        "constraint_kind": _KINDS.get(constraint, ""),
        "data": data | {"is_public": is_public, "space": space},
        "inputs": _inputs(content, OldRun(path)),
    }


def _is_pooled(space: Json) -> bool:
    if space["kind"] == "table":
        # Its bounds and quantiles were exact, and its categories may be people's names.
        return not any(x["bounds"] or x["categories"] for x in space.get("encodings", ()))
    (middle,) = space["offset"]
    (reach,) = space["scale"]
    ends = (middle - reach, middle + reach)
    return ends in _WHOLE_RANGES or np.allclose(pooling.rounded_range(*ends), ends, 1e-12, 0)


def _inputs(content: Json, run: OldRun) -> dict[str, list[str]]:
    training = {key: run.settings.get(key, "") for key in content.get("settings", {})}
    inputs = run.inputs(training, unchanged=False)
    if not any(inputs.values()):
        return inputs
    with contextlib.suppress(SyntaxError, ValueError):  # of source that is damaged
        for varied in run.possibly_varied(content["replicas"]):
            if run.identity(training, varied, content["data"]["digest"]) == content["identity"]:
                return run.inputs(training, unchanged=True)
    return inputs


def baseline_file(folder: Path, stem: str) -> Path:
    """A baseline was fitted once, so one file stands for every seed."""
    return folder / f"{stem}.json"


def snapshot(arrays: dict[str, np.ndarray], space: Space) -> dict[str, np.ndarray]:
    """Puts counts in the place of the real examples."""
    if "real" not in arrays:
        return arrays
    kept = {name: array for name, array in arrays.items() if name not in _REAL}
    if "surface_corners" in kept:  # which followed from the outermost real examples
        corners = kept["surface_corners"]
        side = float(np.ptp(corners, axis=0).min()) or 1.0
        kept["surface_corners"] = corners.round(2 - math.floor(math.log10(side)))
    real = arrays["real"] if "samples" in arrays else space.to_data(arrays["real"])
    return kept | summary.summarise(real, space)


def has_real_examples(path: Path) -> bool:
    """Whether a snapshot's file holds any."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "real.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False
