"""The Wasserstein GAN, as one replica computes it (Gulrajani et al. 2017, Algorithm 1).

A step is `critic_steps` critic updates, each on a fresh real batch, and then a generator update.
The docstrings give the Wasserstein loss, which `Training.loss` can replace.
"""

import dataclasses
import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from lipschitz.data.tasks import Batch
from lipschitz.errors import InputError, defined_at
from lipschitz.training import augmenting
from lipschitz.training.aggregation import Aggregation, gathered
from lipschitz.training.gan import Gan
from lipschitz.training.losses import takes_real_scores
from lipschitz.training.randomness import Draws
from lipschitz.training.step import CriticStep, GeneratorStep


class Descent(NamedTuple):
    """The gradient of a network's loss and the values to log, both over the global batch.

    `scores` are that batch's real and generated ones, if an augmentation adapts to them.
    """

    gradients: list[tf.Tensor]
    logs: dict[str, tf.Tensor]
    scores: tuple[tf.Tensor, ...] = ()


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
        descent = self._descent(tape, loss, self.gan.critic, logs)
        return self._with_augmentation(descent, scores)

    def generator(self, batch: Batch, draws: Draws, iteration: tf.Tensor) -> Descent:
        """The generator minimises -mean f(fake) + mean penalty. Few losses look at real scores."""
        share = self.aggregation.share
        labels = batch.get("labels")
        scores = {}
        if takes_real_scores(self.gan.training.loss):
            scores["real"] = self.gan.score(labels, draws.within("critic of real"))(batch["real"])
        with tf.GradientTape() as tape:
            step = self.generator_step(batch, draws, iteration)
            fake = self.gan.score(labels, draws.within("critic"))(step.fake)
            if scores:
                loss = share("generator_loss", self._terms("generator", fake=fake, **scores))
            else:
                loss = share("generator_loss", self._terms("generator", fake))
            logs = {}
            if (penalties := step.penalty()) is not None:
                logs["generator_penalty"] = share("generator_penalty", penalties)
                loss += logs["generator_penalty"]
        logs["generator_loss"] = loss
        logs |= {f"constraint/generator_{name}": share(name, x) for name, x in step.logged.items()}
        return self._descent(tape, loss, self.gan.generator, logs)

    def generator_step(self, batch: Batch, draws: Draws, iteration: tf.Tensor) -> GeneratorStep:
        """Generates examples, and returns what a constraint sees of them."""
        latents = self._latents(draws)
        generate = functools.partial(self._generate, batch, draws)
        return GeneratorStep(
            self.gan,
            real=batch["real"],
            fake=generate(latents),
            latents=latents,
            generate=generate,
            labels=batch.get("labels"),
            draws=draws,
            iteration=iteration,
        )

    def examples(self, batch: Batch, draws: Draws) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns real examples, and as many fake ones: the batch's own, or else generated."""
        if "fake" in batch:
            return batch["real"], batch["fake"]
        return batch["real"], self._generate(batch, draws, self._latents(draws))

    def _latents(self, draws: Draws) -> tf.Tensor:
        return draws.normal("latents", [self.gan.latent_width])

    def _generate(self, batch: Batch, draws: Draws, latents: tf.Tensor) -> tf.Tensor:
        return self.gan.generate(latents, batch.get("labels"), draws.within("generator"))

    def _with_augmentation(self, descent: Descent, scores: tuple[tf.Tensor, ...]) -> Descent:
        """Adds what the augmentation logs, and the scores that it adapts to."""
        if (augmentation := self.gan.augmentation) is None:
            return descent
        logs = dict(descent.logs)
        for name, value in augmentation.logs().items():
            logs[f"augmentation/{name}"] = tf.cast(value, self.gan.training.dtype)
        if not augmenting.adapts(augmentation):
            return Descent(descent.gradients, logs)
        whole = tuple(tf.reshape(gathered(side), [-1]) for side in scores)
        return Descent(descent.gradients, logs, whole)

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
