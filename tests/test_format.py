"""Folders that each release wrote open, report, sample and go on. Never make them again.

formats/N is a study of shipped parts in format N. formats/own has studies of a user's own table,
network and code, whose names end in their format, each beside the samples that its release drew.
"""

import itertools
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import cli, pdf_pages, write

import lipschitz
from lipschitz.store import files
from lipschitz.store.manifest import FORMAT
from lipschitz.store.migrations import format_2
from lipschitz.store.study_folder import StudyFolder

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parent / "formats"
OWN = ["num1", "net1", "plug1", "net2", "mixed2"]


@pytest.fixture
def own():
    shutil.copytree(FORMATS / "own", ".", dirs_exist_ok=True)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def last_run(folder):
    return Path(folder, pd.read_csv(Path(folder, "results.csv"))["run"].iloc[-1])


def dry_run(folder, *options):
    return cli("run", f"{folder}/replay/experiment.gin", "--out", folder, "--dry-run", *options)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_study_opens_reports_and_resumes(version, request):
    shutil.copytree(FORMATS / str(version), "study")
    stored = pd.read_csv("study/results.csv")
    before = lipschitz.load("study")
    assert before.results["w1"].tolist() == pytest.approx(stored["w1"].tolist())
    old = before.metrics

    assert cli("report", "study").returncode == 0
    assert "These runs cannot say whether to use" in pdf_pages("study/report.pdf")[0]
    assert cli("sample", Path("study", stored["run"][0]), "--out", "s.csv").returncode == 0

    request.getfixturevalue("no_report")
    checkpoints = [next(before.folder.run(name).checkpoints()) for name in stored["run"]]
    after = lipschitz.run("study/replay/experiment.gin", "Training.steps = 8", "study")
    assert (after.dropped, after.results["run"].tolist()) == (0, stored["run"].tolist())
    assert after.manifest.select_by == before.manifest.select_by
    confirming = after.results[after.results["phase"] == "confirm"]
    assert set(zip(confirming["status"], confirming["steps"], strict=True)) == {("done", 8)}
    for name, checkpoint in zip(stored["run"], checkpoints, strict=True):
        first, second = (x[x["run"] == name].head(2)[old.columns] for x in (old, after.metrics))
        np.testing.assert_array_equal(first.fillna(0), second.fillna(0))
        assert after.runs[name].record.train_seconds > checkpoint.train_seconds > 0
    records = [Path("study/study.json"), *Path("study").glob("runs/*/run.json")]
    assert {json.loads(path.read_text())["format"] for path in records} == {FORMAT}


@pytest.mark.parametrize("name", OWN)
def test_reading_gives_what_the_release_gave_and_changes_nothing(own, name):
    before = contents(name)
    stored = pd.read_csv(f"{name}/results.csv").dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(
        lipschitz.load(name).results[stored.columns], stored, check_dtype=False
    )
    assert cli("status", name).returncode == 0
    assert cli("sample", last_run(name), "--out", "s.csv").returncode == 0
    drawn = pd.read_csv(f"{name}.sample.csv")
    pd.testing.assert_frame_equal(pd.read_csv("s.csv").head(len(drawn)), drawn, atol=1e-4)
    assert "0 runs will be trained" in dry_run(name).stdout
    assert contents(name) == before


def test_a_study_of_its_own_metric_keeps_its_curves_when_it_is_scored_again(own, no_report):
    before = lipschitz.load("plug1").metrics
    checkpoints = {path: x for path, x in contents("plug1").items() if "checkpoint" in path.name}
    resized = lipschitz.run("plug1/replay/experiment.gin", "Evaluation.samples = 33", "plug1")
    assert resized.results["height"].notna().tolist() == [False, False, True]  # two are trials
    assert "height" not in resized.metrics
    again = lipschitz.run("plug1/replay/experiment.gin", "Evaluation.samples = 20", "plug1")
    pd.testing.assert_frame_equal(again.metrics, before)
    assert checkpoints.items() <= contents("plug1").items()


def test_an_older_plan_shows_by_its_order_which_trials_widening_added():
    order = [("a", 1), ("a", 2), ("b", 1), ("b", 2), ("a", 1), ("b", 2), ("a", 3), ("b", 0)]
    runs = [{"condition": "", "arm": arm, "phase": "tune", "swept": {"x": x}} for arm, x in order]
    upgraded = format_2.manifest({"runs": runs, "settings": ""})["runs"]
    assert [run["is_widened"] for run in upgraded] == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("constraint", "aim"),
    [("@R1()", (None, "")), ("@SpectralNormalization()", (1, "normalization"))],
)
def test_an_older_run_is_judged_by_what_its_constraint_aims_at(constraint, aim):
    shutil.copytree(FORMATS / "2", "study")
    path = next(Path("study").glob("runs/*/run.json"))
    content = json.loads(path.read_text())
    content["settings"]["Training.constraint"] = constraint
    path.write_text(json.dumps(content))
    record = lipschitz.load("study").runs[f"runs/{path.parent.name}"].record
    assert (record.lipschitz_constant, record.constraint_kind) == aim


