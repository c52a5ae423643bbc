"""Gulrajani et al.'s (2017) three distributions in the plane, at their scale, and one point."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np
from sklearn import datasets

from lipschitz.data.base import Dataset, DataSource, Modes
from lipschitz.data.space import Space

DIRAC = "a point at 0"
_COUNT = 120_000
_PLANE = Space(kind="table", shape=(2,), columns=("x", "y"))

Points = Callable[[np.random.RandomState], np.ndarray]


class EightGaussians(DataSource):
    """Eight narrow Gaussians on a ring."""

    def load(self) -> Dataset:
        angles = np.arange(8) * np.pi / 4
        centres = 2 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return _mixture("eight Gaussians", Modes(centres / 1.414, 0.02 / 1.414))


class TwentyFiveGaussians(DataSource):
    """Narrow Gaussians on a five by five grid."""

    def load(self) -> Dataset:
        centres = np.array(list(itertools.product([-4, -2, 0, 2, 4], repeat=2)))
        return _mixture("twenty-five Gaussians", Modes(centres / 2.828, 0.05 / 2.828))


class SwissRoll(DataSource):
    """A noisy spiral."""

    def load(self) -> Dataset:
        return _in_the_plane("Swiss roll", _swiss_roll)


class Dirac(DataSource):
    """The single point 0, as in the Dirac-GAN (Mescheder, Geiger and Nowozin 2018)."""

    def load(self) -> Dataset:
        space = Space(kind="table", shape=(1,), columns=("x",))
        examples = np.zeros((100, 1), np.float32)
        return Dataset(name=DIRAC, examples=examples, space=space, is_public=True)


def _mixture(name: str, modes: Modes) -> Dataset:
    dataset = _in_the_plane(name, functools.partial(_around, modes))
    return dataclasses.replace(dataset, modes=modes)


def _in_the_plane(name: str, points: Points) -> Dataset:
    examples = points(np.random.RandomState(0))
    draw = functools.partial(_for_seed, points)
    return Dataset(name=name, examples=examples, space=_PLANE, draw=draw, is_public=True)


def _for_seed(points: Points, seed: int) -> np.ndarray:
    return points(np.random.RandomState([seed, _COUNT]))


def _around(modes: Modes, random: np.random.RandomState) -> np.ndarray:
    noise = random.normal(scale=modes.sigma, size=(_COUNT, 2))
    return (np.resize(modes.centres, (_COUNT, 2)) + noise).astype(np.float32)


def _swiss_roll(random: np.random.RandomState) -> np.ndarray:
    points, _ = datasets.make_swiss_roll(_COUNT, noise=0.25, random_state=random)
    return (points[:, [0, 2]] / 7.5).astype(np.float32)
