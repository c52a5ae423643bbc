"""The audit on hardware that multiplies in bfloat16, as a TPU does by default. It is emulated."""

import functools

import pytest
import tensorflow as tf
from helpers import lowered, noise, settings
from tensorflow.python.ops import gen_math_ops

from lipschitz import GradientPenalty, OneSidedGradientPenalty, WeightClipping
from lipschitz.checks import precision
from lipschitz.checks.audit import CPU_TOLERANCE, Audit
from lipschitz.data.digits import Digits
from lipschitz.networks.mlp import Mlp
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.conventions import LocalMean, PenaltyLocalMean
from lipschitz.training.devices import Devices

pytestmark = pytest.mark.slow

CHIPS = Devices("cpu", 2)


@functools.cache
def audit(constraint):
    sizes = {"generator": Mlp(), "critic": Mlp(), "latent_size": 32, "batch_size": 64}
    return Audit(settings(constraint(), learning_rate=1e-3, **sizes), Digits().load())


@pytest.fixture
def bfloat16_products(monkeypatch):
    """Rounds both operands of every product on the replicas, also in gradients."""
    exact = gen_math_ops.mat_mul

    def rounded(x):
        return x + tf.stop_gradient(tf.cast(tf.cast(x, tf.bfloat16), x.dtype) - x)

    def product(a, b, *arguments, **options):
        operands = (
            rounded(tf.convert_to_tensor(x)) if tf.distribute.has_strategy() else x for x in (a, b)
        )
        return exact(*operands, *arguments, **options)

    monkeypatch.setattr(gen_math_ops, "mat_mul", product)


@pytest.mark.parametrize(
    "constraint",
    [
        GradientPenalty,
        *(
            pytest.param(x, marks=pytest.mark.thorough)
            for x in (OneSidedGradientPenalty, WeightClipping)
        ),
    ],
)
def test_a_healthy_device_passes(constraint, bfloat16_products):
    row = audit(constraint).compare(Aggregation(), CHIPS)
    print(row)
    assert 1e-3 < row["product_error"] < 4e-3
    assert 10 * CPU_TOLERANCE < row["gradient_error"] < row["tolerance"]
    assert row["passed"]


@pytest.mark.parametrize("fault", [LocalMean, PenaltyLocalMean])
@pytest.mark.thorough
def test_a_fault_of_scale_is_still_named(fault, bfloat16_products):
    row = audit(GradientPenalty).compare(fault(), CHIPS)
    assert (row["passed"], row["convention"]) == (False, fault.__name__)


@pytest.mark.thorough
def test_a_bfloat16_step_is_audited_as_it_trains_and_then_in_full_precision():
    coarse = Audit(settings(GradientPenalty(), precision="bfloat16"), noise())
    as_it_trains, exact = coarse.rows(Aggregation(), CHIPS)
    assert (as_it_trains["precision"], exact["precision"]) == ("bfloat16", "full float32")
    assert as_it_trains["tolerance"] > 0.1 > CPU_TOLERANCE == exact["tolerance"]
    assert as_it_trains["passed"] and exact["passed"]


def test_full_precision_reaches_the_program_that_jax_gets():
    assert "HIGHEST" not in lowered(settings(WeightClipping()), noise())
    with precision.full_precision():
        assert "HIGHEST" in lowered(settings(WeightClipping()), noise())
