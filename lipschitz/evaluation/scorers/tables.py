"""What a practitioner asks of a generated table: its columns, its pairs of columns, and its use."""

import functools
import itertools

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score

from lipschitz.data import specials
from lipschitz.data.columns import shape_distance
from lipschitz.evaluation.scorer import SampleScorer
from lipschitz.measures import share

_MOST_ROWS, _MOST_VALUES = 10_000, 2**22
_MOST_DRAWS = 16
_BINS = 10
_MOST_PAIRS = 500
_MOST_NATIVE_CATEGORIES = 255  # of the classifier's


class TableScorer(SampleScorer):
    """Takes the whole held-out split, in the data's own units."""

    settings = ("split",)

    def applies(self) -> bool:
        return super().applies() and bool(self.dataset.space.encodings or self._is_plain_table())

    def _is_plain_table(self) -> bool:
        space = self.dataset.space
        return space.is_table and space.scale != (1,)  # and no toy distribution

    def most_examples(self) -> int:
        return min(_MOST_ROWS, _MOST_VALUES // self.dataset.space.network_shape[0] + 100)

    def draws(self) -> int:
        """Returns enough for as many samples as the training split has rows."""
        rows = min(len(self.dataset.splits["train"]), 3 * self.most_examples())
        return min(max(rows // len(self.real), 1), _MOST_DRAWS)

    @functools.cached_property
    def _real_rows(self) -> np.ndarray:
        """As a generator's would be decoded, so that both are rounded and bounded alike."""
        return self.in_own_units(self.real)

    def in_own_units(self, samples: np.ndarray) -> np.ndarray:
        """Returns the rows that `sample` would write, before it draws any again."""
        return self.dataset.space.to_data(samples, self.labels(len(samples)))


class ColumnScores(TableScorer):
    """Each is 1 less a distance, so that 1 is best."""

    measures = (
        share(
            "column_shapes",
            "column shapes",
            lower_is_better=False,
            costly=True,
            meaning="How alike each column's distribution is in real and generated rows, on "
            "average. It is 1 for the same, and blind to relations between columns.",
        ),
        share(
            "column_pairs",
            "column pairs",
            lower_is_better=False,
            costly=True,
            meaning="How alike the joint distribution of each pair of columns is, on average.",
        ),
    )

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        space = self.dataset.space
        real = self._real_rows
        generated = self.in_own_units(samples)
        columns = list(zip(real.T, generated.T, space.categorical, strict=True))
        shapes = [shape_distance(x, y, categorical=kind) for x, y, kind in columns]
        scores = {"column_shapes": 1 - float(np.mean(shapes))}
        if len(columns) > 1:
            cells = functools.cache(lambda place: _binned(*columns[place]))
            pairs = [_pair_distance(cells(i), cells(j)) for i, j in _pairs(len(columns))]
            scores["column_pairs"] = 1 - float(np.mean(pairs))
        return scores


def _pairs(columns: int) -> list[tuple[int, int]]:
    """Returns all pairs, or of very many a fixed random choice."""
    if columns * (columns - 1) // 2 <= _MOST_PAIRS:
        return list(itertools.combinations(range(columns), 2))
    random = np.random.RandomState(0)
    return [tuple(random.choice(columns, 2, replace=False)) for _ in range(_MOST_PAIRS)]


def _binned(real: np.ndarray, generated: np.ndarray, categorical: bool) -> list[np.ndarray]:
    """Returns both as categories. Numbers go into bins that hold equal shares of the real ones."""
    if categorical:
        return [real, generated]
    known = real[~np.isnan(real)]
    shares = np.arange(1, _BINS) / _BINS
    edges = np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
    both = (real, generated)
    return [
        np.where(np.isnan(x), _BINS + specials.tags(x), np.searchsorted(edges, x)) for x in both
    ]


def _pair_distance(first: list[np.ndarray], second: list[np.ndarray]) -> float:
    real, generated = (x * 2**16 + y for x, y in zip(first, second, strict=True))
    return shape_distance(real, generated, categorical=True)


class ClassifierUse(TableScorer):
    """Trains gradient-boosted trees on the samples, and tests them on held-out rows.

    Its floor is the score of the same classifier when it is trained on as many real rows.
    """

    measures = (
        share(
            "classifier_f1",
            "classifier F1",
            lower_is_better=False,
            costly=True,
            headline=True,
            meaning="The F1 on real rows of a classifier that was trained on samples: of the rarer "
            "of two classes, or the mean over more.",
        ),
    )
    real_draws = 0  # a draw of real data has fewer rows than the floor's classifier had

    def applies(self) -> bool:
        return super().applies() and self.dataset.space.classes is not None

    def compare(self, samples: np.ndarray) -> dict[str, float]:
        space, truth = self.dataset.space, self.labels(len(self.real))
        assert space.classes is not None
        native = [0 < len(x.categories) <= _MOST_NATIVE_CATEGORIES for x in space.encodings]
        classifier = HistGradientBoostingClassifier(
            categorical_features=native if any(native) else None,
            min_samples_leaf=min(max(len(samples) // 20, 1), 20),
            early_stopping=False,
            random_state=0,
        )
        rows = self.in_own_units(samples)
        rows[0, np.isnan(rows).all(axis=0)] = 0  # the classifier needs a value in each column
        predicted = classifier.fit(rows, self.labels(len(samples))).predict(self._real_rows)
        counted = [np.argmin(space.classes.shares)] if space.class_count == 2 else np.unique(truth)
        score = f1_score(truth, predicted, labels=counted, average="macro", zero_division=0)
        return {"classifier_f1": float(score)}
