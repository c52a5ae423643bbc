"""Fills the page's template, which escapes all text, with a report's blocks."""

import base64
import gzip
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from lipschitz.reporting import style
from lipschitz.reporting.document import Block, Curve, Glossary, Heading, RunList, cell_text, number
from lipschitz.reporting.svg import Picture
from lipschitz.reporting.web.terms import Terms
from lipschitz.store import files
from lipschitz.store.report_folder import HTML_START

_HERE = Path(__file__).parent
_LARGEST_PLAIN_CSV = 200_000  # bytes
_SPARKLINE_SIZE = 100  # of the square in which its points lie


class Download(NamedTuple):
    """A file that is held within the page."""

    name: str
    address: str


def page(
    heading: dict[str, str],
    blocks: Sequence[Block],
    pictures: Mapping[str, Picture],
    arms: Sequence[str],
) -> str:
    """Returns report.html. `pictures` has that of each figure, by its name."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell_text": cell_text,
        "download": _download,
        "kind": lambda block: type(block).__name__,
        "number": number,
        "sparkline": _sparkline,
    }
    environment.tests["numeric_column"] = pd.api.types.is_numeric_dtype
    glossary = [entry for x in blocks if isinstance(x, Glossary) for entry in x.entries]
    script = (_HERE / "report.js").read_text("utf-8")
    return HTML_START + environment.get_template("report.html.jinja").render(
        heading=heading,
        unknown=jinja2.StrictUndefined,
        blocks=blocks,
        chapters=[
            (place, x.text) for place, x in enumerate(blocks) if isinstance(x, Heading | RunList)
        ],
        pictures=pictures,
        colours={arm: style.colour(arms, arm) for arm in arms},
        glossary=glossary,
        terms=Terms(term for term, _ in glossary),
        style_sheet=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _download(table: pd.DataFrame, name: str) -> Download:
    content = files.as_csv(table).encode()
    if len(content) <= _LARGEST_PLAIN_CSV:
        return Download(f"{name}.csv", f"data:text/csv;base64,{base64.b64encode(content).decode()}")
    packed = base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()
    return Download(f"{name}.csv.gz", f"data:application/gzip;base64,{packed}")


def _sparkline(curve: Curve) -> str:
    """Returns the points of a polyline that spans its square."""
    steps = curve.steps
    values = curve.values
    across = np.interp(steps, [0, steps.max()], [0, _SPARKLINE_SIZE])
    down = np.interp(values, [values.min(), values.max()], [_SPARKLINE_SIZE, 0])
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(across, down, strict=True))
