"""Studies of the same arms on several data sets, in one report."""

import math
from pathlib import Path

import pytest
from fake_studies import fake_study, fake_sweep

from lipschitz import load
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.league import standings
from lipschitz.reporting import verdict
from lipschitz.reporting.chapters import league, samples, tuning
from lipschitz.reporting.document import Figure
from lipschitz.store.combined import combine


def joined(*folders):
    return Comparison(combine(list(map(load, folders)), Path("both")))


def test_the_order_is_by_rank_so_that_no_data_sets_scale_decides_it():
    bracket = {"lipschitz_lower": 2, "lipschitz_upper": 6}
    small = {"a": [2, 2, 2, 2], "b": [1, 1, 1, 3], "c": [4, 4, 4, math.inf]}
    large = {"a": [300] * 4, "b": [200] * 4, "c": [100, 100, 400, 400]}
    fake_study(small, path="one", data_name="small", logged=bracket)
    fake_study(large, path="two", data_name="large")
    study = joined("one", "two")
    table = league.table(study).rows.set_index("Arm")
    # On the two data sets, b has the ranks 1.25 and 1.5, a has 1.75 and 2.5, and c has 3 and 2.
    assert table["Mean rank"].to_dict() == pytest.approx({"b": 1.375, "a": 2.125, "c": 2.5})
    assert table.index.tolist() == ["b", "a", "c"]
    assert table["Failed runs"].tolist() == ["0 of 8", "0 of 8", "1 of 8"]
    assert table.loc["b", ["Score: small", "Score: large", "Time"]].tolist() == [1, 200, 1]
    assert table.filter(like="Constant").loc["a"].to_dict() == {"Constant: small": "2.0 to 6.0"}
    # The seeds give b 1.5, 1.5, 1 and 1.5, whose mean has an error of 0.125. Student's t is 3.182.
    assert standings(study)[0].rank_interval == pytest.approx((1, 1.375 + 3.182 * 0.125), abs=1e-3)


def test_an_arm_that_copies_on_one_data_set_comes_last():
    def logged(arm, _):
        return {"train_closeness": 0.7 if arm == "a" else 0.5, "train_closeness_limit": 0.63}

    fake_study({"a": [1, 1], "b": [3, 3]}, path="one", data_name="small", logged=logged)
    fake_study({"a": [5, 5], "b": [6, 6]}, path="two", data_name="large")
    places = [(x.arm, x.rank, x.copies) for x in standings(joined("one", "two"))]
    assert places == [("b", 2, False), ("a", 1, True)]


def test_an_arm_that_skipped_a_data_set_is_not_ranked():
    fake_study({"a": [2, 2], "b": [3, 3], "c": [1, 1]}, path="one", data_name="small")
    fake_study({"a": [5, 5], "b": [6, 6]}, path="two", data_name="large")
    assert {x.arm: x.rank for x in standings(joined("one", "two"))} == {"a": 1, "b": 2}


def seeds(level):
    return [level + 0.01 * n for n in (0, 2, 1, 4, 3, 6, 5, 7)]


def mixture(level):
    return {"Gaussian mixture": {"w1": [level - 0.01, level, level + 0.01]}}


@pytest.mark.parametrize(
    ("focus", "said"),
    [
        (
            None,
            [
                "Over all data sets together, a beats c; it cannot be told from b. "
                "Also, b beats c.",
                "On small, a beats b and c. The best fitted baseline (Gaussian mixture) is beaten "
                "by a and b. It beats c.",
                "On large, b beats a and c. The best fitted baseline (Gaussian mixture) is beaten "
                "by no arm. It beats b, a and c.",
            ],
        ),
        ("c", ["together, c is beaten by a and b.", "On large, c is beaten by a and b."]),
    ],
)
def test_the_findings_say_who_beats_whom_on_each_data_set(focus, said):
    small = {"a": seeds(1), "b": seeds(2), "c": seeds(3)}
    large = {"a": seeds(2), "b": seeds(1), "c": seeds(3)}
    fake_study(small, path="one", data_name="small", baselines=mixture(2.5), focus=focus)
    fake_study(large, path="two", data_name="large", baselines=mixture(0.9))
    findings = " ".join(verdict.findings(joined("one", "two")))
    for sentence in said:
        assert sentence in findings


def test_the_samples_of_every_data_set_are_drawn():
    finals = {arm: [1, 2] for arm in "abcde"}
    studies = [fake_study(finals, path=name, data_name=name) for name in "xyz"]
    blocks = samples.chapter(Comparison(combine(studies, Path("all"))))
    names = {x.name for x in blocks if isinstance(x, Figure)}
    assert {"samples_1", "samples_2", "samples_3"} <= names


def test_every_arm_of_a_large_search_has_its_panels():
    results = fake_sweep({f"arm{n}": {(1, 2): 1.0, (3, 4): 2.0} for n in range(10)})
    figures = [x for x in tuning.chapter(Comparison(results)) if isinstance(x, Figure)]
    drawn = [x for x in figures if x.name in ("tuning", "tuning_part_2")]
    titles = [panel.get_title() for x in drawn for panel in x.draw(x.data).axes]
    assert titles == [f"arm{n}" for n in range(10) for _ in "xy"]
