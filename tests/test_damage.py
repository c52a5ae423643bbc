"""Files that are cut, overwritten or deleted, and files that change under a running study."""

import errno
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, logs, run, write

import lipschitz
from lipschitz.data import storage
from lipschitz.errors import ChangedFileError
from lipschitz.reporting import report
from lipschitz.store import files
from lipschitz.training.trainer import Trainer
from lipschitz.workers import pool

pytestmark = pytest.mark.slow

STUDY = TINY + "Study.seeds = 1\nStudy.select_by = 'w1'\nclipping/Training.learning_rate = 1e38\n"
ONE_RUN = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\n"


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zero(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 8] = bytes(8)
    path.write_bytes(content)


def find(pattern):
    return next(Path("out").glob(pattern))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A study with a run that is done and one that has diverged."""
    folder = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "write_report", lambda *_: [])
        patch.setattr(pool, "LocalWorkers", lambda setup, *_: pool.ThisProcess(setup.datasets))
        study = lipschitz.run(write(folder / "e.gin", STUDY), out=folder / "out")
    assert study.results["status"].tolist() == ["diverged", "done"]
    return study


@pytest.fixture
def steps(monkeypatch):
    """The arms' constraints, once for each call of the training loop."""
    calls, advance = [], Trainer.advance

    def counted(trainer, limit):
        calls.append(type(trainer.gan.constraint).__name__)
        advance(trainer, limit)

    monkeypatch.setattr(Trainer, "advance", counted)
    return calls


def test_run_rebuilds_each_file_without_training_and_other_commands_name_it(
    whole, steps, no_report
):
    def named(name, *command):
        done = cli(*command)
        assert name in done.stdout + done.stderr

    def rebuilt():
        study = run("out", text=STUDY)
        assert logs(study) == logs(whole)
        pd.testing.assert_frame_equal(study.results, whole.results)
        assert steps == []

    shutil.copytree(whole.path, "out")
    folder = find("runs/gp-*")
    config, snapshot = (folder / "config.gin").read_text(), whole.folder.run(f"runs/{folder.name}")
    for name, damage, command in [
        ("snapshot.npz", cut, ("status", "out")),
        ("config.gin", cut, ("sample", folder, "--out", "s.csv")),
        ("metrics.csv", zero, ("status", "out")),
        ("run.json", cut, ("status", "out")),
    ]:
        damage(folder / name)
        named(name, *command)
        cut(Path("out/study.json"))
        named("study.json is damaged", "status", "out")
        rebuilt()
    zero(folder / "snapshot.npz")
    Path("out/study.json").unlink()
    named("study.json is missing", "status", "out")
    rebuilt()
    assert (folder / "config.gin").read_text() == config
    again = lipschitz.load("out").folder.run(f"runs/{folder.name}").snapshot()
    np.testing.assert_array_equal(again["samples"], snapshot.snapshot()["samples"])


def test_a_diverged_run_without_its_log_is_not_counted_as_ended(whole, steps, no_report):
    shutil.copytree(whole.path, "out")
    find("runs/clipping-*/metrics.csv").unlink()
    assert lipschitz.load("out").results["status"].tolist() == ["interrupted", "done"]
    assert "metrics.csv is missing or damaged" in cli("status", "out").stdout
    assert logs(run("out", text=STUDY)) == logs(whole)
    assert steps == ["WeightClipping"]


def test_a_log_and_its_checkpoint_together_cost_the_training(whole, steps, no_report):
    shutil.copytree(whole.path, "out")
    zero(find("runs/gp-*/metrics.csv"))
    cut(find("runs/gp-*/checkpoint-6.npz"))
    assert logs(run("out", text=STUDY)) == logs(whole)
    assert steps == ["GradientPenalty"] * 3


def test_a_run_that_lost_its_weights_before_it_was_scored_is_trained_again(whole, no_report):
    shutil.copytree(whole.path, "out")
    for name in ("scores.json", "checkpoint-6.npz"):
        find(f"runs/gp-*/{name}").unlink()
    assert run("out", text=STUDY).results["copy_share"][1] == whole.results["copy_share"][1]


def test_a_cut_list_of_the_reports_files_is_written_anew(whole):
    shutil.copytree(whole.path, "out")
    write("out/.report.json", '["figures/su')
    assert cli("report", "out").returncode == 0
    assert "figures/summary.pdf" in Path("out/.report.json").read_text()


def test_a_study_json_of_the_users_own_is_left_alone():
    write("out/study.json", "notes")
    with pytest.raises(lipschitz.InputError, match="no part of a study"):
        run("out")
    assert Path("out/study.json").read_text() == "notes"


def edited_in_training(monkeypatch, edit):
    advance = Trainer.advance

    def disturbed(trainer, limit):
        if trainer.step == 2:
            edit()
        advance(trainer, limit)

    monkeypatch.setattr(Trainer, "advance", disturbed)


def test_no_work_on_a_streamed_file_that_has_changed_is_kept(monkeypatch, no_report):
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    monkeypatch.setattr("lipschitz.data.tasks._MOST_VALUES_SCALED_ONCE", 0)
    np.save("data.npy", data := np.random.RandomState(0).normal(size=(100, 2)))
    text = ONE_RUN + "Training.data = @FileData()\nFileData.path = 'data.npy'\n"
    with monkeypatch.context() as patch:
        edited_in_training(patch, lambda: np.save("data.npy", -data))
        done = cli("run", write("e.gin", text + "Training.checkpoint_every = 1"), "--out", "out")
    assert (done.returncode, "data.npy has changed since" in done.stderr) == (1, True)
    assert lipschitz.load("out").results["status"].tolist() == ["interrupted"]
    np.save("data.npy", data)
    assert logs(run("out", text=text)) == logs(run("calm", text=text))


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f4", "f8"])
def test_a_change_of_any_one_bit_of_a_row_is_noticed(dtype):
    (data := np.arange(12).astype(dtype).reshape(4, 3)).tofile("rows")
    array, clean = storage.DiskArray(Path("rows"), 0, data.dtype, data.shape), data.tobytes()
    for bit in range(8 * data[0].nbytes):
        Path("rows").write_bytes((int.from_bytes(clean) ^ 1 << bit).to_bytes(len(clean)))
        np.testing.assert_array_equal(array[:3], data[:3])
        with pytest.raises(ChangedFileError):
            array[np.array([0, 3])]


def test_a_network_file_that_changes_and_changes_back_stops_the_study(monkeypatch, no_report):
    keras.Sequential([keras.Input([2]), keras.layers.Dense(1)]).save(path := Path("critic.keras"))
    text = ONE_RUN + "Training.critic = @KerasFiles()\nKerasFiles.critic_path = 'critic.keras'\n"
    with monkeypatch.context() as patch, pytest.raises(ChangedFileError, match=r"critic\.keras"):
        edited_in_training(patch, lambda: path.write_bytes(path.read_bytes()))
        run("out", text=text)
    assert run("out", text=text).results["status"].tolist() == ["done"]


def test_a_full_disk_names_the_file():
    with pytest.raises(OSError) as caught, files.replacing(Path("report.pdf")):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.filename, list(Path().iterdir())) == ("report.pdf", [])


def test_a_missing_data_file_gets_a_near_name_and_no_others():
    for name in ("wine.csv", "budget.csv"):
        write(name, "")
    assert cli("data", "wien.csv").stderr.endswith("Did you mean wine.csv?\n")
    assert cli("data", "x.csv").stderr.endswith("Bind FileData.path to where the data is.\n")
