"""A stored scaling gives no single row's value away, and still describes the column."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import special, stats

from lipschitz.data import pooling
from lipschitz.data.columns import Column
from lipschitz.data.encoding import learn_table
from lipschitz.data.scaling import learn_space
from lipschitz.data.splitting import split_rows


def test_a_small_column_by_hand():
    values = np.array([0] * 10 + [11.37, 12.91, 14.03, 15.52, 18.44], float)
    levels, quantiles = pooling.quantile_function(values)
    # Five values make two pools: of two, with the mean 12.14, and of three, with 15.997.
    assert quantiles.tolist() == [0, 0, 12.1, 16]
    assert levels * 15 == pytest.approx([0, 10, 11, 14])


@pytest.mark.parametrize("count", [6, 40, 600, 50_000])
def test_quantiles_are_few_and_none_is_a_rows_value(count):
    values = np.random.RandomState(0).lognormal(size=count)
    levels, quantiles = pooling.quantile_function(values)
    assert len(quantiles) <= min(count / 3, 33)
    assert not np.isclose(quantiles[:, np.newaxis], values, rtol=1e-9, atol=0).any()
    generated = np.interp(
        np.random.RandomState(1).normal(size=50_000), special.ndtri(levels), quantiles
    )
    assert stats.ks_2samp(generated, values).statistic < 0.01 + 4 / count


def test_a_value_that_one_person_repeats_is_no_spike():
    salaries = np.repeat(np.random.RandomState(0).uniform(3e4, 6e4, 30).round(2), 6)
    people = np.repeat(np.arange(30), 6)
    assert set(pooling.quantile_function(salaries)[1]) == set(salaries)
    assert not set(pooling.quantile_function(salaries, people)[1]) & set(salaries)


@hypothesis.given(st.lists(st.integers(-30, 30) | st.floats(-1e6, 1e6, width=32), min_size=2))
def test_the_quantile_function_rises_and_stays_in_range(values):
    levels, quantiles = pooling.quantile_function(np.array(values, float))
    assert (np.diff(levels) >= 0).all() and (np.diff(quantiles) >= 0).all()
    assert 0 <= levels[0] <= levels[-1] <= 1
    if len(set(values)) == len(values):
        assert min(values) <= quantiles[0] and quantiles[-1] <= max(values)


@pytest.mark.parametrize("others", [0, np.nan])
def test_a_lone_value_cannot_be_worked_out_from_the_mean(others):
    examples = np.full((100, 1), others, float)
    examples[split_rows(100)["train"][0]] = 7351.27
    column = Column(missing="" if np.isnan(others) else None)
    space = learn_table(examples, None, ("x",), [column], None)
    stored = {*space.offset, *space.scale, *space.encodings[0].bounds}
    assert stored == ({0, 7000} if np.isnan(others) else {0, 900})


@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected"),
    [
        (np.float32, -0.12345, 7.65432, (-0.2, 7.7)),
        (np.float32, 0, 1, (0, 1)),
        (np.uint8, 0, 16, (0, 16)),
        (np.uint16, 1234, 65432, (1000, 65535)),
    ],
)
def test_an_images_range_is_rounded_outwards(dtype, low, high, expected):
    images = np.tile(np.array([[low, high]], dtype), (10, 2, 1))
    space = learn_space(images, None, images=True)
    assert space.unscaled(np.array([-1, 1, -1, 1]))[0, 0] == pytest.approx(expected)
