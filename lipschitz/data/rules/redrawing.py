"""Replaces the samples that break a rule by others of the same class."""

import collections
from collections.abc import Callable

import numpy as np

from lipschitz.data.rules.base import Rule
from lipschitz.data.space import Space
from lipschitz.errors import InputError

FIRST_TRIES = 100_000  # for each class,
TRIES_A_SAMPLE = 1000  # and so many more for each sample that obeys
_SMALLEST_BATCH = 64

# It takes a class, the place of the first sample in that class's own stream, and a count.
Draw = Callable[[int, int, int], np.ndarray]


class Redrawer:
    """Each class has a stream of spare samples, of which those that obey are used in their order.

    So the result depends neither on how the samples are cut into chunks nor on how many follow.

    Args:
        space: The table's, with its rules.
        draw: Returns spare samples in the networks' units.
        most_at_once: The number of samples that may be held, for all classes together.
    """

    def __init__(self, space: Space, draw: Draw, most_at_once: int) -> None:
        self._space = space
        self._draw = draw
        # A power of two never straddles two of the generator's streams of latents.
        share = most_at_once >> space.class_count.bit_length()
        self._batch = max(share, _SMALLEST_BATCH)
        self._spare: dict[int, np.ndarray] = {}
        self._tried = collections.Counter[int]()
        self._obeyed = collections.Counter[int]()
        self._objections = collections.defaultdict[int, collections.Counter[Rule]](
            collections.Counter
        )

    def valid_rows(self, examples: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Returns generated examples in the data's own units, with every rule obeyed."""
        rows = self._space.to_data(examples, labels)
        if not self._space.rules:
            return rows
        is_invalid = np.full(len(rows), False)
        for _, objects in self._space.rules.objections(self._space.with_label(rows, labels)):
            is_invalid |= objects
        for label in np.unique(labels[is_invalid]).tolist():
            places = np.flatnonzero(is_invalid & (labels == label))
            rows[places] = self._take(label, len(places))
        return rows

    def _take(self, label: int, count: int) -> np.ndarray:
        parts = [self._spare.get(label, np.zeros((0, *self._space.shape)))]
        held = len(parts[0])
        while held < count:
            if self._tried[label] >= FIRST_TRIES + TRIES_A_SAMPLE * self._obeyed[label]:
                raise self._giving_up(label)
            parts.append(self._next_batch(label))
            held += len(parts[-1])
        rows = np.concatenate(parts)
        self._spare[label] = rows[count:].copy()
        return rows[:count]

    def _next_batch(self, label: int) -> np.ndarray:
        """Returns those of a class's next spare samples that obey."""
        labels = np.full(self._batch, label)
        rows = self._space.to_data(self._draw(label, self._tried[label], self._batch), labels)
        is_valid = np.full(len(rows), True)
        for rule, objects in self._space.rules.objections(self._space.with_label(rows, labels)):
            is_valid &= ~objects
            self._objections[label][rule] += int(objects.sum())
        self._tried[label] += len(rows)
        self._obeyed[label] += int(is_valid.sum())
        return rows[is_valid]

    def _giving_up(self, label: int) -> InputError:
        ((rule, broken),) = self._objections[label].most_common(1)
        classes = self._space.classes
        of_class = f" of the class {classes.values[label]!r}" if classes else ""
        return InputError(
            f"Of {self._tried[label]:,} samples{of_class}, {self._obeyed[label]:,} obeyed the "
            f"table's rules, which is too few to go on. The rule that most of them failed "
            f"({broken:,}) is that {rule.in_words(self._space.headings)}. Train for longer, or "
            "train again with FileData.rules = False."
        )
