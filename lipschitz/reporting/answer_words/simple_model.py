"""The words for how the arms stand to the best fitted baseline."""

from lipschitz.analysis import answer, faults
from lipschitz.analysis.answer import SimpleModel
from lipschitz.analysis.answers.focus import Focus
from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.answer_words import phrases
from lipschitz.store.baselines import MIXTURE
from lipschitz.text import count


def sentence(study: Comparison, found: SimpleModel) -> str:
    """Returns who beats whom, on one data set or on several."""
    total = len(found.baselines)
    if total > 1:
        return _simple_models(study, found)
    model = _model(found)
    words = phrases.pronouns(study, found.arms)
    if found.lost:
        return f"If you only need samples, use {model}, which beats {words.them}."
    if not found.winners:
        losses = f", which beats {phrases.names(found.losers)}" if found.losers else ""
        return f"{words.none_is} shown to beat {model}{losses}."
    if len(found.winners) < len(found.arms) and isinstance(answer.find(study), Focus):
        (other,) = set(found.arms) - set(found.winners)
        return f"Unlike {other}, {found.winners[0]} is shown to beat {model}."
    if len(found.winners) < len(found.arms):
        verb = "are" if found.winners[1:] else "is"
        return f"Only {phrases.names(found.winners)} {verb} shown to beat {model}."
    return f"{_opening(words.they_beat)} {model}."


def _simple_models(study: Comparison, found: SimpleModel) -> str:
    words = phrases.pronouns(study, found.arms)
    total = phrases.places(study, len(found.baselines))
    if faults.effects(study):
        total = count(len(found.baselines), "right condition")
    preposition = "on" if study.data_names else "in"
    model = _model(found)
    everywhere = f"{words.them} {preposition} each of {total}"
    if len(found.lost) == len(found.baselines):
        return f"{_opening(model)} beats {everywhere}."
    if found.is_always_ahead:
        return f"{_opening(model)} leads {everywhere}, though not always beyond noise."
    wins = f"{words.none_is} shown to beat {model} {preposition} any of {total}"
    if found.won:
        share = f"{len(found.won)} of {total}"
        wins = f"{_opening(words.one)} beats {model} {preposition} {share}"
    if found.lost:
        return f"{wins}, while that model beats {words.them} {preposition} {len(found.lost)}."
    return f"{wins}."


def _model(found: SimpleModel) -> str:
    """Names the baseline too, if it is the same in every condition."""
    name, *others = set(found.baselines.values())
    if others:
        return "the best simple model"
    return f"the best simple model ({f'a tuned {name}' if name == MIXTURE else name})"


def _opening(words: str) -> str:
    """Begins a sentence, and leaves the names in it as they are."""
    return words[0].upper() + words[1:]
