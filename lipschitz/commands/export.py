"""Saves a run's network in a form that plain Keras loads."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers

from lipschitz.commands.sample import require_generator, stored_networks
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.store import files
from lipschitz.terminal import say
from lipschitz.training.adaptation import copy_layer, rewire
from lipschitz.training.gan import Gan


def export(run: Path, out: Path, network: str) -> None:
    """Writes the generator, which gives the data's own units, or the critic, which takes them."""
    with stored_networks(run) as (gan, space), files.replacing_path(out) as path:
        if network == "generator":
            require_generator(gan, run)
        _plain_model(gan, space, network).save(path)


def _plain_model(gan: Gan, space: Space, network: str) -> keras.Model:
    dtype, scale, offset = gan.training.dtype, np.array(space.scale), np.array(space.offset)

    def rescale(factor: np.ndarray, shift: np.ndarray) -> keras.Layer:
        as_given = [x.item() if x.size == 1 else x.tolist() for x in (factor, shift)]
        return layers.Rescaling(*as_given, dtype=dtype)

    def plain(layer: keras.Layer) -> Callable:
        if hasattr(layer, "plain"):  # a wrapper that can say what it amounts to
            return layer.plain()
        module = type(layer).__module__.partition(".")[0]
        if module != "keras":
            say(f"Note: loading the layer {layer.name} will need its class, from {module}.")
        return copy_layer(layer, dtype, synchronized=False)

    if network == "generator":
        inputs = keras.Input([gan.training.latent_size], dtype=dtype, name="latents")
        x = layers.Reshape(space.shape, dtype=dtype)(rewire(gan.final_generator, inputs, plain))
        outputs = rescale(scale, offset)(x)
    else:
        if gan.is_wrapped:
            raise InputError(
                f"{type(gan.constraint).__name__} wraps the critic in code that plain Keras cannot "
                "hold, and without it the scores would be others. Export the generator instead."
            )
        inputs = keras.Input(space.shape, dtype=dtype, name="examples")
        scale = np.where(scale == 0, 1, scale)
        x = rescale(1 / scale, np.zeros(1))(rescale(np.ones(1), -offset)(inputs))
        outputs = rewire(gan.critic, layers.Reshape(space.network_shape, dtype=dtype)(x), plain)
    return keras.Model(inputs, outputs, name=network)