class Killed(BaseException):
    pass


@pytest.mark.parametrize("name", ["plug1", "num1", "net2"])
def test_an_upgrade_that_is_killed_at_any_point_leaves_the_same_study(own, name, monkeypatch):
    def seen(folder):
        study = lipschitz.load(folder)
        records = [run.record for run in study.runs.values()]
        return study.manifest, records, study.results.to_csv(), study.metrics.to_csv()

    expected, replace = seen(name), Path.replace
    for allowed in itertools.count():
        folder = StudyFolder(shutil.copytree(name, Path(f"killed{allowed}")))
        replaced = []

        def dying(path, target, allowed=allowed, replaced=replaced):
            if len(replaced) == allowed:
                raise Killed
            replaced.append(target)
            replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                folder.upgrade()
                break
            except Killed:
                pass
        assert seen(folder.path) == expected
        is_old = files.read_json(folder.path / "study.json")["format"] != FORMAT
        unchanged = list(contents(folder.path).values()) == list(contents(name).values())
        assert is_old == unchanged == (allowed == 0)
    assert allowed == len(expected[1]) + 2
    assert seen(folder.path) == expected
    assert "0 runs will be trained" in dry_run("killed1").stdout


@pytest.mark.parametrize("name", ["net1", "net2"])
def test_a_network_that_has_changed_is_not_used_and_is_known_again_once_it_is_back(own, name):
    saved = Path("g.keras").read_bytes()
    layers = [keras.Input([2]), keras.layers.Dense(4, "tanh"), keras.layers.Dense(2)]
    keras.Sequential(layers).save("g.keras")
    StudyFolder(Path(name)).upgrade()
    done = cli("sample", last_run(name), "--out", "s.csv")
    assert (done.returncode, "g.keras" in done.stderr) == (2, True)
    assert "1 run will be trained" in dry_run(name).stdout
    Path("g.keras").write_bytes(saved)
    assert "0 runs will be trained" in dry_run(name).stdout


def test_run_says_first_why_it_trains_a_stored_run_again(own, no_report):
    replay = Path("num1/replay/experiment.gin").read_text().replace("../../", "")
    lines = cli("run", write("e.gin", replay), "--out", "num1").stdout.splitlines()
    first = next(n for n, line in enumerate(lines) if "1 stored run cannot be reused" in line)
    assert "FileData.scaling was 'standard' and is None" in lines[first + 1]
    assert any("1 run on 1 worker" in line for line in lines[first + 2 :])


def values_of_single_rows(folder):
    """Returns the names of the files that hold the largest value of the table's first column."""
    column = pd.read_csv("mixed.csv")["a"]
    found = set()
    for path, content in contents(folder).items():
        if path.suffix == ".npz":
            content = repr([x.tolist() for x in np.load(path).values()]).encode()
        if sum(f"{x}".encode() in content for x in column.nlargest(3)):
            found.add(path.name)
    return found


def test_real_values_stay_in_an_older_folder_until_its_owner_scrubs_it(own, page_one_only):
    before = lipschitz.load("mixed2").results
    done = cli("run", "mixed2/replay/experiment.gin", "--out", "mixed2")
    for printed in (done.stdout, cli("status", "mixed2").stdout):
        assert "in run.json and snapshot.npz. To remove them, run: lipschitz scrub" in printed
    assert values_of_single_rows("mixed2") == {"run.json", "snapshot.npz"}
    exported = cli("export", last_run("mixed2"), "--out", "made.keras")
    assert "holds numbers of single examples" in exported.stdout

    scrubbed = cli("scrub", "mixed2")
    assert (scrubbed.returncode, "Do not share" in scrubbed.stdout) == (0, False)
    assert values_of_single_rows("mixed2") == set()
    pd.testing.assert_frame_equal(lipschitz.load("mixed2").results[before.columns], before)
    assert "1 run will be trained" in dry_run("mixed2").stdout


def test_scrubbing_keeps_a_run_whose_scaling_gives_nothing_away(own):
    assert "in snapshot.npz. To remove" in cli("report", "num1").stdout
    real = pd.read_csv("num1/figures/samples.csv").query("series == 'real data'")
    assert real["count"].sum() == len(np.load(last_run("num1") / "snapshot.npz")["real"])
    assert cli("scrub", "num1").returncode == 0
    assert "real" not in np.load(last_run("num1") / "snapshot.npz")
    assert "0 runs will be trained" in dry_run("num1").stdout


def test_only_the_migrations_know_of_an_older_format():
    package = Path(lipschitz.__file__).parent
    for path in package.rglob("*.py"):
        mentions = any(f"format{x}{n}" in path.read_text().lower() for x in " _" for n in "12")
        assert not mentions or path.parent == package / "store" / "migrations", path
