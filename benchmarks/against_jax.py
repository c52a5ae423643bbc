"""The one row of `throughput` that is the closest race, alone: small networks, against JAX."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import throughput, workloads


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each contender."""
    return throughput.compare(workloads.DENSE[:1], scratch, ("jax",))
