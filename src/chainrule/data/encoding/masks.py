"""A class for each pixel. Images keep their own sizes, and the network sees tiles of them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import numpy as np
from msgspec import Meta, structs

from ...arrays import Array
from .. import DataError, Dataset, Images
from ..images import MAX_SIDE
from ..masks import survey
from ..masks.files import (
    CLEAR,
    COLOUR,
    MaskFile,
    as_png,
    code_of,
    colours_of,
    label_of,
    read_mask,
    resized,
)
from ..masks.pairing import masks_of
from ..stored import Stored
from ..wording import counted, listed, option
from .array_inputs import ArrayInputs

MAX_CLASSES = 256
SURVEYED = 24  # masks
HELD_PIXELS = 2.5e8
FINE_TILE, COARSE_TILE, TILE_STEP = 64, 96, 8  # the second is for large shapes
Zoom: TypeAlias = Annotated[float, Meta(gt=0, le=MAX_SIDE)]


class TileInputs(ArrayInputs, frozen=True):
    """``shape`` is that of a tile. Each image is first scaled by ``zoom``."""

    zoom: Zoom = 1.0

    @staticmethod
    def at_zoom(images: Images, zoom: float) -> TileInputs:
        usual, (*size, channels) = ArrayInputs.for_images(images, None, 3), _usual(images)
        most = FINE_TILE if zoom >= 1 else COARSE_TILE
        tile = (min(most, TILE_STEP * math.ceil(side * zoom / TILE_STEP)) for side in size)
        return TileInputs((*tile, channels), white=usual.white, deep=usual.deep, zoom=zoom)

    def describe(self) -> str:
        scaled = f" that was scaled by {self.zoom:.3g}" * (self.zoom != 1)
        return f"That is one tile of an image{scaled}. {ArrayInputs.describe(self)}"

    def encode(self, dataset: Dataset, targets: Iterable[str] = ()) -> Array:
        """An array of images, each of its own size."""
        images = as_images(dataset)
        self.note_lost_depth(images)
        found = images.each(lambda row: self.pixels(images.path(row)))
        blank = np.zeros((1, 1, self.shape[2]), np.uint8)
        return ragged(blank if image is None else image for image in found)

    def pixels(self, path: str) -> Array:
        from ..decoding import decode, natural_shape

        shape = (*survey.zoomed(natural_shape(path), self.zoom), self.shape[2])
        white, kind = (self.white, np.float32) if self.deep else (None, np.uint8)
        return np.frombuffer(decode(path, shape, white), kind).reshape(shape)


class Masks(Stored, frozen=True):
    """``labels`` are the masks' own values: ``"255"``, ``"#ff0000"`` or ``"transparent"``.

    A pixel with another value is an error, is of the ``"nearest"`` class, or is an ``"object"``.
    """

    labels: tuple[str, ...]
    others: Literal["error", "nearest", "object"] = "error"
    zoom: Zoom = 1.0
    indices: tuple[Annotated[int, Meta(ge=0, le=255)], ...] = ()  # if the masks have a palette
    in_colour: bool = False  # even if all classes are grey
    column: None = None

    def __post_init__(self) -> None:
        if not 2 <= len(self.codes()) <= MAX_CLASSES or len(self.indices) not in (0, self.size):
            raise ValueError("the masks have too few or too many classes, or a wrong palette")

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    @property
    def size(self) -> int:
        return len(self.labels)

    def codes(self) -> Array:
        return np.array(list(map(code_of, self.labels)))

    def read(self, dataset: Dataset) -> Array:
        """The path of each image's mask; empty if it has none, or none that fits it."""
        from ..decoding import BrokenImage, natural_shape

        images, paths = _paired(dataset)

        def checked(row: int) -> str:
            if not paths[row]:
                return ""
            height, width, _ = natural_shape(images.path(row))
            try:
                down, across = self.classes_in(read_mask(paths[row])).shape
            except BrokenImage as error:
                raise BrokenImage(f"its mask: {error}") from None
            if abs(down * width - across * height) > max(height, width):
                raise BrokenImage(f"it is {height}×{width}, and its mask {down}×{across}")
            return paths[row]

        return np.array([path or "" for path in images.each(checked)])

    def classes_in(self, mask: MaskFile) -> Array:
        from ..decoding import BrokenImage

        if self.others == "object" and not mask.is_lossy:
            return np.asarray(mask.codes != 0).astype(np.uint8)
        found, own = np.unique(mask.codes), self.codes()
        new = found[~np.isin(found, own)]
        if len(new) and self.others == "error" and not mask.is_lossy:
            values = listed(map(label_of, new.tolist()), 3)
            raise BrokenImage(f"{values} is none of the model's classes, {listed(self.labels)}")
        distances = [np.square(colours_of(found) - c).sum(axis=-1) for c in colours_of(own)]
        return np.asarray(
            np.argmin(distances, axis=0).astype(np.uint8)[found.searchsorted(mask.codes)]
        )

    def load(self, path: str) -> Array:
        """The class of each pixel."""
        from ..decoding import own_limit

        with own_limit():
            return self.classes_in(read_mask(path))

    def known(self, truth: Array) -> Array:
        return np.flatnonzero(truth != "")

    def for_network(self, truth: Array, outputs: int, exclusive: bool) -> Array:
        masks = (self.load(path) if path else np.zeros((1, 1), np.uint8) for path in truth)
        return ragged(resized(mask, survey.zoomed(mask.shape, min(1, self.zoom))) for mask in masks)

    def from_network(self, output: Array) -> Array:
        return output

    def pixels(self, classes: Array) -> Array:
        """As the user's own masks hold them: values, a palette's indices, or colours."""
        codes = self.codes()
        if self.indices:
            return np.array(self.indices, np.uint8)[classes]
        if self.in_colour or codes.max() >= COLOUR:
            return colours_of(codes)[:, : 4 if CLEAR in codes else 3].astype(np.uint8)[classes]
        return codes.astype(np.uint8 if codes.max() < 256 else np.uint16)[classes]

    def png(self, classes: Array) -> bytes:
        palette = np.zeros((256, 3), int)
        if self.indices:
            palette[list(self.indices)] = colours_of(self.codes())[:, :3]
        return as_png(self.pixels(classes), palette.ravel().tolist() if self.indices else ())

    def __str__(self) -> str:
        return f"for each pixel one of {counted(self.size, 'class')}: {listed(self.labels, 10)}"


