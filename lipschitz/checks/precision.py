"""How exactly some hardware multiplies matrices, which decides what an audit can ask of it."""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from lipschitz.checks.diagnosis import relative_error
from lipschitz.training.devices import Devices, sole_accelerator, strategy_for

_SIDE = 128


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Makes a recent GPU multiply in true float32, where by default it keeps ten bits.

    A TPU has to be asked before it starts: see `tpu_host.ask_for_full_precision`.
    """
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


def product_error(devices: Devices, dtype: str) -> float:
    """Returns the relative error of a dense layer's output on these devices.

    It is about 1e-7 in true float32, 3e-4 with TF32's ten bits, and 2e-3 with bfloat16's seven.
    """
    inputs, kernel = np.random.RandomState(0).normal(size=(2, _SIDE, _SIDE)).astype(dtype)
    strategy, accelerator = strategy_for(devices), sole_accelerator(devices)
    with strategy.scope(), tf.device(accelerator) if accelerator else contextlib.nullcontext():
        layer = keras.layers.Dense(_SIDE, use_bias=False, dtype=dtype)
        layer.build(inputs.shape)
        layer.set_weights([kernel])
    outputs = tf.function(lambda x: strategy.run(layer, (x,)), autograph=False)(inputs)
    exact = inputs.astype(np.float64) @ kernel.astype(np.float64)
    return max(
        relative_error(x.numpy(), exact) for x in strategy.experimental_local_results(outputs)
    )
