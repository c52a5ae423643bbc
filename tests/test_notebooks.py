"""Code from a script or a cell, bindings as a dict, and what a study offers in Python."""

import importlib.metadata
import json
import subprocess
import sys
import textwrap
from pathlib import Path

import gin
import numpy as np
import pytest
import tensorflow as tf
from fake_studies import fake_study
from helpers import TINY, cli, settings_of, write
from IPython.core.interactiveshell import InteractiveShell

import lipschitz
from lipschitz.config import catalogue
from lipschitz.study.identity import Identities

CELL = """
import gin, keras
import numpy as np
import tensorflow as tf
from lipschitz import Constraint
import lipschitz

LIMIT, CENTRE = 1.5, np.array([1.0, 2.0], "float32")

def excess(slope):
    return tf.nn.relu(slope - LIMIT)

@gin.configurable
class Mine(Constraint):
    def __init__(self, weight: float = 1.0):
        self.weight = self.hyperparameter(weight)

    def penalty(self, step):
        return self.weight * excess(step.gradient_norm(step.real - CENTRE))

@gin.configurable
class Heavier(Mine):
    pass

@gin.configurable
def my_critic(shape, width=3):
    return keras.Sequential([keras.layers.Dense(width), keras.layers.Dense(1)])
"""


@pytest.fixture
def cell(monkeypatch):
    """Runs a cell as Jupyter does, and returns the notebook's variables."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    shell = InteractiveShell()

    def run_cell(text):
        shell.run_cell(textwrap.dedent(text), store_history=True).raise_error()
        return shell.user_ns

    yield run_cell
    catalogue.replace_registrations({"__main__"}, {})


def test_a_cells_code_is_stored_whole_and_defining_it_again_changes_only_what_uses_it(cell):
    from lipschitz.config.experiment import read_experiment

    def codes():
        bindings = ["gp/Training.constraint = @Heavier()", "clipping/Training.critic = @my_critic"]
        with read_experiment(write("e.gin", TINY), [*bindings, "my_critic.width = 2"]) as read:
            texts.update(read.plugins.texts())
            return [Identities(read).code(x.settings.values) for x in read.variants]

    texts = {}
    cell(CELL)
    first = codes()
    cell(CELL)
    assert codes() == first
    cell("LIMIT = 2.5")
    assert [old == new for old, new in zip(first, codes(), strict=True)] == [True, False]
    assert sorted(texts) == ["main_Heavier.py", "main_Mine.py", "main_my_critic.py"]
    for line in ("LIMIT = 2.5", "def excess(slope):", "from lipschitz import Constraint"):
        assert line in texts["main_Mine.py"]
    assert "keras" not in texts["main_Mine.py"]
    assert isinstance(gin.get_configurable("Mine")(), lipschitz.Constraint)


def test_what_cannot_be_stored_is_named(cell, experiment_at):
    cell(CELL + "CENTRE = tf.constant([1.0, 2.0])")
    with pytest.raises(lipschitz.InputError, match="Mine uses CENTRE, a EagerTensor"):
        experiment_at(write("e.gin", TINY), ["gp/Training.constraint = @Mine()"])
    experiment_at("e.gin")  # a class that no binding names is left alone


def test_a_dict_may_hold_plain_values_gin_text_classes_and_objects(experiment_at):
    factor = 3

    class Scaled(lipschitz.Wasserstein):
        def critic(self, real, fake):
            return factor * (fake - real)

    bindings = {
        "Training.devices": "cpu",
        "Training.steps": np.int64(7),
        "Training.optimizer": "@SGD()",
        "Training.loss": Scaled,
        "gp/Training.constraint": lipschitz.OneSidedGradientPenalty(weight=2),
    }
    with settings_of(experiment_at(write("e.gin", TINY), bindings), "gp").applied() as (
        training,
        _,
    ):
        assert (training.devices, training.steps, training.constraint.weight) == ("cpu", 7, 2)
        assert type(training.optimizer).__name__ == "SGD"
        assert training.loss.critic(tf.constant(1), tf.constant(3)) == 6


def test_an_object_that_hides_its_arguments_is_refused(experiment_at):
    class Doubles(lipschitz.Constraint):
        def __init__(self, weight=1.0):
            self.weight = 2 * weight

    with pytest.raises(lipschitz.InputError, match=r"bind each argument as 'Doubles\.NAME'"):
        experiment_at(write("e.gin", TINY), {"gp/Training.constraint": Doubles(3)})


def test_a_study_shows_its_answer_and_its_figure_and_keeps_text_as_text():
    fake_study({"a": [1, 1.1, 1.2], "b": [5, 5.1, 5.3]}, title="<b>&")
    write("study/figures/summary.svg", "<svg/>")
    shown = lipschitz.load("study")._repr_html_()
    for part in ("&lt;b&gt;&amp;", "<b>Use a. ", "base64,PHN2Zy8+"):
        assert part in shown


def test_the_version_is_printed():
    assert cli("--version").stdout == f"lipschitz {importlib.metadata.version('lipschitz')}\n"


@pytest.mark.slow
@pytest.mark.thorough
def test_the_example_notebook_runs_and_its_study_outlives_it():
    notebook = json.loads((Path(__file__).parents[1] / "examples/new_constraint.ipynb").read_text())
    text = json.dumps(notebook).replace("STEPS, SEEDS = 2000, 5", "STEPS, SEEDS = 2, 2")
    small = '\\"Mlp.width\\": 4, \\"Evaluation.samples\\": 20, \\"Training.xla\\": False, '
    text = text.replace("bindings = {", "bindings = {" + small).replace(
        'real\\")', 'real\\", jobs=1)'
    )
    line = [
        sys.executable,
        "-m",
        "IPython",
        f"--ipython-dir={Path.cwd()}",
        write("small.ipynb", text),
    ]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\\textbf" in done.stdout.partition("\\begin{tabular}")[2]
    study = lipschitz.load("out/slope_at_real")
    mine = study.results.query("arm == 'mine' and phase == 'confirm'")["run"].iloc[0]
    assert "class SlopeAtReal" in (study.path / mine / "main_SlopeAtReal.py").read_text()
    assert study.sample(mine, 3).shape == (3, 8, 8)
