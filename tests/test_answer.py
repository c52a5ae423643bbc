"""The answer as a finding, and page one as a whole."""

import dataclasses
import html
import math
import re
import subprocess
from pathlib import Path

import numpy as np
import pypdf
import pytest
from fake_studies import fake_study, fake_sweep, made_up_audit
from helpers import cli, pdf_pages

import lipschitz
from lipschitz.analysis import answer, contenders, pairs
from lipschitz.analysis.actions import Audit, Compare, Pick, Sample
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.next_step import next_step, shown_run
from lipschitz.reporting import verdict
from lipschitz.reporting.answer_words import whole
from lipschitz.reporting.chapters import overview, summary
from lipschitz.reporting.report import write_report
from lipschitz.store.combined import combine
from lipschitz.store.manifest import Arm

GOOD = [1.0, 1.2, 1.1, 1.3, 0.9]
NEAR = [1.1, 1.1, 1.3, 1.2, 1.0]
BAD = [2.0, 2.3, 2.0, 2.4, 1.8]
WORST = [5.0, 5.4, 5.1, 5.3, 4.8]
DIVERGED = [math.inf] * 5
LEAGUE = [
    "clipping",
    "gp",
    "one_sided_gp",
    "spectral_norm",
    "gradient_norm",
    "r1",
    "r3gan",
    "dragan",
    "almost_orthogonal",
]


def study(finals, **options):
    return Comparison(fake_study(finals, **options))


def mixture(level):
    return {"Gaussian mixture": {"w1": [level - 0.01, level, level + 0.01]}}


def copier(name):
    def logged(arm, _):
        return {"train_closeness": 0.7 if arm == name else 0.5, "train_closeness_limit": 0.63}

    return logged


@pytest.mark.parametrize(
    ("finals", "arms", "beaten", "level", "leader"),
    [
        ({"a": GOOD, "b": BAD}, "a", "b", "", "a"),
        ({"a": BAD, "b": GOOD}, "b", "a", "", "b"),
        ({"a": GOOD, "b": NEAR, "c": BAD}, "ab", "c", "", None),
        ({"a": GOOD, "b": BAD, "c": WORST}, "a", "bc", "", "a"),
        ({"a": GOOD, "b": BAD, "c": [0.5, 0.6, 3, 4, 5]}, "a", "b", "c", None),
        ({"a": GOOD, "b": NEAR}, "ab", "", "", None),
        ({"a": [1.0], "b": [9.0]}, "ab", "", "", None),
        # The first has the better median, but is behind in the mean and ahead on one seed of three.
        ({"a": [0.1, 0.2, 0.34], "b": [0.09, 0.21, 0.3]}, "ab", "", "", None),
        ({"a": GOOD, "b": DIVERGED}, "a", "b", "", "a"),
        ({"a": DIVERGED, "b": DIVERGED}, "", "", "", None),
    ],
)
def test_a_leader_is_named_only_if_it_is_decided(finals, arms, beaten, level, leader):
    found = answer.find(study(finals))
    assert (found.arms, found.beaten, found.level) == (tuple(arms), tuple(beaten), tuple(level))
    assert (found.leader, found.is_decided) == (leader, bool(beaten))


def test_the_lead_that_is_given_is_the_narrowest():
    lead = answer.find(study({"a": GOOD, "b": NEAR, "c": BAD, "d": WORST})).lead
    assert (lead.leader, lead.other, lead.difference.mean) == ("b", "c", pytest.approx(0.96))


def test_an_arm_that_copies_is_neither_recommended_nor_shown():
    found = study({"a": GOOD, "b": BAD}, logged=copier("a"))
    assert (answer.find(found).arms, answer.find(found).unusable) == (("b",), ("a",))
    assert found.results.runs[shown_run(found, "")].planned.arm == "b"
    assert overview.table(found).rows["Arm"].tolist()[:2] == ["b", "a (copies)"]


