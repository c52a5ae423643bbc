"""Tables for a paper."""

import itertools
from collections.abc import Collection, Iterable

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from lipschitz.analysis.labels import MATHEMATICS, ArmName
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


def tabular(
    rows: pd.DataFrame, bold: Collection[tuple[int, int]] = (), arms: Iterable[str] = ()
) -> str:
    """Returns a booktabs table. It is literal text, but for the mathematics in arms' labels."""
    labels = {str(arm): _label(arm.as_written) for arm in arms if isinstance(arm, ArmName)}

    def line(row: int, cells: Iterable[object]) -> str:
        texts = (labels.get(text) or _literal(text) for text in map(cell_text, cells))
        marked = (rf"\textbf{{{x}}}" if (row, n) in bold else x for n, x in enumerate(texts))
        return " & ".join(marked) + r" \\"

    alignment = "".join("r" if pd.api.types.is_numeric_dtype(t) else "l" for t in rows.dtypes)
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(-1, rows.columns), r"\midrule"]
    body = itertools.starmap(line, enumerate(rows.itertuples(index=False)))
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])


def _label(written: str) -> str:
    """Splitting leaves the mathematics at the odd places."""
    parts = enumerate(MATHEMATICS.split(written))
    return "".join(f"${part}$" if n % 2 else _literal(part) for n, part in parts)


def _literal(text: str) -> str:
    """A sign or a Greek letter is spelt as a command, since pdfLaTeX would stop at it."""
    escaped = text.translate(_ESCAPES)
    return unicode_to_latex(escaped, non_ascii_only=True, unknown_char_warning=False)
