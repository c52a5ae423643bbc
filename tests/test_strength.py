"""The scale of a normalisation, and the constant that each constraint aims at."""

import dataclasses

import keras
import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import TINY, make_gan, run, settings

from lipschitz import Constraint, GradientPenalty, InputError, WeightClipping, bracket
from lipschitz.analysis.comparison import Comparison
from lipschitz.constraints import aims
from lipschitz.constraints.bjorck import BjorckGroupSort
from lipschitz.constraints.chain import Chain
from lipschitz.constraints.gradient_normalization import GradientNormalization
from lipschitz.constraints.hyperparameters import trace_key
from lipschitz.constraints.spectral import SpectralNormalization
from lipschitz.constraints.zero_centred import R1, R1R2, R2
from lipschitz.data.tasks import Generation
from lipschitz.data.toys import EightGaussians
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorers.final_bracket import FinalBracket
from lipschitz.evaluation.settings import Evaluation
from lipschitz.reporting.advice import symptoms
from lipschitz.reporting.chapters import constants
from lipschitz.reporting.document import Table
from lipschitz.store.results import load
from lipschitz.training import behaviour

KINDS = [SpectralNormalization, GradientNormalization, BjorckGroupSort]
POINTS = np.random.RandomState(0).normal(size=(8, 2)).astype("float32")


def scores(constraint):
    return make_gan(settings(constraint), (2,)).score()(keras.ops.array(POINTS)).numpy()


@pytest.mark.parametrize("kind", KINDS)
def test_the_scale_multiplies_the_score_also_in_a_chain(kind):
    np.testing.assert_array_equal(scores(Chain([R1(), kind(scale=4)])), 4 * scores(kind()))


@pytest.mark.parametrize("kind", KINDS)
def test_scales_share_a_trace_and_one_of_1_adds_nothing_to_a_checkpoint(kind):
    assert trace_key(kind(scale=4)) == trace_key(kind(scale=0.5)) != trace_key(kind(scale=1))
    variables = make_gan(settings(kind(scale=1)), (2,)).variables
    assert not [name for name in variables if name.startswith("constraint/")]
    with pytest.raises(InputError, match=f"{kind.__name__}.scale"):
        kind(scale=0)


def test_the_bracket_of_an_orthonormal_critic_is_its_scale():
    gan = make_gan(settings(BjorckGroupSort(40, scale=3)), (8,))
    result = bracket(gan.critic, steps=1)
    assert (result.lower, result.upper) == pytest.approx((3, 3), rel=1e-4)


def declaring(constant):
    return type("Mine", (Constraint,), {"lipschitz_constant": constant})()


def test_the_final_bracket_follows_the_scale_and_the_steep_share_the_aim():
    task = Generation(EightGaussians().load())

    def final(constraint):
        return FinalBracket(task, Evaluation())(Networks(settings(constraint), task, "test"))

    plain = final(SpectralNormalization())
    scaled = final(SpectralNormalization(64))
    for name in ("lipschitz_exact", "lipschitz_upper"):
        assert scaled[name] == pytest.approx(64 * plain[name], rel=1e-3)
    assert scaled["lipschitz_exact"] > 1
    assert scaled["lipschitz_steep_share"] == 0
    assert final(declaring(1e-6))["lipschitz_steep_share"] > 0.9
    assert "lipschitz_steep_share" not in final(R1())


@pytest.mark.parametrize(
    ("constraint", "constant", "kind"),
    [
        (WeightClipping(), 1, "clipping"),
        (GradientPenalty(), 1, "penalty"),
        (GradientNormalization(4), 4, "normalization"),
        (R1(), None, "penalty"),
        (R2(), None, "penalty"),
        (R1R2(), None, "penalty"),
        (Constraint(), None, ""),
        (Chain([R1(), Chain([SpectralNormalization(4)])]), 4, "normalization"),
        (Chain([SpectralNormalization(4), GradientPenalty()]), 1, "penalty"),
        (declaring(2.5), 2.5, ""),
    ],
)
def test_what_each_constraint_aims_at(constraint, constant, kind):
    limits = behaviour.limits_weights(make_gan(settings(constraint), (2,)))
    assert aims.constant_of(constraint) == constant
    assert aims.kind_of(constraint, limits_weights=limits) == kind


