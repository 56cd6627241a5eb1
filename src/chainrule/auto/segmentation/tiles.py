"""Predicting for an image of any size, from tiles that overlap."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ...arrays import Array
from ...network import Network
from ..photos import stretched

STRIDE = 0.75  # of a tile
AT_ONCE = 32  # tiles


def padded(image: Array, size: Sequence[int]) -> Array:
    """Mirrored beyond its bottom and right, if it is smaller than ``size``."""
    lacking = [(0, max(0, least - side)) for least, side in zip(size, image.shape, strict=False)]
    if not np.any(lacking):
        return image
    return np.pad(image, lacking + [(0, 0)] * (image.ndim - 2), "symmetric")


def probabilities(network: Network, image: Array) -> Array:
    """``(height, width, classes)``. A tile counts least at its edges, where it sees least."""
    height, width, classes = network.output_shape
    whole = padded(image, (height, width))
    tops, lefts = _starts(whole.shape[0], height), _starts(whole.shape[1], width)
    windows = [np.s_[top : top + height, left : left + width] for top, left in product(tops, lefts)]
    weight = np.outer(*(np.hanning(side + 2)[1:-1] for side in (height, width)))[..., None]
    sums = np.zeros((*whole.shape[:2], classes), np.float32)
    for start in range(0, len(windows), AT_ONCE):
        some = windows[start : start + AT_ONCE]
        for window, tile in zip(some, network.predict([whole[w] for w in some]), strict=True):
            sums[window] += weight * tile
    sums /= sums.sum(axis=-1, keepdims=True)
    return sums[: image.shape[0], : image.shape[1]]


def _starts(side: int, tile: int) -> list[int]:
    count = 1 + int(np.ceil((side - tile) / (STRIDE * tile)))
    return list(np.linspace(0, side - tile, count).round().astype(int))


def likeliest(chances: Array, size: Sequence[int]) -> Array:
    """The class of each pixel, at ``size``. It is the probabilities that are resized."""
    classes, best = np.zeros(size[:2], np.uint8), np.zeros(size[:2], np.float32)
    for each in range(chances.shape[-1]):
        chance = stretched(chances[..., each], size)
        classes[chance > best] = each
        np.maximum(best, chance, out=best)
    return classes
