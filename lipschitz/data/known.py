"""Pairs of distributions whose W1 is known. Both sides are fixed, so only the critic trains."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.matching import match
from lipschitz.data.scaling import as_dataset
from lipschitz.data.space import Space
from lipschitz.data.toys import SwissRoll
from lipschitz.errors import InputError, require_at_least, require_positive

_HALF_SIDE = 2.5
_POWER = 8
_W1_SAMPLES = 100_000
_SCORED = 8192
_MATCHED = 2000


class Transport(NamedTuple):
    """Points, `fake`; where an optimal plan moves them, `real`; and the true gradient there."""

    real: np.ndarray
    fake: np.ndarray
    gradient: np.ndarray


class KnownPair(DataSource):
    """A source of two distributions, which may depend on the run's seed."""

    @abc.abstractmethod
    def sample(self, seed: int, random: np.random.RandomState, count: int) -> Transport:
        """Draws from the pair that belongs to `seed`."""

    def held_out(self, seed: int, split: str, is_fresh: bool = False) -> Transport:
        """Returns the points on which a critic is scored. Fresh test points are the seed's own."""
        if split != "test":
            return self.sample(seed, np.random.RandomState(2), _SCORED)
        return self.sample(seed, np.random.RandomState([3, seed] if is_fresh else 3), _SCORED)

    def w1(self, seed: int) -> float:
        """Returns the mean length of the optimal moves."""
        real, fake, _ = self.sample(seed, np.random.RandomState(1), _W1_SAMPLES)
        return float(np.linalg.norm(real - fake, axis=1).mean())

    def load(self) -> Dataset:
        """Returns a few points, which give the shape. Training draws fresh ones for every batch."""
        points = self.sample(0, np.random.RandomState(0), 10).fake.astype(np.float32)
        space = Space(kind="table", shape=points.shape[1:])
        return Dataset(name=str(self), examples=points, space=space, is_public=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PointMasses(KnownPair):
    """Two points, `distance` apart on either side of the origin.

    Attributes:
        distance: Between the two, and so the true W1.
        dimension: Of the space that they lie in.
    """

    distance: float = 2.0
    dimension: int = 2

    def __post_init__(self) -> None:
        require_positive(self, "distance")
        require_at_least(1, self, "dimension")

    def __str__(self) -> str:
        return "point masses"

    def sample(self, seed: int, random: np.random.RandomState, count: int) -> Transport:
        direction = np.full((count, self.dimension), self.dimension**-0.5)
        return Transport(self.distance / 2 * direction, -self.distance / 2 * direction, direction)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Funnels(KnownPair):
    """The pairs of Korotin, Kolesov and Burnaev (2022). A run's seed draws its funnels.

    With u(x) = min_n |x - a_n| + b_n, points that are uniform in a cube slide down u along straight
    rays. So -u is an optimal critic, and W1 is the mean length of the slide.

    Attributes:
        dimension: Of the cube.
        count: The number of funnels.
    """

    dimension: int = 2
    count: int = 4

    def __post_init__(self) -> None:
        require_at_least(1, self, "dimension", "count")

    def __str__(self) -> str:
        return "funnels"

    def funnels(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the centres a, [count, dimension], and the offsets b, [count]."""
        random = np.random.RandomState([seed, self.dimension])
        centres = random.uniform(-_HALF_SIDE, _HALF_SIDE, (self.count, self.dimension))
        return centres, random.normal(0, 0.1, self.count)

    def sample(self, seed: int, random: np.random.RandomState, count: int) -> Transport:
        centres, offsets = self.funnels(seed)
        x = random.uniform(-_HALF_SIDE, _HALF_SIDE, (count, self.dimension))
        distances = cdist(x, centres)
        active = (distances + offsets).argmin(axis=1)
        start, radius = centres[active], distances[np.arange(count), active][:, np.newaxis]
        ray = (x - start) / radius

        # The ray ends at a wall, or where another funnel m takes over. There,
        # |start + t ray - a_m| = t + lift, and squaring that leaves an equation linear in t.
        lift = offsets[active, np.newaxis] - offsets
        closing = lift - (np.sum(ray * start, axis=1, keepdims=True) - ray @ centres.T)
        closing[np.arange(count), active] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            walls = np.abs((np.copysign(_HALF_SIDE, ray) - start) / ray)
            crossings = (cdist(centres, centres)[active] ** 2 - lift**2) / (2 * closing)
        ends = np.concatenate([walls, np.where(closing > 0, crossings, np.inf)], axis=1)
        length = ends.min(axis=1, keepdims=True)
        return Transport(start + (radius / length) ** _POWER * length * ray, x, -ray)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Blurred(KnownPair):
    """A table against itself plus N(0, sigma^2) noise, as in Figure 1 of Gulrajani et al. (2017).

    The transport has no closed form. The optimal matching of 2,000 points of each side stands in
    for it, so W1 and the true gradient are estimates.

    Attributes:
        data: The table.
        sigma: The standard deviation of the noise.
    """

    data: DataSource = SwissRoll()
    sigma: float = 1.0

    def __post_init__(self) -> None:
        require_positive(self, "sigma")

    def __str__(self) -> str:
        return f"{self._dataset.name} against a blurred copy"

    @functools.cached_property
    def _dataset(self) -> Dataset:
        dataset = as_dataset(self.data)
        if not dataset.space.is_table or dataset.space.classes:
            raise InputError(
                f"Blurred takes a table with no label, which {dataset.name} is not.", "Blurred.data"
            )
        return dataset

    def sample(self, seed: int, random: np.random.RandomState, count: int) -> Transport:
        """Draws the two sides, unmatched, which is all that training needs."""
        return self._draw("train", random, count)

    def held_out(self, seed: int, split: str, is_fresh: bool = False) -> Transport:
        return self._matching(split)

    def w1(self, seed: int) -> float:
        return float(np.linalg.norm(np.subtract(*self._matching("test")[:2]), axis=1).mean())

    @functools.cached_property
    def _matching(self) -> Callable[[str], Transport]:
        return functools.cache(self._match)

    def _match(self, split: str) -> Transport:
        real, fake, _ = self._draw(split, np.random.RandomState(0), _MATCHED)
        partners, distances = match(real, fake)
        return Transport(real, fake[partners], (real - fake[partners]) / distances[:, np.newaxis])

    def load(self) -> Dataset:
        """Returns the table, so that its content is part of a run's identity."""
        return dataclasses.replace(self._dataset, name=str(self), modes=None, draw=None)

    def _draw(self, split: str, random: np.random.RandomState, count: int) -> Transport:
        rows = self._dataset.splits[split]
        real, fake = (rows[random.randint(len(rows), size=count)] for _ in range(2))
        return Transport(real, fake + random.normal(0, self.sigma, fake.shape), np.zeros(0))
