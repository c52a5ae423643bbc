"""Bytes to text."""

import io
from typing import IO

import charset_normalizer

# Without this limit, a short Windows-1252 file is often taken for some other code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MOST_MESS = 3  # its default takes a table's punctuation, or a few odd letters, for no text at all
_BYTES_LOOKED_AT = 2**26


def as_text(file: IO[bytes], encoding: str | None = None) -> io.TextIOWrapper:
    """Returns a file as text, whose lines all end in a line feed.

    Raises:
        UnicodeError: Here or while it is read, if it is no text.
    """
    if encoding is None:
        # The sample ends with a line, so that it does not end inside a character.
        encoding = _encoding_of(file.read(_BYTES_LOOKED_AT) + file.readline(_BYTES_LOOKED_AT))
        file.seek(0)
    if encoding is None:
        raise UnicodeError("it has zero bytes, or is not UTF-8, UTF-16 or Windows-1252")
    return io.TextIOWrapper(file, encoding)


def _encoding_of(content: bytes) -> str | None:
    """Returns Python's name for the encoding of some bytes, or None if they are no text."""
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    best = matches.best()
    if best is None or "\0" in str(best):
        return None
    # Any UTF-8 is also Windows-1252, and the library may find that garbled reading the tidier one.
    if best.encoding == "cp1252" and any(match.encoding == "utf_8" for match in matches):
        return "utf_8"
    return "utf_8_sig" if best.encoding == "utf_8" and best.bom else best.encoding
