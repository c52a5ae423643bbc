"""One test for each use of Keras's private interface, so that a new Keras fails by name."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from lipschitz import keras_adapter
from lipschitz.training.devices import Devices, strategy_for


class OwnCall(keras.Model):
    def call(self, x):
        return x


@pytest.fixture
def model():
    x = keras.Input([3])
    inner = keras.Sequential([layers.Dense(2, name="deep")], name="inner")
    return keras.Model(x, layers.ReLU(name="last")(inner(x)), name="outer")


def test_all_layers(model):
    names = [layer.name for layer in keras_adapter.all_layers(model)]
    assert names[0] == "outer"
    assert {"inner", "deep", "last"} <= set(names)


def test_input_shape(model):
    declared = keras.Sequential([keras.Input([4]), layers.Dense(1)])
    unknown = [keras.Sequential([layers.Dense(1)]), OwnCall()]
    shapes = list(map(keras_adapter.input_shape, [model, declared, *unknown]))
    assert shapes == [(None, 3), (None, 4), None, None]


def test_graph(model):
    assert keras_adapter.graph(model) is model
    assert isinstance(keras_adapter.graph(model.get_layer("inner")), keras.Function)
    assert keras_adapter.graph(OwnCall()) is None


def test_nodes(model):
    first, second = keras_adapter.nodes(model)
    assert (first.operation.name, second.operation.name) == ("inner", "last")
    assert second.input_tensors == first.outputs


def test_run_graph(model):
    assert keras_adapter.run_graph(model, tf.constant(1), lambda _: lambda x, **_: x + 1) == 3


def test_copy_lambda():
    layer = layers.Lambda(lambda x, n: n * x, output_shape=(2,), arguments={"n": 3})
    copy = keras_adapter.copy_lambda(layer, "float64")
    assert (copy.dtype, copy.compute_output_shape((None, 2))) == ("float64", (None, 2))
    assert copy(np.ones((1, 2))).numpy().tolist() == [[3, 3]]


def test_stop_summing_gradients():
    strategy = strategy_for(Devices("cpu", 2))
    with strategy.scope():
        weight, optimizer = keras.Variable(0.0), keras.optimizers.SGD(1.0)
        keras_adapter.stop_summing_gradients(optimizer)
        optimizer.build([weight])
    strategy.run(lambda: optimizer.apply([tf.constant(1.0)], [weight]))
    assert weight.numpy() == -1


def test_clipped_by():
    optimizer = keras.optimizers.SGD(global_clipnorm=1.0)
    clipped = keras_adapter.clipped_by(optimizer, [tf.constant([3.0]), tf.constant([4.0])])
    np.testing.assert_allclose(clipped, [[0.6], [0.8]], rtol=1e-6)


def test_count_update():
    strategy = strategy_for(Devices("cpu", 2))
    with strategy.scope():
        optimizer = keras.optimizers.SGD()
    strategy.run(lambda: keras_adapter.count_update(optimizer))
    counts = strategy.experimental_local_results(optimizer.iterations.value)
    assert [count.numpy() for count in counts] == [1, 1]


def test_as_frozen_weight():
    variable = tf.Variable(1.0)
    weight = keras_adapter.as_frozen_weight(variable)
    weight.assign(2.0)
    assert (variable.numpy(), weight.trainable) == (2, False)


def test_optimized_variables():
    weight, optimizer = keras.Variable(0.0), keras.optimizers.SGD(1.0)
    optimizer.build([weight])
    assert [x is weight for x in keras_adapter.optimized_variables(optimizer)] == [True]


def test_backend_variable():
    weight = keras.Variable(1.0)
    assert keras_adapter.backend_variable(weight) is weight.value
    assert keras_adapter.backend_variable(weight.value) is weight.value


def test_convolutions():
    public = {kind for name, kind in vars(layers).items() if "Conv" in name and "LSTM" not in name}
    assert set(keras_adapter.CONVOLUTIONS) == public
