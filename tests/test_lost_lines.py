"""A line of the user's that would have no effect is an error. Nothing here trains."""

from pathlib import Path

import pytest
from helpers import cli, settings_of, write

import lipschitz
from lipschitz.networks.mlp import Mlp

BASE = """
include 'data/eight_gaussians.gin'
include 'constraints/clipping.gin'
include 'constraints/gp.gin'
Study.arms = ['clipping', 'gp']
""".lstrip()
GRID = "Study.conditions = {'Mlp.depth': [1, 2]}"


def refusal(text, *bindings):
    words = [word for binding in bindings for word in ("-b", binding)]
    done = cli("run", write("e.gin", text), "--out", "out", *words)
    assert (done.returncode, Path("out").exists()) == (2, False)
    return " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("lines", "lost", "winner"),
    [
        ("Training.steps = 5\nTraining.steps = 6", 5, 6),
        ("gp/Training.steps = 5\ngp/lipschitz.Training.steps = 6", 5, 6),
        ("N = 5\nTraining.steps = %N\nN = 6", 5, 7),
        ("Training.data = @Digits()\nFileData.path = 't.csv'", 5, 6),
        ("Mlp.width = 4\ngp/Mlp.width = 5\nclipping/Mlp.width = 6", 5, 7),
        (f"Mlp.depth = 4\n{GRID}", 5, 6),
        ("gp/Mlp.depth = 4\ngp/Sweep.grid = {'Mlp.depth': [1, 2]}", 5, 6),
        ("Mlp.width = 4\nTraining.critic = @Dcgan()\nTraining.generator = @Dcgan()", 5, 6),
        ("include 'constraints/r1.gin'\nr1/R1.weight = 3", 6, 4),
        ("Study.conditions = {\n'Mlp.depth': [1],\n'Mlp.depth': [2]}", 6, 7),
        ("Study.conditions = [{'Mlp.width': [1]}, {'Mlp.depth': [1],\n'Mlp.depth': [2]}]", 5, 6),
        ("Study.labels = {'gp': 'A',\n\"gp\": 'B'}", 5, 6),
    ],
)
def test_a_line_that_another_leaves_without_effect_is_refused_with_both(lines, lost, winner):
    message = refusal(BASE + lines)
    assert message.index(f"e.gin:{lost}:") < message.index(f"e.gin:{winner}")


@pytest.mark.parametrize(
    ("line", "winner"),
    [
        ("FileData.path = 't.csv'", "data/digits.gin:"),
        ("Training.steps = 7", "quickstart.gin:"),
        ("gp/Training.steps = 7", "quickstart.gin:"),
        ("GradientPenalty.weight = 7", "quickstart.gin:"),
    ],
)
def test_a_line_above_an_include_that_sets_it_again_is_refused(line, winner):
    message = refusal(f"{line}\ninclude 'quickstart.gin'")
    assert "e.gin:1: this line has no effect" in message
    assert winner in message
    assert "move it below the include in line 2" in message


def test_a_file_overrides_only_the_files_that_it_includes():
    write("data.gin", "FileData.path = 't.csv'")
    write("base.gin", f"{BASE}Training.steps = 5")
    assert "data.gin:1: " in refusal("include 'data.gin'\ninclude 'base.gin'")
    assert "base.gin:5" in refusal("Training.steps = 6\ninclude 'base.gin'")


def test_other_ways_to_lose_a_value_are_refused():
    twice = "Study.conditions = {'Mlp.depth': [1], 'lipschitz.Mlp.depth': [2]}"
    assert "'Mlp.depth' and 'lipschitz.Mlp.depth' are the same" in refusal(BASE + twice)
    assert "'Mlp.depth' twice" in refusal(BASE, "Sweep.grid={'Mlp.depth': [1], 'Mlp.depth': [2]}")
    assert "e.gin:5" in refusal(BASE + GRID, "Mlp.depth=4")
    assert "e.gin:5: this line has no effect" in refusal(BASE + "Sweep.trials = 3")
    networks = {"Training.generator": Mlp(width=4), "Training.critic": Mlp(width=5)}
    with pytest.raises(lipschitz.InputError, match=r"Mlp.width = 4, .*Mlp.width = 5"):
        lipschitz.run(write("e.gin", BASE), networks, "out")


@pytest.mark.parametrize(
    ("lines", "bindings", "steps"),
    [
        ("", ["gp/Training.steps=5", "Training.steps=6"], (6, 6)),
        ("", ["Training.steps=6", "gp/Training.steps=5"], (6, 5)),
        ("", ["Training.steps=5", "Training.steps=6"], (6, 6)),
        ("Training.steps = 4\nTraining.steps = 5", ["Training.steps=6"], (6, 6)),
        ("Training.steps = 4", ["clipping/Training.steps=5", "gp/Training.steps=6"], (5, 6)),
        ("gp/Training.steps = 5\nTraining.steps = 6", [], (6, 5)),
        ("Training.steps = 6\nTraining.steps = 6", [], (6, 6)),
        ("N = 5\nTraining.steps = %N", ["N=6"], (6, 6)),
    ],
)
def test_the_dry_run_shows_the_value_that_holds(lines, bindings, steps):
    words = [word for x in (*bindings, "Study.seeds=1") for word in ("-b", x)]
    done = cli("run", write("e.gin", BASE + lines), "--dry-run", *words)
    rows = [line.split() for line in (done.stdout + done.stderr).splitlines()]
    assert tuple(int(row[-1]) for row in rows if row[:1] == ["confirm"]) == steps


@pytest.mark.parametrize(
    ("base", "override"),
    [
        ("N = 5\nTraining.steps = %N", "N = 6"),
        ("gp/Training.steps = 5", "Training.steps = 6"),
        ("Mlp.depth = 4", GRID),
        ("FileData.path = 't.csv'", "Training.data = @Digits()"),
        ("clipping/Mlp.width = 4", "Study.arms = ['gp']"),
        ("Mlp.width = 4\ngp/Mlp.width = 5", "Study.arms = ['gp']"),
        ("gp/GradientPenalty.weight = 3", "gp/Training.constraint = @R1()"),
        ("Sweep.ranges = {'Mlp.leak': (0, 0.5)}\nSweep.trials = 2", "Sweep.ranges = None"),
        ("Training.devices = 'cpu:2'", "Training.devices = 'cpu'"),
    ],
)
def test_an_including_file_and_the_command_line_may_override(base, override, experiment_at):
    write("base.gin", BASE + base)
    below = experiment_at(write("e.gin", f"include 'base.gin'\n{override}"))
    given = experiment_at("base.gin", [override])
    assert settings_of(below, "gp") == settings_of(given, "gp")


def test_a_block_can_be_included_twice_or_from_the_command_line(experiment_at):
    write("base.gin", f"{BASE}Training.devices = 'cpu:2'")
    twice = write("e.gin", "include 'base.gin'\ninclude 'base.gin'")
    experiment = experiment_at(twice, ["include 'devices/cpu.gin'"])
    assert settings_of(experiment, "gp").values["Training.devices"] == "cpu"
