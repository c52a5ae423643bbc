"""`lipschitz.constrain` does in a loop of the user's what the trainer does in its own."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import noise, trainer
from keras import layers

import lipschitz
from lipschitz.checks.diagnosis import relative_error
from lipschitz.checks.observation import flat
from lipschitz.checks.own_step.judging import judge
from lipschitz.checks.own_step.subject import UserStep
from lipschitz.config import catalogue
from lipschitz.training.aggregation import shard
from lipschitz.training.devices import Devices, strategy_for
from lipschitz.training.optimizers import SGD

pytestmark = pytest.mark.slow

BATCH = 8
RATE = 0.05
REAL, FAKE = np.random.RandomState(0).normal(size=(2, BATCH, 3)).astype("float32")


class Watchful(lipschitz.Constraint):
    """A user's constraint, with a hidden layer, a log in a branch, and state."""

    def __init__(self, weight=0.5):
        self.weight = self.hyperparameter(weight)

    def build(self):
        self.level = tf.Variable(1.0, dtype=self.dtype, trainable=False)

    def penalty(self, step):
        def due():
            size = tf.reduce_sum(tf.square(step.features(step.real)), axis=1)
            step.log("size", size)
            return self.weight * self.level * size

        nothing = tf.zeros(tf.shape(step.real)[:1], self.dtype)
        return tf.cond(step.iteration % 2 == 0, due, lambda: nothing)

    def after_update(self, update):
        self.level.assign_add(0.1 * update.logs.get("size", 0) + 0.1 * update.logs["penalty"])


STATEFUL = lipschitz.Chain(
    [lipschitz.SpectralNormalization(2.0), lipschitz.AdaptiveGradientPenalty(rate=0.5), Watchful()]
)
CONSTRAINTS = [
    lipschitz.Constraint(),
    lipschitz.WeightClipping(0.3),
    lipschitz.GradientPenalty(),
    lipschitz.OneSidedGradientPenalty(),
    lipschitz.AdaptiveGradientPenalty(rate=0.5),
    lipschitz.Dragan(),
    lipschitz.MaxGradientPenalty(),
    lipschitz.LeCam(decay=0.5),
    lipschitz.BalancedConsistency(),
    lipschitz.R1(every=2),
    lipschitz.R2(),
    lipschitz.R1R2(),
    lipschitz.SpectralNormalization(),
    lipschitz.GradientNormalization(2.0),
    lipschitz.BjorckGroupSort(iterations=3),
    lipschitz.BjorckGroupSort(warm_start=True),
    lipschitz.AlmostOrthogonal(2.0),
    STATEFUL,
]


def steep_critic(shape=(3,)):
    """Always has the same weights, and slopes above 1."""
    first, last = (keras.initializers.RandomNormal(stddev=1, seed=seed) for seed in (1, 2))
    hidden = layers.Dense(4, "tanh", kernel_initializer=first)
    score = layers.Dense(1, kernel_initializer=last)
    return keras.Sequential([keras.Input(shape), layers.Flatten(), hidden, score])


def descend(critic, optimizer, real, fake):
    with tf.GradientTape() as tape:
        losses = critic(fake) - critic(real) + critic.penalty(real, fake)
        loss = tf.reduce_sum(losses) / BATCH
    gradients = tape.gradient(loss, critic.trainable_weights)
    optimizer.apply(gradients, critic.trainable_weights)
    return gradients


def trained(constraint):
    critic = lipschitz.constrain(steep_critic(), constraint)
    descend(critic, keras.optimizers.SGD(RATE), REAL, FAKE)
    critic.after_update()
    return critic


def test_every_shipped_constraint_and_loss_is_exported_and_every_constraint_is_tried():
    bases = lipschitz.Constraint, lipschitz.Loss
    shipped = {
        x for x in catalogue.SHIPPED.values() if isinstance(x, type) and issubclass(x, bases)
    }
    assert {getattr(lipschitz, kind.__name__) for kind in shipped} == shipped
    assert {x for x in shipped if issubclass(x, bases[0])} == set(map(type, CONSTRAINTS))


