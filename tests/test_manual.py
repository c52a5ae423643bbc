"""Runs the manual's commands and code at a small size, and holds its figures to the reports."""

import glob
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import cli, write

from lipschitz import shipped_files
from lipschitz.config import catalogue
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import plain

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
SMALL = ["Training.steps=2", "Study.seeds=1", "Study.tuning_seeds=1", "Training.xla=False"]
SMALL += ["Mlp.width=4", "Mlp.depth=1", "Evaluation.samples=20", "Evaluation.features=None"]


def blocks(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_command(line):
    words = [match for word in shlex.split(line) for match in glob.glob(word) or [word]]  # noqa: PTH207
    if words[1] in ("run", "check", "audit"):
        words += [word for binding in SMALL for word in ("-b", binding)]
    done = cli(*words[1:])
    assert done.returncode == 0, done
    print(done.stdout)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.stem)
def test_the_page_works_as_written(page, monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(tmp_path)
    for language, note, text in blocks(page):
        if note.startswith("file="):
            write(note.removeprefix("file="), text)
        elif language == "python":
            exec(text, {"__name__": "__main__"})
        elif language == "sh" and note != "hardware":
            for line in text.splitlines():
                run_command(line)
        elif language == "text":
            assert text in capsys.readouterr().out


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *PAGES]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_gin_name_and_setting_is_in_the_manual():
    manual = " ".join(page.read_text() for page in PAGES)
    for name in catalogue.SHIPPED:
        assert name in manual
        assert [p for p in catalogue.parameters(name) if f".{p}" not in manual] == []


@pytest.mark.parametrize("name", ["quickstart", "aggregation"])
def test_shipped_settings_are_those_that_tuning_chose(name):
    path = ROOT / "reports" / f"{name}_tuning" / "results.csv"
    results = pd.read_csv(path, dtype={"condition": object}).fillna({"condition": ""})
    chosen = results[results["phase"] == "confirm"].filter(regex=r"^(arm|condition)$|\.")
    for variant in Experiment(name).all_variants():
        rows = chosen[
            (chosen["arm"] == variant.arm) & chosen["condition"].map(variant.label.startswith)
        ]
        swept = rows.iloc[0].drop(["arm", "condition"]).dropna().to_dict()
        assert "Training.learning_rate" in swept
        assert swept == {key: plain(variant.recipe.values[key]) for key in swept}


def test_every_report_has_its_experiment():
    assert {path.name for path in (ROOT / "reports").iterdir()} <= set(shipped_files.experiments())