@pytest.mark.parametrize(
    ("dead", "advised"), [("", "abc"), ("c", "ab"), ("bc", "a"), ("abc", "abc")]
)
def test_an_arm_whose_critic_dies_is_not_advised_for_want_of_seeds(dead, advised):
    finals = {"a": [1, 1.1, 1.2], "b": [1.2, 1.3, 1], "c": [2, 9, 4]}
    found = study(finals, logged=lambda arm, _: {"dead_critic_share": float(arm in dead)})
    advice = re.findall(r"\b[abc]\b", whole.sentences(found)[0])
    assert advice == list(advised)


@pytest.mark.parametrize(
    ("other", "sentence"),
    [
        ([2, 9, 4], "These runs cannot say whether to use a or b."),
        ([0.9, 9, 4], "These runs give no reason to prefer a or b, so either will do for now."),
    ],
)
def test_an_arm_that_trails_on_every_seed_is_not_said_to_do_as_well(other, sentence):
    assert whole.sentences(study({"a": [1, 1.1, 1.2], "b": other}))[0] == sentence


def test_arms_that_trade_places_have_a_winner_in_each_condition_and_none_overall():
    cells = {("1", "a"): GOOD, ("1", "b"): BAD, ("2", "a"): BAD, ("2", "b"): GOOD}
    found = answer.find(study(cells))
    assert (found.is_decided, found.winners) == (False, {"1": "a", "2": "b"})


def test_a_winner_on_the_whole_that_loses_somewhere_is_told_so():
    cells = {(c, "a"): GOOD for c in "1234"} | {(c, "b"): BAD for c in "1234"}
    found = answer.find(study(cells | {("5", "a"): BAD, ("5", "b"): GOOD}))
    assert found.arms == ("a",)
    assert [(x.leader, x.conditions) for x in found.upsets] == [("b", ("5",))]


def test_an_arm_is_not_preferred_to_a_better_one_for_being_too_noisy_to_lose():
    scores = {"a": GOOD, "b": NEAR, "noisy": [0.2, 0.5, 2.4, 2.6, 2.8], "poor": WORST}
    cells = {(c, arm): x for c in "12" for arm, x in scores.items()}
    cells["1", "b"] = np.add(GOOD, [-0.1, -0.05, 0.02, -0.1, 0.01])
    cells["2", "b"] = np.add(GOOD, [0.1, 0.11, 0.1, 0.09, 0.1])
    found = study(cells)
    assert contenders.order(found) == ["a", "b", "noisy", "poor"]
    assert (answer.find(found).arms, answer.find(found).level) == (("a",), ("b", "noisy"))


def test_a_focus_has_its_standing_its_largest_win_and_its_largest_loss():
    finals = {"best": GOOD, "mine": BAD, "twin": np.add(BAD, [0.1, -0.1, 0, 0.1, 0]), "poor": WORST}
    found = answer.find(study(finals, focus="mine"))
    assert (found.worse_than, found.level_with, found.better_than) == (
        ("best",),
        ("twin",),
        ("poor",),
    )
    assert (found.win.other, found.win.difference.mean) == ("poor", pytest.approx(3.02))
    assert (found.loss.leader, found.loss.difference.mean) == ("best", pytest.approx(1))
    assert (found.rival, found.advised, found.time) == ("best", "best", 1)


@pytest.mark.parametrize(
    ("rivals", "advised"),
    [({"b": BAD, "c": WORST}, "mine"), ({"b": BAD, "c": NEAR}, "c"), ({"b": GOOD}, "b")],
)
def test_a_focus_is_advised_only_if_it_beats_every_rival(rivals, advised):
    assert answer.find(study({"mine": GOOD} | rivals, focus="mine")).advised == advised


@pytest.mark.parametrize("rivals", [{"b": NEAR}, {"b": NEAR, "c": BAD}])
def test_a_rival_that_copies_is_never_advised(rivals):
    found = answer.find(study({"mine": GOOD} | rivals, focus="mine", logged=copier("b")))
    assert (found.advised, found.level_with) == ("mine", ())


