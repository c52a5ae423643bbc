"""NumPy's files, IDX (as MNIST comes) and CIFAR-10's binary batches."""

import contextlib
import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from lipschitz.data import storage
from lipschitz.data.files.base import (
    Content,
    Labels,
    Options,
    Skipped,
    require_modest_example,
    require_modest_unpacking,
)
from lipschitz.data.storage import DiskArray, Examples
from lipschitz.errors import InputError, suggestion

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CIFAR_RECORD = 1 + 3 * 32 * 32

Header = tuple[tuple[int, ...], bool, np.dtype]  # the shape, whether in Fortran order, the dtype


def read_npy(path: Path, options: Options) -> Content:
    """Reads .npy. A large one is used where it lies."""
    with _decoding(path), path.open("rb") as file:
        return _content(path, _array(path, file, _npy_header(file), packed=False), options)


def read_npz(path: Path, options: Options) -> Content:
    """Reads the one array of an .npz file that can hold examples, or the one that is named."""
    with _decoding(path), zipfile.ZipFile(path) as archive:
        ranks = {}
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                ranks[member.removesuffix(".npy")] = len(_npy_header(file)[0])
        group = None if options.group is False else options.group
        beside = (options.label, group)
        names = [x for x, rank in ranks.items() if rank > 1 and x not in beside] or list(ranks)
        for wanted in (options.part, *beside):
            if wanted is not None and wanted not in ranks:
                raise InputError(f"{path} has no array {wanted}. {suggestion(str(wanted), ranks)}")
        if options.part is None and len(names) != 1:
            raise InputError(
                f"{path} holds the arrays {names}. Choose one with FileData.part = 'NAME'."
            )
        name = options.part or names[0]
        with archive.open(f"{name}.npy") as file:
            examples = _array(path, file, _npy_header(file), packed=True)
        labels, keys = (_whole_array(path, archive, x) if x else None for x in beside)
    content = _content(path, examples, options, f"Read the array {name}.", labels=labels, keys=keys)
    if others := [other for other in ranks if other not in (name, *beside)]:
        return content.skipping(f"Skipped the file's other arrays: {', '.join(others)}.")
    return content


