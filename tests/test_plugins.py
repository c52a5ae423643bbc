"""A study in which the data, a metric, a constraint and both networks are the user's own."""

from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import make_gan, pdf_pages, settings, write

import lipschitz
from lipschitz.commands.export import export
from lipschitz.commands.sample import stored_networks
from lipschitz.networks.saved import KerasFiles

pytestmark = pytest.mark.slow

PLUGIN = """
import gin, keras, numpy as np, lipschitz

@gin.configurable
class Line(lipschitz.DataSource):
    def __init__(self, top: float = 1.0):
        self.top = top

    def load(self):
        return np.linspace([0, 0], [1, self.top], 50)

@gin.configurable
class Height(lipschitz.Metric):
    name, lower_is_better = "height", False

    def __call__(self, real, generated):
        return generated[:, 1].mean()

@gin.configurable
class Logs(lipschitz.Constraint):
    def penalty(self, step):
        step.log("my slope", step.gradient_norm(step.fake))

@gin.configurable
def generator(latent_size, shape, units=3):
    hidden = [keras.layers.Dense(units), keras.layers.Dropout(0.1)]
    return keras.Sequential([*hidden, keras.layers.Dense(2)])
"""
EXPERIMENT = """
import mine
Study.arms = ['a']
Study.seeds = 1
Study.select_by = 'height'
Study.tuning_seeds = 1
Sweep.grid = {'generator.units': [2, 5]}
Training.data = @Line()
Line.top = 1000
Evaluation.metrics = [@Height()]
a/Training.constraint = @Chain()
Chain.constraints = [@Logs(), @BjorckGroupSort(), @R1()]
BjorckGroupSort.iterations = 2
Training.generator = @generator
Training.critic = @KerasFiles()
KerasFiles.critic_path = 'critic.keras'
Training.steps = 2
Training.log_every = 1
Training.batch_size = 4
Training.devices = 'cpu:2'
"""


def save_critic(path):
    layers = [keras.Input([2]), keras.layers.Dense(4, "relu"), keras.layers.Dropout(0.3)]
    model = keras.Sequential([*layers, keras.layers.Dense(1)])
    model.save(path)
    return model


@pytest.mark.thorough
def test_everything_plugs_in_from_another_folder_and_outlives_its_source():
    write("project/mine.py", PLUGIN)
    save_critic("project/critic.keras")
    results = lipschitz.run(write("project/e.gin", EXPERIMENT), out="out", jobs=1)
    tuned, (final,) = results.results.iloc[:2], results.results.iloc[2:].to_dict("records")
    assert (
        final["mine.generator.units"]
        == (tuned.loc[tuned["height"].idxmax(), "mine.generator.units"])
    )
    assert 250 < final["height_floor"] < 750
    assert final["constraint/my slope"] > 0
    assert "my slope" in pdf_pages("out/figures/constraint_logs.pdf")[0]
    assert "median final height" in pdf_pages(results.report)[1]

    Path("project/mine.py").unlink()
    run = results.path / final["run"]
    export(run, Path("c.keras"), "critic")
    points = np.array([[0.2, 300], [0.9, 10]], "float32")
    exported = keras.saving.load_model("c.keras")(points)[:, 0]
    with stored_networks(run) as (gan, space):
        np.testing.assert_allclose(exported, gan.score()(space.to_network(points)), atol=1e-5)


def test_a_saved_network_gets_each_seeds_own_weights_unless_they_are_kept():
    saved = save_critic("c.keras").get_weights()[0]

    def kernel(seed, **options):
        critic = KerasFiles(critic_path=Path("c.keras"), **options)
        return make_gan(
            settings(lipschitz.Constraint(), critic=critic), (2,), seed
        ).critic.get_weights()[0]

    np.testing.assert_array_equal(kernel(1, keep_weights=True), saved)
    np.testing.assert_array_equal(kernel(1), kernel(1))
    assert len({kernel(1).tobytes(), kernel(2).tobytes(), saved.tobytes()}) == 3
    with pytest.raises(lipschitz.InputError, match=r"maps examples of shape \[\(2,\)\]"):
        make_gan(
            settings(lipschitz.Constraint(), critic=KerasFiles(critic_path=Path("c.keras"))), (3,)
        )
