"""Features from a pretrained DINOv2, on the Hugging Face hub or in a folder."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import tensorflow as tf

from lipschitz.errors import InputError, require_at_least
from lipschitz.evaluation.dinov2 import Dinov2
from lipschitz.evaluation.features import Activations, Extractor, Features

_DEFAULT = "facebook/dinov2-small"
_DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILES = ("config.json", "model.safetensors")
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
_AT_ONCE = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pretrained(Features):
    """DINOv2's class token, which Stein et al. (2023) found to judge images much as people do.

    Attributes:
        name: A model on the hub, or a folder with its config.json and model.safetensors.
        revision: The commit of a model on the hub. The default model has one pinned.
        size: The side to which images are resized, a multiple of 14. Half of it is 4 times as fast.
    """

    name: str | Path = _DEFAULT
    revision: str | None = None
    size: int = 224

    is_costly = True

    def __post_init__(self) -> None:
        require_at_least(1, self, "size")

    @property
    def description(self) -> str:
        name = self.name.name if isinstance(self.name, Path) else self.name
        return f"the pretrained {name}, at {self.size} pixels"

    def network(self) -> Dinov2:
        """Returns the model, and fetches it if need be."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        config_path, weights_path = map(self._file, _FILES)
        try:
            config = json.loads(config_path.read_bytes())
            if config["model_type"] != "dinov2" or config.get("use_swiglu_ffn"):
                raise ValueError(f"it is a {config['model_type']} of another design")
            patch, network = (
                config["patch_size"],
                Dinov2(config, load_file(weights_path), self.size),
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise InputError(
                f"{self.name} is no small, base or large DINOv2 that can be read ({error}).",
                "Pretrained.name",
            ) from None
        if self.size % patch:
            raise InputError(
                f"Pretrained.size cannot be {self.size}. Use a multiple of {patch}.",
                "Pretrained.size",
            )
        return network

    def load(self, shape: tuple[int, ...]) -> Extractor:
        if shape[2] not in (1, 3):
            raise InputError(
                f"DINOv2 takes grey or colour images, and these have {shape[2]} channels."
            )
        network = self.network()

        def features(images: np.ndarray) -> np.ndarray:
            resized = tf.image.resize((images + 1) / 2, [self.size] * 2, "bicubic", antialias=True)
            return network((tf.clip_by_value(resized, 0, 1) - _MEAN) / _DEVIATION).numpy()

        def extract(images: np.ndarray) -> Activations:
            starts = range(0, len(images), _AT_ONCE)
            return Activations(np.concatenate([features(images[n : n + _AT_ONCE]) for n in starts]))

        return extract

    def _file(self, name: str) -> Path:
        if isinstance(self.name, Path):
            return self.name / name
        import huggingface_hub

        if not (
            revision := self.revision or (_DEFAULT_REVISION if self.name == _DEFAULT else None)
        ):
            raise InputError(
                f"{self.name} is no folder. For a model on the hub, also bind Pretrained.revision "
                "to a commit, so that the scores cannot change.",
                "Pretrained.name",
            )
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, name, revision=revision))
        except Exception as error:  # the hub's client lets its HTTP library's errors through
            raise InputError(
                f"{self.name} could not be fetched ({type(error).__name__}). On a machine with a "
                f"network, run: hf download {self.name} {' '.join(_FILES)} --revision {revision} "
                "--local-dir dinov2. Then copy that folder here, and bind Pretrained.name = "
                "'dinov2'.",
                "Pretrained.name",
            ) from None
