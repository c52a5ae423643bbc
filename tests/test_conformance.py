"""`lipschitz check`: it passes what is shipped, and each of its checks catches a fault."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, cli, noise, settings, write

from lipschitz import Constraint, InputError, check_constraint, shipped_files
from lipschitz.checks import conformance
from lipschitz.constraints.bjorck import BjorckGroupSort
from lipschitz.constraints.chain import Chain
from lipschitz.constraints.gradient_normalization import GradientNormalization
from lipschitz.constraints.penalties import GradientPenalty, OneSidedGradientPenalty
from lipschitz.constraints.spectral import SpectralNormalization
from lipschitz.constraints.zero_centred import R1
from lipschitz.networks.mlp import Mlp
from lipschitz.training import validation
from lipschitz.training.trainer import Trainer

pytestmark = pytest.mark.slow

SMALL = Mlp(width=4, depth=1, leak=0.2)
ARMS = [Path(name).stem for name in shipped_files.blocks() if name.startswith("constraints/")]
EXAMPLES = Path(__file__).parents[1] / "examples" / "plugins.gin"


def problems(training, shape=(3,)):
    outcomes = dict(conformance.run_checks(training, noise(shape)))
    return {name: problem for name, problem in outcomes.items() if problem}


def in_one_chain(experiment):
    """Returns the problems of all the arms' constraints together. Each would show in their sum."""
    links = []
    for variant in experiment.variants:
        with variant.settings.applied() as (training, _):
            links.append(training.constraint)
    with experiment.variants[0].settings.applied() as (training, _):
        changes = {"loss": training.loss, "critic": training.critic, "generator": SMALL}
        return problems(settings(Chain(links), **changes), shape=(4, 4, 1))


# Constraints that can act on one critic together. The command's test has gp alone.
GROUPS = [
    ["r3gan", "gp", "one_sided_gp", "adaptive_gp", "dragan", "r1", "r2", "unconstrained"],
    ["spectral_norm", "gradient_norm", "clipping"],
    ["bjorck"],
    ["almost_orthogonal"],
    ["chain"],
    ["max_gp", "lecam"],
    ["balanced_consistency"],
]


@pytest.mark.thorough
@pytest.mark.parametrize("arms", GROUPS, ids=lambda arms: arms[0])
def test_every_shipped_constraint_passes(arms, experiment_at):
    assert sorted(arm for group in GROUPS for arm in group) == sorted(ARMS)
    lines = [f"include 'constraints/{arm}.gin'" for arm in arms]
    lines += [f"Study.arms = {arms}", "Mlp.width = 4", "Mlp.depth = 1"]
    cheaper = {"r1": "r1/R1.every = 2", "bjorck": "bjorck/BjorckGroupSort.iterations = 3"}
    lines += [line for arm, line in cheaper.items() if arm in arms]
    assert in_one_chain(experiment_at(write("e.gin", "\n".join(lines)))) == {}


@pytest.mark.thorough
def test_every_example_plugin_passes(experiment_at):
    arms = "Study.arms = ['consistency', 'adversarial', 'divergence']"
    assert in_one_chain(experiment_at(EXAMPLES, [arms, "dropout_critic.width = 6"])) == {}


def with_penalty(function):
    return type("Faulty", (Constraint,), {"penalty": lambda self, step: function(step)})()


@tf.custom_gradient
def wrong_square(x):
    return x * x, lambda upstream: upstream * x


class Counting(Constraint):
    def __init__(self):
        self.updates = tf.Variable(0.0)

    def after_update(self, update):
        self.updates.assign_add(1)


def slope(step):
    return step.gradient_norm(step.real)


FAULTS = [
    ("shape and dtype", lambda s: tf.reduce_mean(slope(s)), "shape ()"),
    ("shape and dtype", lambda s: slope(s) * tf.constant(2.0), "With float64"),
    ("shape and dtype", lambda s: tf.stop_gradient(slope(s)), "would do nothing"),
    (
        "finite values",
        lambda s: tf.reduce_sum(s.gradient(s.real) ** 2, 1) ** 0.5,
        "gradient is zero",
    ),
    ("no randomness of its own", lambda s: slope(s) * tf.random.uniform([]), "RandomUniform"),
    ("no randomness of its own", lambda s: slope(s) * np.random.uniform(), "Python or NumPy"),
    ("no coupling between examples", lambda s: slope(s) - tf.reduce_mean(s.real), "other examples"),
    ("finite differences", lambda s: wrong_square(slope(s)), "from finite differences"),
    ("one and 4 replicas", lambda s: slope(s) / s.real.shape[0], "logged penalty"),
    (
        "XLA compilation",
        lambda s: slope(s) + tf.strings.to_number(tf.as_string(s.real[:, 0])),
        "AsString",
    ),
]


@pytest.mark.parametrize(
    ("check", "penalty", "message"), FAULTS, ids=[fault[2] for fault in FAULTS]
)
def test_each_check_catches_its_fault(check, penalty, message, monkeypatch):
    monkeypatch.setattr(conformance, "CHECKS", {check: conformance.CHECKS[check]})
    assert message in problems(settings(with_penalty(penalty), critic=SMALL))[check]


