"""What a paper needs: ablations, labels, the main table, and each figure's data."""

import dataclasses
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import TINY, doubt_of, pdf_pages, run, write

import lipschitz
from lipschitz.analysis import doubts
from lipschitz.analysis.comparison import Comparison
from lipschitz.config import widening
from lipschitz.reporting import latex, style
from lipschitz.reporting.chapters.paper import main_table
from lipschitz.store.manifest import Arm

ABLATION = TINY + (
    "Study.arms = ['gp', 'ablated']\nStudy.seeds = 1\nStudy.tuning_seeds = 1\n"
    "ablated/Training.constraint = @OneSidedGradientPenalty()\nablated/Sweep.like = 'gp'\n"
    "gp/Sweep.grid = [{'Training.learning_rate': [1e-4], 'GradientPenalty.weight': [1]},\n"
    "                 {'Training.learning_rate': [1e-2], 'GradientPenalty.weight': [2]}]\n"
)
FINALS = {
    "best": [1.0, 1.1, 1.2, 1.3, 1.4],
    "close": [1.3, 1.0, 1.5, 1.2, 1.35],
    "worse": [5.0, 5.2, 5.3, 5.1, 5.6],
}


@pytest.mark.slow
def test_two_settings_move_together_and_an_ablation_takes_its_parents_choice(no_report):
    study = run("out", text=ABLATION)
    table = study.results
    swept = table[["arm", "phase", "Training.learning_rate", "GradientPenalty.weight"]]
    assert swept.values.tolist()[:2] == [["gp", "tune", 1e-4, 1], ["gp", "tune", 1e-2, 2]]
    best = table.loc[table["w1_debiased"][:2].idxmin(), "Training.learning_rate"]
    assert swept.values[2:, :3].tolist() == [["gp", "confirm", best], ["ablated", "confirm", best]]
    assert not doubt_of(study, doubts.UnequalBudgets)
    final = table.iloc[-1]
    assert final["lipschitz_lower"] == final["lipschitz_exact"] <= final["lipschitz_upper"]
    assert final["lipschitz_upper"] <= study.metrics["lipschitz_upper"].iloc[-1]


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("ablated/Sweep.like = 'pg'", "names pg, which is no arm that has a search"),
        ("ablated/Sweep.grid = {'Mlp.width': [2, 3]}", "both Sweep.like and a search"),
        ("ablated/Training.learning_rate = 0.1", "takes none of the settings that gp tunes"),
        ("gp/Sweep.grid = [{}]", "Sweep.grid is empty"),
        ("Study.labels = {'gpp': 'GP'}", "Did you mean gp"),
        ("Study.labels = {'gp': 'ablated'}", "Study.labels has the same value twice"),
    ],
)
def test_slips_are_named(binding, message, experiment_at):
    with pytest.raises(lipschitz.InputError, match=message):
        experiment_at(write("e.gin", ABLATION), [binding])


def test_settings_that_move_together_are_not_widened_apart(experiment_at):
    sweep = experiment_at(write("e.gin", ABLATION)).sweeps["gp"]
    assert widening.beyond_the_edges(sweep, sweep.points(), sweep.points()[0]) == []


def test_the_main_table_has_intervals_and_baselines_and_the_contenders_in_bold():
    table = main_table(
        Comparison(fake_study(FINALS, baselines={"one Gaussian": {"w1": [3, 3, 3]}}))
    )
    lines = latex.tabular(table.rows, table.bold).splitlines()[4:-2]
    # The middle three of five, and Tukey and McLaughlin's interval: 4.303 * 0.1 * sqrt(4 / 6).
    assert lines[0] == r"best & \textbf{1.20 (0.849 to 1.55)} \\"
    assert ["textbf" in line for line in lines] == [True, True, False, False, False]
    assert lines[3:] == [r"(one Gaussian) & 3.00 \\", r"(real data) & 0.500 \\"]


