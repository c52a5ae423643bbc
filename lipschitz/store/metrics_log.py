"""A run's metrics.csv, and the same values as TensorBoard events."""

import contextlib
import csv
import io
import itertools
import math
import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from lipschitz.errors import naming
from lipschitz.store import files

METRICS = "metrics.csv"
_EVENTS = "events.out.tfevents.0"

Row = dict[str, float]


def whole_rows(log: bytes) -> tuple[list[Row], bool]:
    """Returns the rows before any damage, without their empty cells, and whether there is none.

    A last line that a crash cut short is left out, and is no damage.
    """
    rows: list[Row] = []
    lines = csv.reader(
        io.StringIO(log[: log.rfind(b"\n") + 1].decode(errors="replace"), newline="")
    )
    try:
        header = next(lines, ["step"])
        if header[:1] != ["step"] or any("\0" in name for name in header):
            return [], False
        for cells in lines:
            row = {name: float(cell) for name, cell in zip(header, cells, strict=True) if cell}
            rows.append({**row, "step": int(float(cells[0]))})
    except (ValueError, OverflowError, csv.Error):
        return rows, False
    return rows, True


class MetricsLog:
    """Appends rows, and gains a column when a row first has it.

    Attributes:
        content: What the file should hold.
        last_step: The step of its last row, or 0.
    """

    def __init__(
        self,
        folder: Path,
        columns: Sequence[str],
        earlier: bytes,
        start: int,
        kept: Collection[str],
        with_events: bool,
    ) -> None:
        """Goes on from the log `earlier`, without its rows from step `start` on.

        Of those rows, only `columns` and the `kept` ones go on. If they have others, the whole log
        is first copied to a file of its own, so that no score is lost.
        """
        self._path, self._columns = folder / METRICS, ["step", *columns]
        (rows, _), wanted = whole_rows(earlier), {"step", *columns, *kept}
        if any(row.keys() - wanted for row in rows):
            number = len(list(folder.glob("metrics-*.csv"))) + 1
            with files.replacing(folder / f"metrics-{number}.csv") as file:
                file.write(earlier)
        rows = [
            {k: x for k, x in row.items() if k in wanted} for row in rows if row["step"] < start
        ]
        self._rewrite(rows)
        self.last_step = int(rows[-1]["step"]) if rows else 0
        self._events = _Events(folder / _EVENTS, rows) if with_events else None

    def append(self, row: Row) -> None:
        """Writes a row, which has a "step"."""
        if row.keys() - self._columns:
            self._rewrite([*whole_rows(self.content)[0], row])
        else:
            with self._appending() as file:
                file.write(line := self._line(row).encode())
            self.content += line
        self.last_step = int(row["step"])
        if self._events:
            self._events.append(row)

    def sync(self) -> None:
        """Makes sure that the file holds the rows so far, also after a loss of power."""
        with self._appending() as file:
            os.fsync(file.fileno())
        if self._path.read_bytes() != self.content:
            self._replace()

    def close(self) -> None:
        """Closes the events."""
        if self._events:
            self._events.close()

    @contextlib.contextmanager
    def _appending(self) -> Iterator[io.BufferedWriter]:
        with naming(self._path), self._path.open("ab") as file:
            yield file

    def _rewrite(self, rows: list[Row]) -> None:
        self._columns = list(dict.fromkeys(itertools.chain(self._columns, *rows)))
        csv.writer(header := io.StringIO(), lineterminator="\n").writerow(self._columns)
        self.content: bytes = (header.getvalue() + "".join(map(self._line, rows))).encode()
        self._replace()

    def _replace(self) -> None:
        with files.replacing(self._path) as file:
            file.write(self.content)

    def _line(self, row: Mapping[str, float]) -> str:
        return ",".join(f"{row[name]:.9g}" if name in row else "" for name in self._columns) + "\n"


class _Events:
    """A file for TensorBoard, which begins with the rows that the log already has."""

    def __init__(self, path: Path, rows: list[Row]) -> None:
        from tensorboard.summary.writer.record_writer import RecordWriter  # slow to import

        self._path = path
        self._writer = RecordWriter(path.open("wb"))
        self._write(file_version="brain.Event:2")
        for row in rows:
            self.append(row)

    def append(self, row: Row) -> None:
        values = [
            {"tag": name, "simple_value": value}
            for name, value in row.items()
            if name != "step" and math.isfinite(value)
        ]
        self._write(step=int(row["step"]), summary={"value": values})

    def close(self) -> None:
        with naming(self._path):
            self._writer.close()

    def _write(self, **fields: object) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        with naming(self._path):
            self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
            self._writer.flush()
