"""Run-steps a second of `lipschitz run`, beside hand-written PyTorch and JAX on the same cores.

All contenders are started and warmed up, and then take turns: each is idle or stopped while another
is measured. A ratio is taken within a round, so the machine's drift cancels.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import studies, workloads
from benchmarks.workloads import Workload
from lipschitz import runtime
from lipschitz.workers import processes

ROUNDS = 5
TOLERANCE = 1e-3
CORES = sorted(os.sched_getaffinity(0))[:2]
_PEER_SECONDS = 3


class Peer:
    """One run on both cores, or a run on each."""

    def __init__(self, kind: str, apart: bool, reference: Path, workload: Workload) -> None:
        self.name = f"{kind}, {'a run a core' if apart else 'one run'}"
        line = [
            sys.executable,
            "-m",
            "benchmarks.peers",
            kind,
            reference,
            str(workload.steps_a_call),
        ]
        self._processes = [
            subprocess.Popen(
                [*line, *map(str, cores)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            for cores in ([[core] for core in CORES] if apart else [CORES])
        ]
        self.error = max(self._answers())
        if not self.error < TOLERANCE:
            raise SystemExit(f"{self.name} is off by {self.error:.1e} on {workload.name}.")

    def rate(self) -> float:
        """Returns the steps a second of all its runs together."""
        for process in self._processes:
            print(_PEER_SECONDS, file=process.stdin, flush=True)
        return sum(self._answers())

    def close(self) -> None:
        """Ends the processes."""
        for process in self._processes:
            process.communicate()

    def _answers(self) -> list[float]:
        return [float(process.stdout.readline()) for process in self._processes]


class Ours:
    """`lipschitz run` with default flags, which is stopped between its turns."""

    def __init__(self, workload: Workload, out: Path) -> None:
        self._out, self._seconds = out, workload.seconds
        self._command = studies.start(workload.text, out)
        while sum(len(marks) > 2 for marks in self._marks()) < len(CORES):
            if self._command.poll() is not None:
                raise SystemExit("The study has ended early.")
            time.sleep(0.5)
        self._family = [self._command, *self._command.children(recursive=True)]
        self._tell("suspend")

    def rate(self) -> float:
        """Returns the steps a second between each run's first and last logged row of a turn."""
        self._tell("resume")
        began = time.time()
        time.sleep(self._seconds)
        while any(len(marks) < 2 for marks in self._marks(began)):
            time.sleep(0.5)
        self._tell("suspend")
        return sum(np.ptp(marks[:, 1]) / np.ptp(marks[:, 0]) for marks in self._marks(began))

    def close(self) -> None:
        """Ends the study."""
        self._tell("kill")
        self._command.wait()

    def _marks(self, since: float = 0) -> list[np.ndarray]:
        found = (studies.marks(path.parent) for path in self._out.glob("runs/*/events*"))
        return [marks[marks[:, 0] > since] for marks in found]

    def _tell(self, order: str) -> None:
        for process in self._family:
            getattr(process, order)()


def matmul_flops() -> float:
    """Returns the best FLOP/s of a large float32 product on the two cores."""
    matrix, seconds = np.ones((3072, 3072), np.float32), []
    for _ in range(3):
        began = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - began)
    return 2 * len(matrix) ** 3 / min(seconds)


def run(scratch: Path) -> Iterator[dict[str, object]]:
    """Yields the rows of the dense networks."""
    return compare(workloads.DENSE, scratch, ("torch", "torch.compile", "jax"))


def compare(
    works: Sequence[Workload], scratch: Path, kinds: Sequence[str]
) -> Iterator[dict[str, object]]:
    """Yields a row for each workload and contender."""
    os.sched_setaffinity(0, CORES)
    for number, workload in enumerate(works):
        experiment, reference = scratch / "reference.gin", scratch / "reference.npz"
        experiment.write_text(workload.text)
        with processes.Child(environment=runtime.worker_environment(1)) as child:
            flops = child.call(workloads.write_reference, experiment, reference)
        with contextlib.ExitStack() as stack:
            peers = [
                stack.enter_context(contextlib.closing(Peer(kind, apart, reference, workload)))
                for kind in kinds
                for apart in (False, True)
            ]
            # The better of each peer's two arrangements goes on.
            peers = [max(pair, key=Peer.rate) for pair in zip(peers[::2], peers[1::2], strict=True)]
            ours = stack.enter_context(contextlib.closing(Ours(workload, scratch / str(number))))
            rates = np.array(
                [
                    [x.rate() for x in (ours, *peers)] + [matmul_flops() / flops]
                    for _ in range(ROUNDS)
                ]
            ).T
        for peer, own in zip([None, *peers], rates, strict=False):
            row = {
                "Work": workload.name,
                "Contender": peer.name if peer else "lipschitz",
                "Run-steps a second": np.median(own),
                "Share of the matmul limit": np.median(own) / rates[-1].max(),
            }
            if peer:
                ratios = np.quantile(rates[0] / own, [0.5, 0, 1])
                row |= dict(zip(("Our ratio", "Least", "Most"), ratios, strict=True))
                row["Gradient error"] = peer.error
            yield row
