"""Studies of the same arms on several data sets, in one report."""

import math

import pandas as pd
import pytest
from fake_studies import fake_study
from helpers import cli, pdf_pages


def test_the_order_is_by_rank_so_that_no_data_sets_scale_decides_it():
    bracket = {"lipschitz_lower": 2, "lipschitz_upper": 6}
    small = {"a": [2, 2, 2, 2], "b": [1, 1, 1, 3], "c": [4, 4, 4, math.inf]}
    large = {"a": [300] * 4, "b": [200] * 4, "c": [100, 100, 400, 400]}
    fake_study(small, path="one", data_name="small", logged=bracket)
    fake_study(large, path="two", data_name="large")
    assert cli("report", "one", "two", "--out", "both").returncode == 0

    table = pd.read_csv("both/tables/league.csv", index_col="Arm")
    # On the two data sets, b has the ranks 1.25 and 1.5, a has 1.75 and 2.5, and c has 3 and 2.
    assert table["Mean rank"].to_dict() == pytest.approx({"b": 1.375, "a": 2.125, "c": 2.5})
    assert table.index.tolist() == ["b", "a", "c"]
    assert table["Failed runs"].tolist() == ["0 of 8", "0 of 8", "1 of 8"]
    assert table.loc["b", ["Score: small", "Score: large", "Time"]].tolist() == [1, 200, 1]
    assert table.filter(like="Constant").loc["a"].to_dict() == {"Constant: small": "2.0 to 6.0"}
    assert "the order is b (1.4), a (2.1) and c (2.5)." in pdf_pages("both/report.pdf")[0]


def test_an_arm_that_skipped_a_data_set_is_not_ranked(page_one_only):
    fake_study({"a": [2, 2], "b": [3, 3], "c": [1, 1]}, path="one", data_name="small")
    fake_study({"a": [5, 5], "b": [6, 6]}, path="two", data_name="large")
    cli("report", "one", "two", "--out", "both")
    table = pd.read_csv("both/tables/league.csv", index_col="Arm")
    assert table["Mean rank"].to_dict() == {"a": 1, "b": 2}
