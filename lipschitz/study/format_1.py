"""Recognises the runs that format 1 stored, and which of their scores still hold.

Such a run's folder is named by one hash of its training and its scoring together. So the hash is
made again from a job's training and from the scoring that the folder's own gin file gives.
"""

import ast
import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lipschitz.config import code
from lipschitz.config.syntax import owner, portable
from lipschitz.config.variant import Variant
from lipschitz.effects import Affects
from lipschitz.evaluation.evaluator import OwnMetric
from lipschitz.evaluation.scorer import Scorer
from lipschitz.store import format_1
from lipschitz.store.run_folder import RunFolder
from lipschitz.study.identity import Identities, scoring_values, short_hash

_SCOPED = ("Training.steps", "Training.devices")  # these counted where an arm had its own


@dataclasses.dataclass(frozen=True)
class _Past:
    """What the hash of some stored runs held beside their training, as gin text and as source."""

    scoring: dict[str, str]
    scoped: dict[str, str]
    sources: dict[str, str]


class OldRuns:
    """The runs of format 1 in a study's folder."""

    def __init__(self, folders: Mapping[str, RunFolder], identities: Identities) -> None:
        self._identities = identities
        self._named: dict[str, list[str]] = collections.defaultdict(list)
        self._past_of = {run: self._read(folder) for run, folder in folders.items()}
        self._pasts: dict[str, dict[str, _Past]] = collections.defaultdict(dict)
        for run, past in self._past_of.items():
            arm, seed, digits = [*run.removeprefix("runs/").split("-"), "", ""][:3]
            self._named[f"{arm}-{seed}-{digits}"].append(run)
            self._pasts[f"{arm}-{seed}"][repr(past)] = past

    def trained_as(self, variant: Variant, seed: int, training: dict[str, Any]) -> Iterator[str]:
        """Yields the runs whose training is the one that `Identities.training` describes."""
        prefix, settings = f"{variant.arm}-seed{seed}", variant.settings
        for past in self._pasts[prefix].values():
            trained_with = settings.affecting(Affects.TRAINING)
            if self._identities.code(trained_with, past.sources) != training["code"]:
                continue
            scored_with = settings.affecting(Affects.SCORING)
            varied = {key: x for key, x in variant.varied.items() if key in scored_with}
            values = training["values"] | past.scoring | self._identities.by_content(varied)
            values = {key: x for key, x in values.items() if format_1.NEUTRAL.get(key) != x}
            # Of the scoring settings that the study varies, only neutral ones and files counted.
            plain = {k for k, text in portable(varied).items() if values.get(k) == text}
            distinct = {k: x for k, x in training["distinctions"].items() if k not in plain}
            old = training | {"seed": seed, "values": values, "code": _old_code(past.sources)}
            for size in range(len(_SCOPED) + 1):
                for scoped in itertools.combinations(past.scoped.items(), size):
                    digits = short_hash(old | {"distinctions": dict(scoped) | distinct})
                    yield from self._named.get(f"{prefix}-{digits}", [])

    def inherited(self, run: str, variant: Variant, scorer: Scorer) -> list[str]:
        """Returns the stamps under which a run logged just what a scorer would now give."""
        names, own = [measure.name for measure in scorer.measures], isinstance(scorer, OwnMetric)
        known = own or set(names) <= {*format_1.MEASURES, *format_1.DIAGNOSTICS}
        if run not in self._past_of or not known or scorer.revision > 1:
            return []
        past, values = self._past_of[run], scoring_values(variant.settings, scorer)
        same_code = self._identities.code(values, past.sources) == self._identities.code(values)
        same_settings = all(
            text in past.scoring.get(key, "")
            if key == "Evaluation.metrics"
            else text == past.scoring.get(key)
            for key, text in self._identities.by_content(values).items()
        )
        return list(map(format_1.stamp, names)) if same_code and same_settings else []

    def _read(self, folder: RunFolder) -> _Past:
        settings = folder.settings()
        scoring: dict[str, str] = {}
        waiting = ["Evaluation"]
        while waiting:
            name = waiting.pop()
            for key, text in settings.items():
                if owner(key) == name and key not in (*scoring, *format_1.UNHASHED):
                    scoring[key] = text
                    waiting += re.findall(r"@([\w.]+)", text)
                    if text.startswith("'../"):
                        path = folder.path / ast.literal_eval(text)
                        scoring |= self._identities.by_content({key: path.resolve()})
        scoped = {key: settings[key] for key in _SCOPED if key in settings}
        return _Past(scoring, scoped, folder.sources())


def _old_code(sources: Mapping[str, str]) -> dict[str, str]:
    """Returns each module whole, without its comments, docstrings and layout."""
    return {
        path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): ast.unparse(tree)
        for path, text in sources.items()
        for tree in [code.parse(text)]
    }
