"""Audits an experiment: as it is for `lipschitz audit`, and under every convention for a report."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from lipschitz.checks.audit import Audit
from lipschitz.config.experiment import Experiment, read_experiment
from lipschitz.config.variant import Variant
from lipschitz.errors import InputError
from lipschitz.reporting import audit_report
from lipschitz.store.code import short_hash
from lipschitz.store.files import DamagedError
from lipschitz.store.report_folder import ReportFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.identity import Identities
from lipschitz.study.launch import Launch, Resources, launched
from lipschitz.terminal import say
from lipschitz.text import count, listing
from lipschitz.training.conventions import CONVENTIONS
from lipschitz.training.devices import Devices
from lipschitz.training.validation import require_fit
from lipschitz.workers.worker import Worker


class _Request(NamedTuple):
    variant: Variant
    devices: list[Devices]
    every_convention: bool = False


def audit(path: Path, bindings: Sequence[str], counts: Sequence[int], out: Path | None) -> bool:
    """Audits each distinct step, prints the result, and returns whether everything matched.

    An experiment for the CPU is tried on `counts` replicas, and any other on its own devices.
    """
    with read_experiment(path, bindings) as experiment:
        folder = out and ReportFolder(out, inputs=experiment.inputs())
        for variant in experiment.distinct_steps():
            if variant.settings.devices.kind == "cpu":
                cpu_devices(variant, counts)
        resources = Resources(cpu_replicas=max(counts), as_for_runs=True)
        with launched(experiment, resources) as launch:
            table = _audited(experiment, launch, counts)
    if folder and not launch.is_follower:
        audit_report.write(path.stem, table, folder)
        say(f"Report: {folder.path / 'report.pdf'}")
    return bool(table["passed"].all())


def require_agreement(experiment: Experiment, launch: Launch) -> None:
    """Audits each distinct step on its own devices, and stops a study that would train wrongly."""
    if not _audited(experiment, launch, counts=None)["passed"].all():
        raise InputError(
            "The audit failed, so nothing was trained. To train all the same, bind "
            "Study.audit_first = False."
        )


def _audited(experiment: Experiment, launch: Launch, counts: Sequence[int] | None) -> pd.DataFrame:
    requests = []
    for variant in experiment.distinct_steps():
        devices = [variant.settings.devices]
        if counts and devices[0].kind == "cpu":
            devices = cpu_devices(variant, counts)
        requests.append(_Request(variant, devices))
    places = listing(dict.fromkeys(str(x) for request in requests for x in request.devices))
    say(f"Comparing {count(len(requests), 'step')} on {places} with one CPU device.")
    table = _table(launch, requests)
    say("\n".join(["", audit_report.as_text(table), "", *audit_report.findings(table)]))
    return table


def audit_conventions(experiment: Experiment, launch: Launch, folder: StudyFolder) -> None:
    """Stores an audit of every convention, on each arm's first settings, unless it is there."""
    if not (counts := experiment.study.audit_replicas):
        folder.write_audit(None)
        return
    variants, identities = experiment.first_variants(), Identities(experiment)
    mark = " ".join(
        f"{x.arm}-{short_hash(identities.training(x.settings, {'replicas': counts}))}"
        for x in variants
    )
    rows = len(variants) * len(CONVENTIONS) * len(counts)
    with contextlib.suppress(DamagedError):
        if (stored := folder.audit()) is not None and list(stored["identity"]) == [mark] * rows:
            return
    folder.write_audit(None)
    say(f"Auditing {count(len(CONVENTIONS), 'convention')} on {listing(counts)} replicas.")
    requests = [_Request(x, cpu_devices(x, counts), every_convention=True) for x in variants]
    folder.write_audit(_table(launch, requests).assign(identity=mark))


def cpu_devices(variant: Variant, counts: Sequence[int]) -> list[Devices]:
    """Returns CPU devices with these numbers of replicas, if each can share the batch."""
    with variant.checking(), variant.settings.applied() as (training, _):
        for replicas in counts:
            require_fit(training, "cpu", replicas)
        runtime = variant.settings.values["Training.runtime"]
        return [Devices.resolve(f"cpu:{replicas}", runtime) for replicas in counts]


def _table(launch: Launch, requests: Sequence[_Request]) -> pd.DataFrame:
    rows = {x.variant.number: done.result() for x, done in launch.workers.each(_rows, requests)}
    return pd.DataFrame([row for number in sorted(rows) for row in rows[number]])


def _rows(worker: Worker, request: _Request) -> list[dict[str, Any]]:
    variant = request.variant
    rows = []
    with variant.settings.applied() as (training, _):
        audit = Audit(training, worker.datasets.of(variant.settings))
        if request.every_convention:
            for kind in CONVENTIONS:
                rows += [audit.compare(kind(), devices) for devices in request.devices]
        else:
            for devices in request.devices:
                rows += audit.rows(training.aggregation, devices)
    return [{"arm": variant.arm, "condition": variant.label} | row for row in rows]
