"""Two hashes for a run: one of all that decides its weights, and one for each of its scorings."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lipschitz.config import catalogue
from lipschitz.config.dependencies import Dependencies, dependencies
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import RunSettings, in_effect, own_names
from lipschitz.config.syntax import leaves, portable, references, render, transform
from lipschitz.effects import Affects
from lipschitz.evaluation.evaluator import OwnMetric
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import Scoring
from lipschitz.store import files
from lipschitz.store.code import code_in_use, short_hash

# Raise this when a release changes what training computes, so that no older run is reused.
NUMERICS_REVISION = 1


def scoring_values(settings: RunSettings, scorer: Scorer) -> dict[str, Any]:
    """Returns the settings that decide a scorer's values."""
    keys = [f"Evaluation.{name}" for name in scorer.settings]
    values = {key: settings.values[key] for key in keys}
    if isinstance(scorer, OwnMetric) and isinstance(values["Evaluation.metrics"], list):
        values["Evaluation.metrics"] = values["Evaluation.metrics"][scorer.index]
    values |= in_effect(settings.values, references(values))
    return {key: x for key, x in values.items() if not catalogue.parameter(key).is_neutral(x)}


class Identities:
    """Hashes the runs of an experiment. It reads each file and each module once."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        # What the code reads once the runs are under way must not change their names.
        self._plugins = experiment.plugins.copy()
        self.digests = functools.cache(files.digests)
        self._code = functools.cache(lambda texts, names: code_in_use(dict(texts), names))

    def training(self, settings: RunSettings, varied: Mapping[str, Any]) -> dict[str, Any]:
        """Returns all that decides a run's weights, apart from its seed.

        Args:
            settings: The run's.
            varied: Values by which the study tells runs apart. They count whatever they affect.
        """
        values, data = settings.affecting(Affects.TRAINING), settings.part("Training.data")
        # The data's files count through the data's own digest.
        unnamed = transform(data, lambda x: "file" if isinstance(x, Path) else x)
        return {
            "revision": NUMERICS_REVISION,
            "values": self.by_content({key: unnamed.get(key, x) for key, x in values.items()}),
            "distinctions": portable(
                {key: x for key, x in varied.items() if key not in values or _has_path(x)}
            ),
            "data": self._experiment.datasets.of(settings).digest,
            "code": self.code(values),
            **self.dependencies(values).content(),
        }

    def scoring(self, settings: RunSettings, scorer: Scorer) -> Scoring:
        """Returns what a scorer measures and under which settings, with their hash."""
        values = scoring_values(settings, scorer)
        content = {
            "revision": scorer.revision,
            "measures": [(measure.name, measure.sign) for measure in scorer.measures],
            "values": self.by_content(values),
            "code": self.code(values),
            **self.dependencies(values).content(),
        }
        return Scoring(
            stamp=short_hash(content),
            measures=scorer.measures,
            settings=portable(values),
            split=scorer.evaluation.split,
        )

    def by_content(self, values: Mapping[str, Any]) -> dict[str, str]:
        """Returns values as gin text. A file or a folder counts by what it holds."""

        def content(value: Any) -> Any:
            return self.digests(value) if isinstance(value, Path) else value

        return {key: render(transform(value, content)) for key, value in values.items()}

    def files(self, settings: RunSettings) -> dict[Path, list[str]]:
        """Returns the digests, as they enter the hashes, of the files that a worker will read."""
        named = {path: self.digests(path) for path in settings.files}
        return named | self.dependencies(settings.values).files

    def dependencies(self, values: Mapping[str, Any]) -> Dependencies:
        """Returns the modules, files and packages that the user's code for some settings uses."""
        return dependencies(self._plugins, values)

    def code(self, values: Mapping[str, Any], texts: Mapping[str, str] | None = None) -> Any:
        """Returns the user's code that some settings use, as it is now or as `texts` have it."""
        current = self._plugins.texts(values)
        chosen = current if texts is None else {path: texts.get(path, "") for path in current}
        names = {getattr(catalogue.target(name), "__name__", "") for name in own_names(values)}
        return self._code(tuple(chosen.items()), frozenset(names))


def _has_path(value: Any) -> bool:
    return any(isinstance(leaf, Path) for leaf in leaves(value))