@pytest.mark.parametrize(
    ("seconds", "ratio", "differs"),
    [([3, 3, 4, 5, 2.2], 1.5, True), ([3, 3, 4, 5, 1.9], 1.5, False), ([2.1] * 5, 1.05, False)],
)
def test_a_focus_costs_more_only_if_it_does_so_on_every_seed(seconds, ratio, differs):
    results = fake_study({"mine": GOOD, "b": BAD}, focus="mine")
    for seed, time in enumerate(seconds):
        folder = results.folder.run(f"runs/{seed}")
        folder.write_record(dataclasses.replace(folder.record(), train_seconds=time))
    found = answer.find(Comparison(lipschitz.load("study")))
    assert (found.time, found.time_differs) == (ratio, differs)


def test_the_largest_win_over_data_sets_does_not_go_by_their_scales():
    small = fake_study({"mine": GOOD, "b": WORST}, path="one", data_name="small", focus="mine")
    large = {"mine": np.multiply(GOOD, 100), "b": np.multiply(BAD, 100)}
    both = combine([small, fake_study(large, path="two", data_name="large")], Path("both"))
    found = answer.find(Comparison(both))
    assert (found.win.conditions, found.loss) == (("study=one",), None)


@pytest.mark.parametrize(
    ("level", "winners", "won", "lost"), [(3, "ab", 1, 0), (1.15, "", 0, 0), (0.5, "", 0, 1)]
)
def test_the_recommended_arms_are_set_beside_a_simple_model(level, winners, won, lost):
    found = answer.simple_model(study({"a": GOOD, "b": NEAR, "c": WORST}, baselines=mixture(level)))
    assert (found.winners, len(found.won), len(found.lost)) == (tuple(winners), won, lost)


def fault_study(**options):
    faults = [
        "LocalMean",
        "LocalMeanOverBatch",
        "PenaltyLocalMean",
        "SharedNoise",
        "LocalBatchNorm",
    ]
    finals = {
        (f"{rule} {name}", arm): scores
        for rule in ("Adam", "RMSProp", "SGD")
        for name in ["Aggregation", *faults]
        for arm, scores in zip(LEAGUE, (BAD, GOOD, NEAR), strict=False)
    }
    finals["SGD LocalMean", "gp"] = [*DIVERGED[:3], *GOOD[3:]]
    finals["Adam SharedNoise", "gp"] = BAD
    keys = ("Training.optimizer", "Training.aggregation")
    conditions = {c: dict(zip(keys, c.split(), strict=True)) for c, _ in finals}
    results = fake_study(finals, conditions=conditions, faults=dict.fromkeys(faults, ""), **options)
    results.folder.write_audit(made_up_audit())
    return results


def test_a_study_of_faults_says_which_harm_and_which_make_runs_diverge():
    found = Comparison(fault_study())
    assert answer.find(found).harmful == ("SharedNoise",)
    assert next_step(found) == Audit()
    assert whole.sentences(found) == [
        "Have each replica sum its examples' losses and divide by the global batch size; multiply "
        "by the number of replicas only to log that in a mean metric.",
        "On 4 replicas that gives one device's gradient to about 2e-06; the fault SharedNoise "
        "harms only gp beyond noise (at worst +92% in W1), and LocalMean makes gp diverge under "
        "SGD on 3 of 5 seeds, against 0 without it.",
    ]


def penalties_under_a_fault(right_gp):
    finals = {("right", "gp"): right_gp, ("right", "one_sided_gp"): NEAR}
    finals |= {("faulty", "gp"): np.multiply(BAD, 3), ("faulty", "one_sided_gp"): NEAR}
    conditions = {name: {"Training.aggregation": name} for name in ("right", "faulty")}
    return Comparison(fake_study(finals, conditions=conditions, faults={"faulty": ""}))


