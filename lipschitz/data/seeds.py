"""Gives each seed its own training and test examples, so that a verdict allows for their luck.

The validation split is the same for all seeds. So is all that shapes the networks: the columns'
kinds, their categories and the rules between them. Seeds can then share a traced step.
"""

import dataclasses

import numpy as np

from lipschitz.data import encoding
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.known import Blurred, KnownPair
from lipschitz.data.scaling import standardised
from lipschitz.data.space import Space
from lipschitz.data.splitting import Splitting, split_again


def split_by_seed(source: DataSource, dataset: Dataset) -> Dataset:
    """Returns a source's data, marked so that `for_seed` gives each seed examples of its own."""
    if isinstance(source, Blurred):  # its true W1 is that of one fixed matching
        return dataset
    is_endless = isinstance(source, KnownPair) or dataset.draw is not None
    splitting = Splitting.FRESH if is_endless else Splitting.BY_SEED
    return dataclasses.replace(dataset, splitting=splitting)


def for_seed(dataset: Dataset, seed: int) -> Dataset:
    """Returns the data as one seed's runs and baselines see it."""
    if dataset.splitting is Splitting.FIXED:
        return dataset
    validation = dataset.splits["validation"].rows
    if dataset.draw:
        examples = dataset.draw(seed)
        # Which mode a point has follows from its row, so the rows are shuffled anew.
        examples = np.random.RandomState(seed).permutation(examples)
        examples[validation] = dataset.examples[validation]
        return dataclasses.replace(dataset, examples=examples)
    rows = split_again(len(dataset.examples), dataset.groups, validation, seed)
    dealt = dataclasses.replace(dataset, rows=rows)
    return dataclasses.replace(dealt, space=_scaling(dealt))


def _scaling(dataset: Dataset) -> Space:
    """Learns the scaling of a table's numbers again, without this seed's test rows."""
    space = dataset.space
    train = dataset.splits["train"].rows
    if space.encodings:
        return encoding.learn_again(space, dataset.examples, dataset.groups, train)
    if space.kind == "table" and not dataset.is_public:
        return standardised(space, dataset.examples, train)
    return space
