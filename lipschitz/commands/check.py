"""`lipschitz check`: the conformance checks, on each arm's own networks and data."""

import contextlib

from lipschitz.checks import conformance
from lipschitz.config.experiment import Experiment
from lipschitz.config.run_settings import loaded_datasets
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.workers import machine
from lipschitz.workers.pool import LocalWorkers, Setup


def _check(variant: Variant) -> list[tuple[str, str]]:
    with variant.recipe.applied() as (training, _):
        return list(conformance.run_checks(training, variant.recipe.dataset()))


def check(experiment: Experiment) -> bool:
    """Checks each distinct constraint of each arm, prints the outcomes, and says if all passed."""
    experiment.announce()
    distinct: dict[tuple[str, str], Variant] = {}
    for variant in experiment.distinct_steps():
        distinct.setdefault(
            (variant.arm, repr(variant.recipe.part("Training.constraint"))), variant
        )
    for variant in distinct.values():
        with experiment.blaming(variant.arm, variant.varied):
            variant.recipe.dataset()
    setup = Setup(
        plugins=experiment.plugins,
        datasets=loaded_datasets(),
        threads=1,
        cpu_replicas=conformance.REPLICAS,
        gpus=False,
    )
    failures = 0
    with contextlib.closing(
        LocalWorkers(machine.worker_count(setup.threads, setup.datasets), setup)
    ) as workers:
        for variant, future in workers.each(_check, distinct.values()):
            say(variant.name)
            for name, problem in future.result():
                say(f"  FAILED  {name}: {problem}" if problem else f"  ok      {name}")
                failures += bool(problem)
    say(f"Checks that failed: {failures}." if failures else "Every check passed.")
    return not failures
