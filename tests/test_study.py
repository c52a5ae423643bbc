"""Whole studies.

The fixture `study` and the tests marked `processes` use real worker processes. The others run in
the test's own process, and are held to that fixture's results.
"""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, logs, run, spawned, wait_until, write
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lipschitz
from lipschitz.analysis import doubts
from lipschitz.config.run_settings import Datasets
from lipschitz.store.combined import combine
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import disk
from lipschitz.study.plan import Plan
from lipschitz.training.trainer import Trainer
from lipschitz.workers.pool import ThisProcess
from lipschitz.workers.worker import Worker

pytestmark = [pytest.mark.slow, pytest.mark.optimized]

TROUBLE = """
import os
import gin
import tensorflow as tf
import lipschitz

@gin.configurable
class Explodes(lipschitz.Constraint):
    def penalty(self, step):
        return step.critic(step.real) / tf.cast(step.iteration < 22, tf.float32)

@gin.configurable
class Dies(lipschitz.Constraint):
    def after_update(self, update):
        if os.path.exists("die"):
            tf.py_function(lambda: os._exit(3), [], [])
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A finished study, made by the command in a folder that has a data/ of its own."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "data").mkdir()
    write(folder / "e.gin", TINY)
    done = spawned("run", "e.gin", "--out", "out", "--jobs", "2", cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert "'auto' chose cpu" in done.stdout
    return lipschitz.load(folder / "out")


def test_the_folder_holds_what_the_manual_says(study):
    table = pd.read_csv(study.path / "results.csv")
    assert list(table.columns[:9]) == (
        ["run", "arm", "condition", "phase", "seed", "status", "steps", "devices", "train_seconds"]
    )
    assert table[["arm", "seed"]].values.tolist() == [
        [arm, seed] for seed in (0, 1) for arm in ("clipping", "gp")
    ]
    assert set(zip(table["status"], table["steps"], table["devices"], strict=True)) == {
        ("done", 6, "cpu")
    }
    assert table[["w1", "w1_floor", "critic_gap", "modes_covered"]].notna().all(axis=None)
    for name in ("report.pdf", "figures/surfaces.pdf", "figures/summary.svg", "tables/summary.tex"):
        assert (study.path / name).stat().st_size
    for path in study.path.rglob("*"):
        assert not path.is_file() or str(study.path.parent).encode() not in path.read_bytes()


def test_metrics_reach_the_csv_and_tensorboard(study):
    row = study.results.iloc[1]
    metrics = study.metrics[study.metrics["run"] == row["run"]].set_index("step")
    assert metrics["w1"].dropna().index.tolist() == [0, 4, 6]
    losses = metrics.dropna(subset="critic_loss")
    assert losses.index.tolist() == [2, 4, 6]
    np.testing.assert_allclose(
        losses["critic_loss"], losses["penalty"] - losses["critic_gap"], rtol=1e-5
    )
    assert metrics.loc[6, "w1"] == row["w1"]
    events = EventAccumulator(str(study.path / row["run"])).Reload()
    for name in ("penalty", "generator_loss", "input_gradient_norm", "critic_gradient_norm"):
        assert [event.value for event in events.Scalars(name)] == pytest.approx(list(losses[name]))


def test_a_stopped_moved_and_lengthened_study_on_one_worker_equals_the_plain_one(study, no_report):
    run("short", "Training.steps = 3", "Study.seeds = 1")
    shutil.move("short", "moved")
    assert logs(run("moved")) == logs(study)
    assert [len(list(Path("moved", name).glob("checkpoint-*"))) for name in logs(study)] == [1] * 4


def test_finished_runs_are_reused_and_dropped_ones_are_kept(study, no_report, capsys):
    shutil.copytree(study.path, "out")
    stamps = {path: path.stat().st_mtime_ns for path in Path("out/runs").rglob("*")}
    changed = run("out", "gp/Training.steps = 2", "Study.seeds = 1")
    assert "Reusing 1 finished run" in capsys.readouterr().out
    assert (changed.dropped, changed.results["steps"].tolist()) == (3, [6, 2])
    shorter = run("out", "Training.steps = 2", "Study.seeds = 1", "Study.arms = ['clipping']")
    assert (shorter.dropped, shorter.results["steps"].tolist()) == (5, [2])
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}


def test_arms_with_lengths_of_their_own_are_lengthened_and_a_stale_run_has_its_true_reason(
    no_report,
):
    text = TINY + "gp/Training.steps = 4\nclipping/Training.steps = 4\nStudy.seeds = 1\n"
    text += "Study.tuning_seeds = 1\ngp/Sweep.grid = {'GradientPenalty.weight': [1, 10]}"
    short = run("out", text=text)
    fewer = cli("run", "e.gin", "--out", "out", "--dry-run", "-b", "Training.steps = 2").stdout
    assert "and 3 more: it has 4 steps, more than the 2 asked for" in fewer
    assert "weight was" not in fewer
    longer = run("out", "Training.steps = 6", text=text)
    assert set(longer.results["run"][:3]) == set(short.results["run"][:3])
    assert longer.results["steps"].tolist() == [6] * 4


def test_a_damaged_checkpoint_is_announced_and_passed_over(study, no_report, capsys):
    shutil.copytree(study.path, "out")
    name = study.results["run"][0]
    Path("out", name, "checkpoint-6.npz").write_bytes(b"PK\x03\x04 cut short")
    longer = run("out", "Training.steps = 8", "Study.seeds = 1", "Study.arms = ['clipping']")
    assert "checkpoint-6.npz is damaged" in capsys.readouterr().out
    assert logs(longer)[name].splitlines()[:4] == logs(study)[name].splitlines()[:4]


def test_a_runs_own_config_replays_it(study, no_report):
    name = study.results["run"][3]
    assert logs(lipschitz.run(study.path / name / "config.gin", out="again")) == {
        name: logs(study)[name]
    }


def test_a_sweep_chooses_on_other_seeds_and_data_within_each_condition(no_report):
    results = run(
        "out",
        "Study.arms = ['gp']",
        "Study.tuning_seeds = 3",
        "Study.conditions = {'Training.steps': [2, 12]}",
        "Sweep.grid = {'Training.learning_rate': [1e-6, 1e-2, 1e30]}",
    ).results
    assert results["run"].is_unique
    tune, confirm = (results[results["phase"] == phase] for phase in ("tune", "confirm"))
    assert (len(tune), len(confirm)) == (18, 4)
    assert not set(tune["seed"]) & set(confirm["seed"])
    assert not set(tune["w1_debiased_floor"]) & set(confirm["w1_debiased_floor"])
    assert set(tune.loc[tune["Training.learning_rate"] == 1e30, "status"]) == {"diverged"}
    for condition, rows in tune.fillna({"w1_debiased": np.inf}).groupby("condition"):
        best = rows.groupby("Training.learning_rate")["w1_debiased"].median().idxmin()
        assert set(confirm.loc[confirm["condition"] == condition, "Training.learning_rate"]) == {
            best
        }


@pytest.mark.own_traces
def test_one_trace_an_arm_serves_the_preflight_the_tuning_and_all_seeds(no_report, monkeypatch):
    loop, traced = Trainer._loop, []
    monkeypatch.setattr(Trainer, "_loop", lambda *given: traced.append(loop(*given)))
    sweep = "Sweep.grid = {'GradientPenalty.weight': [1, 2]}"
    results = run("out", "Study.arms = ['gp']", "Study.tuning_seeds = 1", sweep).results
    assert (results["status"].tolist(), len(traced)) == (["done"] * 4, 1)
    # These are of the validation split, and of each seed's test split.
    assert results["w1_debiased_floor"].nunique() == 3


@pytest.mark.processes
@pytest.mark.thorough
def test_a_diverged_run_is_a_result_and_a_crash_fails_only_its_own(page_one_only):
    write("trouble.py", TROUBLE)
    text = TINY + (
        "import trouble\nStudy.arms = ['bomb', 'gp', 'dies']\nStudy.seeds = 1\n"
        "bomb/Training.constraint = @Explodes()\ndies/Training.constraint = @Dies()\n"
    )
    write("e.gin", text)
    Path("die").touch()
    assert cli("run", "e.gin", "--out", "out", "--jobs", 1).returncode == 1
    results = lipschitz.load("out")
    assert results.results["status"].tolist() == ["diverged", "done", "failed"]
    bomb = results.path / results.results["run"][0]
    record = json.loads((bomb / "run.json").read_text())
    assert (record["step"], record["cause"]) == (5, "penalty")
    assert [path.name for path in bomb.glob("checkpoint-*")] == ["checkpoint-4.npz"]
    assert all(np.isfinite(x).all() for x in np.load(bomb / "checkpoint-4.npz").values())
    assert (bomb / "trouble.py").read_text() == TROUBLE
    assert pd.read_csv("out/tables/overview.csv", index_col="Arm")["Failed runs"]["bomb"] == "1/1"
    assert doubt_of(results, doubts.Unfinished).missing == {"failed": 1}
    Path("die").unlink()
    assert run("out", text=text).results["status"].tolist() == ["diverged", "done", "done"]


def test_a_half_made_copy_is_completed(study, no_report):
    shutil.copytree(study.path, "out")
    first, second, third, fourth = (Path("out", name) for name in study.results["run"])
    for path in (Path("out/study.json"), first / "metrics.csv", second / "snapshot.npz"):
        path.unlink()
    (third / "run.json").write_text("")
    (fourth / "metrics.csv").write_text("".join(logs(study).popitem()[1].splitlines(True)[:2]))
    assert "run.json is damaged" in cli("sample", third, "--out", "s.csv").stderr
    assert logs(run("out")) == logs(study)
    assert (second / "snapshot.npz").exists()


def test_a_worker_that_alone_is_told_to_end_hands_its_run_back(
    study, no_report, capsys, monkeypatch
):
    begin = Worker.__init__

    def terminated(worker, datasets):
        begin(worker, datasets)
        worker.terminated = True

    monkeypatch.setattr(Worker, "__init__", terminated)
    assert logs(run("out")) == logs(study)
    assert "saved at step 0" in capsys.readouterr().out


def test_closing_ends_a_run_in_this_process():
    def endless(worker, _):
        wait_until(lambda: worker.terminated)

    future = (own := ThisProcess(Datasets())).submit(0, endless, None)
    own.close()
    assert future.done()


def test_a_full_disk_stops_the_study_which_then_goes_on(study, no_report, monkeypatch):
    def savez(file, **arrays):
        if arrays.get("clock/1") == 4:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, **arrays)

    real, arguments = np.savez, ("run", write("e.gin", TINY), "-b", "Training.checkpoint_every=2")
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", savez)
        stopped = cli(*arguments, "--out", "out")
    assert (stopped.returncode, "The disk is full" in stopped.stderr) == (1, True)
    left = sorted(path.name for path in Path("out").rglob("*checkpoint*"))
    assert left == ["checkpoint-0.npz", "checkpoint-2.npz"]
    assert cli(*arguments, "--out", "out").returncode == 0
    assert logs(lipschitz.load("out")) == logs(study)


def test_a_dry_run_says_what_is_done_what_is_stale_and_why_and_writes_nothing(study):
    def printed(*bindings):
        options = [word for binding in bindings for word in ("-b", binding)]
        done = cli("run", write("e.gin", TINY), "--out", "out", "--dry-run", *options)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    assert "of which 0 done" in printed()
    assert not Path("out").exists()
    shutil.copytree(study.path, "out")
    before = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}
    changed = printed("GradientPenalty.weight = 2", "Training.steps = 10", "Study.seeds = 3")
    assert "confirm clipping 3 0 0 3 18 confirm gp 3 0 0 3 30" in changed
    assert "and 1 more: GradientPenalty.weight was 10.0 and is 2" in changed
    fewer = printed("Study.seeds = 1", "Training.steps = 4")
    assert "it has 6 steps, more than the 4 asked for" in fewer
    assert "the plan no longer has this arm with this seed" in fewer
    assert "10 runs into" in printed("gp/Sweep.grid = {'GradientPenalty.weight': [1, 10]}")
    assert before == {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}


def test_a_dry_run_estimates_the_disk_that_a_run_takes(no_report, experiment_at):
    bindings = ["Mlp.width = 400", "Mlp.depth = 3", "Study.arms = ['gp']", "Study.seeds = 1"]
    experiment = experiment_at(write("e.gin", TINY), bindings)
    (job,) = Plan(experiment, StudyFolder(Path("out").absolute()), lambda _: 1).confirming()
    (sizes,) = disk.run_bytes([job], experiment.datasets)
    run("out", *bindings)
    used = sum(path.stat().st_size for path in Path("out/runs").rglob("*"))
    assert sum(sizes) == pytest.approx(used, rel=0.02)


def test_studies_of_other_arms_and_seeds_are_compared_in_one_report(study, no_report):
    run("other", "Study.arms = ['gp']", "Study.seeds = 3")
    run("tuned", "Study.arms = ['gp']", "Sweep.grid = {'GradientPenalty.weight': [10.0]}")
    pooled = combine([study, lipschitz.load("tuned")], Path("pooled")).results
    assert pooled[pooled["phase"] == "confirm"].groupby("arm").size().tolist() == [2, 2]
    run("faster", "Study.arms = ['gp']", "Study.seeds = 1", "Training.learning_rate = 0.5")
    run("roll", "Study.arms = ['gp']", "Study.seeds = 1", "Training.data = @SwissRoll()")
    others = [lipschitz.load(name) for name in ("other", "faster", "roll")]
    seeds = combine([study, others[0]], Path("both")).results.groupby("arm")["seed"].agg(list)
    assert seeds.to_dict() == {"clipping": [0, 1], "gp": [0, 1, 2]}
    together = combine([study, *others[1:]], Path("all"))
    assert together.results.groupby(["condition", "arm"]).size().to_dict() == {
        ("study=out and faster", "clipping"): 2,
        ("study=out and faster", "gp (faster)"): 1,
        ("study=out and faster", "gp (out)"): 2,
        ("study=roll", "gp"): 1,
    }
    assert together.manifest.arms[2].differences["Training.learning_rate"] == "0.5"
    assert together.metrics["run"].nunique() == 6


def test_sample_writes_each_format_from_the_stored_generator(study):
    folder = study.path / study.results["run"][0]
    assert cli("sample", folder, "-n", 300, "--out", "s.csv").returncode == 0
    table = pd.read_csv("s.csv")
    assert (list(table.columns), len(table.drop_duplicates())) == (["x", "y"], 300)
    stored = np.load(folder / "snapshot.npz")["samples"]
    np.testing.assert_allclose(table, stored[:300], rtol=1e-4, atol=1e-6)
    for name in ("s.npy", "s.png"):
        assert cli("sample", folder, "-n", 300, "--out", name).returncode == 0
    np.testing.assert_allclose(np.load("s.npy"), table)
    assert Image.open("s.png").format == "PNG"
    assert "neither a study's folder" in cli("sample", ".", "--out", "s.csv").stderr


@pytest.mark.thorough
def test_the_quickstart_runs_and_samples_digits_in_their_own_units(no_report):

    results = lipschitz.run(
        "quickstart", ["Training.steps = 150", "Study.seeds = 1", "Training.xla = False"], "out"
    )
    first = results.metrics[results.metrics["step"] == 0]
    assert first["w1"].nunique() == 1
    assert (results.results["w1"] < 0.7 * first["w1"].iloc[0]).all()
    images = results.sample(results.results["run"][1], 50)
    assert images.shape == (50, 8, 8)
    assert 0 <= images.min() < 1
    assert 12 < images.max() <= 16
