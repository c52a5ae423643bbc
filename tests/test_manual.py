"""Runs the manual's commands and code at a small size, and holds its figures to the reports."""

import doctest
import glob
import pkgutil
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import advanced, cli, trainer, weights, write

import lipschitz
from lipschitz import shipped_files
from lipschitz.checks import conformance
from lipschitz.config import catalogue
from lipschitz.config.syntax import plain
from lipschitz.data.scaling import as_dataset
from lipschitz.training import validation

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
SMALL = ["Training.steps=2", "Study.seeds=1", "Study.tuning_seeds=1", "Training.xla=False"]
SMALL += ["Mlp.width=4", "Mlp.depth=1", "Evaluation.samples=20", "Evaluation.features=None"]


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_command(line):
    words = [match for word in shlex.split(line) for match in glob.glob(word) or [word]]  # noqa: PTH207
    if words[1] == "compare":
        words += ["-b", "Sweep.trials=1"]
    if words[1] in ("run", "check", "audit", "compare"):
        words += [word for binding in SMALL for word in ("-b", binding)]
    done = cli(*words[1:])
    assert done.returncode == 0, done
    print(done.stdout)


def classes_in(code):
    return re.findall(r"^class (\w+)", code, re.MULTILINE)


def use(kind, code):
    """Trains with a class of the manual, unless its own block of code uses it."""
    if issubclass(kind, lipschitz.Metric):
        assert np.isfinite(kind()(*np.random.RandomState(0).normal(size=(2, 8, 2))))
        return
    if issubclass(kind, lipschitz.Constraint):
        run = trainer(kind())
    elif issubclass(kind, lipschitz.Augmentation):
        run = trainer(lipschitz.Constraint(), augment=kind())
    elif issubclass(kind, lipschitz.Loss):
        run = trainer(lipschitz.Constraint(), loss=kind())
    elif issubclass(kind, lipschitz.DataSource):
        run = trainer(lipschitz.Constraint(), dataset=as_dataset(kind()))
    else:
        assert len(re.findall(rf"\b{kind.__name__}\b", code)) > 1, f"Nothing uses {kind}."
        return
    validation.preflight(run)
    before = weights(run)
    advanced(run, 3)
    assert run.divergence() is None
    assert (weights(run) != before).any()


@pytest.fixture
def quick_checks(monkeypatch):
    """Runs checks in this process, and only two of a constraint's. Others test them in full."""
    for module in ("own_constraint", "own_step.interface"):
        name = f"lipschitz.checks.{module}.with_cpu_replicas"
        monkeypatch.setattr(name, lambda _, function, *arguments: function(*arguments))
    monkeypatch.setattr(conformance, "CHECKS", dict(list(conformance.CHECKS.items())[:2]))


def as_case(page):
    """The longest pages repeat much that the tutorial and the checks' own tests do."""
    is_long = page.stem in ("constraints", "aggregation", "choosing-lambda")
    return pytest.param(page, id=page.stem, marks=[pytest.mark.thorough] if is_long else [])


@pytest.mark.slow
@pytest.mark.parametrize("page", [as_case(page) for page in PAGES if blocks(page)])
def test_the_page_works_as_written(
    quick_checks, page_one_only, page, monkeypatch, tmp_path, capsys
):
    monkeypatch.syspath_prepend(tmp_path)
    for language, note, text in blocks(page):
        if note in ("hardware", "shown"):  # it needs what a test lacks, or is a full run's output
            continue
        if note.startswith("file="):
            write(note.removeprefix("file="), text)
            others = " ".join(other for _, _, other in blocks(page) if other != text)
            is_compared = f"--with {note.removeprefix('file=')}" in others
            assert is_compared or all(f"{name}(" in others for name in classes_in(text)), note
        elif language == "python":
            names = {"__name__": "__main__"}
            exec(text, names)
            for name in classes_in(text):
                use(names[name], text)
        elif language == "sh":
            for line in text.splitlines():
                run_command(line)
        elif language == "text":
            assert f"\n{text}" in f"\n{capsys.readouterr().out}"


def documented_settings():
    """Returns each `Name.parameter` in the manual. A bare `.parameter` is of the name before it."""
    found = set()
    for line in (line for page in PAGES for line in page.read_text().splitlines()):
        name = ""
        for span in re.findall(r"`([^`]+)`", line):
            for owner, parameter in re.findall(r"(?<![\w.])([A-Z]\w*|)\.([a-z_]\w*)", span):
                name = owner or name
                found.add(f"{name}.{parameter}")
    return found


def test_the_reference_is_what_the_code_says():
    """If this fails, run: make reference"""
    pages = runpy.run_path(ROOT / "scripts/reference.py")["pages"]()
    stored = {path.name: path.read_text() for path in (ROOT / "docs/reference").iterdir()}
    assert stored == pages
    assert "| `Training.batch_size` | `64` | Examples in an update" in pages["settings.md"]


def test_the_manual_names_no_setting_that_is_not_there():
    for setting in documented_settings():
        name, parameter = setting.split(".")
        assert name not in catalogue.SHIPPED or parameter in catalogue.parameters(name), setting


def test_the_architecture_page_names_code_that_is_there():
    named = re.findall(r"`([\w/]+\.py)(?::([\w.]+))?`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 20
    for path, name in named:
        if path.startswith("tests/"):
            assert (ROOT / path).exists()
        else:
            module = "lipschitz." + path.removesuffix(".py").replace("/", ".")
            pkgutil.resolve_name(f"{module}:{name}")


@pytest.mark.slow
def test_every_public_name_has_an_example_that_runs(quick_checks, page_one_only):
    for name in sorted(lipschitz.__all__, key=lambda name: name != "run"):  # `load` needs a study
        public = getattr(lipschitz, name)
        space = vars(sys.modules[public.__module__]).copy()
        test = doctest.DocTestParser().get_doctest(public.__doc__, space, name, None, 0)
        assert test.examples, name
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0, name


def highest_safe_rate(results, arm):
    """Returns the highest learning rate of SGD at which no run of an arm diverged."""
    runs = results[(results["arm"] == arm) & results["condition"].str.contains("SGD")]
    is_safe = (runs["status"] == "done").groupby(runs["Training.learning_rate"]).all()
    return is_safe[is_safe].index.max()


@pytest.mark.parametrize("name", ["quickstart", "aggregation"])
def test_shipped_settings_are_those_that_tuning_chose(name, experiment_at):
    path = ROOT / "reports" / f"{name}_tuning" / "results.csv"
    results = pd.read_csv(path, dtype={"condition": object}).fillna({"condition": ""})
    chosen = results[results["phase"] == "confirm"].filter(regex=r"^(arm|condition)$|\.")
    for variant in experiment_at(name).variants:
        rows = chosen[
            (chosen["arm"] == variant.arm) & chosen["condition"].map(variant.label.startswith)
        ]
        swept = rows.iloc[0].drop(["arm", "condition"]).dropna().to_dict()
        assert "Training.learning_rate" in swept
        if "SGD" in variant.label and variant.arm != "clipping":
            swept["Training.learning_rate"] = highest_safe_rate(results, variant.arm)
        assert swept == {key: plain(variant.settings.values[key]) for key in swept}


def test_every_report_has_its_experiment():
    reports = {path.name for path in (ROOT / "reports").iterdir()}
    assert reports - {"league"} <= set(shipped_files.experiments())  # that one joins three
