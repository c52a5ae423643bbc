"""Runs the named benchmarks, or all, and writes each one's table to results/NAME.csv."""

import importlib
import platform
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd

NAMES = (
    *("throughput", "against_jax", "convnet", "precision", "precision_scores"),
    *("arrangements", "against_release", "tuning", "overheads"),
    *("cpu_costs", "runtimes", "large_reports", "loading", "fresh_data"),
    *("search_stages", "compare", "audit_time"),
)
RESULTS = Path(__file__).resolve().with_name("results")


def processor() -> str:
    """Returns its name and its widest vector instructions, on which the ratios depend."""
    facts = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.+)", facts) or [platform.machine()]
    vectors = [x for x in ("amx_bf16", "avx512f", "avx2") if x in facts.split()]
    return ", ".join([name[0], *vectors[:1]])


if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in importlib.import_module(f"benchmarks.{name}").run(Path(scratch)):
            rows.append(row)
            print(f"{name}: {row}", flush=True)
    RESULTS.mkdir(exist_ok=True)
    if rows:
        table = pd.DataFrame(rows).assign(Processor=processor())
        table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.3g")
