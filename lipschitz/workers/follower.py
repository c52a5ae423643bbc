"""What a host other than the chief does during a study."""

import contextlib

from lipschitz.config.experiment import Experiment
from lipschitz.study.identity import fingerprint
from lipschitz.study.plan import TUNING
from lipschitz.workers import hosts, traces


def follow(experiment: Experiment) -> None:
    """Takes part in the chief's training steps until the chief is done. Writes nothing."""
    recipes = {
        fingerprint(recipe): recipe
        for arm in experiment.study.arms
        for variant in experiment.variants(arm)
        for recipe in (variant.recipe, experiment.recipe(arm, variant.varied | TUNING))
    }
    with contextlib.ExitStack() as run:
        while True:
            match hosts.listen():
                case ["prepare", name], _:
                    run.close()
                    training, _ = run.enter_context(recipes[name].applied())
                    run.enter_context(hosts.watching(recipes[name].devices))
                    trainer = traces.trainer(recipes[name], training)
                case ["restore"], state:
                    trainer.restore(state)
                    trainer.compile()
                case ["advance", limit], _:
                    trainer.advance(limit)
                case _:
                    return
