"""Copies, and the rows of one person, stay in one split; rows that are equal by chance do not."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from PIL import Image

import lipschitz
from lipschitz.data.files.source import FileData
from lipschitz.data.groups import find_groups
from lipschitz.data.scaling import as_dataset
from lipschitz.data.splitting import split_rows
from lipschitz.data.tasks import Generation
from lipschitz.evaluation.scorers.copying import Copying
from lipschitz.evaluation.settings import Evaluation


def random(seed=0):
    return np.random.RandomState(seed)


def table(rows):
    pd.DataFrame(rows).add_prefix("c").to_csv("t.csv", index=False)
    return FileData(path="t.csv").load()


def shared_between_splits(dataset):
    """Returns how many different examples stand in more than one split."""
    sets = [{x.tobytes() for x in dataset.examples[s.rows]} for s in dataset.splits.values()]
    return sum(len(first & second) for first, second in itertools.combinations(sets, 2))


@pytest.mark.parametrize("width", [2, 5])
def test_the_copies_of_a_row_stay_in_one_split(width):
    rows = random().normal(size=(60, width)).round(3)
    dataset = table(random().permutation(np.repeat(rows, 8, axis=0)))
    assert shared_between_splits(dataset) == 0
    assert "288 train, 96 validation and 96 test" in cli("data", "t.csv").stdout


def test_one_copy_among_many_rows_is_found():
    rows = random().normal(size=(500, 4))
    rows[7] = rows[300]
    groups = find_groups(rows)
    assert groups[7] == groups[300]
    assert len(set(groups)) == 499


def test_the_copies_of_an_image_stay_in_one_split(tmp_path):
    (tmp_path / "images").mkdir()
    pixels = random().randint(256, size=(20, 6, 6), dtype=np.uint8)
    for number in range(60):
        Image.fromarray(pixels[number % 20]).save(f"images/{number}.png")
    assert shared_between_splits(FileData(path="images").load()) == 0


def test_the_copies_in_a_users_own_source_stay_in_one_split():
    class Repeated(lipschitz.DataSource):
        def load(self):
            return np.tile(random().normal(size=(50, 3)), (4, 1))

    assert shared_between_splits(as_dataset(Repeated())) == 0


def towns(count):
    town = random().randint(60, size=count)
    return {"town": [f"t{x}" for x in town], "region": [f"r{x // 2}" for x in town]}


@pytest.mark.parametrize(
    "rows",
    [
        random().choice(list("abc"), size=(600, 3)),
        random().poisson(1.0, size=(1000, 5)),
        random().uniform(size=(1000, 20)) < 0.05,
        random().normal(size=(1500, 2)).round(2),
        random().normal(size=(600, 1)).round(2),
        random().normal(size=(8, 10))[random().randint(8, size=1000)],
        towns(600),
    ],
    ids=["categories", "counts", "sparse", "rounded", "one column", "eight modes", "towns"],
)
def test_rows_that_are_equal_by_chance_are_split_like_any_others(rows):
    dataset = table(rows)
    assert len(np.unique(dataset.examples, axis=0)) < len(dataset.examples)
    alone = split_rows(len(dataset.examples))
    np.testing.assert_array_equal(dataset.splits["test"].rows, alone["test"])


def test_identifiers_and_copies_join_into_one_group_and_a_missing_code_joins_nothing():
    rows = random().normal(size=(11, 6))
    rows[4] = rows[3]
    names = np.array([0, 0, 1, 1, 2, 2, -1, -1, 3, 4, 5])
    phones = np.array([-1, 9, 9, -1, -1, -1, -1, -1, 5, 6, 7])
    assert find_groups(rows, [names, phones]).tolist() == [0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([90, 5, 5], [90, 5, 5]),
        ([50, 50, 50], [50, 50, 50]),
        ([60] + [1] * 40, [60, 20, 20]),
        ([6] * 50, [180, 60, 60]),
    ],
)
def test_groups_of_any_size_are_dealt_whole(sizes, expected):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = split_rows(len(groups), groups)
    assert [len(x) for x in rows.values()] == expected
    assert sum(len(set(groups[x])) for x in rows.values()) == len(sizes)


@pytest.mark.parametrize("sizes", [[30], [20, 20], [38, 1, 1]])
def test_too_few_groups_are_refused(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    with pytest.raises(lipschitz.InputError, match=f"They make {len(sizes)} groups here"):
        split_rows(len(groups), groups)


def test_a_generator_that_copies_repeated_rows_through_noise_is_caught():
    dataset = table(np.repeat(random().normal(size=(200, 8)).round(3), 8, axis=0))
    train, scorer = dataset.splits["train"], Copying(Generation(dataset), Evaluation())
    fresh = random(1).normal(size=(200, 8)).astype(np.float32)
    copies = train[:50] + random(2).normal(scale=0.01, size=(50, 8))
    samples = np.concatenate([fresh, copies])
    assert scorer.compare(fresh)["copy_share"] < 0.02
    assert scorer.compare(samples)["copy_share"] == pytest.approx(0.2, abs=0.02)
    assert list(scorer.floors.values()) == [pytest.approx(0, abs=0.03)]
    scores = lipschitz.score(dataset.splits["test"][:], samples, train=train[:])
    assert scores["copy_share"] == pytest.approx(0.2, abs=0.02)