def test_a_fault_that_changes_the_winner_is_said_to():
    assert whole.sentences(penalties_under_a_fault(GOOD))[1].endswith(
        ", which puts gp behind one_sided_gp."
    )
    assert "behind" not in whole.sentences(penalties_under_a_fault(BAD))[1]


def test_runs_with_a_fault_have_no_say_in_the_verdict_over_all_conditions():
    assert pairs.verdicts(penalties_under_a_fault(GOOD)).pooled == []
    pooled = pairs.verdicts(Comparison(fault_study())).pooled
    right = ("Adam Aggregation", "RMSProp Aggregation", "SGD Aggregation")
    assert [pair.conditions for pair in pooled] == [right] * 3


def test_the_findings_say_that_faulty_runs_are_left_out_even_with_no_right_ones_to_match():
    names = {"1": "right", "2": "right", "3": "faulty"}
    finals = {(c, arm): x for c in names for arm, x in (("a", GOOD), ("b", BAD))}
    conditions = {c: {"X.size": int(c), "Training.aggregation": x} for c, x in names.items()}
    found = study(finals, conditions=conditions, faults={"faulty": ""})
    assert "All conditions with the right aggregation count" in " ".join(verdict.findings(found))


@pytest.mark.parametrize(
    ("level", "sentence"),
    [
        (0.2, "If you only need samples, use {}, which beats both Mine and b."),
        (1.1, "Neither Mine nor b is shown to beat {}, which beats Mine."),
        (3, "Unlike Mine, b is shown to beat {}."),
        (9, "Both Mine and b beat {}."),
    ],
)
def test_a_simple_model_is_not_advised_for_beating_only_the_focus(level, sentence):
    found = study({"Mine": WORST, "b": GOOD}, focus="Mine", baselines=mixture(level))
    model = "the best simple model (a tuned Gaussian mixture)"
    assert whole.sentences(found)[-1] == sentence.format(model)


def on_two_data_sets(first, second, **options):
    studies = [
        fake_study(finals, path=name, data_name=name, **options)
        for name, finals in (("x", first), ("y", second))
    ]
    return Comparison(combine(studies, Path("both")))


@pytest.mark.parametrize(
    ("level", "sentence"),
    [
        (0.2, "The best {} beats it on each of 2 data sets."),
        (1.05, "The best {} leads it on each of 2 data sets, though not always beyond noise."),
        (1.15, "It is not shown to beat the best {} on any of 2 data sets."),
        (9, "It beats the best {} on 2 of 2 data sets."),
    ],
)
def test_a_simple_model_that_leads_everywhere_is_not_called_a_draw(level, sentence):
    finals = {"a": GOOD, "b": WORST}
    found = on_two_data_sets(finals, finals, baselines=mixture(level))
    assert whole.sentences(found)[-1] == sentence.format("simple model (a tuned Gaussian mixture)")


def test_with_no_simple_model_the_answer_gives_the_range_of_the_scores():
    found = on_two_data_sets({"a": BAD, "b": WORST}, {"a": GOOD, "b": WORST})
    assert whole.sentences(found)[-1] == "For a, the median W1 runs from 1.10 (y) to 2.00 (x)."


def test_winners_that_beat_different_arms_each_have_their_win_named():
    early, late = np.array([1, 2, 3, 4, 5]), np.array([5, 4, 3, 2, 1])
    steady_lead = np.array([0.5, 0.51, 0.49, 0.5, 0.52])
    finals = {"a": early, "b": late + 0.1, "c": early + steady_lead, "d": late + 0.1 + steady_lead}
    assert whole.sentences(study(finals))[1] == (
        "Over 5 seeds, a beats c and b beats d, but these runs cannot tell the winners apart."
    )


def weighted(**weights):
    return [Arm(name=x, constraint={"P.weight": n}, differences={}) for x, n in weights.items()]


