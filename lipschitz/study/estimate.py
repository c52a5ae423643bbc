"""A rough time for a study: on the CPU from its networks' size, elsewhere from a few steps."""

import dataclasses
import datetime
import functools
import time
from collections.abc import Callable

import numpy as np
import threadpoolctl

from lipschitz import text
from lipschitz.config.run_settings import Datasets
from lipschitz.config.variant import Variant
from lipschitz.study import duration
from lipschitz.study.duration import Costs
from lipschitz.study.plan import Plan
from lipschitz.training.devices import Devices
from lipschitz.training.gan import Gan
from lipschitz.training.trainer import Trainer
from lipschitz.workers.worker import Worker

# What was measured of the shipped networks, on a core that multiplies matrices at this rate.
_RATE = 45e9  # multiplications a second
_TYPICAL = Costs(setup=3, step=0, stage=0.35, run=2.5, evaluation=0.3, seed=3, search=5)
_SECONDS_AN_UPDATE = 1e-4  # however small the networks are
_SECONDS_A_REPLICA = {"tensorflow": 1e-3, "jax": 4e-4}  # in an update, for each further logical one
_PASSES = 5  # through both networks, that an update is worth at that rate
_MATRIX_SIDE = 256
_TIMED_SECONDS = 0.7


def in_worker(worker: Worker, variant: Variant) -> Costs:
    """Guesses a variant's costs from the trainer that the worker needs anyway."""
    with variant.settings.applied() as (training, _):
        trainer = worker.trainer(variant.settings, training)
        costs = _guess(trainer.gan, variant.settings.devices)
        if variant.settings.devices.kind == "cpu":
            return costs
        trainer.compile()
        trainer.start(0, training)
        return dataclasses.replace(costs, step=seconds_a_step(trainer))


def seconds_a_step(trainer: Trainer) -> float:
    """Times a trainer that has been compiled and started."""
    trainer.advance(1)  # The first step also prepares the data.
    steps = trainer.step - 1
    began = time.perf_counter()
    while time.perf_counter() - began < _TIMED_SECONDS:
        trainer.advance(2 * trainer.step)
        steps = trainer.step - 1  # which waits for the device
    return (time.perf_counter() - began) / steps


def without_worker(datasets: Datasets, variant: Variant) -> Costs:
    """Does the same from networks that are built for the purpose."""
    with variant.checking(), variant.settings.applied() as (training, _):
        return _guess(Gan(training, datasets.of(variant.settings).space), variant.settings.devices)


def _guess(gan: Gan, devices: Devices) -> Costs:
    """Goes by the arithmetic of a step, and by how fast this core multiplies matrices."""
    training = gan.training
    updates = training.updates_a_step + (not training.critic_only)
    slowness = _RATE / _multiplications_a_second()
    update = _SECONDS_AN_UPDATE + _PASSES * gan.multiplications * training.batch_size / _RATE
    runtime = "jax" if devices.uses_jax else "tensorflow"
    update += (devices.cpu_replicas - 1) * _SECONDS_A_REPLICA[runtime]
    has_baselines = not training.critic_only
    return Costs(
        setup=slowness * _TYPICAL.setup,
        step=slowness * updates * update,
        stage=slowness * _TYPICAL.stage,
        run=slowness * _TYPICAL.run,
        evaluation=slowness * _TYPICAL.evaluation,
        seed=slowness * _TYPICAL.seed if has_baselines else 0,
        search=slowness * _TYPICAL.search if has_baselines else 0,
    )


def seconds_left(plan: Plan, workers: int, costs: Callable[[Variant], Costs]) -> float:
    """Returns the time of the work that a study's folder lacks. `costs` is one of the above."""
    if not (share := share_left(plan)):
        return 0
    experiment = plan.experiment
    firsts = duration.first_of_each_cell(experiment)
    distinct = {_networks(variant): variant for variant in firsts}
    known = {networks: costs(variant) for networks, variant in distinct.items()}
    cells = duration.cells_of(experiment, {x.number: known[_networks(x)] for x in firsts})
    seeds = len(experiment.study.seeds_for("confirm"))
    tuning_seeds = len(experiment.study.seeds_for("tune"))
    return share * duration.seconds(cells, seeds, tuning_seeds, workers)


def ending(seconds: float) -> str:
    """Returns the local time after so many seconds, with the day unless that is today."""
    now = datetime.datetime.now()
    end = now + datetime.timedelta(seconds=seconds)
    return f"{end:%H:%M}" if end.date() == now.date() else f"{end:%H:%M on %Y-%m-%d}"


def roughly(seconds: float) -> str:
    """Returns a time in no more digits than a guess deserves."""
    unit = 60 if seconds >= 120 else 10
    return text.duration(max(float(f"{round(seconds / unit):.2g}"), 1) * unit)


def share_left(plan: Plan) -> float:
    """Returns the share of a plan's steps that are still to be trained."""
    total = sum(plan.lengths()) + plan.tuning.steps_to_come()
    runs = [job.stored() for job in plan.tuning.jobs + plan.confirming()]
    done = sum(x.planned.steps if x.is_trained else x.folder.stored_steps() for x in runs)
    return 1 - done / total if total else 0


def _networks(variant: Variant) -> str:
    """Returns a key that variants share if their steps take the same arithmetic."""
    settings = variant.settings
    parts = [settings.part(f"Training.{name}") for name in ("data", "generator", "critic")]
    sizes = ("batch_size", "critic_steps", "latent_size", "devices", "runtime")
    return repr([parts, [settings.values[f"Training.{name}"] for name in sizes]])


@functools.cache
def _multiplications_a_second() -> float:
    matrix = np.ones((_MATRIX_SIDE, _MATRIX_SIDE), np.float32)
    times = []
    with threadpoolctl.threadpool_limits(1):
        for _ in range(10):
            began = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - began)
    return _MATRIX_SIDE**3 / min(times)
