"""A committed folder of each format opens, gives a report and goes on. Never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, pdf_pages

import lipschitz
from lipschitz.store.manifest import FORMAT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_study_opens_reports_and_resumes(version, request):
    shutil.copytree(Path(__file__).parent / "formats" / str(version), "study")
    stored = pd.read_csv("study/results.csv")
    before = lipschitz.load("study")
    assert before.results["w1"].tolist() == pytest.approx(stored["w1"].tolist())
    old = before.metrics

    assert cli("report", "study").returncode == 0
    assert "cannot tell" in pdf_pages("study/report.pdf")[0]
    assert cli("sample", Path("study", stored["run"][0]), "--out", "s.csv").returncode == 0

    request.getfixturevalue("no_report")
    checkpoints = [next(before.folder.run(name).checkpoints()) for name in stored["run"]]
    after = lipschitz.run("study/replay/experiment.gin", "Training.steps = 8", "study")
    assert (after.dropped, after.results["run"].tolist()) == (0, stored["run"].tolist())
    confirming = after.results[after.results["phase"] == "confirm"]
    assert set(zip(confirming["status"], confirming["steps"], strict=True)) == {("done", 8)}
    for name, checkpoint in zip(stored["run"], checkpoints, strict=True):
        first, second = (x[x["run"] == name].head(2)[old.columns] for x in (old, after.metrics))
        np.testing.assert_array_equal(first.fillna(0), second.fillna(0))
        assert after.runs[name].record.train_seconds > checkpoint.train_seconds > 0
