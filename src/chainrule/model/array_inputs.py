"""From a user's images or arrays to the samples that a network takes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..data import Arrays, DataError, Images, Source, Table
from ..data.reading import Array
from .columns import standardised

SMALLEST_IMAGE = 8  # pixels a side; a narrower array is a signal with channels
_PIECE = 1 << 20


@dataclass(frozen=True)
class ArrayInputs:
    """Images and arrays. Bytes stay bytes, unless there is a ``centre`` and a ``scale`` to apply.

    Those go along the last axis. ``white`` is the value that a white pixel of a file is given.
    """

    shape: tuple[int, ...]
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    white: float = 255

    def __post_init__(self) -> None:
        if not self.shape or {len(self.centre), len(self.scale)} not in ({0}, {self.shape[-1]}):
            raise ValueError("the inputs need a centre and a scale for each channel")

    @staticmethod
    def learn(x: Array, rows: Array) -> ArrayInputs:
        shape = sample_shape(x.shape[1:])
        if len(shape) == 3 or x.dtype == np.uint8:  # the network's first layer rescales these
            return ArrayInputs(shape, white=1 if len(shape) == 3 and x.max() <= 1 else 255)
        some = some_rows(x, rows).reshape(-1, shape[-1]).astype(float)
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
        pixels = f"Channels come last, and white is {self.white:g}. " if self.is_image else ""
        return f"{pixels}The values need no scaling."

    def encode(self, source: Source, skip: Iterable[str | None] = ()) -> Array:
        """A table's columns, but for those to ``skip``, are taken in order."""
        if isinstance(source, Images):
            x = self._pixels(source)
        elif isinstance(source, Table):
            x = self._numbers(source, [name for name in source.names if name not in skip])
        else:
            x = self._arranged(source)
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
        x = images.pixels((*self.shape, 1)[:3]).reshape(-1, *self.shape)
        return x if self.white == 255 else x * np.float32(self.white / 255)

    def _numbers(self, table: Table, names: list[str]) -> Array:
        if len(names) != np.prod(self.shape):
            raise DataError(
                f"{table.name}: the model takes {np.prod(self.shape):,} numbers a sample, and the "
                f"table has {len(names):,} columns; if one of them is the target, give --target"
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
        if x.ndim == 2 and x.shape[1] == np.prod(self.shape):  # flattened images
            return x.reshape(-1, *self.shape)
        if len(self.shape) == 1 and x[0].size == self.shape[0]:
            return x.reshape(-1, *self.shape)
        if self.shape not in (x.shape[1:], (*x.shape[1:], 1)):
            raise DataError(
                f"{arrays.name}: the samples have shape {arrays.x.shape[1:]}, and the model takes "
                f"{self.shape}"
            )
        return x.reshape(-1, *self.shape)


def sample_shape(stored: tuple[int, ...]) -> tuple[int, ...]:
    """As a network sees it: channels last, and one channel for grey images."""
    if _channels_first(stored):
        return (*stored[1:], stored[0])
    return (*stored, 1) if len(stored) == 2 and min(stored) >= SMALLEST_IMAGE else stored or (1,)


def _channels_first(stored: tuple[int, ...]) -> bool:
    return len(stored) == 3 and stored[0] in (1, 3) and stored[2] > 4


def some_rows(x: Array, rows: Array) -> Array:
    """An even spread of ``rows``, enough for a mean and a variance."""
    return np.asarray(x[rows[:: max(1, len(rows) // max(1000, _PIECE // x[0].size))]])
