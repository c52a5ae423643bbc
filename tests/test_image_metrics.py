from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import linalg
from sklearn.datasets import load_digits

from lipschitz import InputError
from lipschitz.data.digits import Digits
from lipschitz.data.tasks import Generation
from lipschitz.evaluation import tfgan
from lipschitz.evaluation.features import ModelFeatures, RandomFeatures
from lipschitz.evaluation.neighbours import nearest
from lipschitz.evaluation.scorers import images
from lipschitz.evaluation.settings import Evaluation

RANDOM = np.random.RandomState(0)
FIRST = RANDOM.normal(size=(300, 6)) @ RANDOM.normal(size=(6, 6))
SECOND = RANDOM.normal(1, size=(1100, 6)) @ RANDOM.normal(size=(6, 6))
DIGITS = Digits().load()


def test_the_frechet_distance_matches_its_closed_form():
    first, second = np.cov(FIRST.T), np.cov(SECOND.T)
    expected = np.square(FIRST.mean(0) - SECOND.mean(0)).sum()
    expected += np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    assert images.frechet_distance(FIRST, SECOND) == pytest.approx(expected, abs=1e-4)
    assert images.frechet_distance(FIRST, FIRST) == pytest.approx(0, abs=1e-4)
    collapsed = np.square(FIRST.mean(0)).sum() + np.trace(first)
    assert images.frechet_distance(FIRST, 0 * FIRST) == pytest.approx(collapsed, abs=1e-4)


@pytest.mark.parametrize("count", [4, 300])  # fewer examples than features, and more
def test_both_distances_match_tf_gan(count):
    theirs, sets = tfgan.load("eval.classifier_metrics"), (FIRST[:count], SECOND)
    frechet = theirs.frechet_classifier_distance_from_activations(*map(tf.constant, sets))
    kernel, _ = theirs.kernel_classifier_distance_and_std_from_activations(
        *map(tf.constant, sets), max_block_size=len(SECOND)
    )
    assert images.frechet_distance(*sets) == pytest.approx(float(frechet), rel=1e-6)
    assert images.kernel_distance(*sets) == pytest.approx(float(kernel))


def test_the_classifier_score_counts_confident_classes():
    assert images.classifier_score(50 * np.eye(4)) == pytest.approx(4)
    assert images.classifier_score(np.zeros((5, 4))) == pytest.approx(1)


def test_coverage_by_hand():
    cover = np.arange(5.0)[:, np.newaxis]  # the ends have their third neighbour 3 away
    assert images.share_covered(np.array([[-3], [-3.1], [2.5], [7.1]]), cover) == 0.5


def scorer(**options):
    return images.ImageScores(Generation(DIGITS), Evaluation(**options))


@pytest.fixture(scope="module")
def quality():
    return scorer().compare


def test_distances_rise_with_noise_and_with_dropped_classes(quality):
    train = DIGITS.splits["train"]
    labels, noise = load_digits().target[train.rows], RANDOM.normal(size=(359, 8, 8, 1))
    noisy = [quality(train[:359] + sigma * noise) for sigma in (0, 0.25, 0.5, 1)]
    fewer = [quality(np.resize(train[:][labels < n], noise.shape)) for n in (10, 6, 3, 1)]
    for series in (noisy, fewer):
        for name in ("frechet_distance", "kernel_distance"):
            assert (np.diff([scores[name] for scores in series]) > 0).all()
            assert series[0][name] == {m.name: x for m, x in scorer().floors.items()}[name]
    assert noisy[-1]["precision"] < 0.1 < 0.7 < fewer[-1]["precision"]
    assert fewer[-1]["recall"] < 0.3


def test_scores_do_not_depend_on_the_evaluations_batch_size(quality):
    samples = -DIGITS.splits["train"][:359]
    assert scorer(batch_size=7).compare(samples) == pytest.approx(quality(samples), 1e-4)


def test_the_sliced_distance_applies_to_square_colour_images_and_sees_blur():
    shapes = [(32, 32, 3), (28, 28, 3), (32, 32, 1), (32, 16, 3), (8, 8, 3), (33, 33, 3)]
    assert list(map(images.has_sliced_distance, shapes)) == [True, True, False, False, False, False]
    real, other = RANDOM.uniform(-1, 1, (2, 400, 32, 32, 3))
    blurred = sum(np.roll(other, shift, axis=1) for shift in range(4)) / 4
    floor = images.sliced_distance(real, other)
    assert floor == images.sliced_distance(real, other)
    assert images.sliced_distance(real, blurred) > 1.5 * floor
    assert np.isfinite(images.sliced_distance(real, 0 * real))


def test_default_features_have_a_bounded_size_for_any_image():
    for shape, count in [((8, 8, 1), 128), ((3, 5, 3), 92), ((130, 70, 3), 256)]:
        assert RandomFeatures().load(shape)(np.ones((2, *shape))).features[0].size == count


def test_a_users_keras_model_or_saved_model_plugs_in_by_path():
    pictures = keras.Input((12, 12, 3))
    pool = keras.layers.GlobalAveragePooling2D(name="pool")(pictures)
    logits = keras.layers.Dense(5, name="classes")(pool)
    keras.Model(pictures, logits).save("m.keras")
    module = tf.Module()
    module.weights = tf.Variable(tf.ones([3, 5]))

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
    def serve(x):
        size = tf.cast(tf.shape(x)[1], tf.float32)
        pool = tf.reduce_mean(x, axis=[1, 2], keepdims=True) * size / 299
        return {"pool_3": pool, "logits": pool[:, 0, 0] @ module.weights}

    tf.saved_model.save(module, "inception", signatures=serve)
    module.__call__ = tf.function(serve.python_function)
    module.__call__.get_concrete_function(tf.TensorSpec([None, None, None, 3]))
    tf.saved_model.save(module, "callable", signatures={})
    own = ModelFeatures(path=Path("m.keras"), features="pool", logits="classes", black=0, white=255)
    saved = [(ModelFeatures(path=Path(name)), 0.5) for name in ("inception", "callable")]
    for features, grey in ((own, 191.25), *saved):
        result = features.load((8, 8, 1))(np.full((2, 8, 8, 1), 0.5))
        np.testing.assert_allclose(result.features.reshape(2, 3), grey, rtol=1e-3)
        assert "classifier_score" in scorer(features=features, samples=9).offered()
    with pytest.raises(InputError, match="Did you mean pool"):
        ModelFeatures(path=Path("m.keras"), features="pol").load((8, 8, 1))


def test_a_copy_is_found_in_the_training_data(monkeypatch):
    monkeypatch.setattr("lipschitz.data.storage.BLOCK_BYTES", 50_000)
    train = DIGITS.splits["train"]
    places, distances = nearest(train[np.array([5, 1000])] + 0.01, train)
    assert (places.tolist(), distances.tolist()) == ([5, 1000], pytest.approx([0.08] * 2, abs=1e-3))
