"""A run is reused only while all that the user's code imports and opens is as it was."""

import json
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import TINY, cli, write

import lipschitz
from lipschitz.config import libraries
from lipschitz.store import files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

STUDY = TINY + "import mine\nStudy.arms = ['gp']\nStudy.seeds = 1\nTraining.steps = 2\n"
OWN = STUDY + "gp/Training.constraint = @Mine()\n"
HEAD = """
import functools, importlib, importlib.util, sys
from pathlib import Path
import gin, keras, lipschitz, numpy as np, tensorflow as tf
HERE = Path(__file__).parent

def number(name):
    return float((HERE / name).read_text())
"""
CONSTRAINT = """
@gin.configurable
class Mine(lipschitz.Constraint):
    def __init__(self, name: str = ""):
        self.made = {made}

    def penalty(self, step):
        return self.made * {traced} + 0 * step.gradient_norm(step.real)
"""
METRIC = """
@gin.configurable
class Fixed(lipschitz.Metric):
    name = "fixed"

    def __call__(self, real, generated):
        return {value}
"""


def plugin(top="", made="1.0", traced="1.0", metric="0", folder="."):
    text = HEAD + top + CONSTRAINT.format(made=made, traced=traced) + METRIC.format(value=metric)
    write(f"{folder}/mine.py", text)


def said(*arguments, code=0):
    done = cli(*arguments)
    assert done.returncode == code, done
    return " ".join((done.stdout + done.stderr).split())


def trained(text=OWN):
    """Runs the study, and returns its last row of results.csv."""
    said("run", write("e.gin", text), "--out", "out", "--jobs", 1)
    return lipschitz.load("out").results.iloc[-1]


def planned(path="e.gin"):
    return said("run", path, "--out", "out", "--dry-run")


def sampled(row):
    said("sample", f"out/{row['run']}", "-n", 4, "--out", "samples.npy")
    return np.load("samples.npy").tolist()


def record(row):
    return json.loads(Path("out", row["run"], "run.json").read_text())


BY_PATH = """
spec = importlib.util.spec_from_file_location("by_path", HERE / "parts" / "by-path.py")
by_path = importlib.util.module_from_spec(spec)
spec.loader.exec_module(by_path)
sys.path.append(str(HERE / "more"))
import appended
sys.path.pop()
"""


@pytest.mark.thorough
def test_every_module_counts_and_is_saved_however_it_was_found(monkeypatch):
    monkeypatch.syspath_prepend(Path("lib").absolute())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    modules = ["plain.py", "computed.py", "parts/by-path.py", "more/appended.py"]
    for name in modules:
        write(f"lib/{name}", "X = 2.0")
    made = "plain.X * by_path.X * appended.X"
    traced = "importlib.import_module('com' + 'puted').X"
    plugin(f"import plain{BY_PATH}", made, traced, folder="lib")
    first = trained()
    assert first["penalty"] == 16
    for name in [*modules, "mine.py"]:
        path = Path("lib", name)
        original = path.read_text()
        path.write_text(original.replace("2.0", "3.0").replace("0 * step", "1 * step"))
        plan = planned()
        assert "1 run will be trained" in plan
        assert f"{path.name} has changed" in plan
        path.write_text(original)

    write("lib/computed.py", "X = 5.0")
    second = trained()
    assert second["penalty"] == 40
    samples = sampled(second)
    shutil.rmtree("lib")
    assert sampled(second) == samples
    assert "0 runs will be trained, and 0 only scored" in planned("out/replay/experiment.gin")


def test_a_file_counts_for_training_or_for_scoring_by_the_code_that_reads_it():
    names = ["imported", "made", "traced", "scored", "imported_score"]
    for name in names:
        write(f"project/{name}.txt", "2.00000123")
    top = "A = number('imported.txt')\n"
    top += "with open(HERE / 'imported_score.txt') as opened:\n    B = float(opened.read())\n"
    traced = "(HERE / 'log.txt').open('a').write('x') * number('traced.txt')"
    plugin(top, "A * number('made.txt')", traced, "B * number('scored.txt')", "project")
    path = write("project/e.gin", OWN + "Evaluation.metrics = [@Fixed()]")

    def result():
        said("run", path, "--out", "out", "--jobs", 1)
        return lipschitz.load("out").results.iloc[0]

    first = result()
    assert (first["penalty"], first["fixed"]) == pytest.approx((8, 4), rel=1e-4)
    expected = {f"../../../project/{x}.txt": files.digests(Path(f"project/{x}.txt")) for x in names}
    assert record(first)["inputs"] == expected
    assert not any(b"2.00000123" in file.read_bytes() for file in files.within(Path("out")))
    for gin_file in (path, "out/replay/experiment.gin"):
        assert "0 runs will be trained, and 0 only scored" in planned(gin_file)
    for name in names:
        write(f"project/{name}.txt", "3")
        plan = planned(path)
        assert ("0 runs will be trained, and 1 only scored" in plan) == ("score" in name)
        assert f"project/{name}.txt has changed" in plan
        write(f"project/{name}.txt", "2.00000123")

    samples = sampled(first)
    write("project/scored.txt", "5")
    assert sampled(first) == samples
    second = result()
    assert (second["run"], second["fixed"]) == (first["run"], pytest.approx(10, rel=1e-4))
    write("project/made.txt", "5")
    refusal = said("sample", f"out/{first['run']}", "-n", 4, "--out", "new.npy", code=2)
    assert "made.txt has changed since" in refusal
    assert result()["penalty"] == pytest.approx(20, rel=1e-4)


