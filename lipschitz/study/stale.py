"""Says why a plan does not use a stored run."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from lipschitz.config.syntax import leaves
from lipschitz.data.base import Dataset
from lipschitz.effects import Affects
from lipschitz.store.code import normalised
from lipschitz.store.records import DataFacts
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.stored_gin import settings_in
from lipschitz.study import stored_scaling
from lipschitz.study.plan import Plan
from lipschitz.text import count, listing
from lipschitz.workers import machine
from lipschitz.workers.job import Job

_MOST_REASONS = 20
_UNPLANNED = "the plan no longer has this arm with this seed"


def stale_runs(plan: Plan, jobs: list[Job]) -> Iterator[str]:
    """Yields lines on each stored run that is none of `jobs`, which are all that the plan has.

    It also names the files for whose sake some of `jobs` are scored again.
    """
    unscored = [job for job in jobs if job.stored().is_trained and not job.stored().has_ended]
    changed = {path for job in unscored for path in _changed_files(job.folder, job.files)}
    if changed:
        yield ""
        yield from (f"Scores are taken again, since {x} has changed." for x in sorted(changed))
    if reasons := _reasons(plan, jobs, plan.folder.stored_runs()):
        yield f"\nStale, and so kept on disk but not used: {_total(reasons)}."
        yield from _lines(reasons)


def replaced_runs(plan: Plan) -> Iterator[str]:
    """Yields lines on the runs of the folder's last plan that this one has to train again."""
    last = plan.folder.stored_manifest()
    measure = plan.experiment.study.select_by
    if last and last.select_by != measure and any(run.phase == "tune" for run in last.runs):
        yield (
            f"Tuning chose by {last.select_by} and now chooses by {measure}, so it may train other "
            f"settings (to keep its choice, add -b \"Study.select_by = '{last.select_by}'\")."
        )
    jobs = plan.tuning.jobs + plan.confirming()
    begun = plan.folder.stored_runs() & {run.run for run in (last.runs if last else ())}
    if not (left_out := begun - {job.planned.run for job in jobs}):
        return
    jobs += [job for choices in plan.unsettled() for job in choices]
    if all(job.stored().is_trained for job in jobs):
        return
    reasons = _reasons(plan, jobs, left_out)
    reasons.pop(_UNPLANNED, None)
    if reasons:
        yield (
            f"{_total(reasons)} cannot be reused, so new ones are trained. The old ones stay on "
            "disk."
        )
        yield from _lines(reasons)


def _total(reasons: dict[str, list[str]]) -> str:
    return count(sum(map(len, reasons.values())), "stored run")


def _lines(reasons: dict[str, list[str]]) -> Iterator[str]:
    for reason, names in list(reasons.items())[:_MOST_REASONS]:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        yield f"  {names[0]}{more}: {reason}"
    if len(reasons) > _MOST_REASONS:
        yield f"  and others, for {count(len(reasons) - _MOST_REASONS, 'more reason')}"


def _reasons(plan: Plan, jobs: list[Job], stored: Iterable[str]) -> dict[str, list[str]]:
    """Returns the stored runs that are none of `jobs`, by how each differs from the nearest job."""
    peers: dict[tuple[str, ...], list[Job]] = collections.defaultdict(list)
    for job in jobs:
        peers[f"runs/{job.planned.arm}", f"seed{job.planned.seed}"].append(job)
    reasons = collections.defaultdict(list)
    of_data: dict[tuple[str, str], str] = {}
    for name in sorted(set(stored) - {job.planned.run for job in jobs}):
        run = plan.folder.run(name)
        reason = _UNPLANNED
        if changes := [(_changes(plan, run, x), x) for x in peers[tuple(name.split("-")[:2])]]:
            fewest, nearest = min(changes, key=lambda pair: len(pair[0]))
            reason = listing(fewest) or _other_reason(plan, run, nearest, of_data)
        reasons[reason].append(name)
    return reasons