def loops():
    for constraint in CONSTRAINTS:
        name = type(constraint).__name__
        yield pytest.param(constraint, 1, id=f"{name}, 1")
        marks = () if name == "Chain" else pytest.mark.thorough
        yield pytest.param(constraint, 4, marks=marks, id=f"{name}, 4")


@pytest.mark.parametrize(("constraint", "replicas"), list(loops()))
def test_a_plain_loop_has_the_trainers_gradients(constraint, replicas):
    """One replica runs eagerly, and four in a `tf.function`."""
    settings = {"critic": steep_critic, "optimizer": SGD(), "learning_rate": RATE}
    shape = (4, 5, 1) if isinstance(constraint, lipschitz.BalancedConsistency) else (3,)
    theirs = trainer(constraint, seed=7, critic_steps=1, dataset=noise(shape), **settings)
    strategy = strategy_for(Devices("cpu", replicas))
    with strategy.scope():
        critic = lipschitz.constrain(steep_critic(shape), constraint, seed=7)
        optimizer = keras.optimizers.SGD(RATE)
        optimizer.build(critic.trainable_weights)

    def update(real, fake):
        shares = strategy.run(descend, (critic, optimizer, *shard(strategy, (real, fake))))
        critic.after_update()
        return [strategy.reduce("sum", x, axis=None) for x in shares]

    update = update if replicas == 1 else tf.function(update, autograph=False)
    for _ in range(3):
        batch = theirs.next_batch()
        real, fake = theirs.algorithm.examples(batch, theirs.draws(0))
        expected = theirs.update_critic(batch, 0).gradients
        theirs.variables["clock/1"].assign_add(1)  # as the generator's update would
        assert relative_error(flat(update(real, fake)), flat(expected)) < 1e-4


class Wgan(keras.Model):
    def __init__(self, constraint):
        super().__init__()
        self.generator = keras.Sequential([keras.Input([3]), layers.Dense(3)])
        self.critic = lipschitz.constrain(steep_critic(), constraint)
        self.compile(keras.optimizers.SGD(RATE))
        self.built = True

    def train_step(self, real):
        fake = self.generator(tf.random.normal(tf.shape(real)))
        descend(self.critic, self.optimizer, real, fake)
        self.critic.after_update()
        return {"critic_loss": tf.reduce_mean(self.critic(fake) - self.critic(real))}


@pytest.mark.parametrize("replicas", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_it_works_in_fit_with_a_last_batch_of_one_example(replicas):
    links = [lipschitz.Dragan(), lipschitz.R1(every=2), lipschitz.AdaptiveGradientPenalty()]
    with strategy_for(Devices("cpu", replicas)).scope():
        model = Wgan(lipschitz.Chain([*links, Watchful(), lipschitz.WeightClipping(0.5)]))
    model.fit(tf.data.Dataset.from_tensor_slices(REAL[:5]).batch(4), verbose=0, shuffle=False)
    assert np.abs(flat(model.critic.trainable_weights)).max() == 0.5
    adaptive = model.critic.constraint.constraints[2]
    assert adaptive.log_factor.numpy() == pytest.approx(0.02)  # It rose in both updates.


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        (lipschitz.GradientPenalty(3), "weight 3 and target 1"),
        (lipschitz.SpectralNormalization(), "do not grow with its weights"),
        (lipschitz.GradientNormalization(), "do not grow with its weights"),
        (lipschitz.WeightClipping(), "limits the size"),
    ],
)
def test_a_model_that_uses_it_passes_the_audit(constraint, words):
    audit = judge(UserStep(build=lambda: Wgan(constraint), real=REAL, reduce="mean"), [1, 2])
    assert (audit.passed, audit.notes, words in str(audit)) == (True, (), True)


def by_keras_file(critic):
    critic.save("critic.keras")
    return keras.saving.load_model("critic.keras")


def by_weights_file(critic):
    critic.save_weights("critic.weights.h5")
    fresh = lipschitz.constrain(steep_critic(), STATEFUL)
    fresh.load_weights("critic.weights.h5")
    return fresh


def by_checkpoint(critic):
    fresh = lipschitz.constrain(steep_critic(), STATEFUL)
    tf.train.Checkpoint(critic=fresh).restore(tf.train.Checkpoint(critic=critic).save("saved/c"))
    return fresh


