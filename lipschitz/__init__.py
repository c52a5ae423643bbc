"""Compares ways of keeping a Wasserstein GAN's critic Lipschitz.

The names below are the whole public interface. Each is imported on first use, so that reading a
study, or asking for help, does not start TensorFlow.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from lipschitz import redefinition, runtime

if TYPE_CHECKING:
    from lipschitz.api import compare as compare
    from lipschitz.api import load as load
    from lipschitz.api import report as report
    from lipschitz.api import run as run
    from lipschitz.augmentation.base import Augmentation as Augmentation
    from lipschitz.augmentation.images import Ada as Ada
    from lipschitz.augmentation.images import DiffAugment as DiffAugment
    from lipschitz.checks.own_constraint import check_constraint as check_constraint
    from lipschitz.checks.own_step.interface import audit_model as audit_model
    from lipschitz.checks.own_step.interface import audit_step as audit_step
    from lipschitz.constraints.almost_orthogonal import AlmostOrthogonal as AlmostOrthogonal
    from lipschitz.constraints.base import Constraint as Constraint
    from lipschitz.constraints.base import GeneratorStep as GeneratorStep
    from lipschitz.constraints.base import Step as Step
    from lipschitz.constraints.base import Update as Update
    from lipschitz.constraints.bjorck import BjorckGroupSort as BjorckGroupSort
    from lipschitz.constraints.chain import Chain as Chain
    from lipschitz.constraints.clipping import WeightClipping as WeightClipping
    from lipschitz.constraints.gradient_normalization import (
        GradientNormalization as GradientNormalization,
    )
    from lipschitz.constraints.penalties import AdaptiveGradientPenalty as AdaptiveGradientPenalty
    from lipschitz.constraints.penalties import Dragan as Dragan
    from lipschitz.constraints.penalties import GradientPenalty as GradientPenalty
    from lipschitz.constraints.penalties import MaxGradientPenalty as MaxGradientPenalty
    from lipschitz.constraints.penalties import OneSidedGradientPenalty as OneSidedGradientPenalty
    from lipschitz.constraints.regularizers import BalancedConsistency as BalancedConsistency
    from lipschitz.constraints.regularizers import LeCam as LeCam
    from lipschitz.constraints.spectral import SpectralNormalization as SpectralNormalization
    from lipschitz.constraints.zero_centred import R1 as R1
    from lipschitz.constraints.zero_centred import R1R2 as R1R2
    from lipschitz.constraints.zero_centred import R2 as R2
    from lipschitz.data.base import DataSource as DataSource
    from lipschitz.errors import InputError as InputError
    from lipschitz.evaluation.bracket.interface import bracket as bracket
    from lipschitz.evaluation.metric import Metric as Metric
    from lipschitz.evaluation.score import score as score
    from lipschitz.own_loop.constrained import constrain as constrain
    from lipschitz.training.losses import Hinge as Hinge
    from lipschitz.training.losses import Loss as Loss
    from lipschitz.training.losses import NonSaturating as NonSaturating
    from lipschitz.training.losses import Relativistic as Relativistic
    from lipschitz.training.losses import Wasserstein as Wasserstein

_LIGHT = {
    **dict.fromkeys(["audit_model", "audit_step"], "checks.own_step.interface"),
    "DataSource": "data.base",
    "InputError": "errors",
    **dict.fromkeys(["compare", "load", "report", "run"], "api"),
    "Metric": "evaluation.metric",
    "score": "evaluation.score",
}
_WITH_TENSORFLOW = {
    **dict.fromkeys(["Constraint", "GeneratorStep", "Step", "Update"], "constraints.base"),
    **dict.fromkeys(["GradientPenalty", "OneSidedGradientPenalty"], "constraints.penalties"),
    "WeightClipping": "constraints.clipping",
    **dict.fromkeys(["AdaptiveGradientPenalty", "Dragan"], "constraints.penalties"),
    **dict.fromkeys(["R1", "R1R2", "R2"], "constraints.zero_centred"),
    "SpectralNormalization": "constraints.spectral",
    "BjorckGroupSort": "constraints.bjorck",
    "AlmostOrthogonal": "constraints.almost_orthogonal",
    "GradientNormalization": "constraints.gradient_normalization",
    "MaxGradientPenalty": "constraints.penalties",
    **dict.fromkeys(["BalancedConsistency", "LeCam"], "constraints.regularizers"),
    "Augmentation": "augmentation.base",
    **dict.fromkeys(["Ada", "DiffAugment"], "augmentation.images"),
    "Chain": "constraints.chain",
    "constrain": "own_loop.constrained",
    "bracket": "evaluation.bracket.interface",
    "check_constraint": "checks.own_constraint",
    **dict.fromkeys(["Loss", "Wasserstein"], "training.losses"),
    **dict.fromkeys(["Hinge", "NonSaturating", "Relativistic"], "training.losses"),
}
__all__ = sorted(_LIGHT | _WITH_TENSORFLOW)

if "IPython" in sys.modules:
    redefinition.allow()


def __getattr__(name: str) -> Any:
    if name in _WITH_TENSORFLOW:
        runtime.import_tensorflow()
    if name in (*_WITH_TENSORFLOW, "DataSource", "Metric"):  # a class is about to be defined
        redefinition.allow()
    if module := (_LIGHT | _WITH_TENSORFLOW).get(name):
        return getattr(importlib.import_module(f"lipschitz.{module}"), name)
    raise AttributeError(f"module 'lipschitz' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
