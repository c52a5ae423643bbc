"""Makes the job for a variant and a seed, and finds the folder that holds the most of it."""

import collections
import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from lipschitz.config import replay
from lipschitz.config.experiment import Experiment
from lipschitz.config.syntax import plain, plain_values
from lipschitz.config.variant import Variant
from lipschitz.evaluation import baselines
from lipschitz.evaluation.scorer import SampleScorer, Scorer, scorer_of
from lipschitz.measures import Scoring
from lipschitz.store.code import short_hash
from lipschitz.store.manifest import PlannedRun
from lipschitz.store.run import Run
from lipschitz.store.run_folder import RunFolder
from lipschitz.store.study_folder import StudyFolder
from lipschitz.study.identity import Identities
from lipschitz.study.rehearsal import rehearse_own_code
from lipschitz.study.same_data import require_same_data
from lipschitz.training.conventions import describe
from lipschitz.training.devices import Devices
from lipschitz.workers.job import Job

Phase = Literal["tune", "confirm"]


class Jobs:
    """Makes the jobs of one command. It looks at the study's folder once, when it is made."""

    def __init__(
        self, experiment: Experiment, folder: StudyFolder, replicas: Callable[[Devices], int]
    ) -> None:
        """`replicas` counts the replicas of some devices."""
        require_same_data(experiment)
        rehearse_own_code(experiment)
        self._experiment, self._folder, self._replicas = experiment, folder, replicas
        self.identities, self._taken = Identities(experiment), folder.stored_runs()
        self._owners: dict[str, str] = {}
        self._by_identity: dict[str, list[str]] = collections.defaultdict(list)
        for run in sorted(self._taken):
            # If a run's record is lost, the start of its folder's name stands in.
            named = "-".join(run.removeprefix("runs/").split("-")[:3])
            self._by_identity[folder.run(run).record().identity or named].append(run)

    def make(self, phase: Phase, variant: Variant, seeds: list[int], steps: int = 0) -> list[Job]:
        """Returns a variant's job for each seed. A tuning run may have fewer `steps` than it."""
        experiment, settings = self._experiment, variant.settings
        full_steps = settings.values["Training.steps"]
        if phase == "tune":
            changes = {"Evaluation.split": "validation", "Training.steps": steps or full_steps}
            settings = settings.changed(changes)
            variant = dataclasses.replace(variant, settings=settings)
        is_cut_short = 0 < steps < full_steps
        scorers = experiment.scorers(variant)
        scorings = {name: self.identities.scoring(settings, x) for name, x in scorers.items()}
        quick = [name for name, scorer in scorers.items() if self._is_logged(scorer)]
        due = list(scorers)
        has_curves = phase == "confirm" or experiment.sweeps[variant.arm].curves
        if phase == "tune":
            watched = quick if has_curves else []
            due = [x for x in due if x in watched or self._judges_trial(scorers[x], is_cut_short)]
        validation = self._validation(variant, scorers) if phase == "confirm" else None
        training = self._training(variant)
        jobs = []
        sources = self.identities.dependencies(settings.values).texts
        files = self.identities.files(settings)
        for seed in seeds:
            identity = f"{variant.arm}-seed{seed}-{short_hash(training | {'seed': seed})}"
            planned = PlannedRun(
                run=self._new_folder(identity),
                arm=variant.arm,
                condition=variant.label,
                phase=phase,
                seed=seed,
                steps=settings.values["Training.steps"],
                is_cut_short=is_cut_short,
                is_widened=variant.point != experiment.variants[variant.number].point,
                swept=plain_values(variant.point),
                stamps=[scorings[name].stamp for name in due],
                validation_stamp=validation.stamp if validation else "",
            )
            stored = [dataclasses.replace(planned, run=x) for x in self._by_identity[identity]]
            planned = self._furthest(stored) or planned
            # A stored trial keeps the scores that it has logged, though none would be taken anew.
            known = {scoring.stamp for scoring in self._folder.run(planned.run).record().logged}
            kept = [name for name in quick if name not in due and scorings[name].stamp in known]
            stamps = [*planned.stamps, *(scorings[name].stamp for name in kept)]
            planned = dataclasses.replace(planned, stamps=stamps)
            place = self._folder.path / planned.run
            job = Job(
                planned=planned,
                variant=variant,
                identity=identity,
                scorings={name: x for name, x in scorings.items() if name in due + kept},
                logged=[name for name in quick if name in due + kept],
                has_curves=has_curves,
                validation=validation,
                config=replay.run_file(experiment, settings, variant.arm, seed, place),
                sources=sources,
                files=files,
                study=self._folder,
            )
            jobs.append(job)
        return jobs

    def namesakes(self, job: Job) -> list[Run]:
        """Returns the stored runs that have a job's training, at any length."""
        planned = (dataclasses.replace(job.planned, run=x) for x in self._by_identity[job.identity])
        return [Run(one, self._folder.run(one.run)) for one in planned]

    def changed_late_inputs(self, run: RunFolder) -> list[Path]:
        """Returns the changed files among those that a stored run read and its hash lacks."""
        record = run.record()
        paths = {name: (run.path / name).resolve() for name in record.unplanned_inputs}
        digests = self.identities.digests
        return [path for name, path in paths.items() if digests(path) != record.inputs[name]]

    def seed_by_seed(self, phase: Phase, variants: Iterable[Variant]) -> list[tuple[Job, ...]]:
        """Returns, for each of the phase's seeds, the job of each variant."""
        seeds = self._experiment.study.seeds_for(phase)
        return list(zip(*(self.make(phase, variant, seeds) for variant in variants), strict=True))

    def baseline_folder(self, variant: Variant) -> str | None:
        """Returns where the baselines of a variant's data and scoring go; None with no samples."""
        stamps = [
            self.identities.scoring(variant.settings, scorer).stamp
            for scorer in self._experiment.scorers(variant).values()
            if isinstance(scorer, SampleScorer)
        ]
        digest = self._experiment.datasets.of(variant.settings).digest
        content = {"revision": baselines.REVISION, "data": digest, "stamps": stamps}
        study = self._experiment.study
        content["tuned_by"] = [study.select_by, study.seeds_for("tune")[0]]  # for the mixture
        return f"baselines/{short_hash(content)}" if stamps else None

    def _is_logged(self, scorer: Scorer) -> bool:
        """Whether a scorer runs at every evaluation, and not only on the final weights."""
        is_quick = not any(measure.costly for measure in scorer.measures)
        return is_quick or self._experiment.study.select_by in scorer.names

    def _judges_trial(self, scorer: Scorer, is_cut_short: bool) -> bool:
        """Whether a trial needs a scorer: to be ranked, or to be known to have failed or copied."""
        if self._experiment.study.select_by in scorer.names or scorer.shows_failure:
            return True
        return scorer.vetoes_trials and not is_cut_short

    def _validation(self, variant: Variant, scorers: dict[str, Scorer]) -> Scoring | None:
        """Returns the scoring of a generator by the study's measure, on the validation split."""
        key = self._experiment.study.select_by
        scorer = scorer_of(key, scorers.values())
        if scorer is None:
            return None
        settings = variant.settings.changed({"Evaluation.split": "validation"})
        whole = self.identities.scoring(settings, scorer)
        measures = tuple(measure for measure in whole.measures if measure.name == key)
        stamp = short_hash({"of": whole.stamp, "measure": key})
        return dataclasses.replace(whole, stamp=stamp, measures=measures, split="validation")

    def _training(self, variant: Variant) -> dict[str, Any]:
        varied = dict(variant.varied)
        if faults(variant):
            varied["replicas"] = self._replicas(variant.settings.devices)
        training = self.identities.training(variant.settings, varied)
        # Two conditions may come to the same settings, and each still needs folders of its own.
        key = f"{variant.arm}-{short_hash(training)}"
        if self._owners.setdefault(key, variant.name) != variant.name:
            return self.identities.training(variant.settings, varied | {"as": variant.name})
        return training

    def _new_folder(self, identity: str) -> str:
        name = f"runs/{identity}"
        copies = 1
        while name in self._taken:
            copies += 1
            name = f"runs/{identity}-{copies}"
        return name

    def _furthest(self, candidates: list[PlannedRun]) -> PlannedRun | None:
        """Returns the run with the most steps that is not too long; of those, the best scored."""
        runs = [Run(planned, self._folder.run(planned.run)) for planned in candidates]
        current = [run for run in runs if not self.changed_late_inputs(run.folder)]
        usable = [run for run in current if run.folder.stored_steps() <= run.planned.steps]
        best = max(usable, key=lambda x: (x.folder.stored_steps(), len(x.stamps)), default=None)
        if best is None:
            return None
        # A finished run whose weights are gone is trained again only if the ranking needs that.
        ranked = self._experiment.study.select_by in best.values
        finished = best.stamps >= set(best.record.due) & set(best.planned.stamps)
        if ranked and finished and not best.folder.has_checkpoint(best.record.step):
            validation = "" if best.lacks_validation else best.planned.validation_stamp
            stamps = sorted(best.stamps)
            return dataclasses.replace(best.planned, stamps=stamps, validation_stamp=validation)
        return best.planned


def faults(variant: Variant) -> dict[str, str]:
    """Returns the name and the description of a variant's aggregation, if that is a faulty one."""
    kind, reference = variant.settings.fault, variant.settings.values["Training.aggregation"]
    return {plain(reference): describe(kind)} if kind else {}
