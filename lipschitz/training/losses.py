"""The adversarial losses, each as one value an example."""

import abc

import tensorflow as tf


class Loss(abc.ABC):
    """What `Training.loss` is bound to."""

    @abc.abstractmethod
    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        """Takes the scores of real and of generated examples, each [batch]."""

    def generator(self, fake: tf.Tensor) -> tf.Tensor:
        """Takes the scores of generated examples. By default the generator minimises -f(fake)."""
        return -fake


class Wasserstein(Loss):
    """The critic minimises f(fake) - f(real) (Arjovsky, Chintala and Bottou 2017)."""

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return fake - real


class Hinge(Loss):
    """The critic gains nothing beyond a margin of 1 (Lim and Ye 2017)."""

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(1 - real) + tf.nn.relu(1 + fake)


class NonSaturating(Loss):
    """The scores are logits, and the generator minimises -log D(fake) (Goodfellow et al. 2014)."""

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(-real) + tf.nn.softplus(fake)

    def generator(self, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(-fake)
