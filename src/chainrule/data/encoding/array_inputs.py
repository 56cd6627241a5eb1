"""From a user's images or arrays to the samples that a network takes."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ...arrays import Array
from .. import Arrays, DataError, Dataset, Images, Table
from ..stored import Finite, Stored
from ..wording import IN_COMMAND
from .columns import standardised

SMALLEST_IMAGE = 8  # pixels a side; a narrower array is a signal with channels
WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))
USUAL_SIDE = 48
_PIECE = 1 << 20


class ArrayInputs(Stored, frozen=True):
    """Images and arrays. Bytes stay bytes, unless there is a ``centre`` and a ``scale`` to apply.

    Those go along the last axis. ``white`` is the value that a white pixel of a file is given.
    If ``deep``, that is only for 8-bit files: those with more bits keep their own values.
    """

    shape: tuple[int, ...]
    centre: tuple[Finite, ...] = ()
    scale: tuple[Finite, ...] = ()
    white: Finite = 255
    deep: bool = False

    def __post_init__(self) -> None:
        if not self.shape or {len(self.centre), len(self.scale)} not in ({0}, {self.shape[-1]}):
            raise ValueError("the inputs need a centre and a scale for each channel")

    @staticmethod
    def for_images(images: Images, size: int | None, axes: int | None) -> ArrayInputs:
        """``axes`` is the number of axes that the layers need in a sample, or None for any."""
        shape = images.usual_shape(size or USUAL_SIDE, enlarge=bool(size))
        fitted = shape[:2] if axes == 2 and shape[2] == 1 else shape
        if (peak := images.peak()) is None:
            return ArrayInputs(fitted)
        return ArrayInputs(fitted, white=_white(peak), deep=True)

    @staticmethod
    def learn(x: Array, rows: Array, axes: int | None = None) -> ArrayInputs:
        some = some_rows(x, rows)
        shape = sample_shape(some, axes)
        if x.dtype == np.uint8:  # the network's first layer rescales these, and images
            return ArrayInputs(shape)
        if len(shape) == 3:
            white = _white(float(x.max()))
            shallow = white <= 255 and some.min() >= 0 and (white == 1 or not (some % 1).any())
            return ArrayInputs(shape, white=white, deep=not shallow)
        some = ArrayInputs(shape).encode(Arrays("", some)).reshape(-1, shape[-1]).astype(float)
        centre, scale = some.mean(axis=0), some.std(axis=0)
        scale[scale <= 1e-14 * abs(centre)] = 1
        return ArrayInputs(shape, tuple(centre.tolist()), tuple(scale.tolist()))

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3 and self.shape[-1] in (1, 3)

    def features(self) -> None:
        return None

    def describe(self) -> str:
        if self.centre:
            return "The values are standardised, as chainrule.load(MODEL).encode(DATA) gives them."
        units = "the values are the files' own" if self.deep else f"white is {self.white:g}"
        pixels = f"Channels come last, and {units}. " if self.is_image else ""
        return f"{pixels}The values need no scaling."

    def encode(self, dataset: Dataset, targets: Iterable[str] = ()) -> Array:
        """A table's columns, but for the ``targets``, are taken in order."""
        if isinstance(dataset, Images):
            x = self._pixels(dataset)
        elif isinstance(dataset, Table):
            skip = set(map(dataset.find, targets))
            x = self._numbers(dataset, [name for name in dataset.names if name not in skip])
        else:
            x = self._arranged(dataset)
        if not self.centre:
            return x
        result, step = np.empty(x.shape, np.float32), max(1, _PIECE // x[0].size)
        centre, scale = np.array(self.centre), np.array(self.scale)
        for start in range(0, len(x), step):
            result[start : start + step] = standardised(x[start : start + step], centre, scale)
        return result

    def _pixels(self, images: Images) -> Array:
        if not (self.is_image or len(self.shape) == 2):
            raise DataError(
                f"{images.name}: the model takes samples of shape {self.shape}, not images"
            )
        self.note_lost_depth(images)
        white = self.white if self.deep else None
        x = images.pixels((*self.shape, 1)[:3], white).reshape(-1, *self.shape)
        return x if self.deep or self.white == 255 else x * np.float32(self.white / 255)

    def note_lost_depth(self, images: Images) -> None:
        if not self.deep and images.peak() is not None:
            images.notes.append("the model takes 8-bit images, so deeper ones are cut to 8 bits")

    def _numbers(self, table: Table, names: list[str]) -> Array:
        if len(names) != np.prod(self.shape):
            advice = "give --target" if IN_COMMAND.get() else "leave it out"
            raise DataError(
                f"{table.name}: the model takes {np.prod(self.shape):,} numbers a sample, and the "
                f"table has {len(names):,} columns; if one of them is the target, {advice}"
            )
        x = np.stack([table.numbers(name) for name in names], axis=1)
        if len(gaps := np.argwhere(np.isnan(x))):
            row, place = gaps[0]
            raise DataError(f"{table.name}: row {row + 1} of column {names[place]!r} is empty")
        return x.reshape(-1, *self.shape)

    def _arranged(self, arrays: Arrays) -> Array:
        x = arrays.x
        if x.shape[1:] != self.shape and _channels_first(x.shape[1:]):
            x = np.moveaxis(x, 1, -1)
        if len(self.shape) == 2 and x.shape[1:] == self.shape[::-1] != self.shape:
            x = np.moveaxis(x, 1, -1)
        flat = (x.ndim == 2 or len(self.shape) == 1) and x[0].size == np.prod(self.shape)
        if not flat and _squeezed(self.shape) != _squeezed(x.shape[1:]):
            raise DataError(
                f"{arrays.name}: the samples have shape {arrays.x.shape[1:]}, and the model takes "
                f"{self.shape}"
            )
        return x.reshape(-1, *self.shape)


def sample_shape(x: Array, axes: int | None) -> tuple[int, ...]:
    """As a network sees it: channels last, and one channel for grey images.

    ``axes`` overrules the guess: 2 for a signal, and 3 for an image.
    """
    shape = x.shape[1:] or (1,)
    if _channels_first(shape):
        shape = (*shape[1:], shape[0])
    if len(shape) == 1:
        side = math.isqrt(shape[0])
        square = axes == 3 and side**2 == shape[0]
        return (side, side, 1) if square else (*shape, 1) if axes == 2 else shape
    if len(shape) == 3:
        return shape[:2] if axes == 2 and shape[2] == 1 else shape
    if axes == 3 or (axes is None and not _is_signal(x)):
        return (*shape, 1)
    return shape[::-1] if _time_comes_last(x) else shape


def _is_signal(x: Array) -> bool:
    """Of samples with two axes: a signal is narrow, or much longer than wide and not of bytes."""
    short, long = sorted(x.shape[1:])
    narrow = short < SMALLEST_IMAGE or (short < 2 * SMALLEST_IMAGE and long >= 3 * short)
    return bool(narrow or (long >= 4 * short and x.dtype != np.uint8))


def _time_comes_last(x: Array) -> bool:
    """Whether samples are (channels, length), as in PyTorch, and not a few steps of many features.

    Steps are told from channels by changing less from one row to the next.
    """
    first, second = x.shape[1:]
    if second < max(32, 3 * first) or first == 1:
        return bool(first == 1)
    down, across = (abs(np.diff(x[:100].astype(float), axis=axis)).mean() for axis in (1, 2))
    return bool(down > 0.8 * across)


def _white(peak: float) -> float:
    """The top of the smallest usual depth that holds ``peak``."""
    return next((white for white in WHITES if peak <= white), peak)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:2] if shape[2:] == (1,) else shape


def _channels_first(stored: tuple[int, ...]) -> bool:
    return len(stored) == 3 and stored[0] in (1, 3) and stored[2] > 4


def some_rows(x: Array, rows: Array) -> Array:
    """An even spread of ``rows``, enough for a mean and a variance."""
    return np.asarray(x[rows[:: max(1, len(rows) // max(1000, _PIECE // x[0].size))]])
