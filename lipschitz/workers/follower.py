"""What a host other than the chief does during a study."""

import contextlib

from lipschitz.config.variant import Variant
from lipschitz.workers import hosts
from lipschitz.workers.worker import Worker


def follow(worker: Worker, variants: list[Variant]) -> None:
    """Takes part in the chief's training steps until the chief is done. Writes nothing."""
    with contextlib.ExitStack() as run:
        while True:
            match hosts.listen():
                case ["prepare", number, swept], _:
                    run.close()
                    settings = variants[number].moved(swept).settings
                    training, _ = run.enter_context(settings.applied())
                    run.enter_context(hosts.watching(settings.devices))
                    trainer = worker.trainer(settings, training)
                case ["restore"], state:
                    trainer.restore(state)
                    trainer.compile()
                case ["advance", limit], _:
                    trainer.advance(limit)
                case _:
                    return
