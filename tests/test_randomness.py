import numpy as np
import pytest
import tensorflow as tf
from helpers import draws, noise
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lipschitz.data.tasks import Generation
from lipschitz.training import randomness


def sample(seed, step):
    source = randomness.Draws(
        key=randomness.key(seed, step, 0), first=3, count=500, dtype="float32"
    )
    return source.uniform("u", [7]), source.normal("n", [7])


@pytest.mark.parametrize("xla", [False, True])
def test_draws_are_the_same_in_eager_graph_and_xla_code(xla):
    coordinates = tf.constant(5, tf.int64), tf.constant(9, tf.int64)
    uniform, normal = tf.function(sample, jit_compile=xla)(*coordinates)
    np.testing.assert_array_equal(uniform, sample(5, 9)[0])
    np.testing.assert_allclose(normal, sample(5, 9)[1], rtol=2e-6)


def test_the_hash_matches_python_integers():
    def mix(x):
        x = (x ^ x >> 16) * 0x85EBCA6B % 2**32
        x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
        return x ^ x >> 16

    low, high = 0x243F6A88, 0x13198A2E
    for coordinate in (1, 2, 3, randomness.stream_number("u")):
        low, high = mix(low ^ coordinate), mix(high ^ coordinate)
    bits = [mix((mix(index ^ low) + high) % 2**32) >> 9 for index in range(8, 14)]
    np.testing.assert_array_equal(
        draws(3, first=4).uniform("u", [2]).numpy().ravel(), (np.array(bits) + 0.5) / 2**23
    )


def test_a_draw_follows_its_position_in_the_global_batch():
    shards = [draws(4, first=first).normal("z", [2, 3]) for first in (0, 4, 8)]
    np.testing.assert_allclose(np.concatenate(shards), draws(12).normal("z", [2, 3]), rtol=1e-6)


def test_draws_have_their_distributions_and_are_uncorrelated():
    uniform, normal = (values.numpy().ravel() for values in sample(0, 0))
    assert stats.kstest(uniform, "uniform").pvalue > 0.01
    assert stats.kstest(normal, "norm").pvalue > 0.01
    others = [sample(1, 0)[0], sample(0, 1)[0], normal, np.roll(uniform, 1)]
    for other in others:
        assert abs(np.corrcoef(uniform, np.ravel(other))[0, 1]) < 4 / np.sqrt(uniform.size)


def test_65_examples_in_batches_of_64_are_all_used_equally():
    dataset = noise(shape=(1,), count=107)
    assert len(dataset.splits["train"]) == 65
    batches = Generation(dataset).batches(0, 64, range(65))["real"]
    assert batches.shape == (65, 64, 1)
    values, uses = np.unique(batches, return_counts=True)
    assert len(values) == 65
    assert set(uses) == {64}


@given(first=st.integers(0, 50), count=st.integers(1, 5), size=st.integers(1, 300))
def test_a_batch_depends_on_its_number_alone(first, count, size):
    everything = Generation(noise()).batches(3, size, range(first + count))
    later = Generation(noise()).batches(3, size, range(first, first + count))
    np.testing.assert_array_equal(later["real"], everything["real"][first:])
