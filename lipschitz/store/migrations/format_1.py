"""From format 1 to 2. In format 1, one hash covered both a run's training and its scoring."""

import ast
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lipschitz.measures import Measure, share
from lipschitz.store import code, files
from lipschitz.store.migrations.old_defaults import spelt_out
from lipschitz.store.migrations.old_run import OldRun, Settings, distinctions, module_name, subsets

Json = dict[str, Any]

_W1 = "The exact Wasserstein-1 distance between generated and held-out examples."
_OF_SAMPLES = ("Evaluation.split", "Evaluation.samples")
# The measures, as format 2 groups them into scorings, each with the settings that decide it.
_SCORINGS: list[tuple[tuple[str, ...], list[Measure]]] = [
    (_OF_SAMPLES, [Measure("w1", "W1", least=0, meaning=_W1)]),
    (
        (*_OF_SAMPLES, "Evaluation.features"),
        [
            Measure(
                "frechet_distance", "Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet distance", least=0
            ),
            Measure("kernel_distance", "kernel distance"),
            share("precision", "precision", lower_is_better=False),
            share("recall", "recall", lower_is_better=False),
            Measure("classifier_score", "classifier score", lower_is_better=False, least=1),
            Measure("sliced_wasserstein", "sliced Wasserstein", least=0),
        ],
    ),
    (
        _OF_SAMPLES,
        [
            Measure("modes_covered", "modes covered", lower_is_better=False, least=0),
            share("high_quality_share", "high-quality share", lower_is_better=False),
        ],
    ),
    (_OF_SAMPLES, [share("generator_reach", "reach", lower_is_better=False, ranks=False)]),
    (
        ("Evaluation.split",),
        [
            Measure("gradient_cosine", "gradient cosine", lower_is_better=False, least=-1, most=1),
            Measure("gap_error", "relative error of the gap", least=0),
            Measure("gap_ratio", "gap / W1", ranks=False),
            Measure("true_w1", "true W1", ranks=False),
        ],
    ),
    (
        ("Evaluation.split",),
        [
            Measure("lipschitz_lower", "steepest slope found", ranks=False),
            Measure("lipschitz_upper", "Lipschitz bound", ranks=False),
            Measure("critic_weights_at_limit", "share of weights at the limit", ranks=False),
        ],
    ),
]
# The settings that the hash left out: some always, and some at one value.
_UNHASHED = (
    *("Training.steps", "Training.log_every", "Training.evaluate_every"),
    *("Training.checkpoint_every", "Training.devices", "Training.xla"),
    *("Training.allow_critic_batch_norm", "Evaluation.batch_size"),
)
_NEUTRAL = {
    "Evaluation.features": "None",
    "Evaluation.metrics": "[]",
    "Training.critic_warmup": "None",
    "Training.loss": "@Wasserstein()",
}
_HASHED_IF_SCOPED = ("Training.steps", "Training.devices")


def manifest(content: Json, study: Path) -> Json:
    """The plan asked for just the scores that each run logged."""
    runs = []
    for run in content["runs"]:
        stamps = []
        with contextlib.suppress(OSError, files.DamagedError, KeyError, TypeError):
            stored = files.read_json(study / run["run"] / "run.json", dict)
            upgraded = stored if "logged" in stored else record(stored, study / run["run"])
            stamps = [scoring["stamp"] for scoring in upgraded["logged"]]
        runs.append(run | {"stamps": stamps})
    return content | {"format": 2, "runs": runs, "settings": gin_text(content["settings"])}


def gin_text(text: str) -> str:
    """Spells out the two settings whose defaults have changed."""
    defaults = {"Study.select_by": "'w1'"}
    if "@FileData()" in text:
        defaults["FileData.scaling"] = "'standard'"
    return spelt_out(text, defaults)


def checkpoint(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A checkpoint had no copy of the log."""
    return dict.fromkeys(["log", "log_stamps"], np.zeros(0, np.uint8)) | arrays


def record(content: Json, path: Path) -> Json:
    """Gives a run the name of its training, and each of its scorings a stamp."""
    if not (data := content.get("data")):
        return content | {"data": None, "logged": []}
    run = OldRun(path)
    hashed = {
        key: text
        for key, text in run.settings.items()
        if not key.startswith("Study.") and key not in _UNHASHED and _NEUTRAL.get(key) != text
    }
    scoring = run.part({key: x for key, x in hashed.items() if key.startswith("Evaluation.")})
    training = {key: text for key, text in hashed.items() if key not in scoring}
    identity = ""
    with contextlib.suppress(SyntaxError, ValueError):  # of source that is damaged
        for varied in run.possibly_varied(content["replicas"]):
            if _has_its_name(run, hashed, varied, data["digest"]):
                identity = run.identity(training, varied, data["digest"])
                break
    return content | {
        "identity": identity,
        "no_bound": data.get("no_bound", ""),
        "limits_weights": "WeightClipping" in repr(training)
        or not content.get("metrics", {}).get("penalty"),
        "settings": distinctions(training, {}),
        "logged": list(_scorings(run, data, content.get("metrics") or _logged_columns(path))),
    }


def _has_its_name(run: OldRun, hashed: Settings, varied: Settings, digest: str) -> bool:
    """Whether these settings, with the files as they are now, give its folder's hash."""
    content = {
        "revision": 1,
        "seed": run.seed,
        "values": run.by_content(hashed),
        "data": digest,
        "code": {module_name(path): ast.unparse(code.parse(x)) for path, x in run.sources.items()},
    }
    scoped = [(key, run.settings[key]) for key in _HASHED_IF_SCOPED if key in run.settings]
    hashes = (
        code.short_hash(content | {"distinctions": distinctions(dict(own) | varied, hashed)})
        for own in subsets(scoped)
    )
    return any(f"-{digits}" in run.path.name for digits in hashes)


def _logged_columns(path: Path) -> list[str]:
    return files.text_or_nothing(path / "metrics.csv").partition("\n")[0].split(",")


def _scorings(run: OldRun, data: Json, columns: Any) -> Iterator[Json]:
    """Yields the scorings of which the run has some of `columns`."""
    groups = [
        ({key: run.settings.get(key, "") for key in keys}, measures)
        for keys, measures in _SCORINGS
        if any(measure.name in columns for measure in measures)
    ]
    references = re.findall(r"@[\w.]+\(\)", run.settings.get("Evaluation.metrics", ""))
    for place, (name, fields) in enumerate(data.get("measures", {}).items()):
        settings = {key: run.settings.get(key, "") for key in _OF_SAMPLES}
        settings["Evaluation.metrics"] = "".join(references[place : place + 1])
        groups.append((settings, [Measure(name, *fields)]))
    for roots, measures in groups:
        settings = run.part(roots)
        content = {
            "revision": 1,
            "measures": [(measure.name, measure.sign) for measure in measures],
            "values": run.by_content(settings),
            "code": {},
        }
        with contextlib.suppress(SyntaxError, ValueError):
            content["code"] = run.code(settings)
        yield {
            "stamp": code.short_hash(content),
            "measures": [vars(measure) for measure in measures],
            "settings": distinctions(settings, {}),
            "split": settings["Evaluation.split"].strip("'") or "test",
            "examples": data["scored"] if "Evaluation.samples" in roots else 0,
            "features": (data["features"] or None) if "Evaluation.features" in roots else None,
        }
