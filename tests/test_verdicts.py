"""What page one concludes, from studies with chosen results."""

import math

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import cli, pdf_pages

from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.comparisons_table import comparisons
from lipschitz.analysis.outcomes import outcome
from lipschitz.analysis.pairs import verdicts
from lipschitz.data.splitting import Splitting
from lipschitz.reporting import style, verdict
from lipschitz.reporting.caveats import caveats
from lipschitz.reporting.chapters import evidence, summary
from lipschitz.reporting.document import Glossary, Paragraph, Table
from lipschitz.reporting.report import write_report
from lipschitz.store.manifest import Arm

GOOD, NEAR, BAD = [1.0, 1.2, 1.1, 1.3, 0.9], [1.1, 1.1, 1.3, 1.2, 1.0], [2.0, 2.3, 2.0, 2.4, 1.8]


def study(finals, **options):
    return Comparison(fake_study(finals, **options))


def answer(finals, **options):
    return " ".join(verdict.answer(study(finals, **options)))


def tables(comparison):
    blocks = [*evidence.chapter(comparison), *evidence.appendix(comparison)]
    return {x.name: x.rows for x in blocks if isinstance(x, Table)}


def method(comparison):
    return next(x.text for x in evidence.chapter(comparison) if isinstance(x, Paragraph))


def test_ten_wins_with_disjoint_ranges_are_decided_among_eight_arms():
    random = np.random.RandomState(0)
    finals = {f"other_{n}": [*(2 + random.uniform(size=9)), 900 + n] for n in range(7)}
    found = study({"best": 1 + random.uniform(size=10), **finals})
    assert (len(verdicts(found).pairs), outcome(found, "").winner) == (28, "best")
    assert "and is ahead on 10 of 10 seeds" in verdict.answer(found)[1]


def test_no_arm_is_said_to_lead_if_its_median_is_better_but_its_mean_is_worse():
    found = study({"steady": [2, 2.1, 2.2, 2.3, 2.4], "erratic": [1, 1.1, 1.2, 9, 9]})
    (table,) = (x.rows for x in summary.chapter(found) if isinstance(x, Table))
    first, second, *_ = verdict.answer(found)
    assert (table["Arm"][0], tables(found)["comparisons"]["Ahead"][0]) == ("erratic", "steady")
    assert first.startswith("The median final W1 is")
    assert second == "These runs cannot tell steady from erratic: neither is steadily ahead."


@pytest.mark.parametrize(
    ("other", "splitting", "said"),
    [
        (
            [1.1, 1.4, 1.2, 1.5, 0.9],
            Splitting.FRESH,
            "about 9 seeds would show a lead of that size",
        ),
        ([1.1, 1.4, 1.2, 1.5, 0.9], Splitting.BY_SEED, "no number of seeds would be likely to"),
        ([1.1, 1.4, 1.2, 1.5, math.inf], Splitting.FRESH, "a leads and is ahead on 5 of 5 seeds."),
    ],
)
def test_the_seeds_that_would_tell_depend_on_the_data(other, splitting, said):
    other = np.array(other) - [0, 0, 0.05, 0, 0]
    assert said in answer({"a": GOOD, "b": other}, splitting=splitting)


def test_comparisons_have_the_focus_first_by_its_scope_and_a_row_for_all_conditions():
    cells = {(c, "a"): GOOD for c in "12"} | {(c, "mine"): BAD for c in "12"}
    arms = [Arm(name=x, label=x.upper(), constraint={}, differences={}) for x in ("a", "mine")]
    table = comparisons(study(cells, focus="mine", arms=arms))
    assert table[["condition", "arm", "other", "winner"]].to_numpy().tolist() == [
        [condition, "mine", "a", "a"] for condition in ("1", "2", "all")
    ]
    assert table["lead"][0] == pytest.approx(-1)
    assert (table["low"] < table["lead"]).all() and (table["high"] < 0).all()


def test_a_lead_that_no_condition_shows_alone_is_found_in_all_together():
    noise = np.random.RandomState(1).normal(size=(8, 5))
    cells = {(str(c), "a"): [10.0 * (c + 1)] * 5 + np.arange(5) * (c + 1) for c in range(8)}
    cells |= {(str(c), "b"): cells[str(c), "a"] + (c + 1) * (1.5 + noise[c]) / 9 for c in range(8)}
    found = study(cells)
    first, second, *_ = verdict.answer(found)
    assert first == "Over all conditions together, the arm a beats b, and is ahead on 5 of 5 seeds."
    assert "cannot tell which arm is best" in second
    assert "1 comparison over all conditions together" in method(found)


def test_copies_of_a_condition_are_no_more_evidence_than_its_seeds():
    cells = {(str(c), arm): x for c in range(20) for arm, x in (("a", GOOD), ("b", NEAR))}
    assert "beats" not in answer(cells)


