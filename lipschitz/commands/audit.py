"""Audits an experiment: as it is for `lipschitz audit`, under every convention for a report."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd

from lipschitz.checks.audit import Audit
from lipschitz.config.experiment import Experiment
from lipschitz.config.variant import Variant
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import identity
from lipschitz.study.launch import Launch, Resources, launched
from lipschitz.terminal import say
from lipschitz.text import count, listing
from lipschitz.training.conventions import CONVENTIONS
from lipschitz.training.devices import Devices
from lipschitz.training.validation import require_fit
from lipschitz.workers import hosts


@dataclasses.dataclass(frozen=True)
class _Task:
    variant: Variant
    devices: list[Devices]
    every_convention: bool = False


def _audit(task: _Task) -> list[dict[str, Any]]:
    recipe = task.variant.recipe
    with recipe.applied() as (training, _):
        audit = Audit(training, recipe.dataset())
        kinds = (
            [kind() for kind in CONVENTIONS] if task.every_convention else [training.aggregation]
        )
        return [
            {"arm": task.variant.arm, "condition": task.variant.label}
            | audit.compare(kind, devices)
            for kind in kinds
            for devices in task.devices
        ]


def _table(launch: Launch, tasks: Sequence[_Task]) -> pd.DataFrame:
    rows = {id(task): future.result() for task, future in launch.workers.each(_audit, tasks)}
    return pd.DataFrame([row for task in tasks for row in rows[id(task)]])


def cpu_devices(experiment: Experiment, variant: Variant, counts: Sequence[int]) -> list[Devices]:
    """Returns CPU devices with these numbers of replicas, if each can share the batch."""
    with experiment.blaming(variant.arm, variant.varied), variant.recipe.applied() as (training, _):
        for replicas in counts:
            require_fit(training, "cpu", replicas)
        return [Devices.parse(f"cpu:{replicas}") for replicas in counts]


def audit(experiment: Experiment, counts: Sequence[int]) -> tuple[pd.DataFrame, bool]:
    """Audits each distinct step on CPU replicas, or on its own devices if they are others.

    Returns the table, and whether this host is the one that writes.
    """
    variants = experiment.distinct_steps()
    tasks = [
        _Task(
            variant,
            cpu_devices(experiment, variant, counts)
            if variant.recipe.devices.kind == "cpu"
            else [variant.recipe.devices],
        )
        for variant in variants
    ]
    with launched(experiment, Resources(cpu_replicas=max(counts))) as launch:
        places = dict.fromkeys(str(devices) for task in tasks for devices in task.devices)
        say(f"Comparing {count(len(tasks), 'step')} on {listing(places)} with one CPU device.")
        return _table(launch, tasks), not any(map(hosts.is_follower, launch.devices))


def audit_conventions(experiment: Experiment, launch: Launch, folder: StudyFolder) -> None:
    """Stores an audit of every convention, on each arm's first settings, unless it is there."""
    counts = experiment.study.audit_replicas
    if not counts:
        folder.write_audit(None)
        return
    variants = [next(experiment.variants(arm)) for arm in experiment.study.arms]
    mark = " ".join(
        f"{v.arm}-{identity.identity(v.recipe, 0, {'replicas': counts})}" for v in variants
    )
    if (stored := folder.audit()) is not None and set(stored["identity"]) == {mark}:
        return
    folder.write_audit(None)
    say(f"Auditing {count(len(CONVENTIONS), 'convention')} on {listing(counts)} replicas.")
    tasks = [_Task(v, cpu_devices(experiment, v, counts), every_convention=True) for v in variants]
    folder.write_audit(_table(launch, tasks).assign(identity=mark))