def study_with(aimed, logged):
    """`aimed` has each arm's constant and kind."""
    results = fake_study({arm: [1] for arm in aimed}, logged=logged)
    for stored in results.runs.values():
        constant, kind = aimed[stored.planned.arm]
        changes = {"lipschitz_constant": constant, "constraint_kind": kind}
        stored.folder.write_record(dataclasses.replace(stored.record, **changes))
    return Comparison(load(results.path))


def test_advice_on_the_slope_fits_the_constraint():
    aimed = {
        "clip": (1, "clipping"),
        "gp": (1, "penalty"),
        "r1": (None, "penalty"),
        "on_target": (16, "normalization"),
        "flat": (100, "normalization"),
    }
    clipping, penalty, normalization = symptoms(study_with(aimed, {"input_gradient_norm": 12}))
    assert "in 1 of 1 runs of clip (12)." in clipping and "move the limit" in clipping
    assert "in 1 of 1 runs of gp (12)." in penalty and "raise the penalty's weight" in penalty
    assert "in 1 of 1 runs of flat (0.12)." in normalization and "tune the scale" in normalization


def test_the_table_of_constants_has_each_aim_and_no_steep_share_without_one():
    logged = {"lipschitz_lower": 2, "lipschitz_upper": 3, "lipschitz_steep_share": 0.5}
    study = study_with({"sn": (4, "normalization"), "r1": (None, "penalty")}, logged)
    (table,) = (x.rows.set_index("Arm") for x in constants.chapter(study) if isinstance(x, Table))
    assert table.loc["sn", ["Aims at", "Share too steep"]].tolist() == [4, 0.5]
    assert table.loc["r1", ["Aims at", "Share too steep"]].isna().all()


@pytest.mark.slow
def test_each_run_of_a_sweep_has_its_own_scale_and_so_has_its_export(no_report):
    text = TINY + "gp/Training.constraint = @SpectralNormalization()\nStudy.arms = ['gp']\n"
    text = text.replace("include 'constraints/gp.gin'", "")
    text = text.replace("include 'constraints/clipping.gin'", "")
    sweep = "Sweep.grid = {'SpectralNormalization.scale': [4, 64]}"
    study = run("out", sweep, "Study.seeds = 1", "Study.tuning_seeds = 1", text=text)
    trials = study.results.query("phase == 'tune'").set_index("SpectralNormalization.scale")
    assert [study.runs[x].record.lipschitz_constant for x in trials["run"]] == [4, 64]
    slopes = trials["input_gradient_norm_max"]
    assert slopes[4] < 4.1 < slopes[64] < 65

    (compared,) = study.results.query("phase == 'confirm'")["run"]
    critic = keras.saving.load_model(study.export(compared, "c.keras", "critic"))
    snapshot = study.runs[compared].folder.snapshot()
    corners = critic(snapshot["surface_corners"]).numpy().ravel()
    np.testing.assert_allclose(corners, snapshot["surface"].flat[[0, -1]], rtol=1e-4)


@pytest.mark.parametrize("name", ["league_digits", "league_gaussians"])
def test_every_arm_of_the_league_tunes_a_strength_and_two_rates(name, experiment_at):
    swept = pd.Series({x.arm: sorted(x.point) for x in experiment_at(name).variants})
    assert set(swept.map(len)) == {3}
    assert "SpectralNormalization.scale" in swept["spectral_norm"]
    assert "GradientNormalization.scale" in swept["gradient_norm"]
    assert "AlmostOrthogonal.scale" in swept["almost_orthogonal"]