@pytest.mark.parametrize("copy", [by_keras_file, by_weights_file, by_checkpoint])
def test_its_state_is_saved_with_the_model(copy):
    critic = trained(STATEFUL)
    loaded = copy(critic)
    assert loaded.constraint.constraints[1].log_factor.numpy() == 0.5
    np.testing.assert_array_equal(flat(loaded.weights), flat(critic.weights))
    np.testing.assert_array_equal(loaded.penalty(REAL, FAKE), critic.penalty(REAL, FAKE))


@pytest.mark.thorough
@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=lambda x: type(x).__name__)
def test_each_constraint_works_in_fit_on_replicas_and_is_loaded_on_one(constraint):
    with strategy_for(Devices("cpu", 2)).scope():
        model = Wgan(constraint)
    model.fit(REAL, batch_size=BATCH, epochs=2, verbose=0)
    critic = model.critic
    assert relative_error(flat(critic.trainable_weights), flat(steep_critic().weights)) > 1e-3
    loaded = by_keras_file(critic)
    np.testing.assert_array_equal(flat(loaded.weights), flat(critic.weights))
    np.testing.assert_allclose(loaded(REAL), critic(REAL), rtol=1e-6)


def test_it_trains_the_critics_own_weights_and_leaves_its_layers_alone():
    critic = steep_critic()
    before = critic(REAL)
    constrained = lipschitz.constrain(critic, lipschitz.BjorckGroupSort())
    assert list(map(id, constrained.trainable_weights)) == list(map(id, critic.trainable_weights))
    np.testing.assert_array_equal(critic(REAL), before)


def test_each_call_of_the_penalty_has_its_own_draws():
    critic = lipschitz.constrain(steep_critic(), lipschitz.GradientPenalty())
    assert (critic.penalty(REAL, FAKE) != critic.penalty(REAL, FAKE)).numpy().all()


def test_labels_reach_a_critic_with_a_call_of_its_own():
    class Scaled(keras.Model):
        def call(self, inputs):
            examples, labels = inputs
            return examples[:, 0] * tf.cast(labels, examples.dtype)

    critic = lipschitz.constrain(Scaled(), lipschitz.GradientPenalty(weight=1))
    labels = np.arange(BATCH)
    np.testing.assert_allclose(critic([REAL, labels]), REAL[:, 0] * labels, rtol=1e-6)
    np.testing.assert_allclose(critic.penalty(REAL, FAKE, labels), (labels - 1) ** 2, atol=1e-4)


def test_a_log_that_only_the_loop_knows_can_be_given():
    class ByGap(Watchful):
        def after_update(self, update):
            self.level.assign(update.logs["critic_gap"])

    critic = lipschitz.constrain(steep_critic(), ByGap())
    with pytest.raises(lipschitz.InputError, match=r"after_update\(critic_gap=...\)"):
        critic.after_update()
    critic.after_update(critic_gap=3.0)
    assert critic.constraint.level.numpy() == 3


def outside_the_scope():
    with strategy_for(Devices("cpu", 2)).scope():
        critic = steep_critic()
    lipschitz.constrain(critic, lipschitz.R1())


def with_two_scores():
    critic = keras.Sequential([keras.Input([3]), layers.Dense(2)])
    lipschitz.constrain(critic, lipschitz.R1())(REAL)


def without_an_input():
    lipschitz.constrain(keras.Sequential([layers.Dense(1)]), lipschitz.SpectralNormalization())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: lipschitz.constrain(steep_critic(), lipschitz.R1), "no instance"),
        (lambda: lipschitz.constrain(abs, lipschitz.R1()), "must be a Keras model"),
        (lambda: trained(lipschitz.R2()).penalty(REAL, FAKE[:2]), "must be alike"),
        (outside_the_scope, "scope of one strategy"),
        (with_two_scores, "one score an example"),
        (without_an_input, "starts with a keras.Input"),
    ],
)
def test_bad_input_is_refused(mistake, message):
    with pytest.raises(lipschitz.InputError, match=message):
        mistake()
