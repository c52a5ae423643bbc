import math
from pathlib import Path

import pandas as pd
import pypdf
import pytest
from fake_studies import fake_study, fake_sweep, made_up_audit
from helpers import pdf_pages, write

from lipschitz import InputError
from lipschitz.analysis import answer, failures, faults, outcomes
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.trials import tried
from lipschitz.reporting import latex, style, verdict
from lipschitz.reporting.chapters import score_tables, search
from lipschitz.reporting.chapters.selection import Shown
from lipschitz.reporting.document import Table, number
from lipschitz.reporting.report import write_report
from lipschitz.reporting.typesetting import typeset
from lipschitz.store.manifest import Arm
from lipschitz.store.report_folder import ReportFolder

GOOD, NEAR, BAD = [1.0, 1.2, 1.1, 1.3, 0.9], [1.1, 1.1, 1.3, 1.2, 1.0], [2.0, 2.3, 2.0, 2.4, 1.8]
HOSTILE = r"$\x$ #let *a* <b> & 100%"


def test_diverged_runs_rank_last_and_are_never_left_out():
    study = Comparison(fake_study({"lucky": [0.6, 0.6, *[math.inf] * 3], "steady": BAD}))
    assert (study.ranking(""), study.median("", "lucky")) == (["steady", "lucky"], math.inf)
    assert failures.by_arm(study, study.runs)["lucky"].diverged == 3


def test_the_findings_in_full():
    finals = {"a": GOOD, "b": NEAR, "c": [*BAD[:4], math.inf]}
    baselines = {"Gaussian mixture": {"w1": [1.14, 1.15, 1.16]}}
    recalls = {"a": 0.1, "b": 0.2, "c": 0.3}
    results = fake_study(finals, baselines=baselines, logged=lambda x, _: {"recall": recalls[x]})
    assert verdict.findings(Comparison(results)) == [
        "The median final W1 is 1.10 for a, 1.10 for b and 2.30 for c (lower is better), where "
        "real data scores 0.500.",
        "These runs cannot tell a from b: the mean of a is better by 0.040 (95% interval "
        "\u22120.15 to 0.23), and it is ahead on 3 of 5 seeds; about 132 seeds would show a lead "
        "of that size.",
        "The arm a beats c, and is ahead on 5 of 5 seeds.",
        "The arm b beats c, and is ahead on 5 of 5 seeds.",
        "No arm beats the best fitted baseline (Gaussian mixture, 1.15). It beats c. These runs "
        "cannot tell it from a and b.",
        "The measures disagree about the order: by recall, c has a better median than a, and 1 "
        "other pair can change places too.",
        "Diverged runs rank last: 1 of 5 for c. These runs are too few to tell the arms' failure "
        "rates apart.",
    ]


def test_a_tuning_run_that_diverged_is_counted_and_named():
    results = fake_sweep({"a": {(1, 2): 1.0, (3, 4): math.inf}})
    said = (
        "No compared run diverged or ended with a dead critic, out of 1. In tuning, 1 run diverged."
    )
    said += " The settings that work are 1 of 2 for a (95% interval 1% to 99%)."
    write_report(results, results.path)
    assert said in pdf_pages(results.report)[1]
    assert pd.read_csv(results.path / "tables/mishaps.csv")["Phase"].tolist() == ["tune: x 3, y 4"]


def test_a_legend_names_the_drawn_arms_alone_in_their_usual_colours():
    study = Comparison(fake_sweep({arm: {(1, 2): 1.0, (3, 4): 2.0} for arm in "ab"}))
    drawn = next(search.figures(study, Shown("", "", ""), tried(study).query("arm == 'b'")))
    (legend,) = drawn.draw(drawn.data).legends
    assert [text.get_text() for text in legend.get_texts()] == ["b"]
    assert legend.get_lines()[0].get_color() == style.colour(["a", "b"], "b")


def test_conditions_are_judged_apart():
    cells = {("1", "a"): GOOD, ("1", "b"): BAD, ("2", "a"): BAD, ("2", "b"): GOOD}
    results = fake_study(cells | {("3", "a"): GOOD, ("3", "b"): NEAR})
    table = score_tables.by_condition(Comparison(results)).rows
    assert table["Clear winner"].tolist() == ["a", "b", "cannot tell"]


def test_the_harm_of_a_fault_is_measured_against_the_same_seeds():
    hurt = [w1 * factor for w1, factor in zip(GOOD, (1.4, 1.5, 1.6, 1.5, 1.5), strict=True)]
    cells = {("ok", "a"): GOOD, ("ok", "b"): GOOD, ("bad", "a"): GOOD, ("bad", "b"): hurt}
    conditions = {name: {"Training.aggregation": name} for name in ("ok", "bad")}
    results = fake_study(cells, conditions=conditions, faults={"bad": "wrong"})
    assert verdict.findings(Comparison(results)) == [
        "The faults make no run diverge, and change W1 on average by 0% for a and +50% for b. "
        "The harm is beyond noise in 1 of 2 cases (bad). Here b suffers more than a."
    ]


