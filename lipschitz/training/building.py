"""Calls the builder of a network, with the label if there is one, and checks what it returns."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from lipschitz import keras_adapter
from lipschitz.errors import InputError
from lipschitz.networks.base import Architecture, Shape
from lipschitz.training.settings import Training


def build(training: Training, role: str, shape: Shape, classes: int) -> keras.Model:
    """Returns the generator or the critic. With classes, a one-hot label is its second input.

    A builder that has a parameter `classes` makes that input itself. Any other builds for an input
    whose last axis is longer, and the label is joined to that.
    """
    setting, builder = f"Training.{role}", getattr(training, role)
    builder = getattr(builder, role) if isinstance(builder, Architecture) else builder
    takes, gives = (shape, [(1,), ()]) if role == "critic" else ((training.latent_size,), [shape])

    def call(takes: Shape, **more: int) -> Any:
        return builder(takes, **more) if role == "critic" else builder(takes[0], shape, **more)

    if not classes:
        return _checked(call(takes), setting, [takes], gives)
    if "classes" in inspect.signature(builder).parameters:
        return _checked(call(takes, classes=classes), setting, [takes, (classes,)], gives)
    longer = (*takes[:-1], takes[-1] + classes)
    model = call(longer)
    if isinstance(model, keras.Function) and len(model.inputs) == 2:  # as a saved one may have
        return _checked(model, setting, [takes, (classes,)], gives)
    return _with_label(_checked(model, setting, [longer], gives), takes, classes)


def _with_label(model: Callable, takes: Shape, classes: int) -> keras.Model:
    """Joins the label to the last axis; for an image, as a channel for each class."""
    examples, labels = keras.Input(takes), keras.Input([classes])
    spread = labels
    if len(takes) > 1:
        repeated = layers.RepeatVector(math.prod(takes[:-1]))(labels)
        spread = layers.Reshape((*takes[:-1], classes))(repeated)
    return keras.Model([examples, labels], model(layers.Concatenate()([examples, spread])))


def _checked(model: Any, setting: str, takes: list[Shape], gives: list[Shape]) -> keras.Model:
    if isinstance(model, keras.Sequential) and not model.built:
        model.build(keras_adapter.input_shape(model) or (None, *takes[0]))
    if not isinstance(model, keras.Sequential | keras.Function):
        raise InputError(
            f"{setting} built a {type(model).__name__}, whose layers the trainer cannot reach. "
            "Return a keras.Sequential, or a keras.Model(inputs, outputs).",
            setting,
        )
    inputs, outputs = ([tuple(x.shape[1:]) for x in end] for end in (model.inputs, model.outputs))
    if inputs != takes or len(outputs) != 1 or outputs[0] not in gives:
        raise InputError(
            f"The {setting.removeprefix('Training.')} maps examples of shape {inputs} to "
            f"{outputs}. It must map {takes} to {gives[:1]}.",
            setting,
        )
    return model