def _changes(plan: Plan, run: RunFolder, job: Job) -> list[str]:
    """Returns the settings, code and files that the job trains with and the stored run did not."""
    old = run.settings()
    settings = job.variant.settings
    values = settings.affecting(Affects.TRAINING)
    counted = {
        "Study.split_by_seed",
        *values,
        *settings.part("Training.data"),
        *job.variant.varied,
        *run.record().settings,
    }
    changes = [
        _setting_change(key, old[key], text, job)
        for key, text in settings_in(job.config).items()
        if key in counted and old.get(key, text) != text
    ]
    return changes + _code_changes(plan, run, job) + _file_changes(plan, run, job)


def _setting_change(key: str, old: str, new: str, job: Job) -> str:
    """A setting that the experiment leaves unbound has changed with its default."""
    change = f"{key} was {old} and is {new}"
    if key in job.variant.origins:
        return change
    return f'{change} (to keep that, add -b "{key} = {old}")'


def _code_changes(plan: Plan, run: RunFolder, job: Job) -> list[str]:
    identities = plan.jobs.identities
    values = job.variant.settings.affecting(Affects.TRAINING)
    used = identities.dependencies(values)
    stored = run.sources()
    then = dict(identities.code(values, job.sources | stored))
    now = dict(identities.code(values))
    for source in used.loaded.values():
        then[source.path] = normalised(stored.get(source.path, source.text))
        now[source.path] = normalised(source.text)
    changes = [f"the code of {path} has changed" for path in now if then.get(path) != now[path]]
    if run.config.exists():
        changes += [f"it did not save {path}" for path in used.texts if path not in stored]
    packages = run.record().packages
    for name, version in used.packages.items():
        if packages.get(name) != version:
            changes.append(f"{name} was {packages.get(name, 'not recorded')} and is {version}")
    return changes


def _file_changes(plan: Plan, run: RunFolder, job: Job) -> list[str]:
    values = job.variant.settings.affecting(Affects.TRAINING)
    read = plan.jobs.identities.dependencies(values).files
    recorded = {Path(name).name for name in run.record().inputs}
    new = [f"it did not record {path}" for path in read if path.name not in recorded]
    read |= {path: digests for path, digests in job.files.items() if path in leaves(values)}
    changed = [*_changed_files(run, read), *plan.jobs.changed_late_inputs(run)]
    return [f"{path} has changed" for path in changed] + new


def _changed_files(run: RunFolder, now: dict[Path, list[str]]) -> list[Path]:
    """Returns those of some files that a stored run read with other digests."""
    then = {(run.path / name).resolve(): x for name, x in run.record().inputs.items() if x}
    resolved = {path.resolve(): digests for path, digests in now.items()}
    return [path for path, digests in resolved.items() if then.get(path, digests) != digests]


def _other_reason(plan: Plan, run: RunFolder, job: Job, of_data: dict[tuple[str, str], str]) -> str:
    """`of_data` keeps the reasons by the two digests, since finding one reads all the data."""
    record = run.record()
    dataset = plan.experiment.datasets.of(job.variant.settings)
    if (steps := run.stored_steps()) > job.planned.steps:
        return f"it has {count(steps, 'step')}, more than the {job.planned.steps:,} asked for"
    if record.data and record.data.digest != dataset.digest:
        if (key := (record.data.digest, dataset.digest)) not in of_data:
            of_data[key] = _data_change(record.data, dataset)
        return of_data[key]
    if job.folder.stored_steps() >= steps and job.folder.config.exists():
        return f"{job.planned.run} has the same settings, and has come at least as far"
    reason = "a file that it reads has changed, or what a condition varies"
    if record.versions.get("lipschitz") not in (None, machine.versions()["lipschitz"]):
        reason += ", or this release computes otherwise"
    return reason


def _data_change(stored: DataFacts, dataset: Dataset) -> str:
    if gone := [name for name in stored.space.columns if name not in dataset.space.columns]:
        return f"its data had the columns {listing(map(repr, gone))}, which are now left out"
    ungrouped = dataclasses.replace(dataset, groups=None)
    if dataset.groups is not None and stored_scaling.as_stored(ungrouped, stored):
        return "its split parted copies or the rows of one identifier, which now stay together"
    return "the content of the data has changed, or how it is read"