@pytest.mark.slow
def test_labels_and_a_users_style_reach_the_whole_report_and_each_figure_has_its_data():
    results = fake_study({f"zq{name}": x for name, x in FINALS.items()})
    labels = ["Ours $1_%", "=Theirs", "Old & slow"]
    arms = zip(results.manifest.arms, labels, strict=True)
    named = [dataclasses.replace(arm, label=label) for arm, label in arms]
    results.folder.write_manifest(dataclasses.replace(results.manifest, arms=named), {})
    own = {
        "axes.facecolor": "#abcdef",
        "axes.prop_cycle": matplotlib.cycler(color=["#123456", "r", "g"]),
    }
    with matplotlib.rc_context(own | {"text.usetex": True}):
        pdf = lipschitz.report("study", out="paper")
    assert "Use Ours $1_% or =Theirs." in pdf_pages(pdf)[0]
    assert "zq" not in " ".join(pdf_pages(pdf))
    for path in [*Path("paper").glob("tables/*"), *Path("paper").glob("figures/*.csv")]:
        assert "zq" not in path.read_text()
    assert r"Ours \$1\_\%" in Path("paper/tables/main.tex").read_text()
    assert set(pd.read_csv("paper/results.csv")["arm"]) == {f"zq{name}" for name in FINALS}
    for colour in ("#abcdef", "#123456"):
        assert colour in Path("paper/figures/summary.svg").read_text()
    for path in Path("paper").glob("figures/*.pdf"):
        assert len(pd.read_csv(path.with_suffix(".csv")))
    drawn = pd.read_csv("paper/figures/summary.csv").query("series == 'Old & slow'")
    np.testing.assert_allclose(
        drawn.query("panel == 'quality' and element == 'final'")["value"], FINALS["worse"]
    )


def test_an_arm_keeps_its_colour_under_a_label():
    results = fake_study({"gp": [1]})
    arms = [dataclasses.replace(results.manifest.arms[0], label="WGAN-GP")]
    results.manifest = dataclasses.replace(results.manifest, arms=arms)
    assert style.colour(Comparison(results).arms, "WGAN-GP") == style.colour(["gp"], "gp")


def recalls(arm, seed):
    return {
        "recall": {"best": 0.2, "close": 0.5, "worse": 0.9}[arm] + 0.01 * seed**2 * len(arm) / 9
    }


def test_a_table_has_the_measures_and_arms_that_are_asked_for_and_each_measure_its_own_bold():
    fake_study(FINALS, logged=recalls, baselines={"one Gaussian": {"w1": [3, 3, 3]}})
    study = lipschitz.load("study")
    assert study.table()["arm"].tolist() == [*FINALS, "one Gaussian", "real data"]
    chosen = {"measures": ["w1", "recall"], "arms": ["worse", "best", "one Gaussian"]}
    table = study.table(**chosen).set_index("arm")
    ends = table.loc["best", ["w1", "w1_low", "w1_high"]].tolist()
    assert ends == pytest.approx([1.2, 0.849, 1.551], abs=1e-3)
    assert table["w1_bold"].to_dict() == {"worse": False, "best": True, "one Gaussian": False}
    assert table["recall_bold"].tolist() == [True, False, False]
    lines = study.table(**chosen, latex=True).splitlines()
    assert lines[:3] == [r"\begin{tabular}{lll}", r"\toprule", r"Arm & W1 & recall \\"]
    bold = [["textbf" in cell for cell in line.split("&")[1:]] for line in lines[4:-2]]
    assert bold == [[False, True], [True, False], [False, False]]
    for slip, message in (
        ({"measures": "recal"}, "Did you mean recall"),
        ({"arms": []}, "at least"),
    ):
        with pytest.raises(lipschitz.InputError, match=message):
            study.table(**slip)


@pytest.mark.parametrize(
    ("finals", "focus", "bold"),
    [
        ({"best": FINALS["best"], "close": FINALS["close"]}, None, []),
        ({"a": [1.0], "b": [2.0]}, None, []),
        (FINALS, None, ["best", "close"]),
        (FINALS, "close", ["best", "close"]),
        (FINALS | {"mine": [9.0, 9.1, 9.4, 9.2, 9.3]}, "mine", ["best", "close"]),
    ],
)
def test_bold_marks_only_an_arm_that_beats_another_and_is_beaten_by_none(finals, focus, bold):
    fake_study(finals, focus=focus)
    assert lipschitz.load("study").table().query("w1_bold")["arm"].tolist() == bold


def test_a_label_has_mathematics_only_where_it_is_marked(experiment_at):
    labels = r"Study.labels = {'gp': r'GP & \(\lambda = 10\)', 'ablated': '$5_a$'}"
    read = experiment_at(write("e.gin", ABLATION), [labels]).study.labels
    arms = [Arm(name=name, label=x, constraint={}, differences={}) for name, x in read.items()]
    fake_study({"gp": [1], "ablated": [2]}, arms=arms)
    study = lipschitz.load("study")
    assert study.table(arms=["gp", "ablated"])["arm"].tolist() == ["GP & \u03bb = 10", "$5_a$"]
    rows = study.table(latex=True).splitlines()[4:6]
    assert [row.partition(" & ")[0] for row in rows] == [r"GP \& $\lambda = 10$", r"\$5\_a\$"]
