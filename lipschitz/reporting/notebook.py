"""A study as a notebook shows it."""

import base64
from html import escape

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.conclusion import conclusion
from lipschitz.reporting.document import Advice
from lipschitz.store.results import Results


def as_html(results: Results) -> str:
    """Returns the title, the last report's summary figure, the answer and what to do next."""
    found = conclusion(Comparison(results))
    parts = [f"<h3>{escape(results.manifest.title)}</h3>"]
    if (figure := results.path / "figures" / "summary.svg").exists():
        source = f"data:image/svg+xml;base64,{base64.b64encode(figure.read_bytes()).decode()}"
        parts.append(f'<img src="{source}" alt="The summary figure" style="background: white">')
    parts += [_advice(warning, "Warning: ") for warning in found.warnings]
    parts.append(f"<p>Report: {escape(str(results.report))}</p>")
    parts.append(f"<p><b>{escape(' '.join(found.answer))}</b></p>")
    parts += [_advice(doubt, "Doubt: ") for doubt in found.doubts]
    parts.append(_advice(found.next_step))
    # Jupyter would typeset what lies between two dollar signs in a user's text.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _advice(advice: Advice, opening: str = "") -> str:
    command = f"<pre>{escape(advice.command)}</pre>" if advice.command else ""
    return f"<p>{opening}{escape(advice.text)}</p>{command}"
