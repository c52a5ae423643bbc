"""A certified bound on the norm of a convolution, from its kernel's Fourier transform.

With any zero padding, a convolution's matrix is part of that of a circular convolution on a large
enough grid, and a part of a matrix has no larger a norm. The circular one's norm is the largest
singular value of the kernel's transform at any frequency (Sedghi, Gupta and Long 2019).
"""

import math
from collections.abc import Sequence

import numpy as np

_FREQUENCIES_A_TAP = 8  # at most, along an axis. That costs at most 2% of the bound an axis


def norm_bound(kernel: np.ndarray, strides: Sequence[int], positions: Sequence[int]) -> float:
    """Returns a bound that holds for the convolution, and so for its transpose.

    Args:
        kernel: [*taps, inputs, outputs].
        strides: Along each axis of the taps.
        positions: The number of outputs along each of those axes.
    """
    kernel = _strides_as_channels(np.asarray(kernel, np.float64), strides)
    sizes = []
    allowance = 1.0
    for taps, count in zip(kernel.shape[:-2], positions, strict=True):
        size = count + taps - 1
        most = max(_FREQUENCIES_A_TAP * (taps - 1), 1)
        if size > most:
            # Between so many frequencies, a trigonometric polynomial of the degree (taps - 1) / 2
            # can rise by no more than this factor (M. Riesz 1914).
            allowance /= math.cos(math.pi * (taps - 1) / (2 * most))
            size = most
        sizes.append(size)
    spectrum = np.fft.rfftn(kernel, sizes, axes=range(len(sizes)))
    return allowance * max(map(_norm, spectrum.reshape(-1, *kernel.shape[-2:])))


def dilated(kernel: np.ndarray, rates: Sequence[int]) -> np.ndarray:
    """Returns the kernel that does without dilation what `kernel` does with it."""
    taps = [(size - 1) * rate + 1 for size, rate in zip(kernel.shape[:-2], rates, strict=True)]
    spread = np.zeros([*taps, *kernel.shape[-2:]])
    spread[tuple(slice(None, None, rate) for rate in rates)] = kernel
    return spread


def _strides_as_channels(kernel: np.ndarray, strides: Sequence[int]) -> np.ndarray:
    """Returns the kernel of stride 1 that acts on blocks of `strides` inputs, each as one pixel."""
    for axis, stride in enumerate(strides):
        widths = [(0, 0)] * kernel.ndim
        widths[axis] = (0, -kernel.shape[axis] % stride)
        padded = np.pad(kernel, widths)
        phases = [padded.take(range(x, padded.shape[axis], stride), axis) for x in range(stride)]
        kernel = np.concatenate(phases, axis=-2)
    return kernel


def _norm(matrix: np.ndarray) -> float:
    """Goes by the smaller Gram matrix, which is several times as fast as an SVD."""
    if matrix.shape[0] > matrix.shape[1]:
        matrix = matrix.T
    return math.sqrt(max(np.linalg.eigvalsh(matrix @ matrix.conj().T)[-1], 0))
