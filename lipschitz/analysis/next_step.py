"""What to do once a study has answered, and the model that its first page shows."""

from lipschitz import shipped_files
from lipschitz.analysis import answer, best, contenders, doubts
from lipschitz.analysis.actions import Action, Audit, Compare, Pick, Sample, source
from lipschitz.analysis.answers.aggregation import Aggregation
from lipschitz.analysis.answers.choice import Choice
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison


def shown_run(study: Comparison, condition: str) -> str | None:
    """Returns a condition's best run on the validation split.

    If there are no such scores, it is the median run of the first arm, which flatters no arm.
    """
    for model in best.ranked_models(study):
        if model.run and model.condition == condition and not model.copies:
            return model.run
    typical = study.typical_runs(condition)
    honest = (
        x for x in study.ranking(condition) if x in typical and not study.copies(condition, x)
    )
    return next((typical[arm]["run"] for arm in honest), None)


def has_validation(study: Comparison) -> bool:
    """Whether `shown_run` can go by the validation split."""
    return any(model.run for model in best.ranked_models(study))


def next_step(study: Comparison) -> Action:
    """Returns what most readers will want to do."""
    for doubt in doubts.doubts(study):
        if isinstance(doubt, doubts.URGENT) and doubt.remedy:
            return doubt.remedy
    found = answer.find(study)
    if isinstance(found, Aggregation):
        return Audit()
    if sample := _sample(study):
        return sample
    scopes = [getattr(arm, "scope", arm) for arm in study.arms if arm in answer.subjects(study)]
    are_shipped = all(f"constraints/{scope}.gin" in shipped_files.blocks() for scope in scopes)
    is_a_shortlist = isinstance(found, Choice) and found.is_decided and len(scopes) > 1
    return Compare(arms=tuple(scopes) if are_shipped and is_a_shortlist else ())


def _sample(study: Comparison) -> Sample | None:
    conditions = contenders.conditions(study)
    if not conditions or not best.is_on_one_scale(study):
        return None
    run = shown_run(study, conditions[0])
    data = study.record(run).data if run else None
    if not run or not data or not data.splits:  # A known pair trains no generator.
        return None
    model = best.best_model(study)
    # A report that joins studies is no study's folder, so there a run has to be named.
    is_own_folder = source(study).folder.resolve() == study.results.path.resolve()
    if model and is_own_folder and has_validation(study):
        found = answer.find(study)
        if model.run and isinstance(found, Focus) and found.advised != model.name:
            return Sample(study.results.path, data.space, found.advised, Pick.BEST_OF_ARM)
        return Sample(study.results.path, data.space, model.name, Pick.BEST_OF_STUDY)
    arm = study.results.runs[run].planned.arm
    return Sample(study.results.path / run, data.space, arm, Pick.THE_RUN)
