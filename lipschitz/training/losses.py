"""The adversarial losses, each as one value an example."""

import abc
import inspect

import tensorflow as tf


class Loss(abc.ABC):
    """What `Training.loss` is bound to. Each method takes scores, [batch], and returns [batch].

    A generator's term that needs real scores too is written `generator(self, real, fake)`. Only
    then are they computed, on the batch of the step's last critic update.

    Example:
        >>> class LeastSquares(Loss):
        ...     def critic(self, real, fake):
        ...         return tf.square(real - 1) + tf.square(fake)
        ...
        ...     def generator(self, fake):
        ...         return tf.square(fake - 1)
        >>> LeastSquares().critic(tf.constant([3.0]), tf.constant([1.0])).numpy().tolist()
        [5.0]
    """

    @abc.abstractmethod
    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        """Returns the critic's term, from the scores of real and of generated examples."""

    def generator(self, fake: tf.Tensor) -> tf.Tensor:
        """Returns the generator's term, which by default is -f(fake)."""
        return -fake


def takes_real_scores(loss: Loss) -> bool:
    """Whether a loss's generator term asks for them."""
    return "real" in inspect.signature(loss.generator).parameters


class Wasserstein(Loss):
    """The critic minimises f(fake) - f(real) (Arjovsky, Chintala and Bottou 2017).

    Example:
        >>> Wasserstein().critic(real=tf.constant([3.0]), fake=tf.constant([1.0])).numpy().tolist()
        [-2.0]
    """

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return fake - real


class Hinge(Loss):
    """The critic gains nothing beyond a margin of 1 (Lim and Ye 2017).

    Example:
        >>> Hinge().critic(real=tf.constant([3.0]), fake=tf.constant([1.0])).numpy().tolist()
        [2.0]
    """

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(1 - real) + tf.nn.relu(1 + fake)


class NonSaturating(Loss):
    """The scores are logits, and the generator minimises -log D(fake) (Goodfellow et al. 2014).

    Example:
        >>> round(float(NonSaturating().generator(tf.constant(0.0))), 3)  # log 2
        0.693
    """

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(-real) + tf.nn.softplus(fake)

    def generator(self, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(-fake)


class Relativistic(Loss):
    """Each network wants its side of a pair to score higher (Jolicoeur-Martineau 2019).

    Example:
        >>> round(float(Relativistic().critic(real=tf.constant(5.0), fake=tf.constant(5.0))), 3)
        0.693
    """

    def critic(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(fake - real)

    def generator(self, real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        return tf.nn.softplus(real - fake)
