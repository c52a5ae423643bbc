"""What `lipschitz data` prints."""

import numpy as np
import pandas as pd

from lipschitz.data import storage
from lipschitz.data.base import Dataset
from lipschitz.data.columns import Column
from lipschitz.text import count, listing

_MOST_COLUMNS = 60
_MOST_NAMED = 3


def describe(dataset: Dataset) -> str:
    """Returns what was understood of some data."""
    space, width = dataset.space, dataset.space.shape[-1]
    low, high, missing = np.full(width, np.nan), np.full(width, np.nan), np.zeros(width, int)
    for block in storage.blocks(dataset.examples):
        rows = block.reshape(-1, width).astype(np.float64)
        low, high = np.fmin(low, np.fmin.reduce(rows)), np.fmax(high, np.fmax.reduce(rows))
        missing += np.isnan(rows).sum(axis=0)
    noun = "image" if space.kind == "image" else "example"
    span = f", with values from {low.min():g} to {high.max():g}" * (not any(space.categorical))
    lines = [
        f"{count(len(dataset.examples), noun)} of shape {space.shape}{span}.",
        f"Splits: {listing(f'{len(split):,} {name}' for name, split in dataset.splits.items())}.",
        *dataset.notes,
        *dataset.skipped,
    ]
    if classes := space.classes:
        lines.append(f"The label is {classes.name!r}, with the classes {_some(classes.values)}.")
    if isinstance(dataset.examples, storage.DiskArray):
        lines.append("The examples are too many to hold, so training reads them from disk.")
    if space.is_table:
        columns = space.encodings or (Column(),) * width
        rows_of = zip(space.column_names, columns, low, high, missing, strict=True)
        table = pd.DataFrame([_row(*facts) for facts in rows_of])
        lines += ["", table.to_string(index=False, max_rows=_MOST_COLUMNS)]
    return "\n".join([*lines, *(f"\nWarning: {text}" for text in dataset.warnings)])


def _row(name: str, column: Column, low: float, high: float, missing: int) -> dict[str, str]:
    return {
        "column": name,
        "kind": column.kind,
        "encoding": "one-hot" if column.categories else "ranks" if column.levels else "standard",
        "missing": f"{missing:,}" if missing else "",
        "values": _some(column.categories) if column.categories else f"{low:.7g} to {high:.7g}",
    }


def _some(words: tuple[str, ...]) -> str:
    shown = [repr(word[:20]) for word in words[:_MOST_NAMED]]
    return listing(shown + [f"{len(words) - len(shown):,} more"] * (len(words) > len(shown)))
