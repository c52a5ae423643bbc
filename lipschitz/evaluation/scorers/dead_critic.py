"""Whether the critic still gives a generator anything to follow."""

from lipschitz.evaluation.networks import Networks
from lipschitz.evaluation.scorer import Scorer
from lipschitz.measures import share
from lipschitz.store.records import DEAD_SLOPE


class DeadCritic(Scorer):
    """The share of real, generated and interpolated points where the gradient has vanished."""

    measures = (
        share(
            "dead_critic_share",
            "dead share of the critic",
            ranks=False,
            meaning="The share of probed points at which the critic's gradient has vanished.",
        ),
    )
    shows_failure = True

    def __call__(self, networks: Networks) -> dict[str, float]:
        return {"dead_critic_share": (networks.probe_slopes() <= DEAD_SLOPE).mean()}
