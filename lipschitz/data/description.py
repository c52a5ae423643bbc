"""What `lipschitz data` prints."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lipschitz.data import specials, storage
from lipschitz.data.base import Dataset
from lipschitz.data.columns import Column
from lipschitz.data.rules import calculation, search
from lipschitz.data.space import Space
from lipschitz.data.spelling import Spelling
from lipschitz.text import count, listing

_MOST_COLUMNS = 60
_MOST_NAMED = 3
_MOST_RULES = 30


def describe(dataset: Dataset) -> str:
    """Returns what was understood of some data."""
    space = dataset.space
    low, high, missing = _ranges(dataset)
    noun = "image" if space.kind == "image" else "example"
    summary = f"{count(len(dataset.examples), noun)} of shape {space.shape}"
    if not any(space.categorical):
        summary += f", with values from {low.min():g} to {high.max():g}"
    lines = [
        f"{summary}.",
        f"Splits: {listing(f'{len(split):,} {name}' for name, split in dataset.splits.items())}.",
    ]
    if dataset.groups is not None:
        groups = count(dataset.groups.max() + 1, "group")
        lines.append(f"Copies and examples that belong together stay in one split, as {groups}.")
    lines += [*dataset.notes, *dataset.skipped]
    if classes := space.classes:
        lines.append(f"The label is {classes.name!r}, with the classes {_some(classes.values)}.")
    if isinstance(dataset.examples, storage.DiskArray):
        lines.append("The examples are too many to hold, so training reads them from disk.")
    if space.is_table:
        columns = space.encodings or (Column(),) * len(low)
        spellings = space.spellings or (Spelling(),) * len(low)
        rows_of = zip(space.column_names, columns, spellings, low, high, missing, strict=True)
        table = pd.DataFrame([_row(*facts) for facts in rows_of])
        table.loc[sorted(space.rules.left_out), "encoding"] = "computed"
        lines += ["", table.to_string(index=False, max_rows=_MOST_COLUMNS), *_rules(space)]
    return "\n".join([*lines, *(f"\nWarning: {text}" for text in dataset.warnings)])


def _rules(space: Space) -> Iterator[str]:
    """Yields the lines that give the rules between a table's columns, if it has any."""
    if not space.rules:
        return
    headings = space.headings
    for title, rules in (
        ("These columns are computed from others:", space.rules.formulas),
        ("A sample is drawn again unless it obeys these rules:", space.rules.checks),
    ):
        if rules:
            yield f"\n{title}"
        yield from (f"  {rule.in_words(headings)}." for rule in rules[:_MOST_RULES])
        if len(rules) > _MOST_RULES:
            yield f"  And {len(rules) - _MOST_RULES:,} more."
    yield "\nThe rules hold in every training row. FileData.rules = False turns them off."
    if space.shape[0] > calculation.MOST_COLUMNS:
        yield (
            f"They were looked for in the first {search.MOST_COLUMNS} columns, and sums and "
            f"products in the first {calculation.MOST_COLUMNS} that hold numbers."
        )


def _ranges(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the least value, the greatest and the number of missing ones, along the last axis."""
    width = dataset.space.shape[-1]
    low = high = np.full(width, np.nan)
    missing = np.zeros(width, int)
    for block in storage.blocks(dataset.examples):
        rows = block.reshape(-1, width).astype(np.float64)
        low = np.fmin(low, np.fmin.reduce(rows))
        high = np.fmax(high, np.fmax.reduce(rows))
        missing += (specials.tags(rows) == 0).sum(axis=0)
    return low, high, missing


def _row(
    name: str, column: Column, spelling: Spelling, low: float, high: float, missing: int
) -> dict[str, str]:
    if column.categories:
        encoding = "one-hot"
        values = _some(column.categories)
    else:
        encoding = "ranks" if column.levels else "standard"
        values = " to ".join(spelling.around(x, f"{abs(x):.7g}") for x in (low, high))
    if column.specials:
        values += f", or {_some(tuple(special.text for special in column.specials))}"
    return {
        "column": name,
        "kind": column.kind,
        "encoding": encoding,
        "missing": f"{missing:,}" if missing else "",
        "values": values,
    }


def _some(words: tuple[str, ...]) -> str:
    shown = [repr(word[:20]) for word in words[:_MOST_NAMED]]
    return listing(shown + [f"{len(words) - len(shown):,} more"] * (len(words) > len(shown)))
