"""A run's identity: all that decides its result, and nothing else."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lipschitz.config.run_settings import RunSettings
from lipschitz.config.syntax import Reference, render, transform

# Raise this when a release changes what a run computes, so that no older run is reused.
NUMERICS_REVISION = 1

# These change a run's length, its records or its rounding. A run can go on under other values.
INCIDENTAL = {
    *("Training.steps", "Training.log_every", "Training.evaluate_every"),
    *("Training.checkpoint_every", "Training.devices", "Training.xla"),
    *("Training.allow_critic_batch_norm", "Evaluation.batch_size"),
}

# An option that a later release adds goes here, with the value at which it changes nothing.
NEUTRAL: dict[str, Any] = {
    "Evaluation.features": None,
    "Evaluation.metrics": [],
    "Training.critic_warmup": None,
    "Training.loss": Reference("Wasserstein"),
}


def identity(recipe: RunSettings, seed: int, distinctions: Mapping[str, Any]) -> str:
    """Returns a short hash.

    Args:
        recipe: The run's settings.
        seed: Its seed.
        distinctions: Values that count even if they are incidental, because the study varies them.
    """
    values = {
        key: value
        for key, value in recipe.values.items()
        if key not in INCIDENTAL and (key not in NEUTRAL or value != NEUTRAL[key])
    }
    data = recipe.part("Training.data")  # its files count through the data's own digest
    content = {
        "revision": NUMERICS_REVISION,
        "seed": seed,
        "values": {
            key: render(transform(value, _unnamed if key in data else _by_content))
            for key, value in values.items()
        },
        "distinctions": {
            key: render(transform(value, _named))
            for key, value in distinctions.items()
            if key not in values or transform(value, _unnamed) != value
        },
        "data": recipe.dataset().digest,
        "code": {name: source.code for name, source in recipe.sources().items()},
    }
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def fingerprint(recipe: RunSettings) -> str:
    """Returns a hash that two hosts share only if they would do just the same."""
    return identity(recipe, 0, recipe.values)


def _unnamed(value: Any) -> Any:
    return "file" if isinstance(value, Path) else value


def _named(value: Any) -> Any:
    return value.name if isinstance(value, Path) else value


def _by_content(value: Any) -> Any:
    """A file or a folder counts by what it holds, wherever it lies."""
    if not isinstance(value, Path):
        return value
    paths = [path for path in [value, *sorted(value.rglob("*"))] if path.is_file()]
    return [_digest(path, path.stat().st_mtime_ns) for path in paths]


@functools.cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
