"""The curve of the raw generator, from which oscillation and relapse are read."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import assert_same_state, logs, run, settings

from lipschitz import Constraint
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.chapters import stability
from lipschitz.reporting.document import Table
from lipschitz.store.records import RAW_CURVE
from lipschitz.workers import runner
from lipschitz.workers.pauses import curve_every

ONE_RUN = ["Study.arms = ['gp']", "Study.seeds = 1", "Training.learning_rate = 0.01"]
COARSE = ["Training.steps = 40", "Training.log_every = 25", "Training.evaluate_every = 1000"]
AVERAGED = [*ONE_RUN, *COARSE, "Training.generator_average = 0.99"]


@pytest.mark.parametrize("log_every", [1, 2, 7, 50, 10_000])
def test_a_run_of_twenty_steps_or_more_has_twenty_points_or_more(log_every):
    training = settings(Constraint(), log_every=log_every)
    for steps in [*range(20, 300), 999, 2000, 36_000]:
        every = curve_every(dataclasses.replace(training, steps=steps))
        assert 20 <= steps // every <= 40
        assert every % log_every == 0 or steps < 20 * log_every
    assert curve_every(dataclasses.replace(training, steps=19)) == log_every


def curve(study):
    return study.metrics.set_index("step")[RAW_CURVE]


def weights(study):
    (stored,) = study.runs.values()
    return next(stored.folder.checkpoints()).state


@pytest.mark.slow
def test_the_curve_is_of_the_raw_generator_and_survives_a_crash(no_report, monkeypatch):
    averaged = run("averaged", *AVERAGED)
    assert curve(averaged).dropna().index.tolist() == list(range(0, 41, 2))
    plain = run("plain", *ONE_RUN, *COARSE)
    np.testing.assert_allclose(curve(averaged), curve(plain), rtol=1e-5)
    assert averaged.results["w1"][0] != pytest.approx(plain.results["w1"][0], rel=0.01)

    observe = runner._Attempt._observe

    def crashing(attempt, pause, last):
        if pause.step == 30:
            raise RuntimeError("a crash")
        return observe(attempt, pause, last)

    often = "Training.checkpoint_every = 13"
    with monkeypatch.context() as patch:
        patch.setattr(runner._Attempt, "_observe", crashing)
        crashed = run("crashed", *AVERAGED, often)
    assert curve(crashed).index[-1] == 28
    assert logs(run("crashed", *AVERAGED, often)) == logs(averaged)


@pytest.mark.slow
def test_the_curve_changes_no_bit_and_a_run_without_it_is_reused(no_report, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runner, "RawCurve", lambda networks: None)
        without = run("without", *AVERAGED)
    assert RAW_CURVE not in without.metrics
    full = run("full", *AVERAGED)
    assert_same_state(weights(without), weights(full))
    shared = full.metrics.set_index("step").loc[[0, 25, 40]].drop(columns=RAW_CURVE)
    pd.testing.assert_frame_equal(shared, without.metrics.set_index("step"), check_like=True)

    before = logs(without)
    monkeypatch.delattr(runner, "_Attempt")
    assert logs(run("without", *AVERAGED)) == before


def stability_table(raw_curves):
    """Every arm's evaluations fall steadily. `raw_curves` has the other curve of some arms."""
    results = fake_study({"calm": [1], "wild": [1]})
    for stored in results.runs.values():
        log = stored.folder.open_log([], 0)
        for step in range(6):
            row = {"step": step, "w1": 6 - step}
            if raw := raw_curves.get(stored.planned.arm):
                row[RAW_CURVE] = raw[step]
            log.append(row)
        log.close()
    table = next(x for x in stability.chapter(Comparison(results)) if isinstance(x, Table))
    return table.rows.set_index("Arm")[["Relapse", "Oscillation"]].T.to_dict("list"), table.caption


def test_the_report_sees_swings_that_the_evaluations_hide():
    found, caption = stability_table({"calm": [6, 5, 4, 3, 2, 1], "wild": [9, 5, 1, 4, 2, 3]})
    assert found == {"calm": [0, 0], "wild": [2, 1]}
    assert "the raw generator's curve ends worse" in caption


def test_if_a_run_lacks_the_curve_all_are_judged_by_their_evaluations():
    found, caption = stability_table({"wild": [9, 5, 1, 4, 2, 3]})
    assert found == {"calm": [0, 0], "wild": [0, 0]}
    assert "Not every run has a curve of its raw generator" in caption
