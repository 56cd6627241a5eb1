"""A block of memory that holds several tensors, in the places where compiled code expects them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..equations import Tensor

Array: TypeAlias = NDArray[Any]

# In elements. Tensors start on a cache line, and a vector read at the very end stays in bounds.
ALIGNMENT = 16


def round_up(count: int, multiple: int = ALIGNMENT) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(count: int, dtype: str) -> Array:
    spare = np.zeros(count + 2 * ALIGNMENT, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + count]


def offsets(tensors: Sequence[Tensor]) -> tuple[dict[Tensor, int], int]:
    """Where each tensor starts, and where the last one ends."""
    starts, end = {}, 0
    for tensor in tensors:
        starts[tensor], end = end, end + round_up(tensor.size)
    return starts, end


class Store:
    """``store[name]`` is a view into ``store.flat``. Whoever writes to one calls ``changed``."""

    def __init__(self, tensors: Sequence[Tensor], dtype: str) -> None:
        self.tensors = tuple(tensors)
        starts, end = offsets(tensors)
        self.flat = aligned_zeros(end, dtype)
        self.address: int = self.flat.ctypes.data
        self.arrays = {
            tensor.name: self.flat[start : start + tensor.size].reshape(tensor.shape)
            for tensor, start in starts.items()
        }
        self.version = object()

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def changed(self) -> None:
        """Tell compiled code that what it worked out from these values ahead of time is stale."""
        self.version = object()
