"""The table for a paper: each arm's estimate with its interval, beside the baselines."""

import math
from collections.abc import Sequence

import pandas as pd

from lipschitz.analysis import paper_table
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.document import Table, number

_MOST_ACROSS = 4


def main_table(
    study: Comparison,
    measures: str | Sequence[str] | None = None,
    arms: str | Sequence[str] | None = None,
) -> Table:
    """Returns a row for each arm and baseline. If the conditions are few, each has its columns."""
    chosen = paper_table.chosen_measures(study, measures)
    names = paper_table.chosen_arms(study, arms)
    numbers = paper_table.numbers(study, chosen, names)
    is_lone = len(study.conditions) == 1
    is_wide = is_lone or numbers["condition"].nunique() * len(chosen) <= _MOST_ACROSS

    # Both are by the cells that begin a row, and then by the column's heading.
    texts: dict[tuple[str, ...], dict[str, str]] = {}
    bold = set()
    if is_wide:
        numbers = numbers.sort_values("arm", key=lambda x: x.map(names.index), kind="stable")
    for row in numbers.to_dict("records"):
        title = study.title(row["condition"])
        name = row["arm"] if row["arm"] in study.arms else f"({row['arm']})"
        start = (name,) if is_wide else (title, name)
        for measure in chosen:
            heading = measure.label
            if is_wide and not is_lone:
                heading = f"{title}: {heading}" if len(chosen) > 1 else title
            ends = row[f"{measure.name}_low"], row[f"{measure.name}_high"]
            texts.setdefault(start, {})[heading] = _text(row[measure.name], *ends)
            if row[f"{measure.name}_bold"]:
                bold.add((start, heading))

    leading = ["Arm"] if is_wide else ["Condition", "Arm"]
    headings = list(dict.fromkeys(heading for cells in texts.values() for heading in cells))
    rows = [[*start, *(cells.get(x, "") for x in headings)] for start, cells in texts.items()]
    places = {(list(texts).index(x), len(leading) + headings.index(y)) for x, y in bold}
    caption = (
        f"The final {study.measure.label}: the mean without the best and the worst quarter of the "
        "seeds, with its 95% interval. A bold arm beats another, and is beaten by none. "
        "Two arms can differ although their intervals overlap, as the tests pair them."
    )
    table = pd.DataFrame(rows, columns=[*leading, *headings])
    return Table("main", table, caption, bold=frozenset(places))


def _text(value: float, low: float, high: float) -> str:
    known = not (math.isnan(low) or math.isnan(high)) and math.isfinite(value)
    return f"{number(value)} ({number(low)} to {number(high)})" if known else number(value)
