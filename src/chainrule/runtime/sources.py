"""The caller's arrays, which the native loop reads where they lie."""

from __future__ import annotations

import ctypes

import numpy as np

from ..arrays import Array
from ..compiler.program import Source
from ..equations import Tensor


def source_of(tensor: Tensor, array: Array, augmented: bool = False) -> Source:
    """Describe a ``readable`` array to the compiler."""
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
