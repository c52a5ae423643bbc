"""The Wasserstein GAN, as one replica computes it (Gulrajani et al. 2017, Algorithm 1).

A step is `critic_steps` critic updates, each on a fresh real batch, and then a generator update.
The docstrings give the Wasserstein loss, which `Training.loss` can replace.
"""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from lipschitz.data.tasks import Batch
from lipschitz.errors import InputError, defined_at
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.gan import Gan
from lipschitz.training.losses import takes_real_scores
from lipschitz.training.randomness import Draws
from lipschitz.training.step import CriticStep


class Descent(NamedTuple):
    """The gradient of a network's loss and the values to log, both over the global batch."""

    gradients: list[tf.Tensor]
    logs: dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """The two losses and their gradients."""

    gan: Gan
    aggregation: Aggregation

    def critic(self, batch: Batch, draws: Draws, iteration: tf.Tensor) -> Descent:
        """The critic minimises mean f(fake) - mean f(real) + mean penalty."""
        share = self.aggregation.share
        real, fake = self.examples(batch, draws)
        step = CriticStep(
            self.gan,
            real=real,
            fake=fake,
            labels=batch.get("labels"),
            draws=draws,
            iteration=iteration,
        )
        with tf.GradientTape() as tape:
            scores = step.scores()
            loss = share("critic_loss", self._terms("critic", *scores))
            penalties = step.penalty()
            penalty = tf.zeros_like(loss) if penalties is None else share("penalty", penalties)
            loss += penalty
        gap = share("critic_gap", scores[0] - scores[1])
        logs = {"critic_gap": gap, "penalty": penalty, "critic_loss": loss}
        logs |= {f"constraint/{name}": share(name, x) for name, x in step.logged.items()}
        return self._descent(tape, loss, self.gan.critic, logs)

    def generator(self, batch: Batch, draws: Draws) -> Descent:
        """The generator minimises -mean f(fake). Few losses look at the real examples."""
        labels, needs_real = batch.get("labels"), takes_real_scores(self.gan.training.loss)
        if needs_real:
            real = self.gan.score(labels, draws.within("critic of real"))(batch["real"])
        with tf.GradientTape() as tape:
            fake = self.gan.score(labels, draws.within("critic"))(self._fake(batch, draws))
            terms = (
                self._terms("generator", real=real, fake=fake)
                if needs_real
                else self._terms("generator", fake)
            )
            loss = self.aggregation.share("generator_loss", terms)
        return self._descent(tape, loss, self.gan.generator, {"generator_loss": loss})

    def examples(self, batch: Batch, draws: Draws) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns real examples, and as many fake ones: the batch's own, or else generated."""
        return batch["real"], batch["fake"] if "fake" in batch else self._fake(batch, draws)

    def _fake(self, batch: Batch, draws: Draws) -> tf.Tensor:
        latents = draws.normal("latents", [self.gan.latent_width])
        return self.gan.generate(latents, batch.get("labels"), draws.within("generator"))

    def _terms(self, role: str, *scores: tf.Tensor, **named: tf.Tensor) -> tf.Tensor:
        """Returns the loss's term for a network, once its shape has been checked."""
        loss = self.gan.training.loss
        terms = getattr(loss, role)(*scores, **named)
        if getattr(terms, "shape", None) != [*scores, *named.values()][0].shape:
            raise InputError(
                f"{defined_at(getattr(loss, role))}{type(loss).__name__}.{role} must return one "
                "value an example. The trainer takes the mean.",
                "Training.loss",
            )
        return terms

    def _descent(
        self, tape: tf.GradientTape, loss: tf.Tensor, model: keras.Model, logs: dict[str, tf.Tensor]
    ) -> Descent:
        variables = model.trainable_weights
        shares = [
            tf.zeros(variable.shape, variable.dtype) if gradient is None else gradient
            for gradient, variable in zip(tape.gradient(loss, variables), variables, strict=True)
        ]
        return Descent(self.aggregation.gradients(shares), self.aggregation.logs(logs))
