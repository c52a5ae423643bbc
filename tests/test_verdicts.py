"""What a report concludes, from studies with chosen results."""

import math

import numpy as np
import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import cli, pdf_pages

from lipschitz.analysis import agreement, baselines, failures
from lipschitz.analysis.axis import numeric_axis
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.comparisons_table import comparisons
from lipschitz.analysis.outcomes import Decision, best_median, outcome
from lipschitz.analysis.pairs import experiments, overall, verdicts
from lipschitz.analysis.verdicts import Verdict
from lipschitz.reporting import style
from lipschitz.reporting.chapters import evidence
from lipschitz.reporting.document import Paragraph, Table
from lipschitz.reporting.glossary import glossary
from lipschitz.reporting.report import write_report
from lipschitz.store.manifest import Arm

GOOD, NEAR, BAD = [1.0, 1.2, 1.1, 1.3, 0.9], [1.1, 1.1, 1.3, 1.2, 1.0], [2.0, 2.3, 2.0, 2.4, 1.8]


def study(finals, **options):
    return Comparison(fake_study(finals, **options))


def only_pair(finals, **options):
    (pair,) = overall(study(finals, **options))
    return pair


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


def test_no_arm_has_the_best_median_if_its_mean_is_worse():
    found = study({"steady": [2, 2.1, 2.2, 2.3, 2.4], "erratic": [1, 1.1, 1.2, 9, 9]})
    assert (found.ranking("")[0], overall(found)[0].leader) == ("erratic", "steady")
    assert (best_median(found, ""), outcome(found, "").decision) == (None, Decision.UNDECIDED)


def test_comparisons_have_the_focus_first_by_its_scope_and_a_row_for_all_conditions():
    cells = {(c, "a"): GOOD for c in "12"} | {(c, "mine"): BAD for c in "12"}
    arms = [Arm(name=x, label=x.upper(), constraint={}, differences={}) for x in ("a", "mine")]
    table = comparisons(study(cells, focus="mine", arms=arms))
    assert table[["condition", "arm", "other", "winner"]].to_numpy().tolist() == [
        [condition, "mine", "a", "a"] for condition in ("1", "2", "all")
    ]
    assert table["lead"][0] == pytest.approx(-1)
    assert (table["low"] < table["lead"]).all() and (table["high"] < 0).all()


def test_a_lead_that_few_conditions_show_alone_is_found_in_all_together():
    noise = np.random.RandomState(1).normal(size=(8, 5))
    cells = {(str(c), "a"): [10.0 * (c + 1)] * 5 + np.arange(5) * (c + 1) for c in range(8)}
    cells |= {(str(c), "b"): cells[str(c), "a"] + (c + 1) * (1.5 + noise[c]) / 9 for c in range(8)}
    found = study(cells)
    (pooled,) = verdicts(found).pooled
    assert (pooled.leader, pooled.decided, pooled.difference.wins) == ("a", True, 5)
    assert sum(pair.decided for pair in verdicts(found).pairs) < 4


def test_copies_of_a_condition_are_no_more_evidence_than_its_seeds():
    cells = {(str(c), arm): x for c in range(20) for arm, x in (("a", GOOD), ("b", NEAR))}
    assert not only_pair(cells).decided


def test_a_lead_on_other_devices_alone_is_put_down_to_rounding():
    cells = {("one", "a"): GOOD, ("one", "b"): NEAR, ("four", "a"): GOOD, ("four", "b"): BAD}
    same = study(cells, settings_of=lambda _: {"Mlp.depth": "3"})
    assert (experiments(same), outcome(same, "four").winner) == ([["one", "four"]], None)
    assert outcome(study(cells, settings_of=lambda c: {"Mlp.depth": c}), "four").winner == "a"


def test_a_focus_is_compared_with_each_other_arm_and_no_more():
    found = study({"a": NEAR, "mine": GOOD, "b": BAD, "c": BAD}, focus="mine")
    assert set(tables(found)["comparisons"]["Ahead"]) == {"mine"}
    assert "mine with each other arm. Holm's method corrects for that family of 3" in method(found)
    beaten = study({"a": GOOD, "b": GOOD, "mine": BAD}, focus="mine")
    assert outcome(beaten, "").decision is Decision.FOCUS_BEATEN


@pytest.mark.parametrize(
    ("other", "margin", "verdict"),
    [
        (NEAR, 0.3, Verdict.EQUIVALENT),
        (NEAR, 0.05, Verdict.UNDECIDED),
        (NEAR, None, Verdict.UNDECIDED),
        (BAD, 0.3, Verdict.BETTER),
        ([*NEAR[:4], math.inf], 100, Verdict.UNDECIDED),
    ],
)
def test_equivalence_takes_a_margin_and_evidence(other, margin, verdict):
    assert only_pair({"a": GOOD, "b": other}, margin=margin).verdict is verdict


def test_arms_that_trade_places_between_conditions_are_not_equivalent():
    cells = {("1", "a"): GOOD, ("1", "b"): BAD, ("2", "a"): BAD, ("2", "b"): GOOD}
    assert only_pair(cells, margin=0.3).verdict is Verdict.UNDECIDED