def _whole_array(path: Path, archive: zipfile.ZipFile, name: object) -> np.ndarray:
    require_modest_unpacking(path, archive.getinfo(f"{name}.npy").file_size)
    with archive.open(f"{name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def idx_rank(path: Path) -> int:
    """Returns the number of axes of an IDX file, plain or gzipped; 0 for any other file."""
    try:
        with _maybe_gzipped(path) as file:
            start = file.read(4)
    except (OSError, EOFError, zlib.error):
        return 0
    return start[3] if len(start) == 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES else 0


def read_idx(paths: Sequence[Path], options: Options) -> Content:
    """Reads IDX files of one kind of example, one after another."""

    def read(path: Path) -> Examples:
        with _decoding(path), _maybe_gzipped(path) as file:
            _, code, rank = struct.unpack(">HBB", file.read(4))
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            header = shape, False, np.dtype(_IDX_TYPES[code])
            return _array(path, file, header, packed=isinstance(file, gzip.GzipFile))

    def labels(path: Path) -> np.ndarray:
        if not (found := idx_labels(path)):
            raise InputError(
                f"{path} has no labels beside it, in a file that has labels-idx1 in its name in "
                "place of images-idx3.",
                "FileData.label",
            )
        return read(found)[:]

    return _joined(paths, read, labels, options)


def idx_labels(path: Path) -> Path | None:
    """Returns the file of labels beside an IDX file of images, if there is one."""
    name = re.sub(r"images(.)idx3", r"labels\1idx1", path.name).removesuffix(".gz")
    beside = (path.with_name(name), path.with_name(f"{name}.gz"))
    return next((other for other in beside if other != path and idx_rank(other) == 1), None)


def read_cifar(paths: Sequence[Path], options: Options) -> Content:
    """Reads batches in which each record is a label, and then the red, green and blue planes."""

    def read(path: Path) -> Examples:
        count, rest = divmod(path.stat().st_size, _CIFAR_RECORD)
        if rest or not count:
            raise InputError(
                f"{path} is not a whole CIFAR-10 batch: its size is no multiple of "
                f"{_CIFAR_RECORD} bytes. Download the binary version again."
            )
        records = np.memmap(path, np.uint8, "r", shape=(count, _CIFAR_RECORD))
        planes = (block[:, 1:].reshape(-1, 3, 32, 32) for block in storage.blocks(records))
        return storage.collect(np.ascontiguousarray(x.transpose(0, 2, 3, 1)) for x in planes)

    def labels(path: Path) -> np.ndarray:
        return np.array(np.memmap(path, np.uint8, "r")[::_CIFAR_RECORD])

    return _joined(paths, read, labels, options)


def _joined(
    paths: Sequence[Path],
    read: Callable[[Path], Examples],
    read_labels: Callable[[Path], np.ndarray],
    options: Options,
) -> Content:
    def blocks() -> Iterator[np.ndarray]:
        kinds = set()
        for path in paths:
            examples = read(path)
            kinds.add((examples.shape[1:], examples.dtype))
            if len(kinds) > 1:
                raise InputError(
                    f"{path} holds other examples than {paths[0].name}. Name one file."
                )
            yield from storage.blocks(examples)

    examples = read(paths[0]) if len(paths) == 1 else storage.collect(blocks())
    labels = np.concatenate(list(map(read_labels, paths))) if options.label else None
    note = f"Read {', '.join(path.name for path in paths)}."
    return _content(paths[0], examples, options, note, labels=labels)


def _maybe_gzipped(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        EOFError,
        SyntaxError,
        struct.error,
        zlib.error,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
    ) as error:
        raise InputError(f"{path} is damaged, or is not what its name says: {error}") from None


def _npy_header(file: IO[bytes]) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _array(
    path: Path, file: IO[bytes] | gzip.GzipFile, header: Header, *, packed: bool
) -> Examples:
    """Reads the values that follow a header."""
    shape, fortran, dtype = header
    if dtype.kind not in "biuf" or not shape:
        kind = (
            "Python objects, which are never unpickled"
            if dtype.hasobject
            else f"{dtype}, shape {shape}"
        )
        raise InputError(f"{path} holds {kind}. Save a plain array of numbers, [examples, ...].")
    shape = shape if len(shape) > 1 else (*shape, 1)
    require_modest_example(path, shape[1:], "The first axis must count the examples.")
    size = math.prod(shape) * dtype.itemsize
    if packed:
        require_modest_unpacking(path, size)
    elif path.stat().st_size < file.tell() + size:
        raise EOFError("it ends too soon")
    elif fortran and size:
        return storage.collect(storage.blocks(np.memmap(path, dtype, "r", file.tell(), shape, "F")))
    elif size > storage.IN_MEMORY_BYTES:
        return DiskArray(path, file.tell(), dtype, shape)

    def read(*part: int) -> np.ndarray:
        return np.frombuffer(file.read(math.prod(part) * dtype.itemsize), dtype).reshape(part)

    if fortran:  # no row is whole before the end
        return np.ascontiguousarray(read(*shape[::-1]).T)
    step = storage.rows_a_block(shape[1:])
    return storage.collect(
        read(min(step, shape[0] - i), *shape[1:]) for i in range(0, shape[0], step)
    )


def _content(
    path: Path,
    examples: Examples,
    options: Options,
    *notes: str,
    labels: np.ndarray | None = None,
    keys: np.ndarray | None = None,
) -> Content:
    """`keys` has a value for each example, which those of one group share."""
    for noun, values in (("label", labels), ("group", keys)):
        if values is not None and not (values.size,) == values.shape[:1] == (len(examples),):
            raise InputError(
                f"{path} has {len(examples):,} examples, and {noun}s of shape {values.shape}. Give "
                f"one {noun} for each example.",
                f"FileData.{noun}",
            )
    kept = np.ones(len(examples), bool)
    shape, skipped = examples.shape[1:], Skipped(options, "example")
    images = len(shape) in (2, 3) if options.images is None else options.images
    if (images and len(shape) not in (2, 3)) or (len(shape) == 3 and not images):
        raise InputError(
            f"{path}: FileData.images cannot be {images} for examples of shape {shape}. An image "
            "is [height, width] or [height, width, channels], and three axes are always an image."
        )
    if len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4 and options.images is None:
        raise InputError(
            f"{path}: examples of shape {shape} seem to have their channels first. Save "
            "array.transpose(0, 2, 3, 1), or bind FileData.images = True to take them as they are."
        )

    def finite_blocks() -> Iterator[np.ndarray]:
        start = 0
        for block in storage.blocks(examples):
            good = np.isfinite(block).reshape(len(block), -1).all(axis=1)
            for row in np.flatnonzero(~good):
                place = [int(start + row), *np.argwhere(~np.isfinite(block[row]))[0].tolist()]
                skipped.add(f"{path}, index {place}: the value is missing or infinite")
            kept[start : start + len(block)], start = good, start + len(block)
            yield block[good]

    if not all(np.isfinite(block).all() for block in storage.blocks(examples)):
        examples = storage.collect(finite_blocks())
    return Content(
        examples=examples,
        images=images,
        labels=None if labels is None else Labels.of(labels[kept]),
        groups=() if keys is None else (_group_codes(keys[kept].ravel()),),
        notes=(*notes, *skipped.first()),
        skipped=skipped.counted(),
    )


def _group_codes(keys: np.ndarray) -> np.ndarray:
    """A NaN joins no examples."""
    codes = np.unique(keys, return_inverse=True)[1]
    return np.where(np.isnan(keys), -1, codes) if keys.dtype.kind == "f" else codes
