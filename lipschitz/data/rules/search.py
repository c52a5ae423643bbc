"""Finds the rules that hold in every training row, and that chance would have broken.

Each kind of rule is looked for in a part of the training split, and tested against the hypothesis
that its columns are independent. What passes must then survive all the other training rows.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from lipschitz.data import encoding, storage
from lipschitz.data.base import Dataset
from lipschitz.data.columns import Column
from lipschitz.data.rules import calculation, choice, exclusion, lookup, order
from lipschitz.data.rules.base import LABEL, LABEL_AS_NUMBER, Rule
from lipschitz.data.rules.evidence import Evidence

MOST_COLUMNS = 100
MOST_ROWS = 50_000
# For each kind, the most that the chance may be of finding any such rule in independent columns.
# Pairs get the largest part, since a few rare categories are all the evidence that one has.
_LEVELS = {lookup.find: 0.004, calculation.find: 0.001, order.find: 0.005, exclusion.find: 0.02}


def with_rules(dataset: Dataset) -> Dataset:
    """Returns a table with the rules of its training split in its space."""
    encodings = dataset.space.encodings or (Column(),) * dataset.space.shape[0]
    evidence = _evidence(dataset, encodings)
    found: list[Rule] = [rule for find, level in _LEVELS.items() for rule in find(evidence, level)]
    unseen = dataset.splits["train"].rows[MOST_ROWS:]
    if found and len(unseen):
        for rows in _blocks(dataset, unseen):
            found = [kept for rule in found if (kept := rule.surviving(rows))]
    if not (rules := choice.choose(found, evidence)):
        return dataset
    encodings = tuple(evidence.columns.get(place, column) for place, column in enumerate(encodings))
    space = dataclasses.replace(dataset.space, encodings=encodings, rules=rules)
    return dataclasses.replace(dataset, space=space)


def _evidence(dataset: Dataset, encodings: tuple[Column, ...]) -> Evidence:
    chosen = dataset.splits["train"].rows[:MOST_ROWS]
    in_file_order = np.concatenate(list(_blocks(dataset, chosen)))
    rows = np.asfortranarray(in_file_order[np.argsort(np.argsort(chosen))])
    columns = dict(enumerate(encodings[:MOST_COLUMNS]))
    if classes := dataset.space.classes:
        columns[LABEL] = Column(categories=classes.values)
        columns[LABEL_AS_NUMBER] = Column()
    for place, column in columns.items():
        # The standard scaling rounds nothing, but a rule must hold for numbers as they are written.
        if column == Column():
            columns[place] = Column(decimals=encoding.decimals_of(rows[:, place]))
    groups = chosen if dataset.groups is None else dataset.groups[chosen]
    return Evidence(rows=rows, groups=groups, columns=columns)


def _blocks(dataset: Dataset, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yields the searched columns of some rows, in the file's order."""
    is_chosen = np.zeros(len(dataset.examples), bool)
    is_chosen[chosen] = True
    start = 0
    for block in storage.blocks(dataset.examples):
        places = np.flatnonzero(is_chosen[start : start + len(block)])
        labels = None if dataset.labels is None else dataset.labels[start + places]
        start += len(block)
        yield dataset.space.with_label(block[places, :MOST_COLUMNS], labels)
