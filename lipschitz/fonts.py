"""Finds installed fonts for the characters of a user's text that Matplotlib's own font lacks."""

import contextlib
import unicodedata
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_MOST_SHOWN = 8


@contextlib.contextmanager
def covering(text: str) -> Iterator[str]:
    """Draws with as many fonts as `text` needs. Yields the characters that none of them has."""
    visible = {letter for letter in text if not unicodedata.category(letter).startswith(("C", "Z"))}
    missing = _lacking(FT2Font(font_manager.findfont(font_manager.FontProperties())), visible)
    families = []
    for path in _installed() if missing else ():
        with contextlib.suppress(RuntimeError, OSError):  # a font that Matplotlib cannot use
            if (left := _lacking(font := FT2Font(path), missing)) != missing:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing = left
    settings: Any = {"font.family": [*matplotlib.rcParams["font.family"], *families]}
    # Matplotlib's TrueType embedding takes TrueType outlines alone, and many CJK fonts have others.
    with (
        matplotlib.rc_context(settings | {"pdf.fonttype": 3} if families else {}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font|.* does not support")
        yield "".join(sorted(missing))


def note(missing: str) -> str:
    """Says that some characters cannot be drawn."""
    shown = " ".join(missing[:_MOST_SHOWN])
    if len(missing) > _MOST_SHOWN:
        shown += " ..."
    return (
        f"No installed font has the characters {shown}, so they are drawn as boxes. Install one "
        "that does, such as a Noto font, and repeat the command."
    )


def _installed() -> list[str]:
    """Returns the font files, with plain sans-serif ones first.

    Matplotlib's own list would lack a font that was installed after its first use.
    """
    return sorted(
        font_manager.findSystemFonts(),
        key=lambda path: ("regular" not in path.lower(), "sans" not in path.lower(), path),
    )


def _lacking(font: FT2Font, letters: set[str]) -> set[str]:
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
