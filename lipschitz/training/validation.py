"""Refuses, before any training, settings under which the step would fail or mislead."""

import re

import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.errors import InputError
from lipschitz.training import augmenting, constraining
from lipschitz.training.behaviour import mixes_examples, restored
from lipschitz.training.gan import Gan
from lipschitz.training.random_layers import STREAMED
from lipschitz.training.randomness import Draws, key
from lipschitz.training.runtimes import lowering
from lipschitz.training.settings import Training
from lipschitz.training.step import CriticStep
from lipschitz.training.trainer import Trainer

_AUGMENT = " To augment what the critic sees, bind Training.augment, as to @DiffAugment()."


def require_fit(training: Training, kind: str, replicas: int) -> None:
    """Checks that the settings suit this many replicas of a kind of device."""
    if (size := training.batch_size) % replicas:
        raise InputError(
            f"Training.batch_size is {size}, which {replicas} replicas cannot share equally. It is "
            f"the global batch: use a multiple of {replicas}, such as {size + -size % replicas}.",
            "Training.batch_size",
        )
    if kind == "tpu" and training.precision == "float64":
        raise InputError("A TPU has no float64. Use 'float32'.", "Training.precision")


def preflight(trainer: Trainer, replicas: int = 1) -> None:
    """Traces the loop of a trainer for one device, and checks it for runs on so many replicas."""
    trace(trainer)
    require_differentiable_critic(trainer.gan)
    require_differentiable_augmentation(trainer.gan)
    require_no_own_randomness(trainer)
    require_sound_penalty(trainer.gan)
    require_sound_generator_penalty(trainer)
    if replicas > 1:
        require_separate_examples(trainer.gan)
    require_no_hidden_state(trainer)


def trace(trainer: Trainer) -> None:
    """Traces the loop, and names an op that has no derivative."""
    try:
        trainer.loop.get_concrete_function()
    except LookupError as error:
        if not (
            op := re.search(r"operation ?'(.*?)'.*op type: (\w+)|entry for: (\w+)", str(error))
        ):
            raise
        raise InputError(
            f"The op {op[2] or op[3]} has no derivative{f' ({op[1]})' if op[1] else ''}. A penalty "
            "on the critic's gradient needs the second derivative of every op in the critic: "
            "replace the layer that uses this one.",
            "Training.critic",
        ) from None


def require_differentiable_critic(gan: Gan) -> None:
    """Checks that a gradient passes through the critic, or a generator would never move."""

    def gradient(x: tf.Tensor) -> tf.Tensor | None:
        with tf.GradientTape() as tape:
            tape.watch(x)
            scores = gan.score(gan.some_labels(x.shape[0]))(x)
        return tape.gradient(scores, x)

    spec = tf.TensorSpec([gan.training.batch_size, *gan.shape], gan.training.dtype)
    if (
        tf.function(gradient, autograph=False).get_concrete_function(spec).structured_outputs
        is None
    ):
        raise InputError(
            "The critic's score has no gradient with respect to its input. Look for a layer that "
            "leaves TensorFlow, rounds, or stops the gradient.",
            "Training.critic",
        )


def require_differentiable_augmentation(gan: Gan) -> None:
    """Checks that a gradient passes through the augmentation, for the same reason."""
    if gan.augmentation is None:
        return
    size = gan.training.batch_size
    x = tf.zeros([size, *gan.shape], gan.training.dtype)
    with tf.GradientTape() as tape:
        tape.watch(x)
        seen = gan.seen(x, Draws(key=key(0), first=0, count=size, dtype=gan.training.dtype))
    if tape.gradient(seen, x) is None:
        raise InputError(
            f"No gradient passes through {type(gan.augmentation).__name__}, so the generator "
            "could not learn. Write it in TensorFlow ops that have one.",
            augmenting.SETTING,
        )


def require_sound_generator_penalty(trainer: Trainer) -> None:
    """Checks that a penalty in the generator's loss can act."""
    gan = trainer.gan
    if not gan.generator or not constraining.overrides(gan.constraint, "generator_penalty"):
        return
    with restored(gan), tf.GradientTape() as tape:
        step = trainer.algorithm.generator_step(
            trainer.next_batch(), trainer.draws(0), trainer.iteration
        )
        penalty = step.penalty()
    if penalty is None:
        return
    if all(x is None for x in tape.gradient(penalty, gan.generator.trainable_weights)):
        raise InputError(
            f"The generator_penalty of {type(gan.constraint).__name__} has no gradient with "
            "respect to the generator's weights, so it would do nothing. Compute it from "
            "step.fake or step.generate, in TensorFlow ops.",
            "Training.constraint",
        )


