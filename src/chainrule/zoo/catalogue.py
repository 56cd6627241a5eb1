"""The pretrained networks, by name."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from safetensors import SafetensorError
from safetensors.numpy import load_file

from ..io import ModelFileError
from ..network import Network
from ..nn.checks import whole
from ..nn.layers import Softmax
from .convnext import convnext_tiny
from .hub import Release
from .pieces import Piece, assemble
from .published import Published, standardise
from .resnet import resnet18

SMALLEST = 32  # pixels a side: each network halves the image five times


@dataclass(frozen=True)
class Entry:
    architecture: Callable[[Published], list[Piece]]
    release: Release
    learning_rate: float  # the peak for fine-tuning with AdamW

    def pieces(self, say: Callable[[str], None]) -> list[Piece]:
        """From a standardised image to the logits. ``say`` announces a download."""
        path = self.release.path(say)
        try:
            return self.architecture(Published(load_file(path)))
        except SafetensorError:
            file = os.path.realpath(path)
            raise ModelFileError(f"{file} is damaged; delete it to download it again") from None


CATALOGUE = {
    "resnet18": Entry(
        resnet18,
        Release(
            "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", 47, "Apache-2.0"
        ),
        learning_rate=4e-3,
    ),
    "convnext_tiny": Entry(
        convnext_tiny,
        Release(
            "timm/convnext_tiny.in12k_ft_in1k",
            "aa096f03029c7f0ec052013f64c819b34f8ad790",
            114,
            "Apache-2.0",
        ),
        learning_rate=2e-4,
    ),
}


def pretrained(name: str, size: int | Sequence[int] = 224) -> Network:
    """A network that gives the probabilities of ImageNet's 1,000 classes, for RGB from 0 to 255.

    ``size`` is the side of the images, or their ``(height, width)``, or ``(height, width, 1)`` for
    grey ones. The weights are downloaded the first time.
    """
    if name not in CATALOGUE:
        raise ValueError(f"there is no pretrained {name!r}; there are {', '.join(CATALOGUE)}")
    sides = tuple(size) if isinstance(size, Sequence) else (size, size)
    if len(sides) < 2 or sides[2:] not in ((), (1,), (3,)):
        raise ValueError(f"size must be a side, (height, width) or (height, width, 1), not {size}")
    shape = (*(whole("an image's side", side, SMALLEST) for side in sides[:2]), *sides[2:], 3)[:3]
    pieces = CATALOGUE[name].pieces(partial(print, file=sys.stderr))
    return assemble([*standardise(shape[-1]), *pieces, Piece(Softmax())], shape)
