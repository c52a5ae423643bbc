"""DINOv2 from a folder, with small random weights. against_transformers.py has the real model."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, settings_of, write
from safetensors.numpy import save_file

from lipschitz import InputError
from lipschitz.evaluation.dinov2 import cubic_resizing
from lipschitz.evaluation.pretrained import Pretrained


def save_model(folder, **changes):
    config = {"model_type": "dinov2", "patch_size": 2, "hidden_size": 4, "layer_norm_eps": 1e-6}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2} | changes
    write(Path(folder, "config.json"), json.dumps(config))
    block, patches = "encoder.layer.0", "embeddings.patch_embeddings.projection"
    shapes = {"embeddings.cls_token": (1, 1, 4), "embeddings.position_embeddings": (1, 10, 4)}
    shapes |= {f"{block}.layer_scale{n}.lambda1": (4,) for n in (1, 2)}
    dense = [f"attention.attention.{x}" for x in ("query", "key", "value")]
    dense += ["attention.output.dense", "mlp.fc1", "mlp.fc2"]
    kernels = {f"{block}.{name}": (4, 4) for name in dense} | {patches: (4, 3, 2, 2)}
    kernels |= dict.fromkeys([f"{block}.norm1", f"{block}.norm2", "layernorm"], (4,))
    for name, shape in kernels.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": (4,)}
    random = np.random.RandomState(0)
    weights = {name: random.normal(size=shape).astype("f4") for name, shape in shapes.items()}
    save_file(weights, Path(folder, "model.safetensors"))


def test_the_cubic_kernel_has_pytorchs_weights():
    np.testing.assert_array_equal(cubic_resizing(5, 5), np.eye(5))
    # Halfway between two pixels, a = -0.75 gives -3/32, 19/32, 19/32 and -3/32.
    np.testing.assert_allclose(
        32 * cubic_resizing(6, 3)[:2], [[16, 19, -3, 0, 0, 0], [0, -3, 19, 19, -3, 0]]
    )


def test_a_folder_beside_the_gin_file_gives_features_that_are_costly(experiment_at):
    save_model("project/model")
    text = TINY.replace("eight_gaussians", "digits")
    text += "Evaluation.features = @Pretrained()\nPretrained.name = 'model'\nPretrained.size = 4\n"
    experiment = experiment_at(write("project/e.gin", text))
    assert settings_of(experiment, "gp").files == [Path("project/model").absolute()]
    scorer = experiment.scorers(experiment.variants[0])["frechet_distance"]
    assert all(measure.costly for measure in scorer.measures)
    same, other = (scorer.compare(x)["frechet_distance"] for x in (scorer.real, -scorer.real))
    assert abs(same) < 1e-5 < 1e-3 < other
    assert scorer.features().name == "the pretrained model, at 4 pixels"


def test_what_goes_wrong_is_named(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    save_model("good")
    save_model("other", model_type="vit")
    for features, message in [
        (Pretrained(), "could not be fetched.*hf download facebook/dinov2-small config.json"),
        (Pretrained(name="facebook/dinov2-base"), "also bind Pretrained.revision"),
        (Pretrained(name=Path("other")), "it is a vit of another design"),
        (Pretrained(name=Path("good"), size=5), "Use a multiple of 2"),
    ]:
        with pytest.raises(InputError, match=message):
            features.load((8, 8, 1))
