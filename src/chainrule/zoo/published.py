"""Layers that take their sizes and their values from a publisher's tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..nn.layers import BatchNorm, Conv2D, Dense, LayerNorm, Rescale
from .pieces import Piece

IMAGENET_MEAN, IMAGENET_SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SEEN = 320  # samples behind batch norm's statistics, so that training moves them only slowly


def standardise(channels: int, black: float = 0, white: float = 255) -> list[Piece]:
    """From grey or RGB pixels to the three channels that networks trained on ImageNet take."""
    K = np.diag(1 / IMAGENET_SPREAD) if channels == 3 else 1 / IMAGENET_SPREAD
    return [
        Piece(Rescale(1 / (white - black), (0 - black) / (white - black))),
        Piece(Conv2D(3, 1), [K.reshape(3, 1, 1, channels), -IMAGENET_MEAN / IMAGENET_SPREAD]),
    ]


@dataclass(frozen=True)
class Published:
    """``tensors`` have PyTorch's names and order of axes."""

    tensors: Mapping[str, Array]

    def conv(self, name: str, scale: str | None = None, **options: Any) -> Piece:
        """A linear layer becomes a 1×1 convolution. ``scale`` names a factor for each filter."""
        values = self._values(name)
        if scale:
            values = [(value.T * self.tensors[scale]).T for value in values]
        K, *bias = values
        K = K[:, None, None] if K.ndim == 2 else np.moveaxis(K, 1, -1)
        return Piece(Conv2D(len(K), K.shape[1], bias=bool(bias), **options), [K, *bias])

    def dense(self, name: str) -> Piece:
        W, b = self._values(name)
        return Piece(Dense(len(W)), [W, b])

    def batch_norm(self, name: str) -> Piece:
        return Piece(BatchNorm(), [*self._values(name), SEEN])

    def layer_norm(self, name: str, epsilon: float) -> Piece:
        return Piece(LayerNorm(epsilon), self._values(name))

    def _values(self, name: str) -> list[Array]:
        keys = (f"{name}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return [self.tensors[key] for key in keys if key in self.tensors]
