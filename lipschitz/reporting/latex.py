"""Tables for a paper."""

from collections.abc import Iterable

import pandas as pd

from lipschitz.reporting.document import cell_text

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, these two would be read as options of the line break
        "*": "{*}",
        "\n": " ",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "\N{INFINITY}": r"$\infty$",
    }
)


def tabular(rows: pd.DataFrame) -> str:
    """Returns a booktabs table in which every cell is literal text."""

    def line(cells: Iterable[object]) -> str:
        return " & ".join(cell_text(cell).translate(_ESCAPES) for cell in cells) + r" \\"

    alignment = "".join("r" if pd.api.types.is_numeric_dtype(t) else "l" for t in rows.dtypes)
    body = map(line, rows.itertuples(index=False))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(rows.columns), r"\midrule"]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", ""])
