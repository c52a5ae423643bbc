"""Arms that train on different data get no verdict."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from fake_studies import fake_study
from helpers import TINY, cli, pdf_pages, write

TABLE = "FileData.path = 'a.csv'\n"
ARMS = "The arms clipping and gp would train on different data"


@pytest.fixture(autouse=True)
def _tables():
    for seed, name in enumerate(("a.csv", "b.csv")):
        rows = np.random.RandomState(seed).exponential(size=(60, 2))
        np.savetxt(name, rows, delimiter=",", header="x,y", comments="")
    shutil.copy("a.csv", "copy.csv")


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("gp/Training.data = @SwissRoll()", ARMS),
        (f"{TABLE}gp/FileData.path = 'b.csv'", ARMS),
        (f"{TABLE}gp/FileData.columns = ['x']", ARMS),
        (f"{TABLE}Study.conditions = {{'gp/FileData.path': ['a.csv', 'b.csv']}}", ARMS),
        ("Training.data = @Blurred()\ngp/Blurred.sigma = 2", ARMS),
        (f"{TABLE}Sweep.grid = {{'FileData.columns': [['x'], ['y']]}}", "trials of the arm clip"),
    ],
)
def test_different_data_is_refused_before_any_work(lines, message, options):
    done = cli("run", write("e.gin", TINY + lines), "--out", "out", *options)
    said = " ".join(done.stderr.split())
    assert (done.returncode, Path("out").exists()) == (2, False)
    assert message in said
    assert "Study.conditions" in said


@pytest.mark.parametrize(
    "lines",
    [
        f"{TABLE}gp/FileData.path = 'copy.csv'",
        f"{TABLE}gp/Training.batch_size = 4",
        "Study.conditions = {'FileData.path': ['a.csv', 'b.csv']}",
    ],
)
def test_the_same_data_in_each_condition_is_accepted(lines):
    assert cli("run", write("e.gin", TINY + lines), "--dry-run").returncode == 0


def stored(path, other_data=()):
    """Writes a study in which a is clearly best, then b, then c."""
    noise = np.linspace(0, 0.1, 8)
    study = fake_study({"a": 1 + noise, "b": 2 + 2 * noise, "c": 3 + 3 * noise}, path=path)
    for run in study.runs.values():
        if run.planned.arm in other_data:
            data = dataclasses.replace(run.record.data, digest="their own")
            run.folder.write_record(dataclasses.replace(run.record, data=data))
    return path


def page_one(*arguments):
    done = cli("report", *arguments)
    assert done.returncode == 0, done
    return pdf_pages(Path(arguments[-1], "report.pdf"))[0]


@pytest.mark.slow
def test_a_stored_study_has_verdicts_only_among_arms_with_the_same_data(page_one_only):
    assert "The arm a beats b" in page_one(stored("sound"))
    page = page_one(stored("mixed", other_data="a"))
    assert "The arms a and (b and c) trained on different data, so there is no verdict" in page
    assert "The arm b beats c" in page
    assert "a beats" not in page
    assert "a leads" not in page


@pytest.mark.slow
@pytest.mark.thorough
def test_studies_that_are_reported_together_are_compared_only_on_the_same_data(page_one_only):
    noise = np.linspace(0, 0.1, 8)
    fake_study({"a": 1 + noise}, path="first")
    fake_study({"b": 2 + 2 * noise}, path="same")
    fake_study({"b": 2 + 2 * noise}, path="other", data_name="other")
    assert "The arm a beats b" in page_one("first", "same", "--out", "fair")
    assert "nothing to compare" in page_one("first", "other", "--out", "unfair")
    assert "a beats" not in page_one(stored("mixed", other_data="a"), "other", "--out", "both")
