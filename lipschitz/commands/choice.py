"""Which model `sample` and `export` take: the run that is named, or the best of a study."""

import dataclasses
import shlex
from pathlib import Path

from lipschitz.analysis import best
from lipschitz.analysis.best import Model
from lipschitz.analysis.comparison import Comparison
from lipschitz.analysis.labels import arm_names
from lipschitz.errors import InputError, suggestion
from lipschitz.store import baselines, results
from lipschitz.store.results import Results
from lipschitz.store.study_folder import StudyFolder
from lipschitz.terminal import say


@dataclasses.dataclass(frozen=True)
class Choice:
    """A model to use.

    Attributes:
        run: Its folder. For a baseline, that of a run on the same data.
        baseline: The baseline, if it is one.
    """

    run: Path
    baseline: Model | None = None


def choose(path: Path, arm: str | None, *, network_only: bool = False) -> Choice:
    """Returns the run at `path`; or, of the study there, the best model, and says which that is.

    Args:
        path: A run's folder, or a study's.
        arm: Keeps the choice to one arm, or to one baseline.
        network_only: Whether a baseline is of no use.
    """
    if not StudyFolder(path).is_study():
        if arm is not None:
            raise InputError(f"--arm chooses within a study, and {path} is not a study's folder.")
        return Choice(path)
    stored = results.load(path)
    study = Comparison(stored)
    ranked = _ranked(study)
    models = ranked
    if arm is not None:
        name = _name_of(arm, stored)
        models = [model for model in ranked if model.name == name]
        if not models:
            raise InputError(f"No run of {name} has finished in {path}. Choose another arm.")
    model = models[0]
    if model.copies and arm is None:
        raise InputError(
            f"Every model of {path} replays its training examples. To use one all the same, name "
            f"it, as in --arm {shlex.quote(model.name)}."
        )
    if network_only and model.run is None:
        raise _no_network(model, ranked, is_named=arm is not None)
    _announce(study, model, is_named=arm is not None)
    if model.run is not None:
        return Choice(stored.path / model.run)
    same_data = next(x.run for x in stored.manifest.runs if x.condition == model.condition)
    return Choice(stored.path / same_data, model)


def _ranked(study: Comparison) -> list[Model]:
    """Returns the study's models from the best on, or says why they have no order."""
    folder = study.results.folder
    done = study.runs[study.runs["status"] == "done"].sort_values("cost")
    if done.empty:
        raise InputError(
            f"No compared run of {folder.path} has finished. `lipschitz status` shows how far it "
            "is. To use an unfinished run, name its folder under runs/."
        )
    example = folder.path / done["run"].iloc[0]
    if not best.is_on_one_scale(study):
        raise InputError(
            f"{folder.path} holds runs on different data, so none is the best. Name a run's "
            f"folder, as the column `run` of results.csv gives it, such as {example}."
        )
    ranked = best.ranked_models(study)
    if not any(model.run for model in ranked):
        replay = shlex.join(
            ["lipschitz", "run", str(folder.replay_file), "--out", str(folder.path)]
        )
        raise InputError(
            f"The runs of {folder.path} have no scores on the validation split, which chooses the "
            f"best. Name a run's folder, such as {example}, or take those scores with: {replay}"
        )
    return ranked


def _name_of(word: str, stored: Results) -> str:
    """Returns what the report calls an arm or a baseline, whatever the case of `word`."""
    arms = {scope: str(label) for scope, label in arm_names(stored).items()}
    known = {name: name for name in (*baselines.FITTED, *arms.values())} | arms
    for spelling, name in reversed(known.items()):
        if spelling.lower().replace("_", " ") == word.lower().replace("_", " "):
            return name
    raise InputError(f"The study has no arm or baseline {word!r}. {suggestion(word, known)}")


def _no_network(baseline: Model, ranked: list[Model], *, is_named: bool) -> InputError:
    arm = next(model.name for model in ranked if model.run)
    subject = f"The baseline {baseline.name!r}"
    if not is_named:
        subject = f"The best model is the baseline {baseline.name!r}, which"
    return InputError(
        f"{subject} is no network, and cannot be exported. `lipschitz sample` draws from it. The "
        f"best arm is {arm}: export that with --arm {shlex.quote(arm)}."
    )


def _announce(study: Comparison, model: Model, *, is_named: bool) -> None:
    name = ", ".join(filter(None, [model.name, model.condition, f"seed {model.seed}"]))
    place = model.run or "a baseline, fitted to the data again"
    among = f"of {model.name}" if is_named else "model"
    say(
        f"Using {name} ({place}): the best {among} on the validation split, with a "
        f"{study.measure.label} of {model.score:.3g} there. For a fair score, see the report."
    )
    if model.copies:
        say("Warning: its samples replay the training examples.")
    if not all(run.has_ended for run in study.results.runs.values()):
        say("Note: the study is not finished, so a better model may yet come.")
