"""TensorFlow may run two operations in either order, unless its optimized graph links them."""

import graphlib

import pytest
import tensorflow as tf
from helpers import trainer
from tensorflow.python.eager import context

from lipschitz import Constraint
from lipschitz.training.aggregation import shard

pytestmark = pytest.mark.slow


class SquaredScores(Constraint):
    """With it, the last kernel's gradient needs only one of the two passes through that kernel."""

    def penalty(self, step):
        return tf.square(step.critic(step.real))


def optimized_graph(function):
    context.enable_run_metadata()
    try:
        tf.function(function, autograph=False)()
        graphs = [x.post_optimization_graph for x in context.export_run_metadata().function_graphs]
    finally:
        context.disable_run_metadata()
    return max(graphs, key=lambda graph: len(graph.node))


@pytest.mark.optimized
@pytest.mark.parametrize("replicas", [1, 2])
def test_no_read_of_a_variable_races_with_its_update(replicas):
    run = trainer(SquaredScores(), replicas=replicas)
    batch = run.next_batch()
    nodes = optimized_graph(
        lambda: run.strategy.run(run.update_critic, (shard(run.strategy, batch), 0))
    ).node

    inputs = {node.name: [x.lstrip("^").split(":")[0] for x in node.input] for node in nodes}
    earlier = {}
    for name in graphlib.TopologicalSorter(inputs).static_order():
        earlier[name] = set(inputs[name]).union(*(earlier[x] for x in inputs[name]))
    reads = [node.name for node in nodes if node.op == "ReadVariableOp"]
    writes = [node.name for node in nodes if node.op.startswith("Assign")]
    pairs = [(r, w) for r in reads for w in writes if inputs[r][0] == inputs[w][0]]

    assert len(pairs) >= 2 * replicas * len(run.gan.critic.weights)
    assert [(r, w) for r, w in pairs if r not in earlier[w] and w not in earlier[r]] == []
