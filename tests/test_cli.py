import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import TINY, cli, spawned, write

import lipschitz
from lipschitz.cli.arguments import parse_duration


def refused(*arguments):
    done = cli(*arguments)
    assert done.returncode == 2
    return done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["list"]])
def test_light_commands_do_not_import_tensorflow(arguments):
    line = [sys.executable, "-X", "importtime", "-m", "lipschitz", *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "tensorflow" not in done.stderr


@pytest.mark.slow
def test_a_study_needs_nothing_that_only_the_tests_or_an_extra_install():
    Path("absent").mkdir()
    for name in ("jax", "jaxlib", "dask", "distributed", "IPython", "nbformat", "pypdf", "pytest"):
        write(f"absent/{name}.py", f"raise ModuleNotFoundError(name={name!r})")
    write("e.gin", TINY)
    without = os.environ | {"PYTHONPATH": str(Path("absent").resolve())}
    smallest = ["-b", "Study.arms = ['gp']", "-b", "Study.seeds = 1"]
    done = spawned("run", "e.gin", "--out", "out", *smallest, env=without)
    assert done.returncode == 0, done.stderr
    assert Path("out/report.pdf").exists()


def test_list_shows_experiments_and_blocks():
    listed = cli("list").stdout
    assert "quickstart " in listed
    assert "constraints/one_sided_gp.gin" in listed


def test_bad_input_exits_2_with_one_line_and_writes_nothing():
    write("e.gin", TINY + "Training.stepz = 1")
    done = cli("run", "e.gin", "--out", "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == (
        "Error: e.gin:5: Training has no parameter stepz. Did you mean Training.steps?\n"
    )
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "study.json", "runs/mine.txt"])
def test_a_folder_that_holds_something_else_is_left_untouched(name):
    path = write(f"out/{name}", '{"mine": 1}')
    before = sorted(Path("out").rglob("*"))
    assert "Choose a" in refused("run", "quickstart", "--out", "out")
    assert (sorted(Path("out").rglob("*")), path.read_text()) == (before, '{"mine": 1}')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run quikstart", "Did you mean quickstart?"),
        ("run quickstart --jobs 0", "Use 1 or more"),
        ("run quickstart --time-limit soon", "such as 90s"),
        ("run quickstart --out gs://bucket/x", "gcloud storage rsync"),
        ("run quickstart --out file", "is a file"),
        ("status .", "has no study.json"),
        ("report .", "has no study.json"),
        ("sample . --out x.jpg", ".npy or .csv or .png"),
        ("sample . --out nowhere/x.npy", "there is no folder nowhere"),
    ],
)
def test_bad_arguments(arguments, message):
    write("file", "")
    assert message in refused(*arguments.split())


def test_a_newer_format_is_refused_by_name():
    write("out/study.json", json.dumps({"format": 99}))
    with pytest.raises(lipschitz.InputError, match=r"format 99.*Upgrade"):
        lipschitz.load("out")


@pytest.mark.parametrize("broken", ["training.runtimes.lowering.nodes", "data.toys._mixture"])
@pytest.mark.own_traces
def test_a_fault_of_the_package_is_not_blamed_on_the_input(broken, monkeypatch):
    monkeypatch.setattr(f"lipschitz.{broken}", None)
    with pytest.raises(TypeError, match="not callable"):  # so Python exits 1, with the traceback
        cli("run", write("e.gin", TINY), "--out", "out")


def test_a_fault_in_the_users_code_is_bad_input_whose_traceback_can_be_had(monkeypatch):
    write("mine.py", "import gin\n@gin.configurable\ndef critic(shape):\n    return 1 / 0")
    write("e.gin", TINY + "import mine\nTraining.critic = @critic")
    assert refused("run", "e.gin").startswith("Error: e.gin: ")
    monkeypatch.setenv("LIPSCHITZ_VERBOSE", "1")
    said = refused("run", "e.gin")
    assert 'mine.py", line 4, in critic' in said
    assert "mine.py:4: Tracing the training step failed. ZeroDivisionError" in said


def test_durations():
    assert [parse_duration(x, "--time") for x in ("90", "1.5s", "20m", "1h30m")] == [
        90,
        1.5,
        1200,
        5400,
    ]


def test_every_public_name_resolves():
    assert all(callable(getattr(lipschitz, name)) for name in lipschitz.__all__)