def test_the_harm_of_a_fault_is_in_the_studys_own_measure():
    conditions = {name: {"Training.aggregation": name} for name in ("ok", "bad")}
    recalls = {("ok", "a"): [0.8, 0.9, 0.7, 0.8], ("bad", "a"): [0.4, 0.45, 0.35, 0.4]}
    results = fake_study(recalls, conditions=conditions, faults={"bad": "x"}, select_by="recall")
    (effect,) = faults.effects(Comparison(results))
    assert (effect.change.tolist(), effect.verdict) == ([-50] * 4, faults.Harm.WORSE)
    write_report(results, results.path)
    row = pd.read_csv(results.path / "tables/faults.csv").iloc[0]
    assert row[["recall", "Right recall", "Verdict"]].tolist() == [0.4, 0.8, "worse"]


def test_a_fault_is_paired_with_its_own_baseline_and_not_credited_with_its_divergence():
    cells = {("ok1", "a"): [math.inf, 1, 1], ("bad1", "a"): [1.1] * 3}
    cells |= {("ok2", "a"): [5, 6, 7], ("bad2", "a"): [5, 6, 7]}
    conditions = {c: {"Training.aggregation": c[:-1], "a/X.rate": c[-1]} for c, _ in cells}
    study = Comparison(fake_study(cells, conditions=conditions, faults={"bad": "wrong"}))
    first, second = faults.effects(study)
    assert (first.change.tolist(), first.more_diverged) == (pytest.approx([10, 10]), 0)
    assert (second.change.tolist(), second.right_condition) == ([0, 0, 0], "ok2")


def test_five_lines_say_what_to_multiply_and_what_each_mistake_costs():
    faults = ["LocalMean", "PenaltyLocalMean", "SharedNoise"]
    finals = {(rule, name): GOOD for rule in ("Adam", "SGD") for name in ["Aggregation", *faults]}
    finals["SGD", "LocalMean"] = [math.inf, math.inf, *GOOD[2:]]
    finals["Adam", "SharedNoise"] = [1.5 * w1 for w1 in GOOD]
    keys = ("Training.optimizer", "Training.aggregation")
    results = fake_study(
        {(" ".join(cell), "a"): values for cell, values in finals.items()},
        conditions={" ".join(cell): dict(zip(keys, cell, strict=True)) for cell in finals},
        faults=dict.fromkeys(faults, ""),
    )
    study = Comparison(results)
    study.audit = made_up_audit()
    study.cell("SGD PenaltyLocalMean", "a")["dead_critic_share"] = [1, 1, 1, 0, 0]
    rule, *mistakes = verdict.findings(study)
    assert rule.endswith("On 4 replicas, the gradient is then one device's to about 2e-06.")
    assert mistakes == [
        "A mistake in that last step logs 0.25 times (MeanMetric) the true value, and costs "
        "nothing in training.",
        "A mean over one replica's examples makes the gradient 4 times (LocalMean) the true value. "
        "Under SGD, LocalMean makes a diverge on 2 of 5 seeds. "
        "These runs show no harm beyond noise under Adam.",
        "A mean over one replica's examples, in the penalty alone, makes the penalty's weight 4 "
        "times (PenaltyLocalMean) the true value. "
        "Under SGD, PenaltyLocalMean leaves 3 critics of 5 dead, against 0 without it. "
        "These runs show no harm beyond noise under Adam.",
        "Other mistakes turn the gradient in another direction (SharedNoise). "
        "Under Adam, SharedNoise changes W1 by a median of +50% for a. "
        "These runs show no harm beyond noise under SGD.",
    ]
    study.audit = made_up_audit(Aggregation=(1, 1.1, 1))
    assert (
        verdict.findings(study)[0] == "On 4 replicas, even Aggregation does not match one device."
    )


@pytest.mark.parametrize(("faulty", "more"), [([1.0, math.inf, 1.1], 0), ([math.inf] * 3, 2)])
def test_a_fault_is_blamed_only_for_more_divergence_than_there_is_anyway(faulty, more):
    finals = {("Aggregation", "a"): [math.inf, 1.0, 1.1], ("LocalMean", "a"): faulty}
    conditions = {name: {"Training.aggregation": name} for name, _ in finals}
    study = Comparison(fake_study(finals, conditions=conditions, faults={"LocalMean": ""}))
    assert faults.effects(study)[0].more_diverged == more
    divergence = answer.find(study).divergence
    counts = divergence and (divergence.diverged, divergence.right_diverged)
    assert counts == ((3, 1) if more else None)


@pytest.mark.parametrize(("trained", "audited"), [(2, 2), (4, 4), (1, 4), (3, 4)])
def test_page_one_gives_the_audit_of_as_many_replicas_as_trained_or_else_the_most(trained, audited):
    finals = {("Aggregation", "a"): GOOD, ("LocalMean", "a"): GOOD}
    conditions = {name: {"Training.aggregation": name} for name, _ in finals}
    study = Comparison(
        fake_study(finals, conditions=conditions, faults={"LocalMean": ""}, replicas=trained)
    )
    on_two = made_up_audit(LocalMean=(1, 2, 1)).assign(replicas=2)
    study.audit = pd.concat([on_two, made_up_audit()], ignore_index=True)
    assert answer.find(study).check.replicas == audited
    assert f"makes the gradient {audited} times" in verdict.findings(study)[-1]


