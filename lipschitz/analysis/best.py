"""The one model of a study to use. The validation split chooses it, so test scores stay fair."""

import dataclasses
import math
import statistics
from collections.abc import Iterator

from lipschitz.analysis.baselines import Baselines
from lipschitz.analysis.comparison import Comparison, remembered
from lipschitz.measures import COPY_CHANCE, COPY_SHARE, is_copying
from lipschitz.store import baselines


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """A compared run, or a baseline as it was fitted for one seed.

    Attributes:
        name: The arm, as the report calls it, or the baseline.
        run: Its folder within the study's; None for a baseline.
        score: The study's measure on the validation split.
        copies: Whether its samples replay the training set.
    """

    name: str
    condition: str
    seed: int
    run: str | None
    score: float
    copies: bool


@remembered
def ranked_models(study: Comparison) -> list[Model]:
    """Returns the models that have a validation score, from the best on. Copiers come last.

    Each seed has its own split, so the one best score is mostly luck. Arms and baselines therefore
    go by their median over the seeds, and only an arm's own models by their own scores.
    """
    scored = [x for x in (*_runs(study), *_baselines(study)) if math.isfinite(x.score)]
    costs: dict[tuple[str, str], list[float]] = {}
    for model in scored:
        costs.setdefault((model.condition, model.name), []).append(study.measure.sign * model.score)
    typical = {cell: statistics.median(own) for cell, own in costs.items()}
    return sorted(
        scored,
        key=lambda x: (x.copies, typical[x.condition, x.name], study.measure.sign * x.score),
    )


def best_model(study: Comparison) -> Model | None:
    """Returns the best model that does not copy; None if there is none, or no one scale."""
    if not is_on_one_scale(study):
        return None
    return next((model for model in ranked_models(study) if not model.copies), None)


def is_on_one_scale(study: Comparison) -> bool:
    """Whether all conditions and arms were scored alike, on the same data."""
    return not study.mixed and len(set(map(study.problem, study.conditions)) - {""}) <= 1


def _runs(study: Comparison) -> Iterator[Model]:
    for row in study.runs[study.runs["status"] == "done"].itertuples():
        run = study.results.runs[row.run]
        yield Model(
            name=row.arm,
            condition=row.condition,
            seed=row.seed,
            run=row.run,
            score=run.validation_score,
            copies=is_copying(run.values) or study.copies(row.condition, row.arm),
        )


def _baselines(study: Comparison) -> Iterator[Model]:
    stored = Baselines(study)
    for condition in study.manifest.baselines:
        chances = stored.by_seed(condition, baselines.REAL, COPY_SHARE)
        for name in baselines.FITTED:
            usually_copies = stored.copies(condition, name)
            for seed, scores in stored.scores(condition, name).items():
                values = {key: x for key, x in scores.values.items() if x is not None}
                values[COPY_CHANCE] = chances.get(seed, math.nan)
                yield Model(
                    name=name,
                    condition=condition,
                    seed=seed,
                    run=None,
                    score=math.nan if scores.validation is None else scores.validation,
                    copies=is_copying(values) or usually_copies,
                )
