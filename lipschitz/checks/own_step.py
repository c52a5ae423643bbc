"""`lipschitz.audit_step`: audits a training step that uses nothing of this package."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from lipschitz.checks.process import with_cpu_replicas
from lipschitz.errors import InputError
from lipschitz.text import count


@dataclasses.dataclass(frozen=True, repr=False)
class StepAudit:
    """The outcome of `audit_step`. Printing it gives the table, the cause and the fix.

    Attributes:
        table: A row for each number of replicas: `logged_factor`, `gradient_scale`,
            `gradient_cosine`, `lambda_factor`, `effective_lambda`, `generator_scale`, `passed`, and
            for a fault its `convention`, `problem` and `fix`.
    """

    table: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether the step is right on every number of replicas."""
        return bool(self.table["passed"].all())

    def __repr__(self) -> str:
        numbers = self.table.drop(columns=["convention", "problem", "fix"])
        lines = [numbers.to_string(index=False, float_format="{:.4g}".format, na_rep="-")]
        if self.passed:
            return f"{lines[0]}\nThe step computes the same on any of these numbers of replicas."
        worst = self.table[~self.table["passed"]].iloc[-1]
        name = f" ({worst['convention']})" if worst["convention"] else ""
        lines.append(f"On {count(worst['replicas'], 'replica')}, {worst['problem']}{name}.")
        return "\n".join([*lines, f"Fix: {worst['fix']}"])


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
    """Runs your own WGAN training step on one and on several CPU replicas, and compares.

    It runs in a new process, so this one's TensorFlow is left as it is. The gradients that the step
    hands to a Keras optimizer are recorded, and not applied.

    Args:
        build: Called in the strategy's scope. Returns a tuple that starts (generator, critic, ...),
            or an object or dict with a `generator` and a `critic` or `discriminator`.
        step: One replica's update, called as `step(built, real, latents, epsilon)` with its part of
            the batch, its N(0, 1) latents, and its U(0, 1) interpolation weights, which broadcast
            against `real`. It returns the critic loss that it logs: a tensor or a Keras metric.
        real: One global batch.
        latent_size: Needed only if the generator does not know its input's shape.
        replicas: The numbers of replicas to try, beside one. Each must divide the batch.
        logged: Reads the logged critic loss from what `build` returned, if `step` returns
            something else; for example `lambda model: model.critic_loss.result()`.
        reduce: How your loop combines the tensors that the replicas return.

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
    real, counts = np.asarray(real), sorted({1, *replicas})
    if real.ndim < 2 or not np.issubdtype(real.dtype, np.number):
        raise InputError("`real` must be one batch of numbers, of shape [batch, ...].")
    if counts[0] < 1 or len(counts) < 2:
        raise InputError(f"`replicas` cannot be {list(replicas)}. Give counts such as (2, 4).")
    if len(real) % math.lcm(*counts):
        raise InputError(
            f"{len(real)} examples cannot be shared equally by each of {counts} replicas. "
            f"Give a multiple of {math.lcm(*counts)}."
        )
    if reduce not in ("sum", "mean"):
        raise InputError(f"`reduce` cannot be {reduce!r}. Use 'sum' or 'mean'.")
    arguments = (build, step, real, latent_size, logged, reduce)
    return StepAudit(pd.DataFrame(with_cpu_replicas(counts[-1], _audit, counts, *arguments)))


def _audit(counts: list[int], *arguments: Any) -> list[dict[str, Any]]:
    from lipschitz.checks import own_step_probe

    return own_step_probe.audit(own_step_probe.UserStep(*arguments), counts)
