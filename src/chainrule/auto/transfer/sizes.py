"""How large images are when a network sees them: the more of them there are, the smaller.

They are read once, at the size for frozen features. A network that wants another size begins with
layers that resize them, so the saved model needs nothing else.
"""

from __future__ import annotations

import math

from ...equations import Shape
from ...nn.layers import AvgPool2D, Upsample2D
from ...zoo import SMALLEST
from ...zoo.pieces import Piece

# Pixels in all of the images together:
FROZEN_PIXELS = 1e8  # for about a minute of features on two cores
TUNED_PIXELS = 6e6  # for an epoch of a few seconds
HELD_PIXELS = 2e8  # in memory
ENLARGED = 96  # the side beyond which enlarging a small image no longer pays


def frozen_side(count: int) -> float:
    """Here a side is that of a square with as many pixels as the image."""
    affordable = min(max(math.sqrt(FROZEN_PIXELS / count), ENLARGED), 224)
    return max(64, min(affordable, math.sqrt(HELD_PIXELS / count)))


def tuned_side(count: int) -> float:
    return min(max(math.sqrt(TUNED_PIXELS / count), 64), 128)


def reading_shape(shape: Shape, count: int) -> Shape:
    """For files of this shape. Multiples of 32 lose no edge as a network halves them."""
    height, width, channels = shape
    scale = min(1, frozen_side(count) / math.sqrt(height * width))
    step = SMALLEST if scale * min(height, width) >= 1.5 * SMALLEST else 1
    return *(step * max(1, round(scale * side / step)) for side in shape[:2]), channels


def reduction(shape: Shape, side: float, least: int = 1) -> int:
    """A whole factor that comes near ``side``, rather above, and leaves ``least`` each way."""
    return max(1, min(int(math.sqrt(shape[0] * shape[1]) / side + 0.4), min(shape[:2]) // least))


def resized(shape: Shape, side: float) -> list[Piece]:
    """Layers that bring an image near ``side``, and to no less than a backbone needs."""
    if (factor := reduction(shape, side, SMALLEST)) > 1:
        return [Piece(AvgPool2D(factor))]
    factor = round(min(side, ENLARGED) / math.sqrt(shape[0] * shape[1]))
    if (factor := max(factor, math.ceil(SMALLEST / min(shape[:2])))) == 1:
        return []
    return [Piece(Upsample2D(factor)), Piece(AvgPool2D(factor, 1, "same"))]  # so, bilinear
