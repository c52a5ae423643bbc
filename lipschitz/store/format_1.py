"""Reads the run.json of format 1, in which one hash covered both training and scoring.

Nothing here may follow later changes to the package: it describes files that are already written.
"""

from collections.abc import Mapping
from typing import Any

from lipschitz.measures import Measure, share

_W1 = "The exact Wasserstein-1 distance between generated and held-out examples."
MEASURES = {
    measure.name: measure
    for measure in (
        Measure("w1", "W1", least=0, meaning=_W1),
        Measure("frechet_distance", "Fr\N{LATIN SMALL LETTER E WITH ACUTE}chet distance", least=0),
        Measure("kernel_distance", "kernel distance"),
        Measure("sliced_wasserstein", "sliced Wasserstein", least=0),
        Measure("classifier_score", "classifier score", lower_is_better=False, least=1),
        share("precision", "precision", lower_is_better=False),
        share("recall", "recall", lower_is_better=False),
        Measure("gradient_cosine", "gradient cosine", lower_is_better=False, least=-1, most=1),
        Measure("gap_error", "relative error of the gap", least=0),
        Measure("modes_covered", "modes covered", lower_is_better=False, least=0),
        share("high_quality_share", "high-quality share", lower_is_better=False),
    )
}
DIAGNOSTICS = (
    *("generator_reach", "gap_ratio", "true_w1"),
    *("lipschitz_lower", "lipschitz_upper", "critic_weights_at_limit"),
)
# The settings that the hash left out: some always, and some at one value.
UNHASHED = (
    *("Training.steps", "Training.log_every", "Training.evaluate_every"),
    *("Training.checkpoint_every", "Training.devices", "Training.xla"),
    *("Training.allow_critic_batch_norm", "Evaluation.batch_size"),
)
NEUTRAL = {
    "Evaluation.features": "None",
    "Evaluation.metrics": "[]",
    "Training.critic_warmup": "None",
    "Training.loss": "@Wasserstein()",
}


def stamp(column: str) -> str:
    """Returns the stamp of a measure that a run of format 1 logged."""
    return f"format 1: {column}"


def upgraded(record: dict[str, Any], settings: Mapping[str, str]) -> dict[str, Any]:
    """Returns a record in today's form. `settings` are those of the run's gin file."""
    if not (data := record.get("data")):
        return record | {"data": None}
    own = [Measure(name, *fields) for name, fields in data.get("measures", {}).items()]
    diagnostics = [Measure(name, name, ranks=False) for name in DIAGNOSTICS]
    scoring = {
        "split": settings.get("Evaluation.split", "test").strip("'"),
        "examples": data["scored"],
        "features": data["features"] or None,
    }
    return record | {
        "no_bound": data.get("no_bound", ""),
        "limits_weights": "WeightClipping" in repr(settings)
        or not record.get("metrics", {}).get("penalty"),
        "settings": {
            key: text
            for key, text in settings.items()
            if not key.startswith(("Study.", "Evaluation.", *UNHASHED)) and NEUTRAL.get(key) != text
        },
        "logged": [
            scoring | {"stamp": stamp(measure.name), "measures": [vars(measure)]}
            for measure in (*MEASURES.values(), *own, *diagnostics)
        ],
    }