DECLARED = "the constant that it declares"


def declaring(constant, kind, *arguments):
    return type("Mine", (kind,), {"lipschitz_constant": constant})(*arguments)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (declaring(1, GradientPenalty), ""),
        (declaring(1, OneSidedGradientPenalty), ""),
        (declaring(None, GradientPenalty), ""),
        (Chain([SpectralNormalization(4), R1()]), ""),
        (GradientNormalization(0.5), ""),
        (BjorckGroupSort(scale=3), ""),
        (declaring(4, OneSidedGradientPenalty), "is 4, but its penalty pulls a critic of that"),
        (Chain([R1(), declaring(1, R1)]), "towards a lower one"),
        (declaring(0.25, GradientPenalty), "towards a higher one"),
        (declaring(2, SpectralNormalization, 5), "gives a linear critic the slope 5"),
        (declaring(-1, GradientPenalty), "Use a number above 0, or None"),
    ],
)
def test_a_declared_constant_is_held_to_what_the_constraint_does(constraint, message, monkeypatch):
    monkeypatch.setattr(conformance, "CHECKS", {DECLARED: conformance.CHECKS[DECLARED]})
    problem = problems(settings(constraint, generator=SMALL)).get(DECLARED, "")
    assert message in problem
    assert bool(problem) == bool(message)


def test_state_outside_build_is_caught_and_every_check_has_a_fault(monkeypatch):
    check = "state survives a checkpoint"
    assert {check, DECLARED, *(fault[0] for fault in FAULTS)} == set(conformance.CHECKS)
    monkeypatch.setattr(conformance, "CHECKS", {check: conformance.CHECKS[check]})
    assert "in build()" in problems(settings(Counting()))[check]


def test_an_op_with_no_second_derivative_is_refused_by_name():
    class Lrn(keras.Layer):
        def call(self, x):
            return tf.nn.local_response_normalization(x[:, None, None])[:, 0, 0]

    def critic(shape):
        return keras.Sequential([keras.layers.Dense(3), Lrn(), keras.layers.Dense(1)])

    with pytest.raises(InputError, match="The op LRNGrad has no derivative"):
        validation.preflight(Trainer(settings(R1(), critic=critic), noise()))


SCALAR = """import gin, lipschitz, tensorflow as tf

@gin.configurable
class Mine(lipschitz.Constraint):
    def penalty(self, step):
        return tf.reduce_mean(step.critic(step.real))

@gin.configurable
class Unrelated:
    pass
"""


def test_the_commands_name_the_users_file_and_line(experiment_at):
    write("mine.py", SCALAR)
    write("e.gin", TINY + "import mine\ngp/Training.constraint = @Mine()\nStudy.arms = ['gp']")
    checked, refused = cli("check", "e.gin"), cli("run", "e.gin", "--out", "out", "--jobs", 1)
    assert (checked.returncode, refused.returncode, Path("out").exists()) == (1, 2, False)
    assert "FAILED  shape and dtype" in checked.stdout
    for output in (checked.stdout, refused.stderr):
        assert "mine.py:5: Mine.penalty returned float32 of shape ()" in output
    with pytest.raises(InputError, match=r"mine.py:8\). Give a subclass of Constraint"):
        experiment_at("e.gin", ["gp/Training.constraint = @Unrelated()"])


def test_the_command_passes_sound_constraints_as_a_whole():
    done = cli("check", write("e.gin", TINY), "-b", "Study.arms = ['gp']")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Every check passed.")
    assert done.stdout.count("  ok  ") == len(conformance.CHECKS)


@pytest.mark.parametrize("hook", ["wrap_layer", "wrap_critic"])
def test_a_hook_that_returns_nothing_is_refused_by_name(hook):
    forgetful = type("Forgetful", (Constraint,), {hook: lambda self, given: None})()
    with pytest.raises(InputError, match=f"Forgetful.{hook} returned None"):
        Trainer(settings(forgetful), noise())


def test_a_critic_that_lets_no_gradient_through_is_refused():
    def critic(shape):
        return keras.Sequential(
            [keras.layers.Lambda(tf.stop_gradient, shape), keras.layers.Dense(1)]
        )

    with pytest.raises(InputError, match="no gradient with respect to its input"):
        validation.preflight(Trainer(settings(Constraint(), critic=critic), noise()))


def test_the_public_function_passes_a_sound_constraint_and_names_a_fault(monkeypatch):
    in_this_process = "lipschitz.checks.own_constraint.with_cpu_replicas"
    monkeypatch.setattr(in_this_process, lambda _, function, *given: function(*given))
    check = "no coupling between examples"
    monkeypatch.setattr(conformance, "CHECKS", {check: conformance.CHECKS[check]})
    check_constraint(with_penalty(slope))
    with pytest.raises(AssertionError, match=f"Faulty fails:\n{check}"):
        check_constraint(with_penalty(lambda s: slope(s) - tf.reduce_mean(s.real)))
