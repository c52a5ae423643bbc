"""The trainers and evaluators that this process has traced, which later runs take over."""

import collections
from collections.abc import Hashable
from typing import NamedTuple

from lipschitz.config.run_settings import RunSettings
from lipschitz.config.syntax import render
from lipschitz.constraints.hyperparameters import trace_key
from lipschitz.evaluation.evaluator import Evaluator
from lipschitz.evaluation.settings import Evaluation
from lipschitz.training.devices import strategy_for
from lipschitz.training.settings import Training
from lipschitz.training.trainer import Trainer

_MOST_KEPT = 64
_UNTRACED = ("steps", "log_every", "evaluate_every", "checkpoint_every")
_RATES = ("learning_rate", "critic_learning_rate")


class _Traces(NamedTuple):
    trainer: Trainer
    evaluators: dict[str, Evaluator]  # by the split that they score


_kept: collections.OrderedDict[Hashable, _Traces] = collections.OrderedDict()


def forget() -> None:
    """Drops all, since they hold the data and the user's code of an earlier study."""
    _kept.clear()


def trainer(recipe: RunSettings, training: Training) -> Trainer:
    """Returns a trainer that fits the recipe, once it has been started."""
    return _traces(recipe, training).trainer


def evaluator(recipe: RunSettings, training: Training, evaluation: Evaluation) -> Evaluator:
    """Returns an evaluator that fits the recipe."""
    evaluators = _traces(recipe, training).evaluators
    if evaluation.split not in evaluators:
        evaluators[evaluation.split] = Evaluator(training, evaluation, recipe.dataset())
    return evaluators[evaluation.split]


def _traces(recipe: RunSettings, training: Training) -> _Traces:
    key = _key(recipe, training)
    if key not in _kept:
        _kept[key] = _Traces(Trainer(training, recipe.dataset(), strategy_for(recipe.devices)), {})
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    _kept.move_to_end(key)
    return _kept[key]


def _key(recipe: RunSettings, training: Training) -> Hashable:
    """Returns all that is baked into a trace. `Trainer.start` sets the rest."""
    free = {"Evaluation.split", *(f"Training.{name}" for name in _UNTRACED)}
    free |= {f"Training.{name}" for name in _RATES if not callable(getattr(training, name))}
    if (constraint := trace_key(training.constraint)) is not None:
        # Only what the constraint's constructor was given is known to be in its attributes.
        free |= {k for k, v in recipe.part("Training.constraint").items() if isinstance(v, float)}
    baked = {key: value for key, value in recipe.values.items() if key not in free}
    return render(baked), constraint, tuple(map(callable, training.rates.values()))
