"""A run's metrics.csv, and the same values as TensorBoard events."""

import csv
import io
import itertools
import math
import os
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from lipschitz.store import files

METRICS = "metrics.csv"
_EVENTS = "events.out.tfevents.0"


def read_rows(folder: Path) -> list[dict[str, float]]:
    """Returns the rows without their empty cells. A line that a crash cut short is left out."""
    path = folder / METRICS
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    rows = csv.DictReader(text[: text.rfind("\n") + 1].splitlines(keepends=True))
    return [{name: float(cell) for name, cell in row.items() if cell} for row in rows]


class MetricsLog:
    """Appends rows, and gains a column when a row first has it."""

    def __init__(
        self, folder: Path, columns: Sequence[str], start: int, kept: Collection[str]
    ) -> None:
        """Drops what an earlier attempt logged from step `start` on.

        Of the earlier rows, only `columns` and the `kept` ones go on. If they have others, the
        whole log is first copied to a file of its own, so that no score is lost.
        """
        from tensorboard.summary.writer.record_writer import RecordWriter  # slow to import

        self._path, self._columns = folder / METRICS, ["step", *columns]
        earlier, wanted = read_rows(folder), {"step", *columns, *kept}
        if any(row.keys() - wanted for row in earlier):
            number = len(list(folder.glob("metrics-*.csv"))) + 1
            files.write_text(folder / f"metrics-{number}.csv", self._path.read_text("utf-8"))
        rows = [{k: x for k, x in row.items() if k in wanted} for row in earlier]
        rows = [row for row in rows if row["step"] < start]
        self._rewrite(rows)
        self._events = RecordWriter((folder / _EVENTS).open("wb"))
        self._write_event(file_version="brain.Event:2")
        for row in rows:
            self._write_scalars(row)

    def append(self, row: dict[str, float]) -> None:
        """Writes a row, which has a "step"."""
        if row.keys() - self._columns:
            self._csv.close()
            self._rewrite([*read_rows(self._path.parent), row])
        else:
            self._csv.write(self._line(row))
            self._csv.flush()
        self._write_scalars(row)

    def sync(self) -> None:
        """Makes sure that the rows so far would survive a loss of power."""
        os.fsync(self._csv.fileno())

    def close(self) -> None:
        """Closes both files."""
        self._csv.close()
        self._events.close()

    def _rewrite(self, rows: list[dict[str, float]]) -> None:
        self._columns = list(dict.fromkeys(itertools.chain(self._columns, *rows)))
        csv.writer(header := io.StringIO(), lineterminator="\n").writerow(self._columns)
        files.write_text(self._path, header.getvalue() + "".join(map(self._line, rows)))
        self._csv = self._path.open("a", encoding="utf-8", newline="")

    def _line(self, row: Mapping[str, float]) -> str:
        return ",".join(f"{row[name]:.9g}" if name in row else "" for name in self._columns) + "\n"

    def _write_scalars(self, row: Mapping[str, float]) -> None:
        values = [
            {"tag": name, "simple_value": value}
            for name, value in row.items()
            if name != "step" and math.isfinite(value)
        ]
        self._write_event(step=int(row["step"]), summary={"value": values})

    def _write_event(self, **fields: object) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._events.flush()
