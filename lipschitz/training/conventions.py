"""Other ways to aggregate over R replicas with a global batch of B, nearly all of them wrong.

Each is a real variant of the trainer's step, for `Training.aggregation`. A class's docstring is
quoted in reports.
"""

from collections.abc import Mapping

import tensorflow as tf

from lipschitz.training.aggregation import Aggregation, replica_count


class MeanMetric(Aggregation):
    """Sum / B, into a mean metric."""

    faulty = True

    def logs(self, shares: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        factor = replica_count() if self.multiplies_logs else 1
        totals = super().logs({name: factor * share for name, share in shares.items()})
        return {name: total / replica_count() for name, total in totals.items()}


class ScaledMeanMetric(MeanMetric):
    """Sum / B, times R into a mean metric."""

    faulty = False  # this is what TensorFlow's TPU guide does
    multiplies_logs = True


class ScaledSum(Aggregation):
    """Sum / B, times R, reduced by SUM."""

    faulty = True
    multiplies_logs = True

    def logs(self, shares: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return super().logs({name: replica_count() * share for name, share in shares.items()})


class LocalMean(MeanMetric):
    """Local mean, into a mean metric."""

    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values)


class ScaledLocalMean(LocalMean):
    """Local mean, times R into a mean metric."""

    multiplies_logs = True


class LocalMeanOverBatch(ScaledLocalMean):
    """Local mean / B, times R into a mean metric."""

    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values) / (values.shape[0] * replica_count())


class PenaltyLocalMean(Aggregation):
    """Wasserstein term as sum / B, penalty as a local mean."""

    faulty = True

    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values) if term == "penalty" else super().share(term, values)


class SharedNoise(Aggregation):
    """The same noise on every replica."""

    faulty = True

    def first_position(self, count: int) -> int:
        return 0


class LocalBatchNorm(Aggregation):
    """Batch norm within each replica."""

    faulty = True
    synchronizes_batch_norm = False


CONVENTIONS: tuple[type[Aggregation], ...] = (
    Aggregation,
    ScaledMeanMetric,
    MeanMetric,
    ScaledSum,
    LocalMean,
    ScaledLocalMean,
    LocalMeanOverBatch,
    PenaltyLocalMean,
    SharedNoise,
    LocalBatchNorm,
)


def describe(kind: type[Aggregation]) -> str:
    """Returns what each replica does under a convention, as a phrase."""
    text = (kind.__doc__ or kind.__name__).partition("\n")[0].rstrip(".")
    return text if text.startswith("Wasserstein") else text[:1].lower() + text[1:]
