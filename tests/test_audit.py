import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from helpers import TINY, cli, noise, pdf_pages, run, settings, write

import lipschitz
from lipschitz import Constraint, GradientPenalty, OneSidedGradientPenalty, WeightClipping
from lipschitz.checks.audit import Audit
from lipschitz.commands import audit as auditing
from lipschitz.networks.mlp import Mlp
from lipschitz.training import conventions as c
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.devices import Devices, strategy_for

pytestmark = pytest.mark.slow

R, B = 4, 24
REPLICAS = Devices("cpu", R)


def audit_of(constraint):
    generator = Mlp(width=8, depth=1, generator_normalization="batch")
    return Audit(settings(constraint, batch_size=B, generator=generator), noise())


@pytest.fixture(scope="module")
def audit():
    return audit_of(GradientPenalty())


@pytest.mark.parametrize(
    ("kind", "logged", "gradient"),
    [
        (Aggregation, 3.5, 3.5),
        (c.ScaledMeanMetric, 3.5, 3.5),
        (c.MeanMetric, 1.75, 3.5),
        (c.ScaledSum, 7, 3.5),
        (c.LocalMean, 3.5, 7),
        (c.ScaledLocalMean, 7, 7),
        (c.LocalMeanOverBatch, 1.75, 1.75),
    ],
)
def test_losses_2_3_and_4_5_by_hand(kind, logged, gradient):
    def replica():
        first = tf.distribute.get_replica_context().replica_id_in_sync_group * 2
        weight = tf.constant(1.0)
        with tf.GradientTape() as tape:
            tape.watch(weight)
            share = kind().share(
                "loss", weight * tf.constant([2.0, 3, 4, 5])[first : first + 2][:2]
            )
        return kind().logs({"loss": share})["loss"], kind().gradients(
            [tape.gradient(share, weight)]
        )[0]

    strategy = strategy_for(Devices("cpu", 2))
    for result in strategy.experimental_local_results(strategy.run(replica)):
        assert [float(value) for value in result] == [logged, gradient]


@pytest.mark.parametrize(
    "kind", [Aggregation, pytest.param(c.ScaledMeanMetric, marks=pytest.mark.thorough)]
)
def test_right_conventions_pass(audit, kind):
    row = audit.compare(kind(), REPLICAS)
    assert (row["passed"], kind.faulty, row["terms"]) == (True, False, "")
    assert row["gradient_error"] < 1e-5


@pytest.mark.parametrize(
    ("kind", "logged", "scale", "weight"),
    [
        (c.MeanMetric, 1 / R, 1, 1),
        pytest.param(c.ScaledSum, R, 1, 1, marks=pytest.mark.thorough),
        (c.LocalMean, 1, R, 1),
        pytest.param(c.ScaledLocalMean, R, R, 1, marks=pytest.mark.thorough),
        pytest.param(c.LocalMeanOverBatch, R / B, R / B, 1, marks=pytest.mark.thorough),
        (c.PenaltyLocalMean, None, 1, R),
    ],
)
def test_faults_of_scale_are_caught_with_their_factors(audit, kind, logged, scale, weight):
    row = audit.compare(kind(), REPLICAS)
    assert (row["passed"], kind.faulty, row["convention"]) == (False, True, kind.__name__)
    assert (row["gradient_scale"], row["lambda_factor"]) == pytest.approx((scale, weight), rel=1e-4)
    assert logged is None or row["logged_factor"] == pytest.approx(logged, rel=1e-4)
    assert ("critic gradient" in row["terms"]) == ((scale, weight) != (1, 1))


@pytest.mark.parametrize("kind", [c.SharedNoise, c.LocalBatchNorm])
def test_faults_of_direction_are_caught_by_name(audit, kind):
    row = audit.compare(kind(), REPLICAS)
    assert (row["passed"], row["convention"]) == (False, kind.__name__)
    assert row["gradient_cosine"] < 0.9999


