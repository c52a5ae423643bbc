"""The convolutional networks' throughput. JAX is left out: XLA's CPU convolutions are slow."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import throughput, workloads


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields a row for each contender."""
    workloads.write_images(scratch)
    return throughput.compare([workloads.CONVNET], scratch, ("torch", "torch.compile"))
