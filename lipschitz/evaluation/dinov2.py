"""DINOv2's forward pass (Oquab et al. 2024), from weights as Hugging Face's models hold them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

_CUBIC = -0.75  # PyTorch's kernel, with which the position embeddings are meant to be resized


class Dinov2:
    """A vision transformer, for images of one size.

    Args:
        config: The content of config.json.
        weights: That of model.safetensors.
        size: The images' side, a multiple of the patch size.
    """

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], size: int
    ) -> None:
        self._config = config
        self._weights = {name: tf.constant(x, tf.float32) for name, x in weights.items()}
        positions = np.asarray(weights["embeddings.position_embeddings"][0], np.float64)
        side = math.isqrt(len(positions) - 1)
        resize = cubic_resizing(side, size // config["patch_size"])
        grid = positions[1:].reshape(side, side, -1)
        grid = np.einsum("ay,bx,yxd->abd", resize, resize, grid, optimize=True)
        self._positions = tf.constant(np.vstack([positions[:1], *grid]), tf.float32)

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        """Returns the class token of each of some normalised images, [batch, size, size, 3]."""
        weights, batch, width = self._weights, len(pixels), self._config["hidden_size"]
        kernel = tf.transpose(
            weights["embeddings.patch_embeddings.projection.weight"], [2, 3, 1, 0]
        )
        patches = tf.nn.conv2d(pixels, kernel, self._config["patch_size"], "VALID")
        patches += weights["embeddings.patch_embeddings.projection.bias"]
        token = tf.tile(weights["embeddings.cls_token"], [batch, 1, 1])
        x = tf.concat([token, tf.reshape(patches, [batch, -1, width])], axis=1) + self._positions
        for number in range(self._config["num_hidden_layers"]):
            block = f"encoder.layer.{number}"
            attended = self._attention(self._norm(x, f"{block}.norm1"), f"{block}.attention")
            x += weights[f"{block}.layer_scale1.lambda1"] * attended
            hidden = tf.nn.gelu(self._dense(self._norm(x, f"{block}.norm2"), f"{block}.mlp.fc1"))
            x += weights[f"{block}.layer_scale2.lambda1"] * self._dense(hidden, f"{block}.mlp.fc2")
        return self._norm(x[:, 0], "layernorm")

    def _attention(self, x: tf.Tensor, name: str) -> tf.Tensor:
        def by_head(part: str) -> tf.Tensor:
            values = self._dense(x, f"{name}.attention.{part}")
            heads = tf.reshape(values, [*x.shape[:2], self._config["num_attention_heads"], -1])
            return tf.transpose(heads, [0, 2, 1, 3])

        query, key, value = map(by_head, ("query", "key", "value"))
        shares = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / math.sqrt(key.shape[-1]))
        mixed = tf.reshape(tf.transpose(shares @ value, [0, 2, 1, 3]), x.shape)
        return self._dense(mixed, f"{name}.output.dense")

    def _dense(self, x: tf.Tensor, name: str) -> tf.Tensor:
        rows = tf.reshape(x, [-1, x.shape[-1]])
        products = tf.matmul(rows, self._weights[f"{name}.weight"], transpose_b=True)
        return tf.reshape(products + self._weights[f"{name}.bias"], [*x.shape[:-1], -1])

    def _norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        normal = (x - mean) * tf.math.rsqrt(variance + self._config["layer_norm_eps"])
        return normal * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def cubic_resizing(old: int, new: int) -> np.ndarray:
    """Returns the matrix, [new, old], that resizes a row at pixels' centres, with clamped edges."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, np.newaxis] + np.arange(-1, 3)
    gap = np.abs(centres[:, np.newaxis] - taps)
    near = ((_CUBIC + 2) * gap - (_CUBIC + 3)) * gap**2 + 1
    far = _CUBIC * (((gap - 5) * gap + 8) * gap - 4)
    matrix = np.zeros((new, old))
    places = np.arange(new)[:, np.newaxis], taps.clip(0, old - 1).astype(int)
    np.add.at(matrix, places, np.where(gap <= 1, near, far))
    return matrix