@pytest.mark.thorough
def test_a_wrong_lambda_is_seen_in_a_one_sided_penalty_and_cannot_touch_clipping():
    row = audit_of(OneSidedGradientPenalty()).compare(c.PenaltyLocalMean(), REPLICAS)
    assert row["lambda_factor"] == pytest.approx(R, rel=1e-3)
    row = audit_of(WeightClipping(0.1)).compare(c.PenaltyLocalMean(), REPLICAS)
    assert row["passed"]
    assert math.isnan(row["lambda_factor"])


def test_an_audit_leaves_tensor_float_as_it_was(audit):
    audit.compare(Aggregation(), Devices("cpu"))
    assert tf.config.experimental.tensor_float_32_execution_enabled()


def test_a_penalty_that_mixes_examples_is_named():
    class Mixing(Constraint):
        def penalty(self, step):
            scores = step.critic(step.real)
            return tf.square(scores - tf.reduce_mean(scores))

    row = audit_of(Mixing()).compare(Aggregation(), REPLICAS)
    assert row["terms"].startswith("logged penalty, logged critic_loss, critic gradient"), str(row)
    assert "the penalty mixes examples" in row["problem"]


def test_the_command_passes_the_trainer_and_fails_a_fault():
    write("e.gin", TINY)
    passed = cli("audit", "e.gin", "-b", "Study.arms=['gp']", "--replicas", "1,4")
    assert (passed.returncode, passed.stderr) == (0, "")
    assert "Passed: in 2 comparisons" in passed.stdout
    fault = "gp/Training.aggregation=@PenaltyLocalMean()"
    failed = cli("audit", "e.gin", "-b", fault, "--replicas", "2", "--out", "out")
    assert failed.returncode == 1
    assert "Mismatch in gp on cpu:2: logged penalty" in failed.stdout
    assert "lambda is 2 times larger" in pdf_pages("out/report.pdf")[0]
    assert pd.read_csv("out/audit.csv")["passed"].tolist() == [True, False]


def test_a_study_that_audits_first_trains_only_if_that_passes(no_report, capsys):
    first = ["Study.audit_first = True", "Study.arms = ['gp']", "Training.devices = 'cpu:2'"]
    with pytest.raises(lipschitz.InputError, match="The audit failed, so nothing was trained"):
        run("out", *first, "Training.aggregation = @LocalMean()")
    assert not Path("out").exists()
    assert set(run("out", *first[:2]).results["status"]) == {"done"}
    assert "Passed: in 1 comparison" in capsys.readouterr().out


def test_replicas_that_cannot_share_the_batch_are_refused():
    with pytest.raises(lipschitz.InputError, match=r"tiny.gin:5: .* multiple of 3, such as 9"):
        auditing.audit(write("e.gin", TINY), [], [1, 3], None)


@pytest.mark.thorough
def test_a_study_with_a_fault_says_so_on_page_one_and_has_the_chapter(monkeypatch):
    audited = (Aggregation, c.ScaledMeanMetric, c.ScaledSum, c.LocalMean)
    monkeypatch.setattr(auditing, "CONVENTIONS", audited)
    monkeypatch.setattr("lipschitz.reporting.report._APPENDIX", ())
    bindings = [
        "Study.arms = ['gp']",
        "Study.audit_replicas = [2]",
        "Training.devices = 'cpu:2'",
        "Study.conditions = {'Training.aggregation': [@Aggregation, @MeanMetric, @SharedNoise]}",
    ]
    results = lipschitz.run(write("e.gin", TINY), bindings, "out")
    pages = pdf_pages(results.report)
    assert "multiply by the number of replicas only to log that in a mean metric" in pages[0]
    assert "logs 2 times (ScaledSum) the true value, and costs nothing in training" in pages[1]
    assert any(page.startswith("Loss aggregation") for page in pages)
    right, logging, noisy = (rows for _, rows in results.results.groupby("condition", sort=False))
    np.testing.assert_array_equal(logging["w1"], right["w1"])
    np.testing.assert_allclose(logging["critic_gap"], right["critic_gap"] / 2, rtol=1e-6)
    assert not set(noisy["w1"]) & set(right["w1"])
    assert len(pd.read_csv(Path("out/audit.csv"))) == len(audited)