def test_a_lead_on_other_devices_alone_is_put_down_to_rounding():
    cells = {("one", "a"): GOOD, ("one", "b"): NEAR, ("four", "a"): GOOD, ("four", "b"): BAD}
    same = answer(cells, settings_of=lambda _: {"Mlp.depth": "3"})
    assert "one experiment with other rounding" in same
    assert "more than noise" not in same
    assert "more than noise for a in 1" in answer(cells, settings_of=lambda c: {"Mlp.depth": c})


def test_a_focus_is_compared_with_each_other_arm_and_no_more():
    found = study({"a": NEAR, "mine": GOOD, "b": BAD, "c": BAD}, focus="mine")
    assert set(tables(found)["comparisons"]["Ahead"]) == {"mine"}
    assert "mine with each other arm. Holm's method corrects for that family of 3" in method(found)
    beaten = study({"a": GOOD, "b": GOOD, "mine": BAD}, focus="mine")
    assert verdict.outcome(beaten, "") == "not mine"


@pytest.mark.parametrize(
    ("other", "margin", "said"),
    [
        (NEAR, 0.3, "The arms a and b are equivalent: they differ by less than 0.3."),
        (NEAR, 0.05, "cannot tell a from b"),
        (NEAR, None, "cannot tell a from b"),
        (BAD, 0.3, "a beats b"),
        ([*NEAR[:4], math.inf], 100, "cannot tell a from b"),
    ],
)
def test_equivalence_takes_a_margin_and_evidence(other, margin, said):
    assert said in answer({"a": GOOD, "b": other}, margin=margin)


def test_arms_that_trade_places_between_conditions_are_not_equivalent():
    cells = {("1", "a"): GOOD, ("1", "b"): BAD, ("2", "a"): BAD, ("2", "b"): GOOD}
    assert "equivalent" not in answer(cells, margin=0.3)


def test_no_interval_leaves_the_range_of_its_measure():
    finals = {"a": [0.1, 0.99, 1.0], "b": [0.9, 0.0, 0.01], "c": [0.5, 0.5, math.inf]}
    found = tables(study(finals, select_by="recall"))
    assert found["estimates"][["95% from", "to"]].stack().between(0, 1).all()
    assert found["comparisons"][["95% from", "to"]].stack().between(-1, 1).all()


@pytest.mark.parametrize(
    ("logged", "said"),
    [
        ({"dead_critic_share": 0.6}, "ended with a dead critic: 5 of 5 for b"),
        ({"input_gradient_norm_max": 0}, "ended with a dead critic: 5 of 5 for b"),
        ({"generator_reach": 0.5}, "collapsed: 5 of 5 for b"),
        ({"modes_covered": 0, "modes_covered_floor": 8}, "collapsed: 5 of 5 for b"),
    ],
)
def test_failures_are_counted_and_their_rates_compared(logged, said):
    def failing(seeds):
        return lambda arm, seed: (
            {"generator_reach": 1} | (logged if arm == "b" and seed < seeds else {})
        )

    always = answer({"a": GOOD, "b": NEAR}, logged=failing(5))
    assert said in always
    assert "Beyond noise, b fails more often than a." in always
    assert "too few to tell" in answer({"a": GOOD, "b": NEAR}, logged=failing(2))
    assert "No run diverged, collapsed or" in answer({"a": GOOD, "b": NEAR}, logged=failing(0))


def test_measures_that_disagree_are_named():
    def recalls(**values):
        return answer({"a": GOOD, "b": BAD}, logged=lambda arm, _: {"recall": values[arm]})

    assert "disagree about the order: by recall, b has a better median than a." in recalls(a=0, b=1)
    assert "disagree" not in recalls(a=1, b=0) + recalls(a=1, b=1)


@pytest.mark.parametrize(
    ("mixture", "said"),
    [
        (1.6, "The arm a beats the best fitted baseline (Gaussian mixture, 1.60)."),
        (3, "The arms a and b beat the best fitted baseline (Gaussian mixture, 3.00)."),
        (1.15, "(Gaussian mixture, 1.15). It beats b. These runs cannot tell it from a."),
        (0.7, "No arm beats the best fitted baseline (Gaussian mixture, 0.700). It beats a and b."),
    ],
)
def test_the_arms_are_set_beside_the_best_fitted_baseline(mixture, said):
    scores = {"Gaussian mixture": mixture, "one Gaussian": 5, "real data": 0.5}
    baselines = {name: {"w1": [x - 0.01, x, x + 0.01]} for name, x in scores.items()}
    assert said in answer({"a": GOOD, "b": BAD}, baselines=baselines)


@pytest.mark.parametrize(("accuracy", "flagged"), [(0.9, True), (0.1, True), (0.52, False)])
def test_samples_unlike_real_data_are_flagged(accuracy, flagged):
    real = {"w1": [0.5] * 3, "nn_accuracy_real": [0.48, 0.5, 0.52, 0.5]}
    baselines = {"real data": real, "one Gaussian": {"w1": [5, 6, 7]}}
    said = answer({"a": GOOD}, baselines=baselines, logged={"nn_accuracy_real": accuracy})
    assert ("outside real data's interval in real neighbours" in said) == flagged


