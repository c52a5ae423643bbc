"""Arms that train on different data get no verdict."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from fake_studies import fake_study
from helpers import TINY, cli, write

from lipschitz import load
from lipschitz.analysis import answer
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.pairs import verdicts
from lipschitz.reporting import verdict
from lipschitz.reporting.chapters import overview, summary
from lipschitz.store.combined import combine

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
    return load(path)


def test_a_stored_study_has_verdicts_only_among_arms_with_the_same_data():
    assert answer.find(Comparison(stored("sound"))).leader == "a"
    mixed = Comparison(stored("mixed", other_data="a"))
    assert answer.find(mixed) == answer.DifferentData(groups=[["a"], ["b", "c"]])
    assert [(x.leader, x.other, x.decided) for x in verdicts(mixed).pairs] == [("b", "c", True)]
    assert "no verdict" in next(summary.chapter(mixed)).sentences[0]
    assert "The arm b beats c" in " ".join(verdict.findings(mixed))
    assert not overview.table(mixed).bold


def test_studies_that_are_reported_together_are_compared_only_on_the_same_data():
    def together(*studies):
        return answer.find(Comparison(combine(studies, Path("both"))))

    noise = np.linspace(0, 0.1, 8)
    first = fake_study({"a": 1 + noise}, path="first")
    same = fake_study({"b": 2 + 2 * noise}, path="same")
    other = fake_study({"b": 2 + 2 * noise}, path="other", data_name="other")
    assert together(first, same).leader == "a"
    assert isinstance(together(first, other), answer.NothingToCompare)
