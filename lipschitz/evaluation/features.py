"""Networks in whose features images are compared."""

import abc
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lipschitz.errors import InputError, suggestion

_CHANNELS = (32, 64, 64)
_LARGEST_SIDE = 64


class Activations(NamedTuple):
    """Features, [batch, ...], and a classifier's logits, [batch, classes], if there is one."""

    features: np.ndarray
    logits: np.ndarray | None = None


Extractor = Callable[[np.ndarray], Activations]


class Features(abc.ABC):
    """What `Evaluation.features` is bound to.

    Attributes:
        is_costly: Whether its measures are taken only at the end of confirming runs.
    """

    is_costly = False

    @abc.abstractmethod
    def load(self, shape: tuple[int, ...]) -> Extractor:
        """Returns a function of images in [-1, 1], [batch, *shape]."""

    @property
    def description(self) -> str:
        """The network's name in a report."""
        return type(self).__name__


class RandomFeatures(Features):
    """Three untrained convolutions, averaged over each quarter of the image: 256 features.

    A tiny image gets fewer, two for each of its values. The weights come from a fixed seed, so they
    need no download and are the same for every run.
    """

    @property
    def description(self) -> str:
        return "a fixed, untrained convolutional network (RandomFeatures)"

    def load(self, shape: tuple[int, ...]) -> Extractor:
        channels = (*_CHANNELS[:-1], min(_CHANNELS[-1], math.ceil(math.prod(shape) / 2)))
        random, sizes = np.random.RandomState(0), (shape[2], *channels)
        kernels = [
            random.normal(0, np.sqrt(2 / (9 * fan_in)), (3, 3, fan_in, fan_out)).astype(np.float32)
            for fan_in, fan_out in zip(sizes, channels, strict=False)
        ]

        def extract(images: np.ndarray) -> Activations:
            x = tf.constant(images, tf.float32)
            if (shrinkage := _LARGEST_SIDE / max(shape[:2])) < 1:
                x = tf.image.resize(x, [max(round(n * shrinkage), 1) for n in shape[:2]], "area")
            for kernel in kernels:
                x = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"))
                x = tf.nn.avg_pool2d(x, 2, 2, "SAME") if min(x.shape[1:3]) > 4 else x
            return Activations(tf.image.resize(x, [2, 2], "area").numpy())

        return extract


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFeatures(Features):
    """A network of your own. Images are resized to its input, and grey is repeated for colour.

    Attributes:
        path: A .keras file, or a SavedModel's folder, such as TF-GAN's Inception.
        features: The Keras layer or the SavedModel output that gives the features. By default it is
            "pool_3" if there is one, and else the only output.
        logits: The one that gives the classifier score. By default it is "logits", if there is one.
        black: The value that the network expects for black.
        white: And for white.
    """

    path: Path
    features: str | None = None
    logits: str | None = None
    black: float = -1.0
    white: float = 1.0

    @property
    def description(self) -> str:
        return f"the network in {Path(self.path).name}"

    def load(self, shape: tuple[int, ...]) -> Extractor:
        path = Path(self.path)
        if not (path / "saved_model.pb").exists() and not (
            path.is_file() and path.suffix == ".keras"
        ):
            raise InputError(
                f"{path} is neither a .keras file nor a SavedModel's folder.", "ModelFeatures.path"
            )
        call, (height, width, channels) = (
            self._saved_model(shape) if path.is_dir() else self._keras()
        )
        if channels not in (None, shape[2]) and {channels, shape[2]} != {1, 3}:
            raise InputError(f"{path} takes {channels} channels, and the images have {shape[2]}.")

        def extract(images: np.ndarray) -> Activations:
            x = tf.image.resize(images, [height or shape[0], width or shape[1]])
            if channels not in (None, shape[2]):
                x = tf.image.grayscale_to_rgb(x) if channels == 3 else tf.image.rgb_to_grayscale(x)
            outputs = call(self.black + (x + 1) / 2 * (self.white - self.black))
            return Activations(*(output.numpy() for output in outputs))

        return extract

    def _keras(self) -> tuple[Callable, tuple]:
        model = keras.saving.load_model(self.path, compile=False)
        outputs = {layer.name: layer.output for layer in model.layers}
        last = model.outputs[0] if len(model.outputs) == 1 else None
        only = next((name for name, output in outputs.items() if output is last), None)
        probe = keras.Model(model.inputs[0], [outputs[name] for name in self._names(outputs, only)])
        return lambda x: keras.tree.flatten(probe(x, training=False)), model.inputs[0].shape[1:]

    def _saved_model(self, shape: tuple[int, ...]) -> tuple[Callable, tuple]:
        model = tf.saved_model.load(str(self.path))
        function = model.signatures.get("serving_default") or model.signatures.get("default")
        if function is not None:
            outputs, spec = function.structured_outputs, function.inputs[0].shape
            takes = tuple(spec[1:]) if spec.rank else (None,) * 3
        elif callable(model):  # as TF-GAN's Inception is
            function = functools.partial(_named_outputs, model)
            takes, outputs = self._try_sizes(function, shape)
        else:
            raise InputError(
                f"{self.path} has no default signature, and cannot be called.", "ModelFeatures.path"
            )
        names = self._names(outputs, next(iter(outputs)) if len(outputs) == 1 else None)
        if "pool_3" in outputs:  # TF-GAN's Inception leaves the resizing to its caller
            declared = takes if function in model.signatures.values() else (None,) * 3
            takes = (declared[0] or 299, declared[1] or 299, declared[2] or 3)

        def call(x: tf.Tensor, _owner: object = model) -> list[tf.Tensor]:  # it holds the variables
            return list(map(function(x).get, names))

        return call, takes

    def _try_sizes(self, function: Callable, shape: tuple[int, ...]) -> tuple[tuple, dict]:
        """Returns the shape that a model with no signature takes, and its outputs for one image."""
        for takes in (shape, (*shape[:2], 3), (299, 299, 3), (224, 224, 3)):
            with contextlib.suppress(ValueError, TypeError, tf.errors.OpError):
                return takes, function(tf.zeros([1, *takes]))
        raise InputError(
            f"{self.path} takes neither the images' own shape nor colour images of side 299 or "
            "224. Save it with a signature.",
            "ModelFeatures.path",
        )

    def _names(self, outputs: dict, only: str | None) -> list[str]:
        features = self.features or ("pool_3" if "pool_3" in outputs else only) or ""
        logits = self.logits or ("logits" if "logits" in outputs else None)
        for setting, name in (("features", features), ("logits", logits)):
            if name is not None and name not in outputs:
                raise InputError(
                    f"{self.path} has no output {name!r} for ModelFeatures.{setting}. "
                    + suggestion(name, outputs),
                    f"ModelFeatures.{setting}",
                )
        return [features, logits] if logits else [features]


def _named_outputs(model: Callable, images: tf.Tensor) -> dict[str, tf.Tensor]:
    outputs = model(images)
    return outputs if isinstance(outputs, dict) else {"output": outputs}
