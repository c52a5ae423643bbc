"""A copy of a run's networks that lives on the host, for all that happens outside training."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lipschitz.constraints.gradients import input_gradient
from lipschitz.data.tasks import Task
from lipschitz.evaluation.bracket.interface import bound
from lipschitz.evaluation.bracket.search import NO_ASCENT, SlopeSearch
from lipschitz.store.records import WRAPPED
from lipschitz.text import listing
from lipschitz.training import behaviour, randomness, state
from lipschitz.training.gan import Gan
from lipschitz.training.settings import Training

PROBES = 128  # examples at which the critic's slope is measured
_SMALL_BATCH, _LARGE_BATCH = 256, 2048
_FEW_VALUES = 256  # of an example, up to which the larger batch is quicker and fits in memory


class NotFiniteError(ArithmeticError):
    """The networks give values that are not finite, so the run has diverged."""


def evaluation_draws(seed: int, first: int, count: int, dtype: str) -> randomness.Draws:
    """Returns draws that training never sees, and that stay the same throughout a run."""
    draws = randomness.Draws(key=randomness.key(seed), first=first, count=count, dtype=dtype)
    return draws.within("evaluation")


class Sampler:
    """Generates from the weights that `gan` has at the time of the call."""

    def __init__(self, gan: Gan) -> None:
        self._gan = gan
        self._generate = tf.function(gan.generate, autograph=False)
        self._latents = functools.lru_cache(64)(self._draw)

    def __call__(self, seed: int, labels: np.ndarray) -> np.ndarray:
        """Returns a seed's first samples in the networks' units, one for each of `labels`."""
        parts = []
        size = _SMALL_BATCH if math.prod(self._gan.shape) > _FEW_VALUES else _LARGE_BATCH
        for first in range(0, len(labels), size):
            batch = labels[first : first + size]
            parts.append(self._samples(self._latents(seed, first, len(batch)), batch))
        return np.concatenate(parts)

    def chunks(
        self, seed: int, count: int, size: int, label: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields samples from the same latents, with their labels, a power of two at a time.

        Unless `label` is given, each class comes as often as in the training split.
        """
        classes, random = self._gan.space.classes, np.random.RandomState(seed)
        shares = classes.shares if classes else [1.0]
        for first in range(0, count, size):
            labels = random.choice(len(shares), min(size, count - first), p=shares)
            labels = labels if label is None else np.full_like(labels, label)
            yield self._samples(self._draw(seed, first, len(labels)), labels), labels

    def spare(self, seed: int, label: int, first: int, count: int) -> np.ndarray:
        """Returns samples of one class from latents of their own, to replace some of `chunks`."""
        latents = self._draw(seed, first, count, f"spare latents of class {label}")
        return self._samples(latents, np.full(count, label))

    def _samples(self, latents: tf.Tensor, labels: np.ndarray) -> np.ndarray:
        return self._generate(latents, self._gan.space.one_hot(labels)).numpy()

    def _draw(self, seed: int, first: int, count: int, stream: str = "latents") -> tf.Tensor:
        # A stream has 2^32 values, so very many samples take several streams.
        width = self._gan.latent_width
        lap, first = divmod(first, 2**31 >> width.bit_length())
        draws = evaluation_draws(seed, first, count, self._gan.training.dtype)
        return draws.normal(f"{stream} {lap}" if lap else stream, [width])


class Probes(NamedTuple):
    """Examples at which the critic is looked at. The three of a row share its one-hot label."""

    real: np.ndarray
    fake: np.ndarray
    between: np.ndarray
    labels: np.ndarray

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns all the examples, and their labels."""
        return np.concatenate(self[:3]), np.tile(self.labels, (3, 1))


class Networks:
    """What a scorer sees of a run. Call it on the CPU device, after `load`.

    Attributes:
        no_bound: Why the critic has no upper Lipschitz bound, or "".
        search_slope: A `SlopeSearch` of the critic.
        limits_weights: Whether the constraint holds the critic's weights within a limit.
    """

    def __init__(self, training: Training, task: Task, split: str) -> None:
        self.task, self.split, self.seed = task, split, 0
        self.gan = gan = Gan(training, task.dataset.space)
        self.no_bound = bound(gan.critic)[1]
        if gan.is_wrapped:
            self.no_bound = WRAPPED
        shapes = (gan.shape, [gan.space.class_count])
        specs = [tf.TensorSpec([None, *shape], training.dtype) for shape in shapes]
        self.search_slope = SlopeSearch(gan.score, *specs)
        self.limits_weights = behaviour.limits_weights(gan)
        self._gradient = tf.function(
            lambda x, labels: input_gradient(gan.score(labels), x), specs, autograph=False
        )
        self._score = tf.function(lambda x, labels: gan.score(labels)(x), specs, autograph=False)
        self._write, self._sampler = state.writer(gan.variables), Sampler(gan)
        self._samples: dict[bytes, np.ndarray] = {}

    def notes(self) -> Iterator[str]:
        """Yields what the constraint or the bracket cannot do with this critic."""
        if self.limits_weights and (frozen := behaviour.frozen_layers(self.gan.critic)):
            yield (
                f"{type(self.gan.constraint).__name__} limits only trainable weights, so those of "
                f"the critic's frozen {listing(frozen)} stay as they are."
            )
        if not self.search_slope.can_climb:
            yield f"{NO_ASCENT}."

    def load(self, saved: state.State, seed: int) -> None:
        """Takes over the weights of the run with this seed."""
        self.seed = seed
        self._write(saved)
        self._samples.clear()

    def samples(self, labels: np.ndarray) -> np.ndarray:
        """Returns an example for each label, from latents that stay the same throughout a run."""
        if not np.isfinite(samples := self._generated(labels)).all():
            raise NotFiniteError
        return samples

    def probes(self) -> Probes:
        """Returns the same few real, fake and interpolated examples throughout a run."""
        batch = self.task.probes(self.seed, self.split, PROBES)
        real = batch["real"]
        labels = self.task.dataset.splits["train"].labels[: len(real)]
        fake = batch["fake"] if "fake" in batch else self._generated(labels)
        shares = np.random.RandomState(0).uniform(size=PROBES)[: len(real)]
        between = fake + shares.reshape(-1, *[1] * (real.ndim - 1)) * (real - fake)
        one_hot = batch.get("labels", np.zeros((len(real), 0)))
        return Probes(*(x.astype(self.gan.training.dtype) for x in (real, fake, between, one_hot)))

    def scores(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Returns the critic's score at each point."""
        dtype = self.gan.training.dtype
        return self._score(points.astype(dtype), labels.astype(dtype)).numpy().astype(np.float64)

    def slopes(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Returns the norm of the critic's gradient at each point."""
        gradients = self._gradient(points, labels).numpy().astype(np.float64)
        return np.linalg.norm(gradients.reshape(len(points), -1), axis=1)

    def probe_slopes(self) -> np.ndarray:
        """Returns those at the real, the fake and the interpolated probes, [3, probes]."""
        return self.slopes(*self.probes().joined()).reshape(3, -1)

    def _generated(self, labels: np.ndarray) -> np.ndarray:
        if (key := labels.tobytes()) not in self._samples:
            self._samples[key] = self._sampler(self.seed, labels)
        return self._samples[key]

    def kernel_weights(self) -> np.ndarray:
        """Returns the weights of all the critic's kernels, as one vector."""
        weights = self.gan.critic.trainable_weights
        kernels = [weight.numpy().ravel() for weight in weights if len(weight.shape) > 1]
        return np.concatenate(kernels or [np.zeros(1)]).astype(np.float64)
