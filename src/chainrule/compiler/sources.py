"""The caller's arrays, which the native loop reads where they lie."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

import numpy as np

from ..equations import Tensor
from .store import Array


@dataclass(frozen=True)
class Source:
    """A batched tensor whose samples are gathered from the rows of an array."""

    tensor: Tensor
    dtype: str  # of the array; it is converted as it is read
    strided: bool = False  # a row is not contiguous; such a tensor has at most three axes
    augmented: bool = False  # flipped and shifted at random as it is read

    @staticmethod
    def of(tensor: Tensor, array: Array, augmented: bool = False) -> Source:
        """The source for a ``readable`` array."""
        return Source(tensor, array.dtype.str, is_strided(array), augmented)


def readable(array: Array) -> Array:
    """The array itself, unless it is of long doubles or is strided along very many axes."""
    if array.itemsize > 8:
        return array.astype(np.float64, order="C")
    return np.ascontiguousarray(array) if array.ndim > 4 and is_strided(array) else array


def is_strided(array: Array) -> bool:
    return not (array.flags.c_contiguous or array[:1].flags.c_contiguous)


def address_of(array: Array) -> int:
    try:  # three times as quick as asking NumPy, but only for writable, contiguous arrays
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):
        return int(array.ctypes.data)