@pytest.mark.parametrize(
    ("finals", "options", "sentences"),
    [
        # The differences are 1, 1.1, 0.9, 1.1 and 0.9: their mean is 1 +- 3.186 * 0.1 / sqrt(5),
        # where 3.186 is Student's quantile for 4 degrees of freedom and a level of 5% / 1.5.
        (
            {"a": BAD, "b": GOOD},
            {"arms": weighted(a=1, b=2), "baselines": mixture(3)},
            "Use b (weight 2). Over 5 seeds, it beats a in W1 by 1.0 (95% interval 0.86 to 1.1). "
            "It beats the best simple model (a tuned Gaussian mixture).",
        ),
        (
            {"a": GOOD, "b": NEAR, "c": DIVERGED},
            {"arms": weighted(a=1, b=1, c=2), "baselines": mixture(0.5)},
            "For a GAN, use a or b (each with weight 1). Over 5 seeds, both beat c in W1, but "
            "these runs cannot tell the two apart. If you only need samples, use the best simple "
            "model (a tuned Gaussian mixture), which beats both.",
        ),
        (
            {"a": [1], "b": [9]},
            {},
            "These runs cannot say whether to use a or b. It takes several shared seeds to tell a "
            "lead from noise.",
        ),
        (
            {"a": GOOD, "b": NEAR},
            {"margin": 0.3},
            "Use a or b. Over 5 seeds, they are shown to differ by less than 0.3 in W1.",
        ),
        (
            {"mine": BAD, "gp": GOOD},
            {"focus": "mine", "baselines": mixture(2)},
            "The arm mine is worse than gp, and neither it nor gp clearly trains faster, so use "
            "gp. In W1 over 5 seeds, mine's mean loss is 1.0 (95% interval 0.86 to 1.1) to gp. "
            "Unlike mine, gp is shown to beat the best simple model (a tuned Gaussian mixture).",
        ),
        (
            {"mine": GOOD, "gp": GOOD, "clipping": BAD},
            {"focus": "mine", "arms": weighted(mine=1, gp=2, clipping=3), "complete": False},
            "Answer so far: The arm mine is better than clipping and not shown to differ from gp, "
            "and neither it nor gp clearly trains faster, so keep to gp (weight 2). In W1 over 5 "
            "seeds, mine's largest win is 1.0 (95% interval 0.82 to 1.2) over clipping.",
        ),
        (
            {"a": DIVERGED, "b": DIVERGED},
            {},
            "Use none of these arms. Each one copies the training set, or has no score on most "
            "seeds.",
        ),
    ],
)
def test_the_wording(finals, options, sentences):
    assert " ".join(whole.sentences(study(finals, **options))) == sentences


def test_page_one_has_its_parts_in_order_also_for_odd_results():
    odd = [
        fake_study({"a": GOOD, "b": [math.nan] * 5}, path="unscored"),
        fake_study({"a": [1]}, path="lone"),
        fake_study({("1", "a"): GOOD, ("2", "a"): DIVERGED}, path="lone_twice"),
        fake_study({("1", "a"): GOOD, ("2", "b"): GOOD}, path="apart"),
        fake_study({"a": GOOD, "b": BAD}, path="copier", focus="b", logged=copier("a")),
        fake_sweep({arm: {(1, 2): 1.0, (3, 4): 2.0} for arm in "ab"}, path="sweep"),
    ]
    for results in odd:
        blocks = list(summary.chapter(Comparison(results)))
        kinds = [type(block).__name__ for block in blocks]
        assert kinds[:4] == ["Answer", "Figure", "Figure", "Table"]
        assert (kinds[-1], len(blocks[0].sentences) <= 3) == ("Advice", True)
        assert "nan" not in " ".join(blocks[0].sentences)


def swinging(arm, seed, final):
    return {step: final + (10 - step) * 0.2 + 0.3 * (step % 2) for step in range(10)}


