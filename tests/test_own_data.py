"""From a user's file to a report, samples and an exported generator."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, pdf_pages, write
from PIL import Image

import lipschitz
from lipschitz.analysis import doubts
from lipschitz.commands.choice import Choice
from lipschitz.commands.export import export
from lipschitz.commands.sample import sample, stored_networks, write_sample
from lipschitz.data import storage
from lipschitz.evaluation.networks import evaluation_draws

pytestmark = pytest.mark.slow

NAMES = ["=1+1", r"$\x$ #let", "constant"]
TABLE = pd.DataFrame(
    np.random.RandomState(0).normal([1e4, 0, 7], [100, 1e-3, 0], (60, 3)), columns=NAMES
)
ONE_RUN = TINY + "Study.arms = ['gp']\nStudy.seeds = 1\nMlp.generator_normalization = 'batch'\n"

WITHOUT_THE_PACKAGE = """
import sys
sys.modules["lipschitz"] = None
import keras, numpy as np
model, latents = keras.saving.load_model("g.keras"), np.load("latents.npy")
np.save("batch.npy", model.predict(latents, verbose=0))
np.save("single.npy", np.concatenate([model(row[None]) for row in latents]))
"""


@pytest.mark.thorough
def test_a_table_is_all_that_a_user_names(monkeypatch, capsys):
    write("project/e.gin", ONE_RUN + "FileData.path = 'data/t.csv'")
    Path("project/data").mkdir()
    TABLE.to_csv("project/data/t.csv", index=False)
    results = lipschitz.run("project/e.gin", out="project/out")
    text = " ".join(pdf_pages(results.report))
    assert "Data: t.csv" in text
    assert all(name in pdf_pages("project/out/figures/marginals.pdf")[0] for name in NAMES)
    assert "Correlations between the columns" in text

    # Another dialect, streamed from disk, is the same run.
    TABLE.to_csv("T.TSV", index=False, sep="\t", decimal=",", encoding="utf-16")
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    again = lipschitz.run("project/e.gin", ["FileData.path = 'T.TSV'"], "again")
    pd.testing.assert_frame_equal(again.metrics, results.metrics, check_exact=True)

    Path("project").rename("moved")
    Path("moved/data/t.csv").unlink()
    run = Path("moved/out", results.results["run"][0])
    assert "FileData.path = '../../../data/t.csv'" in (run / "config.gin").read_text()
    (samples, _), space = sample(Choice(run), 5, 0)
    write_sample(Choice(run), 5, 0, Path("s.csv"))
    assert list(pd.read_csv("s.csv")) == ["'=1+1", *NAMES[1:]]
    assert (np.abs(samples - [1e4, 0, 7]) <= [2000, 0.02, 0]).all()

    assert cli("export", run, "--out", "g.keras").returncode == 0
    np.save("latents.npy", evaluation_draws(0, 0, 5, "float32").normal("latents", [2]))
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE], check=True, capture_output=True)
    for name in ("batch.npy", "single.npy"):
        np.testing.assert_allclose(np.load(name), samples, rtol=1e-5, atol=1e-8)
    export(run, Path("c.keras"), "critic")
    with stored_networks(run) as (gan, _):
        scores = gan.score()(space.to_network(samples))
    np.testing.assert_allclose(keras.saving.load_model("c.keras")(samples)[:, 0], scores, atol=1e-4)


@pytest.mark.thorough
def test_images_with_convolutions_score_alike_on_one_replica_and_two():
    Path("pictures").mkdir()
    for number, pixels in enumerate(np.random.RandomState(0).randint(0, 256, (30, 6, 10, 3))):
        Image.fromarray(pixels.astype(np.uint8)).save(f"pictures/{number}.png")
    text = TINY + "Training.generator = @Dcgan()\nTraining.critic = @Dcgan()\nDcgan.width = 2"
    bindings = [
        *("FileData.path = 'pictures'", "Study.arms = ['gp']", "Study.seeds = 1"),
        "Study.conditions = {'Training.devices': ['cpu', 'cpu:2']}",
        "Study.show_real = True",
    ]
    results = lipschitz.run(write("e.gin", text), bindings, "out", jobs=1)
    one, two = (row for _, row in results.results.iterrows())
    for name in ("frechet_distance", "kernel_distance", "w1", "precision", "recall"):
        assert two[name] == pytest.approx(one[name], rel=1e-3)
        assert two[f"{name}_floor"] == one[f"{name}_floor"]
    pages = pdf_pages(results.report)
    assert doubt_of(results, doubts.FewImages) == doubts.FewImages(images=6, features=256)
    assert "untrained convolutional network" in " ".join(pages)
    assert "nearest in pixels" in " ".join(pages)
    write_sample(Choice(results.path / one["run"]), 4, 0, Path("s.png"))
    assert Image.open("s.png").size == (21, 13)


@pytest.mark.thorough
def test_the_cifar_recipe_asks_for_its_data_and_trains_on_that_format(no_report):
    with pytest.raises(lipschitz.InputError, match=r"batches-bin\. Bind FileData\.path"):
        lipschitz.run("cifar10_resnet")
    Path("cifar").mkdir()
    np.random.RandomState(0).randint(0, 256, (20, 3073), "uint8").tofile("cifar/data_batch_1.bin")
    small = ["ResNet.width = 2", "Training.batch_size = 4", "Training.steps = 2"]
    one_run = ["Study.arms = ['gp']", "Study.seeds = 1", "FileData.path = 'cifar'"]
    one_run += ["Sweep.trials = 1", "Sweep.halving = None"]
    _, run = lipschitz.run("cifar10_resnet", small + one_run).results.itertuples()
    assert (run.status, run.steps) == ("done", 2)
    assert run.penalty > 0
    assert np.isfinite(run.sliced_wasserstein)


def test_the_data_command_shows_what_was_understood_and_exits_2_on_a_bad_file():
    write("t.csv", "My survey\nage;name\n" + "".join(f"{n},5;x\n" for n in range(20)))
    refused = cli("data", "t.csv", "-b", "FileData.columns = ['aeg']")
    assert (refused.returncode, "no column 'aeg'" in refused.stderr) == (2, True)
    shown = cli("data", "t.csv", "-b", "FileData.columns = ['age']").stdout
    for part in (
        "20 examples of shape (1,)",
        "0.5 to 19.5",
        "12 train",
        "Skipped 1 row",
        "semicolons",
    ):
        assert part in shown
