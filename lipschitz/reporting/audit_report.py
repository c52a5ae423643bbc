"""An audit's table in words, as a figure, and as a PDF of its own."""

import functools
from collections.abc import Iterator

import pandas as pd

from lipschitz.reporting import style
from lipschitz.reporting.document import Block, Figure, Paragraph, Table, number
from lipschitz.reporting.drawings import aggregation
from lipschitz.reporting.typesetting import typeset
from lipschitz.store.report_folder import ReportFolder
from lipschitz.text import count

FACTORS = {
    "logged_factor": "logged / true loss",
    "gradient_scale": "gradient scale",
    "gradient_cosine": "gradient cosine",
    "lambda_factor": "effective / set \N{GREEK SMALL LETTER LAMDA}",
}
_ERRORS = {"loss_error": "loss", "gradient_error": "gradient", "weight_error": "update"}
_MOST_ROWS = 10
_FLOAT32_ERROR = 1e-5  # of a matrix product, at the most
METHOD = (
    "The audit trains a few steps on one CPU device. From that state it makes one critic update "
    "and one generator update on the same global batch, once on that device and once in the "
    "replicas' training loop. The critic's gradient is then fitted as a sum of the true gradients "
    "of the Wasserstein term and of the penalty: the first factor is the gradient scale, and the "
    "second over the first is the factor on \N{GREEK SMALL LETTER LAMDA}."
)


def as_text(table: pd.DataFrame) -> str:
    """Returns the table for a terminal."""
    return _readable(table).to_string(index=False)


def findings(table: pd.DataFrame) -> list[str]:
    """Returns each mismatch in words, on the most replicas that show it; or that there is none."""
    failed = table[~table["passed"]].groupby(["arm", "condition"], sort=False).tail(1)
    outcomes = [
        f"Mismatch in {', '.join(filter(None, [row.arm, row.condition]))} on {row.devices}: "
        f"{row.terms}.\n  Likely cause: {row.problem}.\n  Fix: {row.fix}"
        for row in failed.itertuples()
    ] or [
        f"Passed: in {count(len(table), 'comparison')}, logged losses, raw gradients and updated "
        f"weights match one device. "
        f"The largest gradient error is {table['gradient_error'].max():.1e}."
    ]
    if (error := table["product_error"].max()) > _FLOAT32_ERROR:
        outcomes.append(
            f"In training, these devices multiply matrices with a relative error of {error:.0e}, "
            f"so the tolerance is {table['tolerance'].max():.2g}. No row would show a fault below "
            f"{table['tolerance'].min():.2g}."
        )
    return outcomes


def factor_figure(table: pd.DataFrame, rows: str, arms: list[str]) -> Figure:
    """Draws the factors against the number of replicas, with a row for each value of `rows`."""
    shown = table[table[rows].isin(table[rows].unique()[:_MOST_ROWS])]
    data = shown[[rows, "arm", "replicas", *FACTORS]].rename(
        columns={rows: "panel", "arm": "series"}
    )
    draw = functools.partial(aggregation.audit_factors, arms=arms, labels=FACTORS)
    caption = (
        "One critic update on replicas, relative to the same update on one device. A line that "
        "stays on the dashed one is right. The last column is empty for an arm with no penalty. "
        "Where the cosine falls, the update points another way, and the factors are a best fit. "
        "The factors' axes are logarithmic, so one that is negative leaves its panel at the bottom."
    )
    return Figure("audit", data, draw, caption)


def write(name: str, table: pd.DataFrame, folder: ReportFolder) -> None:
    """Writes audit.csv, report.pdf and report.html."""

    def blocks() -> Iterator[Block]:
        failed = not table["passed"].all()
        yield from (Paragraph(" ".join(text.split()), warning=failed) for text in findings(table))
        yield Paragraph(METHOD)
        named = table.assign(name=table["condition"].where(table["condition"] != "", "factor"))
        yield factor_figure(named, "name", list(table["arm"].unique()))
        caption = "The errors are relative: to the losses, to the gradient, and to the update."
        yield Table("audit", _readable(table), caption)

    folder.write_audit(table)
    heading = {"name": name, "title": f"Aggregation audit of {name}", "subtitle": ""}
    with style.applied(name + table.to_csv()):
        typeset(heading, blocks(), folder, list(table["arm"].unique()))


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    names = ["arm", "condition", "devices"] if table["condition"].any() else ["arm", "devices"]
    if table["precision"].nunique() > 1:
        names.append("precision")
    short = ("logged", "scale", "cosine", "lambda")
    return table[names].assign(
        **{name: table[column].map(number) for name, column in zip(short, FACTORS, strict=True)},
        **{f"{name} error": table[key].map("{:.0e}".format) for key, name in _ERRORS.items()},
        result=table["passed"].map({True: "ok", False: "MISMATCH"}),
    )
