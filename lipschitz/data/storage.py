"""Keeps examples in memory if they are few, and on disk if they are many."""

import dataclasses
import functools
import itertools
import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from lipschitz.errors import ChangedFileError, naming
from lipschitz.stopping import Cleanup

IN_MEMORY_BYTES = 2**28
BLOCK_BYTES = 2**22


@dataclasses.dataclass(eq=False)
class DiskArray:
    """A C-ordered array in a file. Rows are read on demand, not mapped, so memory stays flat.

    It takes a checksum of each row when it is made, and refuses a row that has changed since.
    """

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        self.path, step = self.path.absolute(), rows_a_block(self.shape[1:])
        self._checksums = np.empty(len(self), np.uint32)
        for start in range(0, len(self), step):
            rows = self._read([(start, min(step, len(self) - start))])
            self._checksums[start : start + step] = _checksums(rows)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            rows = self._read([(start, max(stop - start, 0))])
        else:
            rows = self._read([(int(row), 1) for row in index])
        if not np.array_equal(_checksums(rows), self._checksums[index]):
            raise ChangedFileError.of(self.path)
        return rows.view(self.dtype).reshape(len(rows), *self.shape[1:])

    def _read(self, spans: list[tuple[int, int]]) -> np.ndarray:
        """Returns the bytes of some spans, each a first row and a count: [rows, bytes]."""
        size, data = math.prod(self.shape[1:]) * self.dtype.itemsize, bytearray()
        try:
            with self.path.open("rb", buffering=0) as file:
                for start, count in spans:
                    file.seek(self.offset + start * size)
                    data += file.read(count * size)
            return np.frombuffer(data, np.uint8).reshape(sum(n for _, n in spans), size)
        except (FileNotFoundError, ValueError):  # removed, or cut short
            raise ChangedFileError.of(self.path) from None


def _checksums(rows: np.ndarray) -> np.ndarray:
    """Hashes each row of bytes to 32 bits, by Dietzfelbinger's multiply-shift scheme."""
    return (_hashes(rows) >> np.uint64(32)).astype(np.uint32)


def _hashes(rows: np.ndarray) -> np.ndarray:
    words = rows.view(f"<u{math.gcd(rows.shape[1], 4)}")
    return words @ _multipliers(words.shape[1])


@functools.lru_cache(4)
def _multipliers(count: int) -> np.ndarray:
    return np.random.RandomState(0).randint(0, 2**64, count, np.uint64)


Examples = np.ndarray | DiskArray


def rows_a_block(shape: tuple[int, ...]) -> int:
    """Returns how many examples of a shape to handle at once."""
    return max(1, BLOCK_BYTES // (8 * max(math.prod(shape), 1)))


def blocks(examples: Examples) -> Iterator[np.ndarray]:
    """Yields all examples in order, some at a time."""
    rows = rows_a_block(examples.shape[1:])
    for start in range(0, len(examples), rows):
        yield examples[start : start + rows]


def fingerprints(examples: Examples) -> np.ndarray:
    """Returns a number of 64 bits for each example, which equal examples share."""
    parts = [np.zeros(0, np.uint64)]
    for block in blocks(examples):
        values = np.ascontiguousarray(block + 0)  # which turns -0.0 into 0.0
        parts.append(_hashes(values.reshape(len(values), -1).view(np.uint8)))
    return np.concatenate(parts)


def collect(parts: Iterable[np.ndarray]) -> Examples:
    """Joins blocks of one dtype, in a temporary file if they outgrow IN_MEMORY_BYTES."""
    held, size, rest = [], 0, iter(parts)
    for part in rest:
        held.append(part)
        if (size := size + part.nbytes) > IN_MEMORY_BYTES:
            break
    else:
        return np.concatenate(held) if held else np.zeros((0, 1))
    count, first = 0, held[0]
    path, remove = _temporary_file()
    try:
        with naming(path), path.open("wb") as file:
            for part in itertools.chain(held, rest):
                file.write(part.tobytes())
                count += len(part)
        array = DiskArray(path, 0, first.dtype, (count, *first.shape[1:]))
    except BaseException:
        remove()
        raise
    weakref.finalize(array, remove)
    return array


def _temporary_file() -> tuple[Path, Cleanup]:
    """Returns a new file, and what removes it. After a SIGKILL, loky's tracker does."""
    from loky.backend import resource_tracker

    with tempfile.NamedTemporaryFile(prefix="lipschitz-", delete=False) as file:
        resource_tracker.register(file.name, "file")

    def remove() -> None:
        Path(file.name).unlink(missing_ok=True)
        resource_tracker.unregister(file.name, "file")

    return Path(file.name), Cleanup(remove)
