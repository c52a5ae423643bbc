"""`lipschitz.constrain`: a critic with a constraint, for any Keras or TensorFlow loop."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.constraints.base import Constraint, Score, Update
from lipschitz.constraints.gradients import batch_size
from lipschitz.errors import InputError
from lipschitz.own_loop import serialization
from lipschitz.own_loop.logs import PendingLogs
from lipschitz.training import branch_logs, constraining, randomness
from lipschitz.training.adaptation import on_same_weights
from lipschitz.training.aggregation import Aggregation, once, replica_count
from lipschitz.training.step import CriticStep, GeneratorStep


def constrain(critic: keras.Model, constraint: Constraint, *, seed: int = 0) -> "ConstrainedCritic":
    """Puts a constraint on a critic, for a training loop of your own.

    Under a distribution strategy, call it in the strategy's scope.

    Args:
        critic: A Keras model that gives one score an example. A constraint that replaces layers,
            as spectral normalisation does, needs a Sequential or functional one with an Input.
        constraint: Any of this package's, or one of your own. It is copied.
        seed: Decides the constraint's draws, such as interpolation weights.

    Returns:
        A Keras model on the critic's own weights, to use wherever you used the critic. Calling it
        gives the scores, [batch]. It also has `penalty(real, fake)` and `after_update()`.

    Example:
        >>> import lipschitz
        >>> critic = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
        >>> critic.set_weights([tf.constant([[3.0], [4.0]]), tf.zeros(1)])  # so its slope is 5
        >>> constrained = constrain(critic, lipschitz.GradientPenalty(weight=10))
        >>> real, fake = tf.ones([3, 2]), tf.zeros([3, 2])
        >>> with tf.GradientTape() as tape:
        ...     losses = constrained(fake) - constrained(real) + constrained.penalty(real, fake)
        ...     loss = tf.nn.compute_average_loss(losses)
        >>> weights = constrained.trainable_weights
        >>> _ = keras.optimizers.SGD().apply(tape.gradient(loss, weights), weights)
        >>> constrained.after_update()
        >>> round(float(loss))  # 0 - 7 + 10 * (5 - 1)^2
        153
    """
    if not isinstance(critic, keras.Layer):
        raise InputError(f"The critic must be a Keras model, and is {critic!r}.")
    if not isinstance(constraint, Constraint):
        raise InputError(f"{constraint!r} is no instance of lipschitz.Constraint. Pass one.")
    return ConstrainedCritic(critic, constraint, seed=seed)


@keras.saving.register_keras_serializable(package="lipschitz")
class ConstrainedCritic(keras.Model):
    """What `constrain` returns. Its weights are the critic's, and then the constraint's state.

    Attributes:
        constraint: The copy that is in use, whose hyperparameters are variables.
    """

    def __init__(
        self, critic: keras.Model, constraint: Constraint, seed: int = 0, name: str | None = None
    ) -> None:
        # The critic's own layers cast their inputs, if they work in mixed precision.
        super().__init__(name=name, dtype=critic.variable_dtype, autocast=False)
        _require_same_strategy(critic)
        self._given = _Given(critic, copy.deepcopy(constraint), seed)
        self.constraint, variables = constraining.built_copy(constraint, self.dtype)
        constraining.wraps_critic(self.constraint)  # which refuses a bad hook at once
        if constraining.overrides(self.constraint, "wrap_layer"):
            _require_graph(critic, f"{type(constraint).__name__} replaces layers")
            rebuild = functools.partial(on_same_weights, critic)
            critic = constraining.with_layers_of(self.constraint, rebuild)
        self.network = critic
        self._updates = self.add_weight((), "zeros", "int64", trainable=False, name="updates")
        for number, variable in enumerate(variables):
            # A tf.train.Checkpoint would not look into a list of them.
            setattr(self, f"_state_{number}", keras_adapter.as_frozen_weight(variable))
        self._passing = _Passing(self.dtype)
        self.built = critic.built

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        """Returns the scores, [batch]. `inputs` are examples, or a list that starts with them."""
        examples, *labels = inputs if isinstance(inputs, list | tuple) else [inputs]

        def score(x: tf.Tensor) -> tf.Tensor:
            outputs = self.network([x, *labels] if labels else x, training=training)
            if not tf.is_tensor(outputs) or math.prod(n or 0 for n in outputs.shape[1:]) != 1:
                shapes = keras.tree.map_structure(lambda output: output.shape, outputs)
                raise InputError(f"The critic must give one score an example, and gives {shapes}.")
            return tf.cast(tf.reshape(outputs, [-1]), self.dtype)

        return self.constraint.wrap_critic(score)(tf.cast(examples, self.dtype))

    def penalty(
        self, real: Any, fake: Any, labels: Any = None, training: bool | None = None
    ) -> tf.Tensor:
        """Returns the constraint's term of the critic's loss for each example, [batch].

        Call it inside the tape of that loss. It is all zeros for a constraint that has no penalty.

        Args:
            real: This replica's examples.
            fake: As many generated ones.
            labels: The critic's second input, or a list of all but its first.
            training: Is passed on to the critic, as in a call.
        """
        step = CriticStep(_StepView(self, training), **self._seen(real, fake, labels))
        penalty = _or_zeros(step)
        self._passing.logs.add({"penalty": penalty} | step.logged)
        return penalty

    def generator_penalty(
        self,
        real: Any,
        latents: Any,
        generate: Callable[[tf.Tensor], tf.Tensor],
        labels: Any = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        """Returns the constraint's term of the generator's loss for each example, [batch].

        No shipped constraint has one. Call it inside the tape of that loss.

        Args:
            real: This replica's examples.
            latents: As many inputs of the generator.
            generate: Turns latents into examples, as the generator itself does if it has no labels.
            labels: As for `penalty`.
            training: Likewise.
        """
        seen = self._seen(real, generate(latents), labels)
        seen["draws"] = seen["draws"].within("generator")
        view = _StepView(self, training)
        return _or_zeros(GeneratorStep(view, latents=latents, generate=generate, **seen))

    def _seen(self, real: Any, fake: Any, labels: Any) -> dict[str, Any]:
        """Returns a step's arguments."""
        if tf.distribute.in_cross_replica_context():
            raise InputError("Call penalty in the function that you give to strategy.run.")
        real = tf.cast(real, self.dtype)
        fake = tf.cast(fake, self.dtype)
        if not real.shape.is_compatible_with(fake.shape):
            raise InputError(f"`real` is {real.shape} and `fake` {fake.shape}. They must be alike.")
        # A constraint may rely on every size but the batch's.
        real = tf.ensure_shape(real, fake.shape)
        fake = tf.ensure_shape(fake, real.shape)
        count = batch_size(real)
        iteration = tf.convert_to_tensor(self._updates)
        # A second call in one update, as for accumulated gradients, gets other draws.
        seen = replica_count() * self._passing.logs.examples
        key = randomness.key(self._given.seed, iteration, seen)
        first = Aggregation().first_position(count)
        draws = randomness.Draws(key=key, first=first, count=count, dtype=self.dtype)
        return {
            "real": real,
            "fake": fake,
            "labels": labels,
            "draws": draws,
            "iteration": iteration,
        }

    def after_update(self, **logs: Any) -> None:
        """Lets the constraint act. Call it after each of the optimizer's updates of the critic.

        Under a strategy, it may be called on every replica, or once outside them.

        Args:
            logs: Global means that a constraint of your own reads from `update.logs`, and that
                only your loop knows: `critic_loss` and `critic_gap`.
        """

        def act(given: dict[str, Any]) -> None:
            means = self._passing.logs.take()
            means.update(given)
            iteration = tf.convert_to_tensor(self._updates)
            self.constraint.after_update(
                Update(variables=self.trainable_weights, iteration=iteration, logs=means)
            )
            self._updates.assign_add(1)

        if tf.distribute.in_cross_replica_context():
            act(logs)
        else:
            once(act, logs)

    def get_config(self) -> dict[str, Any]:
        return {
            "critic": keras.saving.serialize_keras_object(self._given.critic),
            "constraint": serialization.to_config(self._given.constraint),
            "seed": self._given.seed,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ConstrainedCritic":
        critic = keras.saving.deserialize_keras_object(config["critic"])
        if not critic.built and (shape := keras_adapter.input_shape(critic)):
            critic.build(shape)  # Keras leaves that until the whole model has been made.
        constraint = serialization.from_config(config["constraint"])
        return cls(critic, constraint, config["seed"], config["name"])


class _Given:
    """The arguments of `constrain`. Keras would track and save them as attributes of a model."""

    def __init__(self, critic: keras.Model, constraint: Constraint, seed: int) -> None:
        self.critic = critic
        self.constraint = constraint
        self.seed = seed


class _Passing:
    """What lasts for one update at most, or can be made again, and so is not saved."""

    def __init__(self, dtype: str) -> None:
        self.logs = PendingLogs(dtype)
        self.branch_values = branch_logs.new_variable(dtype)
        self.hidden: keras.Model | None = None


class _StepView:
    """A constrained critic as `training.step.Critic`. Its random layers make their own draws."""

    takes_joined_batches = False

    def __init__(self, critic: ConstrainedCritic, training: bool | None) -> None:
        self._critic = critic
        self._training = training
        self.constraint = critic.constraint
        self.branch_values = critic._passing.branch_values

    def score(self, labels: Any = None, draws: Any = None) -> Score:
        return lambda x: self._critic(_inputs(x, labels), training=self._training)

    def features(self, x: tf.Tensor, labels: Any = None, draws: Any = None) -> tf.Tensor:
        passing = self._critic._passing
        if passing.hidden is None:
            _require_graph(self._critic.network, "The constraint reads a hidden layer")
            with tf.init_scope():
                flat = on_same_weights(self._critic.network, lambda layer: layer)
                passing.hidden = constraining.up_to_last_layer(flat)
        features = passing.hidden(_inputs(x, labels), training=self._training)
        return tf.cast(tf.reshape(features, [-1, math.prod(features.shape[1:])]), x.dtype)


def _or_zeros(step: CriticStep) -> tf.Tensor:
    """Returns a step's penalty, or zeros if the constraint has none."""
    penalty = step.penalty()
    if penalty is None:
        return tf.zeros([batch_size(step.real)], step.real.dtype)
    return penalty


def _inputs(x: tf.Tensor, labels: Any) -> Any:
    """Returns what the critic takes. `x` may be several batches of the same labels, joined."""
    if labels is None:
        return x
    places = tf.range(batch_size(x))
    each = map(tf.convert_to_tensor, tf.nest.flatten(labels))
    return [x, *(tf.gather(values, places % batch_size(values)) for values in each)]


def _require_graph(critic: keras.Model, reason: str) -> None:
    if keras_adapter.graph(critic) is None:
        raise InputError(
            f"{reason}, and those of {critic.name} cannot be reached. Give a keras.Sequential that "
            "starts with a keras.Input, or a keras.Model(inputs, outputs)."
        )


def _require_same_strategy(critic: keras.Model) -> None:
    extended = tf.distribute.get_strategy().extended
    variables = map(keras_adapter.backend_variable, critic.weights)
    if not all(map(extended.variable_created_in_scope, variables)):
        raise InputError("Build the critic and call constrain in the scope of one strategy.")
