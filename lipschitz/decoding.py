"""Bytes to text."""

import charset_normalizer

# Without this limit, a short Windows-1252 file is often taken for some other code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MOST_MESS = 3  # its default takes a table's punctuation, or a few odd letters, for no text at all


def encoding_of(content: bytes) -> str | None:
    """Returns Python's name for the encoding of some bytes, or None if they are no text."""
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    return best.encoding if (best := matches.best()) else None
