"""Runs a user's step on CPU replicas, and measures it against WGAN-GP computed here."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lipschitz import keras_adapter
from lipschitz.checks import diagnosis
from lipschitz.checks.audit import flat
from lipschitz.checks.diagnosis import Cause, ratio, relative_error
from lipschitz.checks.patching import replaced
from lipschitz.constraints.gradients import input_gradient, norm
from lipschitz.errors import InputError
from lipschitz.training.adaptation import has_local_batch_norm
from lipschitz.training.aggregation import shard
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.randomness import Draws, key

_TOLERANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class UserStep:
    """The arguments of `audit_step`."""

    build: Callable[[], Any]
    step: Callable[..., Any]
    real: np.ndarray
    latent_size: int | None
    logged: Callable[[Any], Any] | None
    reduce: str


class Reading(NamedTuple):
    """The logged loss, and for each network the gradient of each replica, [replicas, weights]."""

    logged: float
    critic: np.ndarray
    generator: np.ndarray


class ReplicatedStep:
    """What `build` makes, on some replicas."""

    def __init__(self, user: UserStep, replicas: int, like: "ReplicatedStep | None" = None) -> None:
        """Takes its weights from `like`, if that is given."""
        self._user, self.replicas = user, replicas
        self._strategy = strategy_for(Devices("cpu", replicas))
        with self._strategy.scope():
            self._built = user.build()
            self.generator, self.critic = networks = _networks(self._built)
            declared = keras_adapter.input_shape(self.generator)
            if not user.latent_size and not declared:
                raise InputError("The generator does not know its input's shape. Give latent_size.")
            self.latent_shape = (declared or ())[1:]
            if user.latent_size:
                self.latent_shape = (user.latent_size,)
            shapes = (self.latent_shape, user.real.shape[1:])
            for model, shape in zip(networks, shapes, strict=True):
                if not model.built:
                    model(keras.Input(shape))
            self._recorded = {
                id(weight.value): tf.Variable(tf.zeros(weight.shape, weight.dtype))
                for model in networks
                for weight in model.trainable_weights
            }
        if like:
            self.generator.set_weights(like.generator.get_weights())
            self.critic.set_weights(like.critic.get_weights())

    def read(self, *inputs: tf.Tensor) -> Reading:
        """Runs the step on a global batch of real examples, latents and interpolation weights."""
        strategy, user = self._strategy, self._user
        results = []

        def step(*shards: tf.Tensor) -> tf.Tensor:
            results.append(result := user.step(self._built, *shards))
            return result if tf.is_tensor(result) else tf.zeros([])

        def record(_: object, gradients: Sequence, weights: Sequence) -> None:
            for gradient, weight in zip(gradients, weights, strict=True):
                holder = self._recorded.get(id(keras_adapter.backend_variable(weight)))
                if holder is not None and gradient is not None:
                    holder.assign(tf.convert_to_tensor(gradient))

        with replaced(keras.Optimizer, "apply", record):
            returned = tf.function(
                lambda: strategy.run(step, [shard(strategy, x) for x in inputs])
            )()
        if user.logged:
            logged = user.logged(self._built)
        elif isinstance(results[0], keras.Metric):
            logged = results[0].result()
        elif tf.is_tensor(results[0]) and results[0].shape == []:
            logged = strategy.reduce(user.reduce, returned, axis=None)
        else:
            raise InputError(
                f"The step returned a {type(results[0]).__name__}. Return the logged critic loss, "
                "as a scalar or a Keras metric, or say where it is with logged=."
            )
        return Reading(float(logged), self._gradients(self.critic), self._gradients(self.generator))

    def _gradients(self, model: keras.Model) -> np.ndarray:
        holders = (self._recorded[id(weight.value)] for weight in model.trainable_weights)
        copies = map(self._strategy.experimental_local_results, holders)
        return np.stack([flat(copy) for copy in zip(*copies, strict=True)])


def _networks(built: Any) -> tuple[keras.Model, keras.Model]:
    if isinstance(built, tuple | list):
        found = list(built[:2])
    else:
        get = built.get if isinstance(built, Mapping) else lambda name: getattr(built, name, None)
        found = [get("generator"), get("critic") or get("discriminator")]
    if len(found) < 2 or not all(isinstance(model, keras.Model) for model in found):
        raise InputError(
            "build() must return (generator, critic, ...), or an object or dict with a generator "
            "and a critic or discriminator. Both must be Keras models."
        )
    return found[0], found[1]


class Truth(NamedTuple):
    """The right loss and gradients, and lambda if the penalty is one that is known here."""

    loss: float
    wasserstein: np.ndarray
    penalty: np.ndarray
    generator: np.ndarray
    weight: float = math.nan


def _truth(
    replicated: ReplicatedStep,
    alone: Reading,
    real: tf.Tensor,
    latents: tf.Tensor,
    share: tf.Tensor,
) -> Truth:
    """Computes the loss afresh, since a step can be wrong on one replica too."""

    def critic(x: tf.Tensor) -> tf.Tensor:
        return tf.cast(replicated.critic(x, training=True), x.dtype)

    with tf.GradientTape(persistent=True) as tape:
        fake = tf.cast(replicated.generator(latents, training=True), real.dtype)
        generator_loss = -tf.reduce_mean(critic(fake))
        loss = -generator_loss - tf.reduce_mean(critic(real))
        penalties = [0 * loss]
        for start, end in ((real, fake), (fake, real)):
            excess = norm(input_gradient(critic, start + share * (end - start))) - 1
            penalties += [tf.reduce_mean(tf.square(x)) for x in (excess, tf.nn.relu(excess))]

    def gradient(term: tf.Tensor, model: keras.Model = replicated.critic) -> np.ndarray:
        weights = [weight.value for weight in model.trainable_weights]
        return flat(tape.gradient(term, weights, unconnected_gradients="zero"))

    seen, wasserstein = alone.critic[0], gradient(loss)
    for penalty in penalties:
        unit = gradient(penalty)
        fit = diagnosis.factors(seen, wasserstein=wasserstein, penalty=unit, logged_factor=1)
        if fit.residual < _TOLERANCE / 10 and fit.gradient_scale > 0:
            weight = np.nan_to_num(fit.lambda_factor)
            generator = gradient(generator_loss, replicated.generator)
            total = float(loss) + weight * float(penalty)
            return Truth(total, wasserstein, weight * unit, generator, fit.lambda_factor)
    # Another loss: all that can be done is to take one replica for right.
    return Truth(alone.logged, wasserstein, seen - wasserstein, alone.generator[0])


def audit(user: UserStep, counts: Sequence[int]) -> list[dict[str, Any]]:
    """Returns a row for each number of replicas, of which the first is 1."""
    keras.utils.set_random_seed(0)
    first = ReplicatedStep(user, 1)
    dtype = first.critic.variable_dtype
    draws = Draws(key=key(0), first=0, count=len(user.real), dtype=dtype)
    real = tf.constant(user.real, dtype)
    inputs = (
        real,
        draws.normal("latents", first.latent_shape),
        draws.uniform("epsilon", [1] * (real.ndim - 1)),
    )
    alone = first.read(*inputs)
    if not alone.critic.any():
        raise InputError(
            "The step handed no gradient of the critic to a Keras 3 optimizer, so there is "
            "nothing to compare. Update the critic with optimizer.apply_gradients."
        )
    truth, rows = _truth(first, alone, *inputs), []
    for replicas in counts:
        replicated = first if replicas == 1 else ReplicatedStep(user, replicas, like=first)
        seen = alone if replicas == 1 else replicated.read(*inputs)
        factors = diagnosis.factors(
            seen.critic.sum(0),
            wasserstein=truth.wasserstein,
            penalty=truth.penalty,
            logged_factor=ratio(seen.logged, truth.loss),
        )
        generator = seen.generator.sum(0)
        cause = diagnosis.scaling_cause(factors, replicas, len(real))
        generator_off = generator.any() and relative_error(generator, truth.generator) > _TOLERANCE
        if not factors.residual < _TOLERANCE:
            cause = _other_cause(replicated, *inputs)
        elif generator_off and not cause:
            cause = Cause(
                "",
                "the critic's update is right, but the generator's gradient is not",
                "Sum the generator's per-example losses and divide by the global batch size.",
            )
        sizes = (float(np.linalg.norm(x)) for x in (generator, truth.generator))
        rows.append(
            {
                "replicas": replicas,
                **{k: v for k, v in dataclasses.asdict(factors).items() if k != "residual"},
                "effective_lambda": truth.weight * factors.lambda_factor,
                "generator_scale": ratio(*sizes) if generator.any() else math.nan,
                "passed": cause is None,
                **(cause or Cause("", "", ""))._asdict(),
            }
        )
    return rows


def _other_cause(replicated: ReplicatedStep, real: tf.Tensor, *draws: tf.Tensor) -> Cause:
    """Looks for why a gradient points another way."""
    # Given the same real examples, replicas differ only by their noise.
    copies = tf.concat([real[: len(real) // replicated.replicas]] * replicated.replicas, axis=0)
    local = replicated.read(copies, *draws).critic
    if len(local) > 1 and all(itertools.starmap(np.array_equal, itertools.pairwise(local))):
        return diagnosis.SHARED_NOISE
    if has_local_batch_norm(replicated.generator, replicated.critic):
        return diagnosis.LOCAL_BATCH_NORM
    return Cause(
        "",
        "the gradient points another way: the step draws its own random numbers or mixes examples",
        "Use the latents and epsilon that the step is given, and switch dropout off for the audit.",
    )
