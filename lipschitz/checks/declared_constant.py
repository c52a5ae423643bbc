"""Holds a constraint to the Lipschitz constant that it declares, on critics of a known slope."""

import copy
import dataclasses
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lipschitz.constraints import aims
from lipschitz.constraints.base import Constraint
from lipschitz.constraints.gradients import input_gradient
from lipschitz.data.space import Space
from lipschitz.errors import InputError
from lipschitz.training import randomness
from lipschitz.training.gan import Gan
from lipschitz.training.settings import Training
from lipschitz.training.step import CriticStep

_STEEPER = 4  # the factor between the declared slope and the two others that are tried
_TOLERANCE = 0.05


class _Response(NamedTuple):
    """What a constraint makes of a linear critic: the scores' slope, and the mean penalty."""

    slope: float
    penalty: float


def require_declared_constant(training: Training, space: Space) -> None:
    """Checks each link of the constraint that declares a constant of its own."""
    for link in aims.links_of(training.constraint):
        constant = aims.constant_of(link)
        if constant is None or not aims.declares_constant(link):
            continue
        if problem := _problem(dataclasses.replace(training, constraint=link), space, constant):
            raise InputError(
                f"{type(link).__name__}.lipschitz_constant is {constant:g}, but {problem}. Declare "
                "the constant that it does aim at, or None."
            )


def _problem(training: Training, space: Space, constant: float) -> str:
    if not _acts_on_a_dense_critic(training.constraint):
        return ""
    flat = _response(training, space, constant / _STEEPER)
    right = _response(training, space, constant)
    steep = _response(training, space, constant * _STEEPER)
    if not np.isclose(steep.slope, constant * _STEEPER):  # it has normalised the critic
        if np.isclose(steep.slope, constant, rtol=_TOLERANCE):
            return ""
        return f"it gives a linear critic the slope {steep.slope:.3g}"
    if right.penalty > flat.penalty + _TOLERANCE * abs(flat.penalty) + 1e-9:
        return "its penalty pulls a critic of that slope towards a lower one"
    if steep.penalty < right.penalty:
        return "its penalty pulls a critic of that slope towards a higher one"
    return ""


def _acts_on_a_dense_critic(constraint: Constraint) -> bool:
    """One that wraps only other layers, such as convolutions, cannot be tried on a linear one."""
    if type(constraint).wrap_layer is Constraint.wrap_layer:
        return True
    trial = copy.deepcopy(constraint)
    trial.build()
    layer = keras.layers.Dense(1)
    layer.build((None, 2))
    return trial.wrap_layer(layer) is not layer


def _response(training: Training, space: Space, slope: float) -> _Response:
    def linear(shape: tuple[int, ...]) -> keras.Model:
        layers = [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(1)]
        critic = keras.Sequential(layers)
        kernel, bias = map(np.zeros_like, critic.get_weights())
        kernel[0] = slope
        critic.set_weights([kernel, bias])
        return critic

    gan = Gan(
        dataclasses.replace(training, critic=linear, augment=None, precision="float64"), space
    )
    size = training.batch_size
    real, fake = tf.constant(np.random.RandomState(0).normal(size=(2, size, *gan.shape)))
    labels = tf.constant(gan.some_labels(size), tf.float64)
    draws = randomness.Draws(key=randomness.key(0), first=0, count=size, dtype="float64")
    iteration = tf.constant(0, tf.int64)
    step = CriticStep(gan, real=real, fake=fake, labels=labels, draws=draws, iteration=iteration)
    penalty = step.penalty()
    # The slope is taken where the score is 0, since a normalisation may flatten it elsewhere.
    gradient = input_gradient(gan.score(labels), tf.zeros_like(real))[0]
    return _Response(
        slope=float(tf.norm(tf.reshape(gradient, [-1]))),
        penalty=0.0 if penalty is None else float(tf.reduce_mean(penalty)),
    )
