"""What `lipschitz data` prints."""

import numpy as np
import pandas as pd

from lipschitz.data import storage
from lipschitz.data.base import Dataset
from lipschitz.text import count, listing

_MOST_COLUMNS = 60


def describe(dataset: Dataset) -> str:
    """Returns what was understood of some data."""
    space, width = dataset.space, dataset.space.shape[-1]
    ends = [
        (rows.min(axis=0), rows.max(axis=0))
        for block in storage.blocks(dataset.examples)
        for rows in [block.reshape(-1, width).astype(np.float64)]
    ]
    low, high = np.min([x for x, _ in ends], axis=0), np.max([x for _, x in ends], axis=0)
    noun = "image" if space.kind == "image" else "example"
    lines = [
        f"{count(len(dataset.examples), noun)} of shape {space.shape}, "
        f"with values from {low.min():g} to {high.max():g}.",
        f"Splits: {listing(f'{len(split):,} {name}' for name, split in dataset.splits.items())}.",
        *dataset.notes,
        *dataset.skipped,
    ]
    if isinstance(dataset.examples, storage.DiskArray):
        lines.append("The examples are too many to hold, so training reads them from disk.")
    if space.kind == "table" and len(space.shape) == 1:
        columns = {"column": space.column_names, "least": low, "greatest": high}
        columns |= {"training mean": space.offset, "deviation": space.scale}
        table = pd.DataFrame(columns)
        lines += [
            "",
            table.to_string(index=False, max_rows=_MOST_COLUMNS, float_format="{:.6g}".format),
        ]
    return "\n".join(lines)
