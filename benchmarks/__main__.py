"""Runs the named benchmarks, or all, and writes each one's table to results/NAME.csv."""

import importlib
import sys
import tempfile
from pathlib import Path

import pandas as pd

NAMES = (
    *("throughput", "convnet", "arrangements", "overheads"),
    *("cpu_costs", "tpu_costs", "large_reports", "loading"),
)
RESULTS = Path(__file__).resolve().with_name("results")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in importlib.import_module(f"benchmarks.{name}").run(Path(scratch)):
            rows.append(row)
            print(f"{name}: {row}", flush=True)
    RESULTS.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.3g")