def penalty_reaches_weights(gan: Gan) -> bool | None:
    """Whether the penalty has a gradient to the critic's weights; None if there is none."""
    size, dtype, found = gan.training.batch_size, gan.training.dtype, []

    def trace(real: tf.Tensor, iteration: tf.Tensor) -> None:
        draws = Draws(key=key(0), first=0, count=size, dtype=dtype)
        with tf.GradientTape() as tape:
            penalty = CriticStep(
                gan,
                real=real,
                fake=-real,
                labels=gan.some_labels(size),
                draws=draws,
                iteration=iteration,
            ).penalty()
        if penalty is not None:
            found.append(tape.gradient(penalty, gan.critic.trainable_weights))

    specs = tf.TensorSpec([size, *gan.shape], dtype), tf.TensorSpec([], tf.int64)
    tf.function(trace, autograph=False).get_concrete_function(*specs)
    return any(gradient is not None for gradient in found[0]) if found else None


def require_sound_penalty(gan: Gan) -> None:
    """Checks that a penalty can act, and that it measures what it claims to."""
    name, reaches = type(gan.constraint).__name__, penalty_reaches_weights(gan)
    if reaches is False:
        raise InputError(
            f"The penalty of {name} has no gradient with respect to the critic's weights, so it "
            "would do nothing. Compute it from step.critic or step.gradient, in TensorFlow ops.",
            "Training.constraint",
        )
    if reaches and not gan.training.allow_critic_batch_norm and mixes_examples(gan, "critic"):
        cause = "a layer" if mixes_examples(gan, "critic", batch_norm=False) else "batch norm,"
        raise InputError(
            f"The critic has {cause} which makes each score depend on the whole batch, so "
            f"{name} would not measure one example's slope. Use layer norm, or bind "
            "Training.allow_critic_batch_norm = True.",
            "Training.critic",
        )


def require_separate_examples(gan: Gan) -> None:
    """Checks that each replica can compute its examples without those of the others."""
    for role in () if gan.training.allow_critic_batch_norm else gan.models:
        if mixes_examples(gan, role, batch_norm=False):
            raise InputError(
                f"The {role} has a layer which makes each output depend on the whole batch, so "
                "results would change with the number of replicas. Use one replica, or bind "
                "Training.allow_critic_batch_norm = True.",
                f"Training.{role}",
            )


def require_no_own_randomness(trainer: Trainer) -> None:
    """Checks that no op draws from TensorFlow's generators, which differ between devices."""
    for node in lowering.nodes(trainer.loop):
        if not re.search("Random|TruncatedNormal|Multinomial", node.op):
            continue
        for role, model in trainer.gan.models.items():
            for layer in model.layers:
                if re.search(rf"/{re.escape(layer.name)}(_\d+)*/", node.name):
                    raise InputError(
                        f"The layer {layer.name} ({type(layer).__name__}) draws its own random "
                        "numbers, which would differ with the number of replicas. Remove it, or "
                        f"use one of {', '.join(kind.__name__ for kind in STREAMED)}, with a draw "
                        f"for each example.{_AUGMENT if role == 'critic' else ''}",
                        f"Training.{role}",
                    )
        raise InputError(
            f"The op {node.op} ({node.name}) draws its own random numbers, so results would "
            "depend on the devices. Draw with uniform or normal of a constraint's step or an "
            "augmentation's draws, or with a Keras dropout or noise layer.",
            "Training.constraint",
        )


def require_no_hidden_state(trainer: Trainer) -> None:
    """Checks that every variable in the step is one that checkpoints hold and a new run resets."""
    passing = [trainer.gan.branch_values, *tf.nest.flatten(trainer.gradients)]
    ours = [*trainer.variables.values(), *passing]
    known = {id(keras_adapter.backend_variable(variable)) for variable in ours}
    for variable in trainer.loop.get_concrete_function().variables:
        if id(variable) not in known:
            raise InputError(
                f"The step uses a variable of shape {variable.shape} that no checkpoint would "
                "hold. Create a constraint's variables in build().",
                "Training.constraint",
            )
