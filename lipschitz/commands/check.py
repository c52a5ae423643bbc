"""`lipschitz check`: the conformance checks, on each arm's own networks and data."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from lipschitz.checks import conformance
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.workers import pool
from lipschitz.workers.worker import Worker

Outcomes = list[tuple[str, str]]  # each check's name, with "" or what is wrong


def check(path: Path, bindings: Sequence[str]) -> bool:
    """Checks each distinct constraint of each arm, prints the outcomes, and says if all passed."""
    failures = 0
    with read_experiment(path, bindings) as experiment:
        experiment.announce()
        for variant, found in outcomes(experiment, experiment.study.arms):
            say(variant.name)
            for name, problem in found:
                say(f"  FAILED  {name}: {problem}" if problem else f"  ok      {name}")
                failures += bool(problem)
    say(f"Checks that failed: {failures}." if failures else "Every check passed.")
    return not failures


def outcomes(experiment: Experiment, arms: Sequence[str]) -> Iterator[tuple[Variant, Outcomes]]:
    """Checks each distinct constraint and augmentation of some arms."""
    experiment.load_data()
    distinct: dict[tuple[str, str], Variant] = {}
    for variant in experiment.distinct_steps():
        if variant.arm in arms:
            parts = [variant.settings.part(f"Training.{x}") for x in ("constraint", "augment")]
            distinct.setdefault((variant.arm, repr(parts)), variant)
    setup = pool.Setup(experiment.plugins, experiment.datasets, conformance.REPLICAS)
    with contextlib.closing(pool.LocalWorkers(setup)) as workers:
        for variant, future in workers.each(_check, distinct.values()):
            yield variant, future.result()


def _check(worker: Worker, variant: Variant) -> Outcomes:
    with variant.settings.applied() as (training, _):
        return list(conformance.run_checks(training, worker.datasets.of(variant.settings)))
