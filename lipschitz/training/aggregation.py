"""The one place where values are combined across examples and replicas."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf


def replica_count() -> int:
    """Returns the number of replicas that run the calling function."""
    return tf.distribute.get_replica_context().num_replicas_in_sync


def shard(strategy: tf.distribute.Strategy, batch: Any) -> Any:
    """Deals a global batch, which is a tensor or a structure of tensors, out to the replicas."""

    def deal(tensor: tf.Tensor) -> tf.distribute.DistributedValues:
        shards = tf.split(tensor, strategy.num_replicas_in_sync)
        return strategy.experimental_distribute_values_from_function(
            lambda replica: shards[replica.replica_id_in_sync_group]
        )

    return tf.nest.map_structure(deal, batch)


def sum_over_replicas(values: Any) -> Any:
    """Returns, on every replica, the sum over replicas of a tensor or a structure of tensors."""
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, values)


def gathered(values: tf.Tensor) -> tf.Tensor:
    """Returns, on every replica, all replicas' values of one shape: [replicas, ...]."""
    context = tf.distribute.get_replica_context()
    is_own = tf.range(context.num_replicas_in_sync) == context.replica_id_in_sync_group
    is_own = tf.reshape(is_own, [-1] + [1] * len(values.shape))
    return sum_over_replicas(tf.where(is_own, values, tf.zeros_like(values)))


def global_mean(values: tf.Tensor) -> tf.Tensor:
    """Returns the mean over the first axis and all replicas, with its gradient."""
    # In a user's loop, a short last batch can leave a replica with no example at all.
    count = tf.cast(tf.shape(values)[0], values.dtype)
    return sum_over_replicas(tf.reduce_sum(values, axis=0)) / sum_over_replicas(count)


def global_max(values: tf.Tensor) -> tf.Tensor:
    """Returns the maximum over the first axis and all replicas, with its gradient."""
    lowest = tf.fill([1, *values.shape[1:]], tf.constant(values.dtype.min, values.dtype))
    return _first_max(gathered(_first_max(tf.concat([values, lowest], 0))))


def _first_max(values: tf.Tensor) -> tf.Tensor:
    """`tf.reduce_max` shares the gradient among ties, in a way that depends on the replicas."""
    chosen = tf.one_hot(tf.argmax(values), tf.shape(values)[0], axis=0, dtype=values.dtype)
    return tf.reduce_sum(values * chosen, axis=0)


def once(action: Callable[[Any], object], values: Any = None) -> None:
    """Calls `action(values)` once for all replicas, each of which must hold the same values."""

    def merged(strategy: tf.distribute.Strategy, copies: Any) -> None:
        action(strategy.experimental_local_results(copies)[0])

    tf.distribute.get_replica_context().merge_call(merged, args=(values,))


class Aggregation:
    """Sum / B, reduced by SUM.

    Each replica sums a term over its examples and divides by the global batch size B. These shares,
    and their gradients, add up to the true mean and its gradient. The conventions in
    conventions.py each change one method or attribute of this class.
    """

    faulty = False
    multiplies_logs = False  # by the number of replicas
    synchronizes_batch_norm = True

    def first_position(self, count: int) -> tf.Tensor | int:
        """Returns where this replica's `count` examples start in the global batch."""
        return tf.distribute.get_replica_context().replica_id_in_sync_group * count

    def share(self, term: str, values: tf.Tensor) -> tf.Tensor:
        """Returns this replica's share of the global mean of a term, from its values, [batch]."""
        return tf.reduce_sum(values) / (values.shape[0] * replica_count())

    def gradients(self, shares: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the gradient of the global loss, from that of this replica's share."""
        return sum_over_replicas(list(shares))

    def logs(self, shares: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns the values to log, from this replica's shares."""
        totals = sum_over_replicas(tf.stack(list(shares.values())))
        return dict(zip(shares, tf.unstack(totals), strict=True))
