"""Turns a report's blocks into the PDF, and saves each figure and table on its own."""

import dataclasses
import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
import typst

from lipschitz.reporting import latex
from lipschitz.reporting.document import Block, Figure, Table, cell_text
from lipschitz.reporting.figure_data import figure_data
from lipschitz.stopping import Cleanup
from lipschitz.store.report_folder import ReportFolder

_TEMPLATE = Path(__file__).with_name("report.typ")
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
# Without dates, the same results give the same bytes.
_METADATA: dict[str, dict] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def typeset(
    heading: dict[str, str], blocks: Iterable[Block], folder: ReportFolder, arms: Sequence[str]
) -> None:
    """Writes the report. `heading` has its name, title and subtitle."""
    sources = {"main.typ": _TEMPLATE.read_bytes()}
    content = []
    for block in blocks:
        if isinstance(block, Figure):
            _fix_layout(block)
            for suffix in _METADATA:
                folder.write_figure(block.name, suffix, data := _render(block, suffix))
                if suffix == "pdf":
                    sources[f"{block.name}.pdf"] = data
            numbers = figure_data(block.drawing, arms) if block.data is None else block.data
            folder.write_figure_data(block.name, numbers)
            fields = {"file": f"{block.name}.pdf", "caption": block.caption}
        elif isinstance(block, Table):
            folder.write_table(block.name, block.rows, latex.tabular(block.rows, block.bold))
            fields = _table_fields(block)
        else:
            fields = dataclasses.asdict(block)
        content.append({"kind": type(block).__name__, **fields})
    sources["report.json"] = json.dumps(heading | {"blocks": content}).encode()
    scratch = tempfile.TemporaryDirectory()
    with Cleanup(scratch.cleanup):
        for name, data in sources.items():
            Path(scratch.name, name).write_bytes(data)
        folder.finish(typst.compile(str(Path(scratch.name, "main.typ")), font_paths=[str(_FONTS)]))


def _fix_layout(figure: Figure) -> None:
    """Lays a figure out once. With a layout engine, each format would draw it twice."""
    if engine := figure.drawing.get_layout_engine():
        engine.execute(figure.drawing)
    figure.drawing.set_layout_engine(None)


def _render(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.drawing.savefig(buffer, format=suffix, metadata=_METADATA[suffix])
    return buffer.getvalue()


def _table_fields(table: Table) -> dict[str, Any]:
    shown, caption = table.rows.head(table.most_rows), table.caption
    if len(shown) < len(table.rows):
        caption += (
            f" These are the first {len(shown)} of {len(table.rows):,} rows; "
            f"tables/{table.name}.csv has them all."
        )
    return {
        "header": [str(name) for name in shown.columns],
        "numeric": [pd.api.types.is_numeric_dtype(dtype) for dtype in shown.dtypes],
        "rows": [list(map(cell_text, row)) for row in shown.itertuples(index=False)],
        "bold": sorted(table.bold),
        "caption": caption,
    }