def league():
    """Like the shipped one, it has doubts with long commands, and a constant for every arm."""
    random = np.random.RandomState(0)
    arms = [Arm(name=x, constraint={}, differences={"Mlp.width": x}) for x in LEAGUE]
    scopes = ["", "r1/", "r3gan/", "dragan/"]
    studies = [
        fake_study(
            {arm: 1 + (n // 4) + 0.2 * random.rand(5) for n, arm in enumerate(LEAGUE)},
            path=f"out/league_{n}",
            data_name=name,
            arms=arms,
            title="Nine constraints, with equal budgets",
            settings="".join(f"{scope}Training.steps = 4000\n" for scope in scopes),
            curve=swinging,
            baselines=mixture(1.5),
            logged={"lipschitz_lower": 2, "lipschitz_upper": 6},
        )
        for n, name in enumerate(["handwritten digits", "twenty-five Gaussians", "adult.data"])
    ]
    return combine(studies, Path("out/league"))


def quickstart(**options):
    """It has the shipped one's names and settings, and doubts enough to fill the page."""
    arms = [
        Arm(name=x, constraint={"P.weight": 12.65}, differences={"Mlp.width": x})
        for x in (*LEAGUE[:3], *([options["focus"]] if options else []))
    ]
    settings = {"Training.optimizer": "@RMSProp()", "Training.learning_rate": "0.002378"}
    settings["Training.critic_learning_rate"] = "0.00123"
    return fake_study(
        dict(zip((x.name for x in arms), (BAD, GOOD, NEAR, np.add(GOOD, NEAR) / 2), strict=False)),
        path="out/quickstart",
        title="Weight clipping or a gradient penalty?",
        arms=arms,
        settings_of=lambda _: settings,
        curve=swinging,
        baselines=mixture(0.7),
        logged={"lipschitz_lower": 2, "lipschitz_upper": 6},
        tuned_for="handwritten digits",
        **options,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "step"),
    [
        (quickstart, Compare()),
        (league, Compare(arms=tuple(LEAGUE[:4]))),
        (lambda: fault_study(curve=swinging, baselines=mixture(1)), Audit()),
        (lambda: quickstart(focus="my_penalty", budget=600), Compare()),
    ],
    ids=["quickstart", "league", "aggregation", "focus"],
)
def test_page_one_is_short_and_legible(page_one_only, make, step):
    results = make()
    write_report(results, results.path)
    sizes = []

    def note(text, transformation, text_matrix, _, size):
        if text.strip():
            sizes.append(size * math.hypot(*transformation[:2]) * math.hypot(*text_matrix[:2]))

    page, _ = pypdf.PdfReader(results.report).pages  # The second is the empty appendix.
    page.extract_text(visitor_text=note)
    assert min(sizes) > 7.99
    words = subprocess.check_output(["pdftotext", "-l", "1", results.report, "-"]).split()
    assert 150 < len(words) <= 300
    assert next_step(Comparison(results)) == step


@pytest.mark.slow
def test_the_report_the_terminal_a_notebook_and_status_end_alike(page_one_only):
    results = fake_study({"a": GOOD, "b": BAD}, curve=swinging)
    assert next_step(Comparison(results)) == Sample(
        results.path / "runs/2", results.runs["runs/2"].record.data.space, "a", Pick.THE_RUN
    )
    ending = (
        "Use a. Over 5 seeds, it beats b in W1 by 1.0 (95% interval 0.86 to 1.1). {}"
        "Doubt: The runs of a and b were still improving at their end. Train twice as long: "
        "lipschitz run study/replay/experiment.gin --out study -b Training.steps=20 "
        "Next, draw samples from a: "
        "lipschitz sample study/runs/2 -n 1000 --out samples.csv"
    )
    notebook = html.unescape(re.sub("<[^>]*>", " ", lipschitz.load("study")._repr_html_()))
    for text in (cli("report", "study").stdout, cli("status", "study").stdout, notebook):
        assert " ".join(text.split()).endswith(ending.format(""))
    for part in ending.split("{}"):
        assert part in pdf_pages(results.report)[0]