def find_masks(dataset: Dataset, size: int | None) -> Masks:
    """``size`` is wanted for the usual image's longer side."""
    from ..decoding import own_limit

    images, paths = _paired(dataset)
    name, paths = str(images.reading.masks), [path for path in paths if path]
    files = Images(Path(name), [os.path.abspath(path) for path in paths], [], images.reading)
    values = files.each(lambda row: np.unique(read_mask(paths[row]).codes))
    sound = [(path, each) for path, each in zip(paths, values, strict=True) if each is not None]
    telling = [pair for pair in sound if len(pair[1]) > 1] or sound  # most may be empty
    with own_limit():
        some = [read_mask(path) for path, _ in telling[:: 1 + len(telling) // SURVEYED]]
    target = _classes(name, some, [each for _, each in sound], images.notes)

    height, width, _ = _usual(images)
    if size:
        return structs.replace(target, zoom=size / max(height, width))
    classes = [target.classes_in(mask) for mask in some]
    zoom = survey.least_zoom(classes, lambda zoom: zoom * min(height, width) >= COARSE_TILE)
    while len(images) * height * width * zoom**2 > HELD_PIXELS:
        zoom /= 2
    return structs.replace(target, zoom=zoom)


def _classes(name: str, some: Sequence[MaskFile], values: list[Array], notes: list[str]) -> Masks:
    codes: list[int] = np.unique(np.concatenate(values)).tolist()
    others: Literal["error", "nearest", "object"] = "error"
    if not any(mask.is_lossy for mask in some) and survey.numbers_objects(values):
        notes.append("the masks number their objects, which are taken as one class, 255")
        codes, others = [0, 255], "object"
    elif len(codes) > 2 and survey.is_noisy(some):
        codes, others = survey.peaks(some), "nearest"
        notes.append("the masks have blurred edges or noise: each pixel gets the nearest class")
    elif codes == [0, 1, 255] and not any({1, 255} <= set(each.tolist()) for each in values):
        notes.append("some masks mark with 1 and some with 255, which are taken as one class")
        codes, others = [0, 255], "object"
    if len(codes) < 2:
        advice = "; JPEG cannot keep values so close, so save them as PNG" * (others == "nearest")
        raise DataError(f"{name}: the masks hold only one class{advice}")
    if len(codes) > MAX_CLASSES:
        raise DataError(
            f"{name}: the masks hold {len(codes):,} values, and the limit is {MAX_CLASSES} classes"
        )
    palette = {code: index for mask in some for code, index in mask.indices.items()}
    indices = tuple(palette.get(code, -1) for code in codes)
    agreed = all(mask.indices and mask.indices.items() <= palette.items() for mask in some)
    usable = agreed and -1 not in indices and len(set(indices)) == len(codes)
    in_colour = all(mask.mode in ("RGB", "RGBA") for mask in some)
    return Masks(tuple(map(label_of, codes)), others, 1.0, indices * usable, in_colour)


def _paired(dataset: Dataset) -> tuple[Images, list[str]]:
    if (dataset := as_images(dataset)).reading.masks is None:
        raise DataError(f"{dataset.name}: give the folder of its masks as {option('masks')}")
    if not any(paths := masks_of(dataset)):
        raise DataError(
            f"{dataset.reading.masks}: no mask is named after an image, such as {dataset.files[0]}"
        )
    return dataset, paths


def as_images(dataset: Dataset) -> Images:
    if not isinstance(dataset, Images):
        raise DataError(f"{dataset.name}: masks are for image files")
    return dataset


def _usual(images: Images) -> tuple[int, int, int]:
    return images.usual_shape(1 << 30)


def ragged(arrays: Iterable[object]) -> Array:
    """An array of arrays or lists, which may differ in size."""
    return np.fromiter(arrays, object)
