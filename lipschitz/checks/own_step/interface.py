"""`lipschitz.audit_model` and `lipschitz.audit_step`."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from lipschitz.checks.own_step.outcome import StepAudit
from lipschitz.checks.own_step.subject import UserStep
from lipschitz.checks.process import with_cpu_replicas
from lipschitz.errors import InputError


def audit_model(
    build: Callable[[], Any], real: Any, *, replicas: Sequence[int] = (1, 2, 4, 8)
) -> StepAudit:
    """Checks that a Keras model's own `train_step` is a right WGAN, on one CPU replica and several.

    It checks the signs of the losses, the penalty and where that is taken, and any clipping. It
    then compares the replicas with one. What it does not recognise, it lists as not checked.

    The step may draw its own latents, interpolation weights and dropout, and make several updates.
    It runs in a new process, and its gradients are recorded and not applied.

    Args:
        build: Called in the strategy's scope. Returns the compiled model, which has a `generator`
            and a `critic` or `discriminator`.
        real: One global batch, as `train_step` takes it: an array, or a tuple of arrays.
        replicas: The numbers of replicas to try, beside one. Each must divide the batch.

    Returns:
        An object whose `passed` is the outcome. It has `faults`, `notes`, `checked` and
        `not_checked`, and prints them all, each fault with its fix.

    Example:
        >>> import keras, tensorflow as tf
        >>> class Wgan(keras.Model):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.generator, self.critic = keras.layers.Dense(2), keras.layers.Dense(1)
        ...         self.compile("sgd")
        ...
        ...     def train_step(self, real):
        ...         fake = self.generator(tf.random.normal(tf.shape(real)))
        ...         with tf.GradientTape() as tape:
        ...             loss = tf.reduce_mean(self.critic(fake) - self.critic(real))
        ...         weights = self.critic.trainable_weights
        ...         self.optimizer.apply(tape.gradient(loss, weights), weights)
        ...         return {"critic_loss": loss}
        >>> [fault.convention for fault in audit_model(Wgan, np.ones((8, 2)), replicas=[2]).faults]
        ['LocalMean']
    """
    return _audit(UserStep(build=build, real=real, reduce="mean"), replicas)  # as `fit` reduces


def audit_step(
    build: Callable[[], Any],
    step: Callable[..., Any],
    real: np.ndarray,
    *,
    latent_size: int | None = None,
    replicas: Sequence[int] = (1, 2, 4, 8),
    logged: Callable[[Any], Any] | None = None,
    reduce: Literal["sum", "mean"] = "sum",
) -> StepAudit:
    """Makes the checks of `audit_model` on a training step that is a function of your own.

    It runs in a new process, so this one's TensorFlow is left as it is. The gradients that the step
    hands to a Keras optimizer are recorded, and not applied.

    Args:
        build: Called in the strategy's scope. Returns a tuple that starts (generator, critic, ...),
            or an object or dict with a `generator` and a `critic` or `discriminator`.
        step: One replica's update, called as `step(built, real, latents, epsilon)` with its part of
            the batch, its N(0, 1) latents, and its U(0, 1) interpolation weights, which broadcast
            against `real`. It may draw its own instead. It returns the critic loss that it logs:
            a tensor, a Keras metric, or a dict of those in which the audit finds it.
        real: One global batch.
        latent_size: Needed only if the generator does not know its input's shape.
        replicas: The numbers of replicas to try, beside one. Each must divide the batch.
        logged: Reads the logged critic loss from what `build` returned, if `step` returns
            something else; for example `lambda model: model.critic_loss.result()`.
        reduce: How your loop combines the tensors that the replicas return.

    Returns:
        What `audit_model` does.

    Example:
        >>> import keras, tensorflow as tf
        >>> def build():
        ...     nets = (keras.Sequential([keras.Input([2]), keras.layers.Dense(n)]) for n in (2, 1))
        ...     return *nets, keras.optimizers.SGD()
        >>> def step(built, real, latents, epsilon):
        ...     generator, critic, optimizer = built
        ...     with tf.GradientTape() as tape:
        ...         loss = tf.reduce_sum(critic(generator(latents)) - critic(real)) / 8
        ...     optimizer.apply(tape.gradient(loss, critic.weights), critic.weights)
        ...     return loss
        >>> audit_step(build, step, np.ones((8, 2)), replicas=[2]).passed
        True
    """
    if reduce not in ("sum", "mean"):
        raise InputError(f"`reduce` cannot be {reduce!r}. Use 'sum' or 'mean'.")
    user = UserStep(
        build=build,
        step=step,
        real=np.asarray(real),
        latent_size=latent_size,
        logged=logged,
        reduce=reduce,
    )
    return _audit(user, replicas)


def _audit(user: UserStep, replicas: Sequence[int]) -> StepAudit:
    parts = tuple(map(np.asarray, user.real if isinstance(user.real, tuple) else [user.real]))
    first, counts = parts[0], sorted({1, *replicas})
    if first.ndim < 2 or not np.issubdtype(first.dtype, np.number):
        raise InputError("`real` must be one batch of numbers, of shape [batch, ...].")
    if any(part.shape[:1] != first.shape[:1] for part in parts):
        raise InputError("The arrays of `real` must all have the same number of examples.")
    if counts[0] < 1 or len(counts) < 2:
        raise InputError(f"`replicas` cannot be {list(replicas)}. Give counts such as (2, 4).")
    if len(first) % math.lcm(*counts):
        raise InputError(
            f"{len(first)} examples cannot be shared equally by each of {counts} replicas. "
            f"Give a multiple of {math.lcm(*counts)}."
        )
    user = dataclasses.replace(user, real=parts if isinstance(user.real, tuple) else first)
    return with_cpu_replicas(counts[-1], _judge, user, counts)


def _judge(user: UserStep, counts: list[int]) -> StepAudit:
    from lipschitz.checks.own_step.judging import judge  # which needs TensorFlow

    return judge(user, counts)
