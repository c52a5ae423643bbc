"""Studies from Python. Each function imports what it needs, so only some start TensorFlow."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import numpy as np
import pandas as pd

from lipschitz.errors import InputError, near_miss
from lipschitz.store import combined, outputs, results, samples


class StoredStudy(results.Results):
    """What `run` and `load` return. In Jupyter it shows its answer and its summary figure."""

    @property
    def comparisons(self) -> pd.DataFrame:
        """The verdict on each planned pair, as in comparisons.csv."""
        from lipschitz.analysis.comparison import Comparison
        from lipschitz.analysis.comparisons_table import comparisons

        return comparisons(Comparison(self))

    def table(
        self,
        measures: str | Sequence[str] | None = None,
        arms: str | Sequence[str] | None = None,
        *,
        latex: bool = False,
    ) -> pd.DataFrame | str:
        """Returns a table for a paper: each arm's interquartile mean with its 95% interval.

        Args:
            measures: Columns of `results`; by default the one that ranks the arms.
            arms: Arms and baselines, in the order of the rows; by default all, the best first.
            latex: Whether to return booktabs LaTeX in place of a DataFrame.

        Raises:
            InputError: The study has no such measure or arm.
        """
        from lipschitz.analysis import paper_table
        from lipschitz.analysis.comparison import Comparison
        from lipschitz.reporting.chapters.paper import main_table
        from lipschitz.reporting.latex import tabular

        study = Comparison(self)
        if latex:
            table = main_table(study, measures, arms)
            return tabular(table.rows, table.bold, study.arms)
        chosen = paper_table.chosen_measures(study, measures)
        numbers = paper_table.numbers(study, chosen, paper_table.chosen_arms(study, arms))
        return numbers if len(study.conditions) > 1 else numbers.drop(columns="condition")

    def sample(
        self,
        run: str | None = None,
        n: int = 64,
        *,
        arm: str | None = None,
        seed: int = 0,
        label: object = None,
    ) -> pd.DataFrame | np.ndarray:
        """Returns `n` generated examples in the data's own units; of a table, as a DataFrame.

        Args:
            run: A value of the column `run` of `results`. By default the model is the best on the
                validation split, which may be a baseline.
            n: How many.
            arm: Takes the best model of this arm, or this baseline.
            seed: Decides the latents.
            label: For a conditional study, the one class to generate.
        """
        if n < 1:
            raise InputError(f"The number of examples cannot be {n}. Ask for 1 or more.")
        from lipschitz.commands.choice import choose
        from lipschitz.commands.sample import sample

        choice = choose(self._folder_of(run), arm)
        drawn, space = sample(choice, n, seed, label)
        return samples.as_table(drawn, space) if space.is_table else drawn.examples

    def export(
        self,
        run: str | None = None,
        out: str | Path | None = None,
        network: Literal["generator", "critic"] = "generator",
        *,
        arm: str | None = None,
    ) -> Path:
        """Saves a network for plain Keras, as `lipschitz export` does, and returns `out`.

        `run` and `arm` choose it, as they do for `sample`.
        """
        if out is None:
            raise InputError("Name the file to write, as in study.export(out='generator.keras').")
        if network not in ("generator", "critic"):
            raise InputError(f"There is no network {network!r}. Use 'generator' or 'critic'.")
        from lipschitz.commands.choice import choose

        path = Path(out)
        choice = choose(self._folder_of(run), arm, network_only=True)
        outputs.require_for_export(choice.run, path)
        from lipschitz.commands.export import export

        export(choice.run, path, network)
        return path

    def _folder_of(self, run: str | None) -> Path:
        if run is None:
            return self.path
        if run not in self.runs:
            fix = near_miss(str(run), self.runs) or (
                "Give a value of its results' column `run`. For the best model, give only "
                "keywords, as in sample(n=500)."
            )
            raise InputError(f"This study has no run {run!r}. {fix}")
        return self.path / run

    def _repr_html_(self) -> str:
        from lipschitz.reporting.notebook import as_html

        return as_html(self)


def compare(
    data: str | Path | pd.DataFrame | np.ndarray,
    constraints: Sequence[Any] = (),
    label: Any = None,
    time: float | None = None,
    out: str | Path | None = None,
    *,
    bindings: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] = (),
    jobs: int | None = None,
) -> StoredStudy:
    """Tunes and compares constraints on some data, within a budget of time, and writes the report.

    It chooses the networks and the measure for the data, times this machine, and writes the plan
    to `out`/experiment.gin, which it then runs. The same call resumes.

    Args:
        data: A file or a folder, a shipped data set's name, a DataFrame or an array. Or an earlier
            comparison's folder, to give it more time.
        constraints: Your own, as classes, objects or .py files, and shipped ones, by their names or
            classes. If none is a shipped one, the rivals are clipping and both penalties.
        label: Makes the study conditional: a table's column, or a class for each example.
        time: The budget in seconds; by default 600, or what the folder was given before.
        out: The study's folder; by default out/NAME.
        bindings: What overrides its choices, as for `run`.
        jobs: The number of worker processes; by default as many as cores and memory allow.

    Raises:
        InputError: The input is bad, a constraint of yours fails its checks, or the time is too
            short for a fair answer. Nothing has been trained or written.

    Example:
        >>> import lipschitz
        >>> small = {"Training.steps": 2, "Sweep.trials": 1, "Study.seeds": 1, "Mlp.width": 4}
        >>> study = lipschitz.compare("swiss_roll", ["gp"], out="out/roll", bindings=small)
        Timing this machine...
        >>> study.sample(n=500).shape
        Using ...
        (500, 2)
    """
    began = monotonic()
    if time is not None and not (isinstance(time, int | float) and 0 < time < math.inf):
        raise InputError(f"The time cannot be {time!r}. Give a number of seconds, such as 600.")
    from lipschitz.workers import forking

    forking.import_beside()
    from lipschitz.commands.compare import command

    request = command.Request(
        data=data,
        constraints=constraints if isinstance(constraints, list | tuple) else [constraints],
        label=label,
        seconds=time,
        out=out,
        bindings=bindings,
        jobs=jobs,
        began=began,
    )
    return load(command.compare(request).path)


def run(
    experiment: str | Path,
    bindings: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] = (),
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
) -> StoredStudy | None:
    """Runs a study and writes its report. Work that `out` already holds is reused.

    Args:
        experiment: A gin file, or the name of a shipped experiment.
        bindings: What overrides the file: gin lines such as ["Training.steps = 100"], a dict such
            as {"Training.steps": 100}, or a list of both. In a dict, a value may be a class, an
            object or a function of your own.
        out: The study's folder; by default out/NAME.
        jobs: The number of worker processes; by default as many as cores and memory allow.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        time_limit: Seconds after which the runs are saved and stopped.

    Returns:
        The results; or None on a host of a cluster that is not its chief.

    Raises:
        InputError: The input is bad. Nothing has been trained or written.

    Example:
        >>> import lipschitz
        >>> small = {"Study.arms": ["clipping", "gp"], "Study.seeds": 1, "Training.steps": 2}
        >>> study = lipschitz.run("quickstart", small, out="out/example")
        Note: ...
        >>> study.results["status"].tolist()
        ['done', 'done']
    """
    from lipschitz.workers import forking

    if not scheduler:
        forking.import_beside()
    from lipschitz.commands.run import run

    done = run(experiment, bindings, out, jobs=jobs, scheduler=scheduler, time_limit=time_limit)
    return load(done.path) if done else None


def load(path: str | Path) -> StoredStudy:
    """Opens a study's folder. It needs no TensorFlow.

    Args:
        path: A folder that `lipschitz.run` or `lipschitz run` wrote, in this release or an earlier.

    Returns:
        The study. Its `results` has a row for each run, and its `metrics` one for each logged step.

    Example:
        >>> import lipschitz
        >>> study = lipschitz.load("out/example")
        >>> study.results[["arm", "seed", "status"]]
                arm  seed status
        0  clipping     0   done
        1        gp     0   done
    """
    stored = results.load(path)
    return StoredStudy(stored.path, stored.manifest, stored.dropped)


def report(*folders: str | Path | StoredStudy, out: str | Path | None = None) -> Path:
    """Writes a study's report again, or one report on several studies, and prints its answer.

    The figures follow Matplotlib's current style. It needs no TensorFlow.

    Args:
        folders: Each a study's folder, or what `run` or `load` returned.
        out: Where to write; by default the study's own folder, or for several out/combined.

    Returns:
        The PDF.

    Example:
        >>> import lipschitz
        >>> pdf = lipschitz.report("out/example", out="out/example_report")
        Warning: ...
        >>> pdf.name
        'report.pdf'
    """
    from lipschitz.reporting.report import write_report

    studies = [results.load(x.path if isinstance(x, StoredStudy) else x) for x in folders]
    if not studies:
        raise InputError("Name at least one study's folder.")
    place = Path(out).expanduser() if out else None
    study = (
        combined.combine(studies, place or Path("out", "combined")) if studies[1:] else studies[0]
    )
    pdf = (place or study.path) / "report.pdf"
    print(*write_report(study, pdf.parent), sep="\n")
    return pdf
