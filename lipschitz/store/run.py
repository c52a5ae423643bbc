"""A run as a plan sees it: its training, and those of its scores that the plan asks for."""

import functools
import math

import numpy as np
import pandas as pd

from lipschitz.measures import Measure, Scoring
from lipschitz.store.manifest import PlannedRun
from lipschitz.store.records import Scores, Status
from lipschitz.store.run_folder import RunFolder


class Run:
    """Scores that were taken under other settings stay in the folder, and are never shown.

    Attributes:
        record: What run.json said when this object was made.
        logged: The scorings that the plan asks for and that have a curve.
    """

    def __init__(self, planned: PlannedRun, folder: RunFolder) -> None:
        self.planned, self.folder, self.record = planned, folder, folder.record()
        self.logged = [x for x in self.record.logged if self._is_wanted(x)]

    @property
    def is_trained(self) -> bool:
        """Whether it has all its steps, or has diverged.

        A trial that a later plan compares has to end once more, to save its snapshot.
        """
        record = self.record
        complete = record.status == "done" and record.step == self.planned.steps
        can_be_shown = record.has_snapshot or self.planned.phase == "tune"
        return (complete and can_be_shown) or record.status == "diverged"

    @property
    def logged_stamps(self) -> set[str]:
        """The stamps of `logged`."""
        return {scoring.stamp for scoring in self.logged}

    @property
    def stamps(self) -> set[str]:
        """The stamps of the plan's scorings that it has."""
        return {scoring.stamp for scoring in self.scorings}

    @functools.cached_property
    def status(self) -> Status:
        """A run that is trained, but is still to be scored, is "interrupted"."""
        if self.record.status == "diverged":
            return "diverged"
        is_scored = self.stamps.issuperset(self.planned.stamps) and not self.lacks_validation
        if self.is_trained and is_scored:
            return "done"
        return "failed" if self.folder.failure() else "interrupted"

    @property
    def has_ended(self) -> bool:
        """Whether nothing is left to do."""
        return self.status in ("done", "diverged")

    @property
    def cause(self) -> str:
        """The term that was first not finite, why the run failed, or the file that it has lost."""
        damage = self.record.damaged and f"{self.record.damaged} is missing or damaged"
        return self.record.cause or self.folder.failure() or damage

    @property
    def scorings(self) -> list[Scoring]:
        """The plan's scorings that it has, with a curve or without."""
        return [*self.logged, *(scores.scoring for scores in self._later)]

    @property
    def measures(self) -> dict[str, Measure]:
        """The measures of those scorings, by name."""
        return {measure.name: measure for x in self.scorings for measure in x.measures}

    @property
    def values(self) -> dict[str, float]:
        """The final values by column; none unless all steps are done."""
        values = {k: x for k, x in self.record.metrics.items() if k not in self._hidden}
        # A costly scorer may take a quick one's measure again, with a better method.
        for scores in sorted(self._later, key=lambda x: any(m.costly for m in x.scoring.measures)):
            values |= scores.values
        final = values if self.is_trained else {}
        return {name: math.nan if value is None else value for name, value in final.items()}

    @property
    def validation_score(self) -> float:
        """The study's measure on the validation split, which can choose among runs; else NaN."""
        values = self._validation.values.values() if self._validation else ()
        return next((value for value in values if value is not None), math.nan)

    @property
    def lacks_validation(self) -> bool:
        """Whether the plan asks for that score, and it has not been taken."""
        return bool(self.planned.validation_stamp) and self._validation is None

    @property
    def deciding_settings(self) -> dict[str, str]:
        """The settings that decide its results, as gin text. Paths and devices do not."""
        settings = self.record.settings | {"Training.steps": str(self.planned.steps)}
        for scoring in self.scorings:
            settings |= {
                k: x for k, x in scoring.settings.items() if not k.startswith("Evaluation.")
            }
        if settings.get("Training.aggregation", "@Aggregation()") != "@Aggregation()":
            settings["replicas"] = str(self.record.replicas)
        return {key: text for key, text in settings.items() if not key.endswith("path")}

    @property
    def problem(self) -> str:
        """A key that runs share if they are scored on the same examples; "" until it has begun."""
        if not (data := self.record.data):
            return ""
        # A known pair has no splits. It draws its examples, so its settings identify it.
        settings = self.record.settings
        source = settings.get("Training.data", "").strip("@()")
        pair = [] if data.splits else [x for x in settings.items() if x[0].startswith(f"{source}.")]
        # Seeds' splits differ a little in size if examples are grouped, so a whole one counts as 0.
        held_out = {
            (x.split, 0 if x.examples == data.splits.get(x.split) else x.examples)
            for x in self.scorings
            if x.examples
        }
        features = {x.features for x in self.scorings if x.features}
        return repr([data.digest, pair, sorted(held_out), features])

    def cost_at(self, step: int, key: str) -> float | None:
        """Returns a measure times its sign at a step where the run once ended, if that is kept."""
        for scores in self.folder.scores():
            measure = next((x for x in scores.scoring.measures if x.name == key), None)
            if measure and scores.step == step and self._is_wanted(scores.scoring):
                value = scores.values.get(key)
                return math.nan if value is None else measure.sign * value
        return None

    def rows(self) -> list[dict[str, float]]:
        """Returns the rows of metrics.csv, without their empty cells."""
        rows, hidden = self.folder.rows(), self._hidden
        return (
            [{k: x for k, x in row.items() if k not in hidden} for row in rows] if hidden else rows
        )

    def log(self) -> pd.DataFrame:
        """Returns metrics.csv."""
        return pd.DataFrame(self.rows() or {"step": np.zeros(0, int)})

    @functools.cached_property
    def _hidden(self) -> set[str]:
        unwanted = (x for x in self.record.logged if not self._is_wanted(x))
        return {column for scoring in unwanted for column in scoring.columns}

    @functools.cached_property
    def _final_scores(self) -> list[Scores]:
        stored = self.folder.scores() if self.is_trained else []
        return [scores for scores in stored if scores.step == self.record.step]

    @property
    def _later(self) -> list[Scores]:
        return [scores for scores in self._final_scores if self._is_wanted(scores.scoring)]

    @property
    def _validation(self) -> Scores | None:
        stamp = self.planned.validation_stamp
        return next((x for x in self._final_scores if x.scoring.stamp == stamp), None)

    def _is_wanted(self, scoring: Scoring) -> bool:
        return scoring.stamp in self.planned.stamps
