"""`lipschitz check`: the conformance checks, on each arm's own networks and data."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from lipschitz.checks import conformance
from lipschitz.config.experiment import read_experiment
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.workers import pool
from lipschitz.workers.worker import Worker


def check(path: Path, bindings: Sequence[str]) -> bool:
    """Checks each distinct constraint of each arm, prints the outcomes, and says if all passed."""
    distinct: dict[tuple[str, str], Variant] = {}
    failures = 0
    with read_experiment(path, bindings) as experiment:
        experiment.announce()
        experiment.load_data()
        for variant in experiment.distinct_steps():
            constraint = repr(variant.settings.part("Training.constraint"))
            distinct.setdefault((variant.arm, constraint), variant)
        setup = pool.Setup(experiment.plugins, experiment.datasets, conformance.REPLICAS)
        with contextlib.closing(pool.LocalWorkers(setup)) as workers:
            for variant, future in workers.each(_check, distinct.values()):
                say(variant.name)
                for name, problem in future.result():
                    say(f"  FAILED  {name}: {problem}" if problem else f"  ok      {name}")
                    failures += bool(problem)
    say(f"Checks that failed: {failures}." if failures else "Every check passed.")
    return not failures


def _check(worker: Worker, variant: Variant) -> list[tuple[str, str]]:
    with variant.settings.applied() as (training, _):
        return list(conformance.run_checks(training, worker.datasets.of(variant.settings)))
