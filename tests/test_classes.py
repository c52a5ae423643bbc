"""Conditional studies: where labels come from, and how they reach networks and constraints."""

import struct
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from helpers import TINY, cli, draws, lowered, run, settings, trainer, under_tpu_strategy
from keras import layers
from PIL import Image

import lipschitz
from lipschitz import GradientPenalty, InputError
from lipschitz.checks import tpu_trace
from lipschitz.checks.audit import Audit
from lipschitz.data.digits import Digits
from lipschitz.data.files.source import FileData
from lipschitz.data.tasks import Generation
from lipschitz.evaluation import baselines
from lipschitz.evaluation.bracket.dense import as_dense
from lipschitz.evaluation.bracket.interface import bound
from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorers.agreement import LabelAgreement
from lipschitz.evaluation.settings import Evaluation
from lipschitz.networks.convolutional import Dcgan
from lipschitz.store.baselines import Mixture
from lipschitz.training.aggregation import Aggregation
from lipschitz.training.devices import Devices
from lipschitz.training.step import CriticStep

DIGITS = Digits(label=True).load()
LABELS = np.arange(15) % 3
IMAGES = np.broadcast_to(LABELS[:, None, None] * 100, (15, 32, 32)).astype(np.uint8)


def as_folders():
    for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Path(f"data/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"data/{label}/{number}.png")
    return "data", "folder"


def as_idx():
    Path("data").mkdir()
    Path("data/t-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, 15, 32, 32) + IMAGES.tobytes()
    )
    Path("data/t-labels-idx1-ubyte").write_bytes(
        struct.pack(">2I", 0x801, 15) + bytes(LABELS.tolist())
    )
    return "data", True


def as_cifar():
    records = np.column_stack([LABELS, np.tile(IMAGES.reshape(15, -1), 3)])
    records.astype(np.uint8).tofile("data_batch_1.bin")
    return "data_batch_1.bin", True


def as_npz():
    np.savez("data.npz", x=IMAGES, y=LABELS)
    return "data.npz", "y"


@pytest.mark.parametrize("save", [as_folders, as_idx, as_cifar, as_npz])
def test_each_example_keeps_its_label(save):
    path, label = save()
    dataset = FileData(path=Path(path), label=label).load()
    assert (dataset.space.classes.values, dataset.skipped) == (("0", "1", "2"), ())
    np.testing.assert_array_equal(dataset.examples.reshape(15, -1)[:, 0], 100 * dataset.labels)
    batch = Generation(dataset).batches(0, 4, range(5))
    pixels = dataset.space.to_data(batch["real"]).reshape(20, -1)[:, 0]
    np.testing.assert_allclose(pixels, 100 * batch["labels"].argmax(axis=-1).ravel(), atol=1e-3)
    assert dataset.digest != FileData(path=Path(path)).load().digest


def test_labels_that_are_not_there_are_named():
    path, _ = as_idx()
    Path("data/t-labels-idx1-ubyte").unlink()
    with pytest.raises(InputError, match="has no labels beside it"):
        FileData(path=Path(path), label=True).load()
    np.savez("data.npz", x=IMAGES, y=LABELS[:9], z=0 * LABELS)
    for label, message in (("y", "one label for each example"), ("z", "the same label")):
        with pytest.raises(InputError, match=message):
            FileData(path=Path("data.npz"), label=label).load()


def test_a_constraints_critic_is_bound_to_the_pairs_label():
    def by_class(shape, classes):
        x, labels = keras.Input(shape), keras.Input([classes])
        score = layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        model = keras.Model([x, labels], score(layers.Concatenate()([layers.Flatten()(x), labels])))
        score.set_weights([np.append(np.zeros(64), np.arange(10))[:, np.newaxis]])
        return model

    one = trainer(GradientPenalty(), critic=by_class, dataset=DIGITS)
    real, fake = one.algorithm.examples(batch := one.next_batch(), draws(8))
    step = CriticStep(
        one.gan, real=real, fake=fake, labels=batch["labels"], draws=draws(8), iteration=0
    )
    digits = np.argmax(batch["labels"], axis=1)
    for scores in (
        *step.scores(),
        step.critic(real + fake),
        step.critic(tf.concat([real] * 3, 0))[16:],
    ):
        np.testing.assert_array_equal(scores, digits)
    with pytest.raises(InputError, match="score whole batches"):
        step.critic(real[:3])


@pytest.mark.parametrize("critic", [None, Dcgan(width=2)], ids=["dense", "convolutional"])
def test_the_label_reaches_both_networks_and_the_bracket_holds_for_every_class(critic):
    training = settings(GradientPenalty(), **({"critic": critic} if critic else {}))
    networks = Networks(training, Generation(DIGITS), "test")
    gan, (points, labels) = networks.gan, networks.probes().joined()
    other = np.roll(labels, 1, axis=1)
    assert not np.allclose(gan.score(labels)(points), gan.score(other)(points))
    assert not np.allclose(*(networks.samples(np.full(3, label)) for label in (0, 1)))
    slopes = networks.slopes(points, labels)
    assert slopes.max() <= bound(gan.critic)[0] < np.inf
    if dense := as_dense(gan.critic, labels):
        entering = dense.gate_inputs(points.reshape(len(points), -1))
        np.testing.assert_allclose(dense.slopes(dense.gates(entering)), slopes, rtol=1e-4)
    assert (dense is None) == bool(critic)


@pytest.mark.slow
@pytest.mark.thorough
def test_a_conditional_step_passes_the_audit_on_four_replicas_and_lowers_for_a_tpu():
    training = settings(GradientPenalty())
    assert Audit(training, DIGITS).compare(Aggregation(), Devices("cpu", 4))["passed"]
    assert tpu_trace.count_ops(under_tpu_strategy(training, DIGITS))["CrossReplicaSum"]
    assert "stablehlo.while" in lowered(training, DIGITS)


def test_agreement_is_high_for_real_digits_and_a_model_of_each_class_and_chance_for_any_other():
    scorer = LabelAgreement(Generation(DIGITS), Evaluation())
    labels, random = scorer.labels(len(scorer.real)), np.random.RandomState(0)
    mixture = baselines.fitted("one Gaussian", DIGITS.splits["train"], Mixture(), 0)(random, labels)
    real, fitted, deaf = (
        scorer.compare(x)["label_agreement"] for x in (scorer.real, mixture, scorer.real[::-1])
    )
    assert min(real, fitted) > 0.93 > 0.2 > deaf


@pytest.mark.slow
def test_sample_gives_one_class_or_each_as_often_as_the_data_has_it(no_report):
    text = TINY.replace("eight_gaussians", "digits") + "Digits.label = True\nStudy.seeds = 1\n"
    study = run("out", "Study.arms = ['gp']", "Evaluation.features = None", text=text)
    folder = study.path / study.results["run"][0]
    assert cli("sample", folder, "-n", 2000, "--out", "s.npy").returncode == 0
    shares = pd.read_csv("s.labels.csv")["label"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(shares, DIGITS.space.classes.shares, atol=0.025)
    assert np.load("s.npy").shape == (2000, 8, 8)
    assert cli("sample", folder, "--label", 7, "--out", "s.csv").returncode == 0
    assert set(pd.read_csv("s.csv")["label"]) == {7}
    with pytest.raises(lipschitz.InputError, match="There is no class '11'"):
        study.sample(study.results["run"][0], label=11)