@pytest.mark.parametrize(("share", "chance", "warned"), [(1, 0.11, 1), (0.15, 0.11, 0), (1, 1, 0)])
def test_copying_beyond_chance_is_a_warning(share, chance, warned):
    found = study({"a": GOOD}, logged={"copy_share": share, "copy_share_floor": chance})
    assert sum("copying the training set" in text for text in caveats(found)) == warned


@pytest.mark.parametrize(("slope", "noise", "warned"), [(0.1, 0.01, 1), (0, 0.3, 0), (1e-3, 0, 0)])
def test_runs_that_were_still_improving_are_a_warning(slope, noise, warned):
    random = np.random.RandomState(0)

    def curve(arm, seed, final):
        return {n: final + slope * (10 - n) + noise * random.normal() for n in range(10)}

    found = study({"a": GOOD}, curve=curve)
    assert sum("runs of a were still improving" in text for text in caveats(found)) == warned


def test_a_numeric_condition_is_an_axis_and_others_are_not():
    def axis(*conditions):
        named = {str(n): values for n, values in enumerate(conditions)}
        return numeric_axis(study({(name, "a"): [1] for name in named}, conditions=named))

    both = axis({"A.weight": 10, "b/B.weight": 10}, {"A.weight": 1, "b/B.weight": 1})
    assert (both.name, both.curves) == ("weight", {"": {"1": 1, "0": 10}})
    crossed = axis(*({"A.x": x, "A.kind": kind} for kind in ("P", "Q") for x in (1, 2)))
    assert (crossed.name, list(crossed.curves)) == ("A.x", ["P", "Q"])
    assert axis({"A.x": 1}, {"A.y": 2}) is None
    assert axis({"A.x": 1, "A.kind": "P"}, {"A.x": 2, "A.kind": "Q"}) is None
    assert axis({"A.on": True}, {"A.on": False}) is None


def test_page_one_explains_its_terms_and_no_others():
    found = study({"a": GOOD, "b": NEAR}, select_by="w1_debiased", logged={"coverage": 0.9})
    (glossary,) = (x for x in summary.chapter(found) if isinstance(x, Glossary))
    terms = dict(glossary.entries).keys()
    assert {"debiased W1", "coverage", "arm", "seed", "cannot tell", "dead critic"} <= terms
    assert not {"W1", "density", "equivalent", "replica"} & terms


def test_page_one_gives_an_arms_settings_but_for_those_that_the_conditions_vary():
    own = {"Mlp.depth": 1, "Mlp.width": 7}
    found = study(
        {("1", "a"): GOOD, ("2", "a"): BAD}, arms=[Arm(name="a", constraint={}, differences=own)]
    )
    (glossary,) = (x for x in summary.chapter(found) if isinstance(x, Glossary))
    assert dict(glossary.entries)["a"] == "width 7."


def test_an_arm_has_one_colour_in_all_reports_and_no_two_arms_share_one():
    for arm in ("gp", "mine"):
        assert style.colour([arm], arm) == style.colour(["clipping", "other", arm], arm)
    arms = ["gp", "clipping", *(f"arm_{n}" for n in range(12))]
    assert len({style.colour(arms, arm) for arm in arms}) == len(arms)


@pytest.mark.slow
def test_page_one_draws_a_curve_over_a_numeric_condition():
    cells = {("1", "a"): GOOD, ("1", "b"): NEAR, ("100", "a"): BAD, ("100", "b"): GOOD}
    results = fake_study(cells, conditions={x: {"X.weight": int(x)} for x in ("1", "100")})
    write_report(results, results.path)
    page = pdf_pages(results.report)[0]
    assert "Figure 1 shows each arm's W1 against X.weight." in page
    assert "a is best at 1 (1.10) and worst at 100 (2.00)" in page
    assert "X.weight" in pdf_pages(results.path / "figures/summary.pdf")[0]


@pytest.mark.slow
def test_page_one_leads_with_the_studys_diagnostic_and_flat_figures_are_left_out():
    fake_study({"a": GOOD, "b": BAD}, diagnostic="layer_gradients")
    assert cli("report", "study").returncode == 0
    pages = pdf_pages("study/report.pdf")
    assert "it goes from 1.0 to 0.0011 for a and from 1.0 to 0.0020 for b." in pages[0]
    assert "hidden layer (0 is the input)" in pages[0]
    assert [page.startswith("Appendix") for page in pages].index(True) <= 5
    assert "Means over each logging interval" not in " ".join(pages)
    assert pd.read_csv("study/tables/overview.csv")["W1"].tolist() == [1.1, 2.0, 0.5]