@pytest.mark.thorough
def test_arms_share_a_cached_file_and_not_those_that_their_settings_name():
    for name in ("a", "b", "shared"):
        write(f"{name}.txt", "2")
    cached = "@functools.cache\ndef shared():\n    return number('shared.txt')\n"
    plugin(cached, made="number(name) * shared()")
    text = STUDY + "Study.arms = ['a', 'b']\nTraining.constraint = @Mine()\n"
    trained(text.replace("Study.arms = ['gp']\n", "") + "a/Mine.name='a.txt'\nb/Mine.name='b.txt'")
    for name, count in (("a", "1 run"), ("shared", "2 runs")):
        write(f"{name}.txt", "3")
        assert f"{count} will be trained" in planned()
        write(f"{name}.txt", "2")


@pytest.mark.thorough
def test_a_file_that_is_first_read_in_training_is_checked_before_reuse():
    write("late.txt", "2")
    read = "lambda i: np.float32(number('late.txt') if i > 5 else 0)"
    plugin(traced=f"tf.reshape(tf.numpy_function({read}, [step.iteration], tf.float32), [])")
    first = trained()
    assert record(first)["unplanned_inputs"] == ["../../../late.txt"]
    assert "0 runs will be trained" in planned()
    write("late.txt", "4")
    assert "late.txt has changed" in planned()
    assert trained()["penalty"] == pytest.approx(2 * first["penalty"])


def install(name, version, text):
    shutil.rmtree("site-packages", ignore_errors=True)
    write(f"site-packages/{name}.py", text)
    info = f"site-packages/{name}-{version}.dist-info"
    write(f"{info}/METADATA", f"Name: {name}\nVersion: {version}\n")
    write(f"{info}/top_level.txt", name)


@pytest.mark.thorough
def test_an_installed_package_counts_by_its_version_and_our_libraries_never(monkeypatch):
    install("their_package", "1.0", "X = 2.0")
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    plugin("import their_package, scipy, json\n", made="their_package.X + 0 * len([scipy, json])")
    first = trained()
    assert record(first)["packages"] == {"their-package": "1.0"}
    assert not Path("out", first["run"], "their_package.py").exists()
    install("their_package", "1.1", "X = 2.0")
    assert "their-package was 1.0 and is 1.1" in planned()
    del sys.modules["their_package"]
    assert libraries.versions(["numpy", "gin", "sklearn", "PIL", "os", "lipschitz"]) == {}


SOURCE = """
@gin.configurable
class Rows(lipschitz.DataSource):
    def load(self):
        return np.load(HERE / "rows.npy")

@keras.saving.register_keras_serializable("stale")
class Twice(keras.layers.Layer):
    def call(self, x):
        return 2 * x
"""


def save_generator(activation):
    layers = [keras.Input([2]), keras.layers.Dense(4, activation), keras.layers.Dense(2)]
    keras.Sequential(layers).save("g.keras")


def test_samples_need_no_data_and_never_come_from_a_changed_network():
    np.save("rows.npy", np.random.RandomState(0).normal(size=(50, 2)))
    write("mine.py", HEAD + SOURCE)
    save_generator("relu")
    text = "Training.data = @Rows()\nTraining.generator = @KerasFiles()\n"
    row = trained(f"{STUDY}{text}KerasFiles.generator_path = 'g.keras'")
    digests = files.digests(Path("g.keras"))
    assert record(row)["inputs"] == {"../../../rows.npy": [], "../../../g.keras": digests}
    samples = sampled(row)
    Path("rows.npy").unlink()
    assert sampled(row) == samples

    shutil.copy("g.keras", "kept.keras")
    save_generator("tanh")
    for command in (("sample", "-n", 4, "--out", "new.npy"), ("export", "--out", "new.keras")):
        refusal = said(command[0], f"out/{row['run']}", *command[1:], code=2)
        assert "g.keras has changed since" in refusal
    assert not list(Path().glob("new.*"))
    shutil.copy("kept.keras", "g.keras")
    assert sampled(row) == samples


@pytest.mark.thorough
def test_a_module_that_is_imported_only_for_what_it_does_counts():
    write("mine.py", "import keras\nkeras.config.set_epsilon(1e-7)")
    assert Path("out", trained(STUDY)["run"], "mine.py").exists()
    write("mine.py", "import keras\nkeras.config.set_epsilon(10**-7)")
    assert "the code of mine.py has changed" in planned()


@pytest.mark.processes
@pytest.mark.thorough
def test_what_a_worker_process_reads_counts_too():
    write("traced.txt", "2")
    write("computed.py", "X = 3.0")
    plugin(traced="number('traced.txt') * importlib.import_module('computed').X")
    row = trained()
    assert (row["penalty"], record(row)["unplanned_inputs"]) == (6, [])
    assert Path("out/replay/computed.py").exists()
    assert "0 runs will be trained" in planned()
    write("traced.txt", "3")
    assert "traced.txt has changed" in planned()
