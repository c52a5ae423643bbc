"""Measures the time and memory that loading takes, at full size and at a tenth of it."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from lipschitz.data import storage
from lipschitz.data.files.source import FileData


def make_table(folder: Path, rows: int) -> Path:
    """Writes ten columns of numbers."""
    path, random = folder / f"{rows}.csv", np.random.RandomState(0)
    with path.open("w") as file:
        file.write(",".join("abcdefghij") + "\n")
        for _ in range(rows // 10_000):
            np.savetxt(file, random.normal(size=(10_000, 10)), "%.6f", ",")
    return path


def make_mixed_table(folder: Path, rows: int) -> Path:
    """Writes ten columns: numbers with missing cells, whole numbers, categories and identifiers."""
    path, random = folder / f"mixed {rows}.csv", np.random.RandomState(0)
    table = {"id": [f"P{row}" for row in range(rows)]}
    for number in range(3):
        amounts = random.lognormal(size=rows).round(2)
        table[f"amount {number}"] = np.where(random.rand(rows) < 0.05, np.nan, amounts)
        table[f"count {number}"] = random.poisson(3, rows)
        table[f"colour {number}"] = random.choice(["red", "green", "dark blue", "?"], rows)
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def make_images(folder: Path, count: int) -> Path:
    """Writes 32x32 colour PNG files."""
    path, random = folder / str(count), np.random.RandomState(0)
    path.mkdir()
    for number in range(count):
        pixels = random.randint(0, 256, (32, 32, 3), np.uint8)
        Image.fromarray(pixels).save(path / f"{number}.png", compress_level=1)
    return path


def _peak_mib() -> float:
    """Returns this process's own peak. That of `getrusage` begins at the parent's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10


def measure(path: Path, streamed: bool) -> dict[str, float]:
    """Loads, scales and hashes the data, and reads a hundred batches."""
    if streamed:
        storage.IN_MEMORY_BYTES = 2**20  # stands in for data that outgrows the real threshold
    before, began = _peak_mib(), time.process_time()
    dataset = FileData(path=path).load()
    train, _ = dataset.splits["train"], dataset.digest
    for rows in np.random.RandomState(0).randint(len(train), size=(100, 64)):
        train[rows]
    return {
        "CPU seconds": time.process_time() - began,
        "Peak above imports, MiB": _peak_mib() - before,
        "Array, MiB": np.prod(dataset.examples.shape) * dataset.examples.dtype.itemsize / 2**20,
    }


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Each measurement has a process of its own."""
    for make, size, noun in (
        (make_table, 10**6, "rows of numbers"),
        (make_mixed_table, 10**6, "mixed rows"),
        (make_images, 50_000, "images"),
    ):
        for count in (size // 10, size):
            path = make(scratch, count)
            for held in ("in memory", "on disk"):
                output = subprocess.check_output([sys.executable, "-m", __name__, path, held])
                yield {"Data": f"{count:,} {noun}", "Held": held, **json.loads(output)}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), sys.argv[2] == "on disk")))
