"""A copy of a run's networks that lives on the host, for all that happens outside training."""

import functools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from lipschitz.constraints.gradients import input_gradient
from lipschitz.data.tasks import Task
from lipschitz.evaluation.bracket.interface import bound
from lipschitz.evaluation.bracket.search import NO_ASCENT, SlopeSearch
from lipschitz.text import listing
from lipschitz.training import behaviour, randomness, state
from lipschitz.training.gan import Gan
from lipschitz.training.settings import Training

PROBES = 128  # examples at which the critic's slope is measured
_BATCH = 256


class NotFiniteError(ArithmeticError):
    """The networks give values that are not finite, so the run has diverged."""


def evaluation_draws(seed: int, first: int, count: int, dtype: str) -> randomness.Draws:
    """Returns draws that training never sees, and that stay the same throughout a run."""
    draws = randomness.Draws(key=randomness.key(seed), first=first, count=count, dtype=dtype)
    return draws.within("evaluation")


class Sampler:
    """Generates from the weights that `gan` has at the time of the call."""

    def __init__(self, gan: Gan) -> None:
        self._training = gan.training
        self._generate = tf.function(gan.generate, autograph=False)
        self._latents = functools.lru_cache(64)(self._draw)

    def __call__(self, seed: int, count: int) -> np.ndarray:
        """Returns the first `count` samples of a seed, in the networks' units."""
        starts = range(0, count, _BATCH)
        latents = (self._latents(seed, first, min(_BATCH, count - first)) for first in starts)
        return np.concatenate([self._generate(batch).numpy() for batch in latents])

    def chunks(self, seed: int, count: int, size: int) -> Iterator[np.ndarray]:
        """Yields the same samples, `size` at a time. That must be a power of two."""
        for first in range(0, count, size):
            yield self._generate(self._draw(seed, first, min(size, count - first))).numpy()

    def _draw(self, seed: int, first: int, count: int) -> tf.Tensor:
        # A stream has 2^32 values, so very many samples take several streams.
        width = self._training.latent_size
        lap, first = divmod(first, 2**31 >> width.bit_length())
        draws = evaluation_draws(seed, first, count, self._training.dtype)
        return draws.normal(f"latents {lap}" if lap else "latents", [width])


class Networks:
    """What a scorer sees of a run. Call it on the CPU device, after `load`.

    Attributes:
        no_bound: Why the critic has no upper Lipschitz bound, or "".
        search_slope: A `SlopeSearch` of the critic.
        limits_weights: Whether the constraint holds the critic's weights within a limit.
    """

    def __init__(self, training: Training, task: Task, split: str) -> None:
        self.task, self.split, self.seed = task, split, 0
        self.gan = gan = Gan(training, task.dataset.space.network_shape)
        self.no_bound = bound(gan.critic)[1]
        if gan.is_wrapped:
            self.no_bound = "the constraint wraps the critic"
        self.search_slope = SlopeSearch(
            gan.score(), tf.TensorSpec([None, *gan.shape], training.dtype)
        )
        self.limits_weights = behaviour.limits_weights(gan)
        self._gradient = tf.function(lambda x: input_gradient(gan.score(), x), autograph=False)
        self._write, self._sampler = state.writer(gan.variables), Sampler(gan)
        self._generate = functools.cache(lambda count: self._sampler(self.seed, count))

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
        self._generate.cache_clear()

    def samples(self, count: int) -> np.ndarray:
        """Returns generated examples, from latents that stay the same throughout a run."""
        if not np.isfinite(samples := self._generate(count)).all():
            raise NotFiniteError
        return samples

    def probes(self) -> list[np.ndarray]:
        """Returns the same few real, fake and interpolated examples throughout a run."""
        batch = self.task.probes(self.seed, self.split, PROBES)
        real = batch["real"]
        fake = batch["fake"] if "fake" in batch else self._generate(len(real))
        shares = np.random.RandomState(0).uniform(size=PROBES)[: len(real)]
        between = fake + shares.reshape(-1, *[1] * (real.ndim - 1)) * (real - fake)
        return [points.astype(self.gan.training.dtype) for points in (real, fake, between)]

    def slopes(self, points: np.ndarray) -> np.ndarray:
        """Returns the norm of the critic's gradient at each point."""
        gradients = self._gradient(points).numpy().astype(np.float64)
        return np.linalg.norm(gradients.reshape(len(points), -1), axis=1)

    def kernel_weights(self) -> np.ndarray:
        """Returns the weights of all the critic's kernels, as one vector."""
        weights = self.gan.critic.trainable_weights
        kernels = [weight.numpy().ravel() for weight in weights if len(weight.shape) > 1]
        return np.concatenate(kernels or [np.zeros(1)]).astype(np.float64)
