"""A study as a notebook shows it."""

import base64
import html

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting import verdict
from lipschitz.reporting.caveats import caveats
from lipschitz.store.results import Results


def as_html(results: Results) -> str:
    """Returns the title, the answer and its warnings, and the last report's summary figure."""
    study = Comparison(results)
    parts = [
        f"<h3>{html.escape(results.manifest.title)}</h3>",
        "<ul>",
        *(f"<li>{html.escape(sentence)}</li>" for sentence in verdict.answer(study)),
        "</ul>",
        *(f"<p><b>Warning:</b> {html.escape(text)}</p>" for text in caveats(study)),
    ]
    if (figure := results.path / "figures" / "summary.svg").exists():
        source = f"data:image/svg+xml;base64,{base64.b64encode(figure.read_bytes()).decode()}"
        parts.append(f'<img src="{source}" alt="The summary figure" style="background: white">')
    return "\n".join([*parts, f"<p>Report: {html.escape(str(results.report))}</p>"])
