"""Whether a run is spread over all devices, or each device takes runs of its own.

A small network leaves several chips idle most of the time: each update is a launch and an
all-reduce, for next to no arithmetic. One chip runs the whole loop as one program.
"""

from lipschitz.config.experiment import Experiment
from lipschitz.config.variant import Variant
from lipschitz.terminal import say
from lipschitz.training import devices
from lipschitz.training.gan import Gan
from lipschitz.workers import pool
from lipschitz.workers.worker import Worker

_MOST_MULTIPLICATIONS = 2**31  # in a pass of the batch through both networks, if they are small


def is_open(experiment: Experiment) -> bool:
    """Whether the user has left the choice open, and one device a run is possible and useful."""
    study, settings = experiment.study, [variant.settings for variant in experiment.variants]
    return (
        study.devices_per_run is None
        and not study.audit_replicas
        and len({x.values[devices.SETTING] for x in settings}) == 1
        and len(settings) * len(study.seeds_for("confirm")) > 1
        and not experiment.why_not_one_device()
    )


def is_automatic(experiment: Experiment) -> bool:
    """Whether the choice is ours to make."""
    return is_open(experiment) and experiment.variants[0].settings.values[devices.SETTING] == "auto"


def are_small(worker: Worker, variants: list[Variant]) -> bool:
    """Whether all these variants' networks are too small to keep several chips busy."""
    for variant in variants:
        space = worker.datasets.of(variant.settings).space
        with variant.checking(), variant.settings.applied() as (training, _):
            if Gan(training, space).multiplications * training.batch_size > _MOST_MULTIPLICATIONS:
                return False
    return True


def choose(experiment: Experiment) -> None:
    """Gives each run one device, and says so, if 'auto' found accelerators for small networks."""
    found = experiment.variants[0].settings.all_devices
    if not is_automatic(experiment) or found.kind == "cpu":
        return
    if found.kind == "gpu" and len(devices.environments(found)) == 1:
        return
    # In another process, since this one's first operation would claim every GPU.
    workers = pool.LocalWorkers(pool.Setup(experiment.plugins, experiment.datasets, 1), 1)
    try:
        small = workers.call(are_small, experiment.distinct_steps())
    finally:
        workers.close()
    if small:
        experiment.give_each_run_one_device()
        say(
            "The networks are small, so each device takes runs of its own. To spread a run over "
            "all of them, bind Study.devices_per_run = 'all'."
        )


def suggest(experiment: Experiment, workers: pool.Workers, replicas: int) -> None:
    """Says so if runs that are spread over several replicas would be faster on one each."""
    spread = replicas > 1 and is_open(experiment)
    if spread and workers.call(are_small, experiment.distinct_steps()):
        say(
            f"Note: the networks are small for {replicas} replicas. With Study.devices_per_run "
            "= 1, each device would take runs of its own, which is usually several times faster."
        )
