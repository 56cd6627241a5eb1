"""Training on crops, each cut from an image and its mask alike."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...arrays import Array
from ...data.masks.files import resized
from ...equations import Shape
from ...network import Network
from ...training.config import Augment
from ...training.history import History
from .tiles import padded

LEAST_STEPS, MOST_STEPS = 10, 150  # in an epoch
AIMED = 1 / 3  # of the crops hold a pixel of a class drawn evenly, so that a rare one is seen
SPOTS = 32  # pixels to aim at, for each class in each mask
MOST_VALIDATED = 128  # crops


def steps_per_epoch(images: Array, shape: Shape, batch: int) -> int:
    """About as many crops as cover the images once."""
    tiles = sum(image.size for image in images) / math.prod(shape)
    return min(max(math.ceil(tiles / batch), LEAST_STEPS), MOST_STEPS)


class Crops:
    """Batches for ``network``. They follow from its seed and its steps, so a run can be resumed."""

    def __init__(
        self, network: Network, images: Array, masks: Array, batch: int, flip: bool = False
    ) -> None:
        self.network, self.batch, self.flip = network, batch, flip
        self.steps, self.size = (
            steps_per_epoch(images, network.input_shape, batch),
            network.input_shape[:2],
        )
        self.pairs = [
            (padded(image, self.size), padded(resized(mask, image.shape[:2]), self.size))
            for image, mask in zip(images, masks, strict=True)
        ]
        areas = np.array([mask.size for _, mask in self.pairs])
        self.ends, rng = areas.cumsum() / areas.sum(), np.random.default_rng(network.seed)
        spots: dict[int, list[tuple[int, int]]] = {}  # a mask's number, and a pixel's within it
        for number, (_, mask) in enumerate(self.pairs):
            for each in np.flatnonzero(np.bincount(mask.ravel())).tolist():
                pixels = rng.choice(np.flatnonzero(mask == each), SPOTS).tolist()
                spots.setdefault(each, []).extend((number, pixel) for pixel in pixels)
        self.spots = list(spots.values())

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        epoch = self.network.steps_trained // self.steps
        rng = np.random.default_rng([self.network.seed, epoch])
        return (self.draw(self.batch, rng) for _ in range(self.steps))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        images, masks = zip(*(self._crop(rng) for _ in range(count)), strict=True)
        return np.stack(images), np.stack(masks)

    def _crop(self, rng: np.random.Generator) -> tuple[Array, Array]:
        if rng.random() < AIMED:
            spots = self.spots[rng.integers(len(self.spots))]
            number, pixel = spots[rng.integers(len(spots))]
        else:
            number = int(self.ends.searchsorted(rng.random()))
            pixel = int(rng.integers(self.pairs[number][1].size))
        image, mask = self.pairs[number]
        corner = np.subtract(divmod(pixel, mask.shape[1]), rng.integers(self.size))
        top, left = np.clip(corner, 0, np.subtract(mask.shape, self.size))
        window = np.s_[top : top + self.size[0], left : left + self.size[1]]
        way = -1 if self.flip and rng.random() < 0.5 else 1
        return image[window][:, ::way], mask[window][:, ::way]


def fit_on_crops(
    network: Network,
    images: Array,
    masks: Array,
    *,
    rows: Array,
    batch_size: int,
    augment: Augment | None,
    validation: tuple[Array, Array] | None,
    **options: Any,
) -> History:
    """As ``network.fit``, for images and masks of any size."""
    if validation:
        held = Crops(network, *validation, batch=1)
        validation = held.draw(min(2 * len(held), MOST_VALIDATED), np.random.default_rng(0))
    crops = Crops(network, images[rows], masks[rows], batch_size, bool(augment and augment.flip))
    return network.fit(crops, validation=validation, **options)
