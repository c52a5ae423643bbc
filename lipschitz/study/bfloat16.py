"""Suggests bfloat16 where this processor is found to multiply a study's matrices faster in it."""

import math
import time

import tensorflow as tf

from lipschitz.config.experiment import Experiment
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.workers import machine, pool
from lipschitz.workers.worker import Worker

_LEAST_MULTIPLICATIONS = 2**24  # in a product, from which products are most of a step
_LEAST_GAIN = 1.5
_TIMINGS = 5


def suggest(experiment: Experiment, workers: pool.Workers) -> None:
    """It takes about a second, and no time if the processor has no instructions for bfloat16."""
    if not machine.has_bfloat16():
        return
    gain = workers.call(_gain, experiment.distinct_steps()[0])
    if gain is not None and gain >= _LEAST_GAIN:
        say(
            f"Note: this processor multiplies the critic's largest matrix {gain:.1f} times as fast "
            "with Training.precision = 'bfloat16'. That rounds more coarsely, and can change the "
            "scores."
        )


def _gain(worker: Worker, variant: Variant) -> float | None:
    """Returns the speed of the critic's largest product in bfloat16, over that in float32."""
    with variant.settings.applied() as (training, _):
        if training.precision != "float32" or variant.settings.devices.kind != "cpu":
            return None
        trainer = worker.trainer(variant.settings, training)
    shapes = [tuple(weight.shape) for weight in trainer.gan.critic.trainable_weights]
    largest = max(shapes, key=math.prod)
    is_large = training.batch_size * math.prod(largest) >= _LEAST_MULTIPLICATIONS
    if not trainer.uses_xla or len(largest) != 2 or not is_large:
        return None
    batch, kernel = tf.ones([training.batch_size, largest[0]]), tf.ones(largest)
    return _seconds(batch, kernel, "float32") / _seconds(batch, kernel, "bfloat16")


def _seconds(batch: tf.Tensor, kernel: tf.Tensor, dtype: str) -> float:
    """Returns the least time of a dense layer's three products, with the casts around them."""

    @tf.function(jit_compile=True, autograph=False)
    def products(x: tf.Tensor, w: tf.Tensor) -> list[tf.Tensor]:
        y = tf.cast(tf.cast(x, dtype) @ tf.cast(w, dtype), x.dtype)
        return tf.gradients(tf.square(y), [x, w])

    seconds = []
    for _ in range(_TIMINGS):
        began = time.perf_counter()
        products(batch, kernel)[0].numpy()
        seconds.append(time.perf_counter() - began)
    return min(seconds)
