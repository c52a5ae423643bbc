"""Data sources that read files."""

import dataclasses
import difflib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np

from lipschitz.data import encoding, inspection
from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.columns import Column
from lipschitz.data.files import arrays, images, special_values, tables
from lipschitz.data.files.base import Content, Options
from lipschitz.data.groups import find_groups
from lipschitz.data.rules.search import with_rules
from lipschitz.data.scaling import learn_space
from lipschitz.data.space import Space
from lipschitz.effects import Neutral
from lipschitz.errors import InputError, ends_the_study, require_at_least
from lipschitz.text import count, listing

Reader = Callable[[Path, Options], Content]
_TABLE_OPTIONS = {"columns", "exclude", "categorical", "label", "group"}
_TEXT = tables.read_text, _TABLE_OPTIONS | {"header", "decimal", "delimiter", "encoding"}
_WORKBOOK = tables.read_workbook, _TABLE_OPTIONS | {"header", "decimal", "part"}
_ALWAYS_HEEDED = {"skip_bad", "scaling", "rules"}
# Each reader with the other options that it heeds.
_READERS: dict[str, tuple[Reader, set[str]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data"), _TEXT),
    **dict.fromkeys(
        (".parquet", ".pq", ".feather", ".arrow"), (tables.read_columnar, _TABLE_OPTIONS)
    ),
    **dict.fromkeys((".xlsx", ".xlsm"), _WORKBOOK),
    ".npy": (arrays.read_npy, {"images"}),
    ".npz": (arrays.read_npz, {"images", "part", "label", "group"}),
    ".bin": (lambda path, options: arrays.read_cifar([path], options), {"label"}),
}
_DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@dataclasses.dataclass(frozen=True, kw_only=True)
class FileData(Options, DataSource):
    """A table, an array, or a folder of images, of IDX files or of CIFAR-10's batches.

    Attributes:
        path: In a gin file, it is relative to that file. `Options` explains the other settings.
    """

    path: Path

    def load(self) -> Dataset:
        path = Path(self.path)
        try:
            reader, heeded = _choose_reader(path)
            self._require_only(heeded, path)
            content = reader(path, self)
        except OSError as error:
            if ends_the_study(error):
                raise
            raise InputError(
                f"{error.filename or path}: {error.strerror}.", "FileData.path"
            ) from None
        except InputError as error:
            raise InputError(str(error), error.setting or "FileData.path") from None
        shape = content.examples.shape[1:]
        if len(shape) == 1 and shape[0] <= encoding.MOST_FITTED_COLUMNS:
            content = special_values.with_codes(content)
        try:
            categorical = [bool(kind.categories) for kind in content.kinds]
            groups = find_groups(content.examples, content.groups, categorical)
            dataset = Dataset(
                name=path.resolve().name,
                examples=content.examples,
                space=dataclasses.replace(
                    self._space(content, groups), spellings=content.spellings
                ),
                groups=groups,
                notes=content.notes,
                skipped=content.skipped,
            )
            if labels := content.labels:
                dataset = dataset.with_labels(
                    labels.codes, labels.values, labels.name, labels.place
                )
        except InputError as error:
            message = " ".join([f"{path}: {error}", *content.skipped])
            raise InputError(message, "FileData.path") from None
        if self.rules and dataset.space.is_table:
            dataset = with_rules(dataset)
        warnings = inspection.warnings(dataset, content.row_numbers)
        return dataclasses.replace(dataset, warnings=warnings)

    def _require_only(self, heeded: set[str], path: Path) -> None:
        """Refuses an option that the reader would pass over."""
        given = [x.name for x in dataclasses.fields(Options) if getattr(self, x.name) is not None]
        if self.group is False:  # which is true of any file that has no groups
            given.remove("group")
        for name in given:
            if name not in heeded | _ALWAYS_HEEDED:
                setting = f"FileData.{name}"
                raise InputError(f"{setting} does not apply to {path}. Remove it.", setting)

    def _space(self, content: Content, groups: np.ndarray | None) -> Space:
        shape = content.examples.shape[1:]
        kinds = content.kinds or (Column(),) * shape[0]
        all_numbers = all(kind == Column() for kind in kinds)
        too_wide = self.scaling is None and shape[0] > encoding.MOST_FITTED_COLUMNS
        if len(shape) > 1 and self.scaling == "ranks":
            raise InputError("FileData.scaling = 'ranks' is for tables. Remove it.")
        if len(shape) > 1 or (all_numbers and (self.scaling == "standard" or too_wide)):
            return learn_space(
                content.examples, groups, images=content.images, columns=content.columns
            )
        return encoding.learn_table(content.examples, groups, content.columns, kinds, self.scaling)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FashionMnist(DataSource):
    """70,000 grey 28x28 images of clothes (Xiao, Rasul and Vollgraf 2017).

    Attributes:
        path: A folder with the IDX files; by default that of Debian's package.
        label: Whether the networks are told each image's class, from 0 to 9.
        count: Keeps only so many images, drawn once for all seeds. Three fifths of them train.
    """

    path: Path | None = None
    label: Annotated[bool, Neutral(False)] = False
    count: Annotated[int | None, Neutral(None)] = None

    def __post_init__(self) -> None:
        require_at_least(1, self, "count")

    def load(self) -> Dataset:
        folder = Path(self.path or _DEBIAN_FASHION_MNIST)
        if not any(arrays.idx_rank(path) == 3 for path in folder.glob("*")):
            raise InputError(
                f"Fashion-MNIST is not in {folder}. On Debian or Ubuntu, run: sudo apt-get install "
                "dataset-fashion-mnist. Or download the files *-images-idx3-ubyte.gz from "
                "github.com/zalandoresearch/fashion-mnist, and bind FashionMnist.path = 'FOLDER'.",
                "FashionMnist.path",
            )
        dataset = FileData(path=folder, label=self.label or None).load()
        if self.count is not None:
            dataset = _some_of(dataset, self.count)
        return dataclasses.replace(dataset, name="Fashion-MNIST", skipped=(), is_public=True)


def _some_of(dataset: Dataset, count: int) -> Dataset:
    """Returns some of a data set's images, none of which is a copy of another."""
    rows = np.sort(dataset.splits["train"].without_repeats.rows[:count])
    if len(rows) < count:
        raise InputError(f"FashionMnist.count can be {len(rows):,} at most.", "FashionMnist.count")
    space = dataclasses.replace(dataset.space, classes=None)
    some = Dataset(name=dataset.name, examples=dataset.examples[rows], space=space)
    if dataset.labels is None or not (classes := dataset.space.classes):
        return some
    return some.with_labels(dataset.labels[rows], classes.values, classes.name, classes.place)


def _choose_reader(path: Path) -> tuple[Reader, set[str]]:
    if path.is_dir():
        return _read_folder, {"size", "label", "group"}
    if not path.is_file():
        beside = {
            x.stem: x.name for x in path.parent.glob("*") if bool(x.suffix) == bool(path.suffix)
        }
        close = difflib.get_close_matches(path.stem, beside, n=1)
        fix = (
            f"Did you mean {beside[close[0]]}?"
            if close
            else "Bind FileData.path to where the data is."
        )
        raise InputError(f"There is no file or folder {path}. {fix}")
    if reader := _READERS.get(path.suffix.lower()):
        return reader
    if path.suffix.lower() == ".gz" and _READERS.get(Path(path.stem).suffix.lower()) is _TEXT:
        return _TEXT
    if arrays.idx_rank(path):
        return lambda path, options: arrays.read_idx([path], options), {"images", "label"}
    raise InputError(
        f"{path} is of a kind that is not read. Give {listing(_READERS).replace(' and ', ' or ')}, "
        "an IDX file, or a folder of images."
    )


def _read_folder(folder: Path, options: Options) -> Content:
    paths = _files_below(folder)
    visible = [
        p for p in paths if not re.search(r"(^|/)(\.|__MACOSX/)", p.relative_to(folder).as_posix())
    ]
    if used := [path for path in visible if path.suffix.lower() in images.SUFFIXES]:
        content = images.read_images(folder, used, options)
    elif options.size is not None or options.group:
        setting = "FileData.group" if options.group else "FileData.size"
        raise InputError(f"{setting} is for image files, and {folder} has none.", setting)
    elif used := [
        p for p in visible if re.fullmatch(r"(data_batch_\d+|test_batch)\.bin", p.name.lower())
    ]:
        content = arrays.read_cifar(used, options)
    elif used := [path for path in visible if arrays.idx_rank(path) > 1]:
        # A download is often kept beside its unpacked copy.
        used = [path for path in used if path.suffix != ".gz" or path.with_suffix("") not in used]
        content = arrays.read_idx(used, options)
    else:
        readable = [path for path in visible if path.suffix.lower() in _READERS]
        fix = (
            f"To read a table or an array, name it: {readable[0]}" if readable else "Name another."
        )
        raise InputError(f"The folder {folder} holds no images. {fix}")
    used += filter(None, map(arrays.idx_labels, used)) if options.label else []
    if others := sorted(set(paths) - set(used)):
        note = f"The files with no images to read include {listing(x.name for x in others[:3])}."
        content = dataclasses.replace(content, notes=(*content.notes, note))
        return content.skipping(f"Skipped {count(len(others), 'file')} with no images to read.")
    return content


def _files_below(folder: Path) -> list[Path]:
    """Lists files in an order that is the same on any system. Links are followed, once."""

    def fail(error: OSError) -> None:
        raise error

    found, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders.sort()
        if (real := Path(root).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        found += [Path(root, name) for name in sorted(names)]
    return found
