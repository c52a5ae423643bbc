"""The data of figures and of the list of runs, and the rules for report.html as a file."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest
from fake_studies import fake_study
from helpers import TINY, run, write
from planted_study import FRAME_STEPS, LABELS, owner, planted_study

from lipschitz import load
from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import style, svg
from lipschitz.reporting.chapters import league, runs, samples, score_figures
from lipschitz.reporting.document import Figure
from lipschitz.reporting.report import write_report
from lipschitz.store.records import Record


def figures(blocks):
    return {block.name: block for block in blocks if isinstance(block, Figure)}


def test_an_arm_with_the_colour_of_real_data_is_not_taken_for_it():
    assert style.colour(["my_gp"], "my_gp") == style.REAL
    found = figures(samples.chapter(Comparison(fake_study({"my_gp": [1]}))))
    for name in ("samples", "marginals"):
        series = found[name].data.groupby("element")["series"].agg(set).to_dict()
        assert series == {"generated": {"my_gp"}, "real": {"real data"}}


def test_a_wider_table_has_each_arms_correlations_and_its_marginals_on_the_slider():
    study = Comparison(planted_study(columns=tuple("abc")))
    found = figures(samples.chapter(study))
    cells = found["correlations"].data.query("element == 'generated' and x == 'a' and y == 'b'")
    for arm, typical in study.typical_runs("").items():
        expected = np.corrcoef(study.snapshot(typical["run"])["samples"].T)[0, 1]
        assert cells.loc[cells["series"] == arm, "value"].item() == pytest.approx(expected)
    slider = found["samples_over_training"]
    drawn = svg.picture(slider.draw(slider.data), "slider").svg
    assert [drawn.count(f'data-step="{step}"') for step in FRAME_STEPS] == [3 * len(LABELS)] * 3


@pytest.mark.parametrize(
    "figure_of",
    [
        league.figure,
        score_figures.by_condition,
        lambda study: score_figures.over_axis(study, numeric_axis(study)),
    ],
)
def test_scores_in_several_conditions_keep_their_series_and_a_lost_run(figure_of):
    finals = {
        (condition, arm): [100 * place + shift, 100 * place + shift + 1, math.inf]
        for shift, condition in ((10, "one"), (20, "two"))
        for place, arm in enumerate(LABELS, 1)
    }
    conditions = {"one": {"Mlp.depth": 1}, "two": {"Mlp.depth": 2}}
    figure = figure_of(Comparison(fake_study(finals, conditions=conditions)))
    seeds = figure.data.query("element == 'final'")
    scored = seeds.dropna(subset="value")
    assert (len(seeds), len(scored)) == (18, 12)
    assert list(scored["series"]) == list(map(owner, scored["value"]))
    assert list(scored["condition"]) == [f"depth {x % 100 // 10:.0f}" for x in scored["value"]]
    assert svg.picture(figure.draw(figure.data), "scores").svg.count("<title>") == 18


def test_an_unfinished_study_shows_its_runs_as_far_as_they_have_got(page_one_only, monkeypatch):
    results = fake_study({"a": [1.0, 2.0]})
    training, unbegun = (results.folder.run(planned.run) for planned in results.manifest.runs)
    training.write_record(dataclasses.replace(training.record(), status="interrupted"))
    unbegun.write_record(Record())
    (unbegun.path / "metrics.csv").unlink()
    monkeypatch.setattr("lipschitz.reporting.report._APPENDIX", [runs.chapter])
    write_report(load("study"), Path("study"))
    listed = Path("study/report.html").read_text().split("<tr data-run=")[1:]
    assert ["<td>unfinished</td>" in row for row in listed] == [True, True]
    assert ["1.00 at step 10" in row for row in listed] == [True, False]


def test_a_page_of_the_users_is_left_alone_and_our_own_is_replaced(page_one_only):
    results = fake_study({"a": [1.0]})
    page = write("study/report.html", "<!DOCTYPE html>\n<p>Mine")
    assert f"{page} is not ours" in " ".join(write_report(results, Path("study")))
    assert page.read_text().endswith("Mine")
    page.unlink()
    write_report(results, Path("study"))
    write_report(fake_study({"a": [1.0]}, title="Another title"), Path("study"))
    assert "<h1>Another title</h1>" in page.read_text()


@pytest.mark.slow
def test_a_lengthened_run_keeps_the_frames_of_one_that_trained_in_one_go(no_report):
    def frames(out, steps):
        text = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\nTraining.evaluate_every = 1\n"
        study = run(out, f"Training.steps = {steps}", text=text)
        folder = study.folder.run(study.results["run"].item())
        return folder.frames(), folder.snapshot()["samples"]

    assert list(frames("lengthened", 3)[0]) == [0, 1, 2, 3]
    lengthened, _ = frames("lengthened", 13)
    whole, final = frames("whole", 13)
    assert list(lengthened) == list(whole) == [0, 2, 4, 6, 8, 10, 12, 13]
    np.testing.assert_array_equal(list(lengthened.values()), list(whole.values()))
    np.testing.assert_allclose(whole[13], final[: len(whole[13])], rtol=1e-4, atol=1e-5)
    assert not np.allclose(whole[0], whole[13])
