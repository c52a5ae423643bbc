"""Compares ways of keeping a Wasserstein GAN's critic Lipschitz.

The names below are the whole public interface. Each is imported on first use, so that reading a
study, or asking for help, does not start TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from lipschitz import runtime

if TYPE_CHECKING:
    from lipschitz.checks.own_constraint import check_constraint as check_constraint
    from lipschitz.checks.own_step.interface import audit_model as audit_model
    from lipschitz.checks.own_step.interface import audit_step as audit_step
    from lipschitz.commands.run import run as run
    from lipschitz.constraints.base import Constraint as Constraint
    from lipschitz.constraints.base import Step as Step
    from lipschitz.constraints.base import Update as Update
    from lipschitz.constraints.clipping import WeightClipping as WeightClipping
    from lipschitz.constraints.penalties import GradientPenalty as GradientPenalty
    from lipschitz.constraints.penalties import OneSidedGradientPenalty as OneSidedGradientPenalty
    from lipschitz.data.base import DataSource as DataSource
    from lipschitz.errors import InputError as InputError
    from lipschitz.evaluation.bracket import bracket as bracket
    from lipschitz.evaluation.metric import Metric as Metric
    from lipschitz.evaluation.score import score as score
    from lipschitz.store.results import load as load

_LIGHT = {
    **dict.fromkeys(["audit_model", "audit_step"], "checks.own_step.interface"),
    "DataSource": "data.base",
    "InputError": "errors",
    "load": "store.results",
    "Metric": "evaluation.metric",
    "score": "evaluation.score",
}
_WITH_TENSORFLOW = {
    **dict.fromkeys(["Constraint", "Step", "Update"], "constraints.base"),
    **dict.fromkeys(["GradientPenalty", "OneSidedGradientPenalty"], "constraints.penalties"),
    "WeightClipping": "constraints.clipping",
    "bracket": "evaluation.bracket",
    "check_constraint": "checks.own_constraint",
    "run": "commands.run",
}
__all__ = sorted(_LIGHT | _WITH_TENSORFLOW)


def __getattr__(name: str) -> Any:
    if name in _WITH_TENSORFLOW:
        runtime.import_tensorflow()
    if module := (_LIGHT | _WITH_TENSORFLOW).get(name):
        return getattr(importlib.import_module(f"lipschitz.{module}"), name)
    raise AttributeError(f"module 'lipschitz' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