@pytest.mark.parametrize("columns", [4, 8, 14])
def test_the_words_of_a_wide_table_do_not_run_into_each_other(columns):
    rows = pd.DataFrame({f"a header in many words {n}": ["a b"] for n in range(columns)})
    rows.iloc[0, :4] = [f"LocalMeanOverBatch{n}" for n in range(4)]
    heading = dict.fromkeys(("name", "title", "subtitle"), "x")
    typeset(heading, [Table("wide", rows, "x")], ReportFolder(Path("wide")), [])
    lefts = []

    def note(text, matrix, _, __, size):
        if "LocalMean" in text:
            lefts.append(matrix[4] / size)

    pypdf.PdfReader("wide/report.pdf").pages[0].extract_text(visitor_text=note)
    assert len(lefts) == 4
    assert pd.Series(lefts).diff().min() > 9.3  # such a word is about 9.2 em wide


@pytest.mark.parametrize("finals", [GOOD, [math.inf] * 3])
def test_a_tie_has_no_leader(finals):
    assert outcomes.best_median(Comparison(fake_study({"a": finals, "b": finals})), "") is None


def test_page_one_has_the_answer_and_users_text_stays_text():
    finals = {"gp": GOOD, "_b": [*BAD[:4], math.inf]}
    arms = [Arm(name=name, constraint={"X.y": HOSTILE}, differences={}) for name in finals]
    results = fake_study(finals, ("=1+1", HOSTILE), title=HOSTILE, settings=HOSTILE, arms=arms)
    write_report(results, results.path)
    pages = pdf_pages(results.report)
    assert pages[0].startswith(HOSTILE)
    assert f"Use gp (y {HOSTILE})." in pages[0]
    assert pages[1].startswith("The findings in full")
    assert "Lipschitz constant: The critic's steepest slope" in pages[-1]
    assert not any(page.images for page in pypdf.PdfReader(results.report).pages)
    assert HOSTILE in pdf_pages(results.path / "figures/samples.pdf")[0]
    row = pd.read_csv(results.path / "tables/summary.csv").iloc[1]
    assert row[["Median", "Best", "Worst", "Ratio"]].tolist() == [2.3, 2.0, math.inf, 4.6]
    for name in ("summary", "quality", "layer_gradients", "weights"):
        drawing = (results.path / f"figures/{name}.svg").read_text()
        assert style.colour(["_b"], "_b").lower() in drawing
        assert "#0072b2" in drawing


def test_a_study_in_which_everything_diverged_still_has_a_report():
    results = fake_study({"a": [math.inf] * 2, "b": [math.inf] * 2})
    write_report(results, results.path)
    assert "2 of 2 for a and 2 of 2 for b" in pdf_pages(results.report)[1]


def test_a_report_replaces_its_own_files_and_no_others():
    write_report(fake_study({"a": GOOD, "b": BAD}, path="two"), Path("out"))
    mine = write("out/figures/mine.pdf", "mine")
    assert Path("out/tables/comparisons.csv").exists()
    one = fake_study({"a": GOOD}, path="one")
    write_report(one, Path("out"))
    assert not Path("out/tables/comparisons.csv").exists()
    assert mine.read_text() == "mine"
    write("thesis/report.pdf", "mine")
    for folder in ("thesis", "two"):
        with pytest.raises(InputError, match="Choose a new or empty folder"):
            write_report(one, Path(folder))


def test_latex_and_csv_keep_text_as_text():
    from lipschitz.store.files import write_table

    table = pd.DataFrame({"=1+1": ["@x", "-2", HOSTILE], "n": [-1.5, math.inf, math.nan]})
    assert latex.tabular(table).splitlines()[4:7] == [
        r"@x & $-$1.50 \\",
        r"-2 & $\infty$ \\",
        r"\$\textbackslash{}x\$ \#let {*}a{*} \textless{}b\textgreater{} \& 100\% & -- \\",
    ]
    signs = pd.DataFrame({"\u03bb \u2265 2": []})
    assert r"\ensuremath{\lambda} \ensuremath{\geq} 2 \\" in latex.tabular(signs)
    write_table(Path("t.csv"), table)
    assert Path("t.csv").read_text().splitlines()[:3] == ["'=1+1,n", "'@x,-1.5", "-2,inf"]


def test_numbers():
    values = [0, 3.1, 0.04567, 99.96, 1234.5, 1e-7]
    assert list(map(number, values)) == ["0", "3.10", "0.0457", "100", "1,234", "1.00e\u221207"]


@pytest.mark.parametrize(
    ("scores", "ticks"), [([0.25, 4.2], [0.3, 1, 3]), ([0.25, 420], [1, 10, 100])]
)
def test_a_wide_axis_has_enough_ticks_to_read(scores, ticks):
    (panel,) = style.panels(1, 2)
    panel.plot(scores)
    style.logarithmic_if_large(panel, typical=0.3)
    low, high = panel.get_ylim()
    assert [x for x in panel.get_yticks() if low < x < high] == pytest.approx(ticks)
