"""Times each part of a study on this machine, in its own workers, with all of them at work."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from lipschitz.config.experiment import Experiment
from lipschitz.config.variant import Variant
from lipschitz.evaluation import baselines, mixture_search
from lipschitz.evaluation.raw_curve import RawCurve
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.store.baselines import FITTED, MIXTURE, Mixture
from lipschitz.study.duration import Costs, first_of_each_cell
from lipschitz.study.estimate import seconds_a_step
from lipschitz.study.launch import Resources, launched
from lipschitz.training import state
from lipschitz.workers.pauses import CURVE_POINTS
from lipschitz.workers.worker import Worker

_BOOKKEEPING_SECONDS = 0.08  # in which a run's files are planned, written and read back
_COMPONENTS = 5  # of the mixture that is fitted


@dataclasses.dataclass
class _Scoring:
    """The seconds of scoring a run once, and of the baselines.

    Attributes:
        trial: By the scorers that rank a trial, or show that it has failed.
        logged: By those of every evaluation.
        final: By the others, with the raw generator's curve and the snapshot.
        ranking: By the scorer of the study's measure.
        samples: Of scoring given samples by every scorer of samples, as a baseline is.
    """

    trial: float = 0
    logged: float = 0
    final: float = 0
    ranking: float = 0
    samples: float = 0


def probe(experiment: Experiment, jobs: int | None) -> tuple[dict[int, Costs], int]:
    """Returns the costs of each cell by its first variant's number, and the number of workers.

    Raises:
        InputError: A run could not start.
    """
    cells = first_of_each_cell(experiment)
    firsts = {cell.label: cell for cell in reversed(cells)}
    score = functools.partial(_time_scoring, select_by=experiment.study.select_by)
    work: list[tuple[Callable, Variant]] = [(_time_training, cell) for cell in cells]
    work += [(task, cell) for cell in firsts.values() for task in (score, _time_mixture)]

    began = time.perf_counter()
    with launched(experiment, Resources(jobs=jobs, for_runs=True)) as launch:
        workers = launch.workers.count()
        rounds = math.ceil(len(experiment.distinct_steps()) / workers)
        setup = (time.perf_counter() - began) / rounds
        found = {
            (task, x.number): done.result() for (task, x), done in launch.workers.each(_do, work)
        }

    costs = {}
    for cell in cells:
        start, step = found[_time_training, cell.number]
        scoring = found[score, firsts[cell.label].number]
        components, seconds_a_component = found[_time_mixture, firsts[cell.label].number]
        # Where a fit takes long, the data is large, and the largest mixture tends to be the best.
        best_fit = seconds_a_component * components[-1]
        refits = len(mixture_search.REGULARIZATIONS)
        # Each fitted baseline is scored once, and real data a few times. Each worker takes floors.
        scorings = len(FITTED) + SampleScorer.real_draws + min(workers, len(cells)) + 1
        costs[cell.number] = Costs(
            setup=setup,
            step=step,
            stage=start + scoring.trial + _BOOKKEEPING_SECONDS,
            run=start + scoring.final + scoring.ranking + _BOOKKEEPING_SECONDS,
            evaluation=scoring.logged,
            seed=best_fit + scorings * scoring.samples + len(FITTED) * scoring.ranking,
            search=seconds_a_component * sum(components)
            + refits * best_fit
            + (len(components) + refits) * scoring.ranking,
        )
    return costs, workers


def _do(worker: Worker, work: tuple[Callable, Variant]) -> Any:
    task, variant = work
    with variant.checking("Timing the study"):
        return task(worker, variant)


def _time_training(worker: Worker, variant: Variant) -> tuple[float, float]:
    """Returns the seconds of starting a run, and of a step."""
    with variant.settings.applied() as (training, _):
        trainer = worker.trainer(variant.settings, training)
        trainer.compile()
        start = _seconds(lambda: trainer.start(0, training))
        return start, seconds_a_step(trainer)


def _time_scoring(worker: Worker, variant: Variant, select_by: str) -> _Scoring:
    """Scores the first weights, which takes about as long as any others."""
    settings = variant.settings
    found = _Scoring()
    with settings.applied() as (training, evaluation):
        evaluator = worker.evaluator(settings, training, evaluation)
        evaluator.use(*worker.scoring(settings, training, evaluation, 0))
        weights = state.read(evaluator.networks.gan.variables)
        curve = RawCurve(evaluator.networks)
        curve(weights, 0)  # This first call traces the generator.
        found.final = CURVE_POINTS * _seconds(lambda: curve(weights, 1))

        for name, scorer in evaluator.scorers.items():
            is_ranking = select_by in scorer.names
            is_logged = is_ranking or not any(measure.costly for measure in scorer.measures)
            if isinstance(scorer, SampleScorer):
                found.samples += _seconds(functools.partial(getattr, scorer, "floors"))
            elif is_logged:
                evaluator.scores([name])  # This first call traces the critic.
            seconds = _seconds(functools.partial(evaluator.scores, [name]))
            if is_logged:
                found.logged += seconds
            else:
                found.final += seconds
            if is_ranking or scorer.shows_failure:
                found.trial += seconds
            if is_ranking:
                found.ranking = seconds
        found.final += _seconds(evaluator.snapshot)
    return found


def _time_mixture(worker: Worker, variant: Variant) -> tuple[list[int], float]:
    """Returns the numbers of components that will be tried, and the seconds of a fit for each."""
    train = worker.datasets.of(variant.settings).splits["train"]
    tried = mixture_search.components_to_try(train)
    components = min(_COMPONENTS, tried[-1])
    sample = baselines.fitted(MIXTURE, train, Mixture(components), seed=0)
    one_of_each_class = np.unique(train.labels)
    seconds = _seconds(lambda: sample(np.random.RandomState(0), one_of_each_class))
    return tried, seconds / components


def _seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began