def test_no_interval_leaves_the_range_of_its_measure():
    finals = {"a": [0.1, 0.99, 1.0], "b": [0.9, 0.0, 0.01], "c": [0.5, 0.5, math.inf]}
    found = tables(study(finals, select_by="recall"))
    assert found["estimates"][["95% from", "to"]].stack().between(0, 1).all()
    assert found["comparisons"][["95% from", "to"]].stack().between(-1, 1).all()


@pytest.mark.parametrize(
    ("logged", "kind"),
    [
        ({"dead_critic_share": 0.6}, "dead"),
        ({"input_gradient_norm_max": 0}, "dead"),
        ({"generator_reach": 0.5}, "collapsed"),
        ({"modes_covered": 0, "modes_covered_floor": 8}, "collapsed"),
    ],
)
@pytest.mark.parametrize(("seeds", "is_decided"), [(5, True), (2, False)])
def test_failures_are_counted_and_their_rates_compared(logged, kind, seeds, is_decided):
    def failing(arm, seed):
        return {"generator_reach": 1} | (logged if arm == "b" and seed < seeds else {})

    found = study({"a": GOOD, "b": NEAR}, logged=failing)
    counts = failures.by_arm(found, found.runs)
    assert (counts["a"].failed, counts["b"].failed, getattr(counts["b"], kind)) == (0, seeds, seeds)
    assert [(x.steadier, x.decided) for x in failures.compared(found)] == [("a", is_decided)]


def test_measures_that_disagree_are_named():
    def against(**recalls):
        found = study({"a": GOOD, "b": BAD}, logged=lambda arm, _: {"recall": recalls[arm]})
        return {pair: [x.name for x in own] for pair, own in agreement.reversals(found).items()}

    assert against(a=0, b=1) == {("a", "b"): ["recall"]}
    assert against(a=1, b=0) == against(a=1, b=1) == {}


@pytest.mark.parametrize(
    ("mixture", "winners", "losers"),
    [(1.6, "a", "b"), (3, "ab", ""), (1.15, "", "b"), (0.7, "", "ab")],
)
def test_the_arms_are_set_beside_the_best_fitted_baseline(mixture, winners, losers):
    scores = {"Gaussian mixture": mixture, "one Gaussian": 5, "real data": 0.5}
    fitted = {name: {"w1": [x - 0.01, x, x + 0.01]} for name, x in scores.items()}
    found = baselines.standings(study({"a": GOOD, "b": BAD}, baselines=fitted))
    assert {x.baseline for x in found} == {"Gaussian mixture"}
    assert [x.arm for x in found if x.beats] == list(winners)
    assert [x.arm for x in found if x.loses] == list(losers)


@pytest.mark.parametrize(("accuracy", "flagged"), [(0.9, True), (0.1, True), (0.52, False)])
def test_samples_unlike_real_data_are_flagged(accuracy, flagged):
    real = {"w1": [0.5] * 3, "nn_accuracy_real": [0.48, 0.5, 0.52, 0.5]}
    found = study({"a": GOOD}, baselines={"real data": real}, logged={"nn_accuracy_real": accuracy})
    unlike = [measure.name for measure in baselines.unlike_real(found, "", "a")]
    assert ("nn_accuracy_real" in unlike) == flagged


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


def test_the_glossary_has_the_studys_terms_and_no_others():
    found = study({"a": GOOD, "b": NEAR}, select_by="w1_debiased", logged={"coverage": 0.9})
    terms = dict(glossary(found).entries).keys()
    assert {"debiased W1", "coverage", "arm", "seed", "cannot tell", "dead critic"} <= terms
    assert not {"W1", "density", "equivalent", "replica"} & terms


def test_the_glossary_gives_an_arms_settings_but_for_those_that_the_conditions_vary():
    own = {"Mlp.depth": 1, "Mlp.width": 7}
    found = study(
        {("1", "a"): GOOD, ("2", "a"): BAD}, arms=[Arm(name="a", constraint={}, differences=own)]
    )
    assert dict(glossary(found).entries)["a"] == "width 7."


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
    page = pdf_pages(results.report)[1]
    assert "a is best at 1 (1.10) and worst at 100 (2.00)" in page
    assert "X.weight" in pdf_pages(results.path / "figures/summary.pdf")[0]


@pytest.mark.slow
def test_page_one_leads_with_the_studys_diagnostic_and_flat_figures_are_left_out():
    fake_study({"a": GOOD, "b": BAD}, diagnostic="layer_gradients")
    assert cli("report", "study").returncode == 0
    pages = pdf_pages("study/report.pdf")
    assert "it goes from 1.0 to 0.0011 for a and from 1.0 to 0.0020 for b." in pages[0]
    assert "hidden layer (0 is the input)" in pages[0]
    assert [page.startswith("Appendix") for page in pages].index(True) <= 6
    assert "Means over each logging interval" not in " ".join(pages)
    assert pd.read_csv("study/tables/headline.csv")["W1"].tolist() == [1.1, 2.0, 0.5]
