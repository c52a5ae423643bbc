"""Turns a report's blocks into the PDF and the HTML page, and saves each figure and table alone."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
import typst

from lipschitz.reporting import latex, rendering
from lipschitz.reporting.document import Animation, Block, Figure, RunList, Table, cell_text
from lipschitz.reporting.web.page import page
from lipschitz.stopping import Cleanup
from lipschitz.store.report_folder import ReportFolder

_TEMPLATE = Path(__file__).with_name("report.typ")
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
# Typst converts a figure's SVG in a small part of the time that drawing it again would take.
_FIGURE_ALONE = b"""
#set document(date: none)
#set page(width: auto, height: auto, margin: 0pt)
#image(bytes(sys.inputs.svg), format: "svg")
"""


def typeset(
    heading: dict[str, str], blocks: Iterable[Block], folder: ReportFolder, arms: Sequence[str]
) -> None:
    """Writes the report. `heading` has its name, title and subtitle."""
    font_folders = {_FONTS, *(Path(path).parent for path in rendering.font_files())}
    fonts = typst.Fonts(font_paths=sorted(map(str, font_folders)))
    content: list[Block] = []

    def figures() -> Iterator[Figure]:
        """The first figures are drawn while the later chapters are still being worked out."""
        for block in blocks:
            content.append(block)
            if isinstance(block, Figure):
                yield block

    pictures = {}
    pdfs = {}
    with contextlib.closing(rendering.pictures(figures())) as drawn:
        for figure, picture in drawn:
            pictures[figure.name] = picture
            if _is_on_paper(figure):
                pdf = typst.compile(
                    _FIGURE_ALONE, font_paths=fonts, sys_inputs={"svg": picture.svg}
                )
                folder.write_figure(figure.name, figure.data, picture.svg, pdf)
                pdfs[f"{figure.name}.pdf"] = pdf
    for block in content:
        if isinstance(block, Table):
            folder.write_table(block.name, block.rows, latex.tabular(block.rows, block.bold, arms))
    folder.write_html(page(heading, content, pictures, arms))
    folder.finish(_pdf(heading, content, pdfs, fonts))


def _is_on_paper(block: Block) -> bool:
    return not isinstance(block, Animation | RunList)


def _pdf(
    heading: dict[str, str], blocks: list[Block], figures: dict[str, bytes], fonts: typst.Fonts
) -> bytes:
    content = [{"kind": type(x).__name__, **_fields(x)} for x in blocks if _is_on_paper(x)]
    sources = figures | {
        "main.typ": _TEMPLATE.read_bytes(),
        "report.json": json.dumps(heading | {"blocks": content}).encode(),
    }
    scratch = tempfile.TemporaryDirectory()
    with Cleanup(scratch.cleanup):
        for name, data in sources.items():
            Path(scratch.name, name).write_bytes(data)
        return typst.compile(str(Path(scratch.name, "main.typ")), font_paths=fonts)


def _fields(block: Block) -> dict[str, Any]:
    if isinstance(block, Figure):
        return {"file": f"{block.name}.pdf", "caption": block.caption}
    if isinstance(block, Table):
        return _table_fields(block)
    return dataclasses.asdict(block)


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
