"""Masks for a user's images, each at its image's own size."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...arrays import Array
from ...data import Dataset, Images
from ...data.encoding.masks import Masks, TileInputs, as_images
from ...data.masks.files import is_predicted
from ...io import atomic_write
from ..segmentation.tiles import likeliest, probabilities
from .findings import Predictor


def predicted_masks(model: Predictor, dataset: Dataset) -> Iterator[Array | None]:
    """The class of each pixel; None for a broken file. One image at a time is in memory."""
    from ...data.decoding import BrokenImage, natural_shape, own_limit

    images, inputs, causes = as_images(dataset), model.inputs, {}
    assert isinstance(inputs, TileInputs)
    inputs.note_lost_depth(images)
    for row in range(len(images)):
        try:
            with own_limit():
                image, size = inputs.pixels(images.path(row)), natural_shape(images.path(row))
        except BrokenImage as error:
            causes[row] = str(error)
        yield None if row in causes else likeliest(probabilities(model.network, image), size)
    images.mark_bad(causes)


def write_masks(model: Predictor, images: Dataset, folder: str) -> int:
    """A PNG for each image, under its name. It replaces no file but an earlier prediction."""
    assert isinstance(model.target, Masks)
    paths = [Path(folder, name) for name in _names(as_images(images))]
    if taken := next((p for p in paths if p.exists() and not is_predicted(str(p))), None):
        raise ValueError(
            f"{taken}: a predicted mask would replace this file; write to a new folder"
        )
    os.makedirs(folder, exist_ok=True)
    for classes, path in zip(predicted_masks(model, images), paths, strict=True):
        if classes is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            atomic_write(path, model.target.png(classes))
    return len(paths) - len(images.bad)


def _names(images: Images) -> list[str]:
    """Within the folder, wherever a table says that the images are."""
    files = [re.sub(r"^([A-Za-z]:)?/|(?<![^/])\.\./", "", file) for file in images.files]
    stems = Counter(os.path.splitext(file)[0].casefold() for file in set(files))
    return [
        f"{file if stems[stem.casefold()] > 1 else stem}.png"
        for file in files
        for stem in os.path.splitext(file)[:1]
    ]
