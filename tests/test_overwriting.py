"""What the commands may replace: never an input, always a named file, and else only their own."""

import json
import os
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, write

import lipschitz
from lipschitz.reporting import report
from lipschitz.study.plan import Plan
from lipschitz.workers import pool

pytestmark = pytest.mark.slow

ONE_RUN = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\n"
STUDY = """
include 'constraints/gp.gin'
Study.arms = ['gp']
Study.seeds = 1
FileData.path = 't.csv'
FileData.label = 'kind'
Training.critic = @KerasFiles()
KerasFiles.critic_path = 'net.keras'
Training.steps = 1
Training.batch_size = 8
Training.xla = False
Mlp.width = 4
Mlp.depth = 1
Evaluation.samples = 10
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    random = np.random.RandomState(0)
    rows = {"x": random.normal(size=60), "y": random.normal(size=60), "kind": ["a", "b"] * 30}
    pd.DataFrame(rows).to_csv(folder / "t.csv", index=False)
    inputs = [keras.Input([2]), keras.Input([2])]
    score = keras.layers.Dense(1)(keras.layers.Concatenate()(inputs))
    keras.Model(inputs, score).save(folder / "net.keras")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "write_report", lambda *_: [])
        patch.setattr(Plan, "baselines", lambda _: [])
        patch.setattr(pool, "LocalWorkers", lambda setup, *_: pool.ThisProcess(setup.datasets))
        lipschitz.run(write(folder / "e.gin", STUDY), out=folder / "out")
    return folder


@pytest.fixture
def run_dir(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return next(Path("out/runs").iterdir())


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*command):
    """Returns the error of a command that must change nothing."""
    before = everything()
    done = cli(*command)
    assert (done.returncode, everything()) == (2, before)
    return done.stderr


@pytest.mark.parametrize(
    "spelling", ["t.csv", "./out/../t.csv", "{here}/t.csv", "soft.csv", "hard.csv", "alias/t.csv"]
)
def test_sample_never_replaces_the_studys_table(run_dir, spelling):
    Path("soft.csv").symlink_to("t.csv")
    os.link("t.csv", "hard.csv")
    Path("alias").symlink_to(".")
    out = spelling.format(here=Path.cwd())
    assert "the study reads" in refused("sample", run_dir, "--out", out)


def test_nor_when_the_study_has_been_moved_or_is_reached_through_a_link(run_dir):
    Path("link").symlink_to(run_dir)
    assert "the study reads" in refused("sample", "link", "--out", "t.csv")
    Path("link").unlink()
    shutil.move("out", "archive/out")
    assert "the study reads" in refused("sample", "archive" / run_dir, "--out", "t.csv")


def test_nor_the_studys_own_records(run_dir):
    assert "the study reads" in refused("sample", run_dir, "--out", run_dir / "metrics.csv")


def test_export_never_replaces_the_users_network(run_dir):
    assert "net.keras. Nothing was changed" in refused("export", run_dir, "--out", "net.keras")
    study = lipschitz.load("out")
    with pytest.raises(lipschitz.InputError, match="the study reads"):
        study.export(study.results["run"][0], "net.keras")


def test_any_other_file_that_is_named_is_replaced_even_a_copy_of_the_input(run_dir):
    shutil.copy("t.csv", "copy.csv")
    assert cli("sample", run_dir, "-n", "3", "--out", "copy.csv").returncode == 0
    assert len(pd.read_csv("copy.csv")) == 3


@pytest.mark.parametrize(
    ("command", "out", "companion"),
    [("export", "g.keras", "g.columns.json"), ("sample", "s.npy", "s.labels.csv")],
)
def test_a_file_beside_the_named_one_is_replaced_only_if_it_is_ours(
    run_dir, command, out, companion
):
    write(companion, "mine")
    assert f"{companion} would be written too" in refused(command, run_dir, "--out", out)
    Path(companion).unlink()
    for _ in range(2):
        assert cli(command, run_dir, "--out", out).returncode == 0
    write(companion, Path(companion).read_text() + "an edit")
    assert "has been edited" in refused(command, run_dir, "--out", out)


def test_a_companion_of_an_earlier_export_goes_with_it(run_dir):
    assert cli("export", run_dir, "--out", "g.keras").returncode == 0
    plain = next((Path(__file__).parent / "formats" / "2" / "runs").glob("gp-seed0-*"))
    write("h.columns.json", "mine")
    for name in ("g", "h"):
        assert cli("export", plain, "--out", f"{name}.keras").returncode == 0
    assert [path.name for path in Path().glob("*columns*")] == ["h.columns.json"]


def test_nothing_is_added_to_a_folder_that_is_the_data(run_dir):
    config = run_dir / "config.gin"
    config.write_text(config.read_text().replace("t.csv", "images"))
    write("images/a.png", "")
    write("elsewhere.png", "")
    Path("images/b.png").symlink_to("../elsewhere.png")
    for out in ("images/a.png", "images/new.png", "elsewhere.png"):
        assert "the study reads" in refused("sample", run_dir, "--out", out)


@pytest.mark.parametrize(
    "files",
    [
        {"runs/1/run.json": "{}", "results.csv": "mine"},
        {"runs/1/config.gin": "Net.width = 3"},
        {"runs/a-seed1-0123456789/run.json": "{}"},
        {"replay/experiment.gin": "Net.width = 3"},
        {"study.json": "", "notes.txt": "mine"},
        {"study.json": '{"format": 1}'},
        {"data.partial.csv": "mine"},
        {".stop": "mine"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_run_does_not_take_over_another_tools_folder(files):
    for name, text in files.items():
        write(Path("theirs", name), text)
    assert "Choose" in refused("run", write("e.gin", ONE_RUN), "--out", "theirs")


def test_the_users_files_in_a_study_are_left_alone(run_dir, page_one_only):
    assert cli("report", "out").returncode == 0
    index = Path("out/.report.json")
    index.write_text(json.dumps([x for x in json.loads(index.read_text()) if "summary" not in x]))
    mine = ["runs/1/run.json", "figures/summary.svg", "tables/mine.csv", ".draft.partial.txt"]
    for name in mine:
        write(Path("out", name), "mine")
    done = cli("run", "e.gin", "--out", "out")
    assert "figures/summary.svg is not ours, so it was left as it is" in done.stdout
    assert {Path("out", name).read_text() for name in mine} == {"mine"}


@pytest.mark.parametrize("name", ["results.csv", "baselines.csv", "audit.csv"])
def test_a_users_table_under_one_of_our_names_is_refused_first(run_dir, name):
    write(Path("out", name), "my,own\n1,2\n")
    for command in (["run", "e.gin", "--out", "out"], ["report", "out"]):
        assert f"{name} was not written by lipschitz" in refused(*command)


def test_a_study_may_not_train_on_a_file_that_it_would_write(run_dir):
    binding = "FileData.path = 'out/results.csv'"
    assert "the study reads" in refused("run", "e.gin", "--out", "out", "-b", binding)


@pytest.mark.parametrize("command", [["report", "out"], ["audit", "e.gin"]])
def test_another_tools_list_of_reports_does_not_make_its_folder_ours(run_dir, command):
    write("theirs/.report.json", '{"tests": []}')
    write("theirs/report.pdf", "mine")
    assert "no part of a report" in refused(*command, "--out", "theirs")
