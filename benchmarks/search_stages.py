"""Does a second, local stage of search beat more Halton points, at equal cost?

Both searches have 36 trials under successive halving, over the ranges of `Sweep.auto`. One takes
all from the Halton sequence. The other takes 18, and then 18 in a box of a third of each range
around the best of those. Each winner is trained again on fresh seeds, and scored on the test split.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from lipschitz import runtime

runtime.import_tensorflow()

from lipschitz.config.auto_sweep import RATES  # noqa: E402
from lipschitz.config.study_settings import Sweep  # noqa: E402
from lipschitz.constraints.clipping import WeightClipping  # noqa: E402
from lipschitz.constraints.penalties import GradientPenalty  # noqa: E402
from lipschitz.data.base import DataSource  # noqa: E402
from lipschitz.data.digits import Digits  # noqa: E402
from lipschitz.data.scaling import as_dataset  # noqa: E402
from lipschitz.data.toys import SwissRoll  # noqa: E402
from lipschitz.evaluation.networks import Sampler  # noqa: E402
from lipschitz.evaluation.two_sample import DebiasedW1  # noqa: E402
from lipschitz.networks.mlp import Mlp  # noqa: E402
from lipschitz.training import devices, optimizers  # noqa: E402
from lipschitz.training.settings import Training  # noqa: E402
from lipschitz.training.trainer import Trainer  # noqa: E402

TRIALS = 36
LENGTHS = (50, 150, 450)
SEARCHES = 5  # of each kind, on as many tuning seeds
CONFIRMING_SEEDS = 2
EXAMPLES = 350

Point = dict[str, float]


class Problem:
    """One constraint on one data set."""

    def __init__(self, data: DataSource, constraint: type, strength: str) -> None:
        self._data = data
        self._constraint = constraint
        self.ranges = {"strength": list(getattr(constraint(), strength).search), **RATES}
        dataset = as_dataset(data)
        self._trainer = Trainer(self._training(self.halton(self.ranges, 1)[0]), dataset)
        self._sampler = Sampler(self._trainer.gan)
        self._distances = {
            name: DebiasedW1(dataset.splits[name][:EXAMPLES]) for name in ("validation", "test")
        }

    @staticmethod
    def halton(ranges: dict[str, list], trials: int) -> list[Point]:
        """Returns the points that a sweep would try."""
        return Sweep(ranges=ranges, trials=trials).points()

    def around(self, best: Point) -> dict[str, list]:
        """Returns a third of each range, with `best` in its middle."""
        box = {}
        for key, (low, high, scale) in self.ranges.items():
            factor = (high / low) ** (1 / 6)
            box[key] = [best[key] / factor, best[key] * factor, scale]
        return box

    def halving(self, points: list[Point], seed: int) -> tuple[float, Point]:
        """Returns the validation score of the best of some points, and that point."""
        trials = []
        for point in points:
            self._trainer.start(seed, self._training(point))
            trials.append((math.inf, point, self._trainer.read_state()))
        for length in LENGTHS:
            scored = []
            for _, point, state in trials:
                self._trainer.restore(state)
                score = self._score(length, seed, "validation")
                scored.append((score, point, self._trainer.read_state()))
            scored.sort(key=lambda trial: trial[0])
            trials = scored[: math.ceil(len(scored) / 3)]
        return trials[0][:2]

    def confirmed(self, point: Point, search: int) -> float:
        """Returns a point's mean test score, on seeds that both kinds of search share."""
        scores = []
        for seed in range(search * CONFIRMING_SEEDS, (search + 1) * CONFIRMING_SEEDS):
            self._trainer.start(seed, self._training(point))
            scores.append(self._score(LENGTHS[-1], seed, "test"))
        return float(np.mean(scores))

    def _score(self, steps: int, seed: int, split: str) -> float:
        while self._trainer.step < steps:
            self._trainer.advance(steps)
        samples = self._sampler(seed, np.zeros(EXAMPLES, int))
        if not np.isfinite(samples).all():
            return math.inf
        return self._distances[split](samples)

    def _training(self, point: Point) -> Training:
        network = Mlp(width=64, depth=2, leak=0.2)
        return Training(
            constraint=self._constraint(point["strength"]),
            optimizer=getattr(optimizers, self._constraint.published_optimizer)(),
            data=self._data,
            generator=network,
            critic=network,
            latent_size=16,
            generator_average=0.998,
            learning_rate=point["Training.learning_rate"],
            critic_learning_rate=point["Training.critic_learning_rate"],
        )


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each data set and constraint."""
    devices.configure_process(threads=1, cpu_replicas=1)
    for data in (Digits(), SwissRoll()):
        for constraint, strength in ((GradientPenalty, "weight"), (WeightClipping, "limit")):
            problem = Problem(data, constraint, strength)
            plain, local = np.array([_both(problem, search) for search in range(SEARCHES)]).T
            low, high = stats.ttest_rel(plain, local).confidence_interval()
            yield {
                "Data": type(data).__name__,
                "Constraint": constraint.__name__,
                "Halton": plain.mean(),
                "Local stage": local.mean(),
                "Gain from": low,
                "Gain to": high,
            }


def _both(problem: Problem, search: int) -> tuple[float, float]:
    """Returns the confirmed scores of the plain search, and of the one in two stages."""
    seed = 1_000_000 + search
    points = problem.halton(problem.ranges, TRIALS)
    _, plain = problem.halving(points, seed)
    first = problem.halving(points[: TRIALS // 2], seed)
    second = problem.halving(problem.halton(problem.around(first[1]), TRIALS // 2), seed)
    _, local = min(first, second, key=lambda found: found[0])
    return problem.confirmed(plain, search), problem.confirmed(local, search)
