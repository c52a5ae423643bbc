"""`lipschitz run --dry-run`: what a command would do. It trains nothing and writes nothing."""

import collections
from collections.abc import Iterator, Mapping

import pandas as pd

from lipschitz.config.experiment import Experiment
from lipschitz.config.plugins import Source
from lipschitz.config.run_settings import owner
from lipschitz.store.run_folder import RunFolder, settings_in
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study import disk
from lipschitz.study.identity import INCIDENTAL
from lipschitz.study.plan import Job, Plan
from lipschitz.text import count, listing, size
from lipschitz.training import devices
from lipschitz.workers import machine

_MOST_REASONS = 20


def preview(experiment: Experiment, folder: StudyFolder) -> Iterator[str]:
    """Yields the lines to print."""
    devices.hide_gpus()
    experiment.announce()
    experiment.load_data()
    plan = Plan(experiment, folder, lambda place: place.cpu_replicas)
    known, unsettled = plan.tuning + plan.confirming(), plan.unsettled()
    rows = [_row(job, job.is_finished(), job.stored_steps()) for job in known]
    rows += [_row(candidates[0], False, 0) for candidates in unsettled]
    table = pd.DataFrame(rows).groupby(["phase", "condition", "arm"], sort=False).sum()
    yield f"{count(len(rows), 'run')} into {folder.path}, of which {table['done'].sum():,} done.\n"
    if len(experiment.conditions) == 1:
        table = table.droplevel("condition")
    yield table.reset_index().to_string(index=False)

    possible = known + [job for candidates in unsettled for job in candidates]
    yield from _stale(folder, possible)

    waiting = [job for job in known if not job.is_finished()] + [jobs[0] for jobs in unsettled]
    with experiment.blaming(""):
        needed, free = disk.bytes_needed(waiting), machine.free_disk(folder.path)
    yield f"\nThe work left needs about {size(needed)} of disk, and {size(free)} is free."
    if needed > free:
        yield "Warning: that is not enough. Free some space, or choose another folder."


def _row(job: Job, finished: bool, stored: int) -> dict[str, object]:
    run = job.planned
    return {
        **{"phase": run.phase, "condition": run.condition, "arm": run.arm, "runs": 1},
        "done": int(finished),
        "begun": int(stored > 0 and not finished),
        "steps left": 0 if finished else run.steps - stored,
    }


def _stale(folder: StudyFolder, jobs: list[Job]) -> Iterator[str]:
    """Says why each stored run is none of `jobs`."""
    peers = collections.defaultdict(list)
    for job in jobs:
        peers[f"['{job.planned.arm}']", f"[{job.planned.seed}]"].append(job)
    reasons = collections.defaultdict(list)
    for name in sorted(folder.stored_runs() - {job.planned.run for job in jobs}):
        stored = folder.run(name).settings()
        rivals = peers[stored.get("Study.arms", ""), stored.get("Study.seeds", "")]
        changes = min((_changes(folder.run(name), stored, x) for x in rivals), key=len, default=[])
        reasons[listing(changes) or "the plan no longer has this arm with this seed"].append(name)
    if reasons:
        total = count(sum(map(len, reasons.values())), "stored run")
        yield f"\nStale, and so kept on disk but not used: {total}."
    for reason, names in list(reasons.items())[:_MOST_REASONS]:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        yield f"  {names[0]}{more}: {reason}"
    if len(reasons) > _MOST_REASONS:
        yield f"  and others, for {count(len(reasons) - _MOST_REASONS, 'more reason')}"


def _changes(run: RunFolder, old: Mapping[str, str], job: Job) -> list[str]:
    new = settings_in(job.config)
    changes = [
        f"{key} was {old[key]} and is {new[key]}"
        for key in new
        if old.get(key, new[key]) != new[key] and key not in INCIDENTAL and owner(key) != "Study"
    ]
    for source in job.recipe.sources().values():
        text = run.sources().get(source.path)
        if text is not None and Source.code_of(text) != source.code:
            changes.append(f"the code of {source.path} has changed")
    if changes:
        return changes
    if (steps := run.stored_steps()) > job.planned.steps:
        return [f"it has {count(steps, 'step')}, more than the {job.planned.steps:,} asked for"]
    record = run.record()
    if record.data.get("digest", digest := job.recipe.dataset().digest) != digest:
        return ["the content of the data has changed"]
    older = record.versions.get("lipschitz") not in (None, machine.versions()["lipschitz"])
    release = ", or this release computes otherwise" if older else ""
    return [f"a file that it reads has changed, or the length or devices that it is given{release}"]
