"""A block of memory that holds several tensors, in the places where compiled code expects them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..compiler.abi import ALIGNMENT, offsets
from ..equations import Tensor


def aligned_zeros(count: int, dtype: str) -> Array:
    spare = np.zeros(count + 2 * ALIGNMENT, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + count]


class Store:
    """Tensors side by side in ``flat``. Its arrays are read-only, so it sees every write.

    Compiled code keeps what it has worked out from the values until ``version`` changes.
    """

    def __init__(self, tensors: Sequence[Tensor], dtype: str) -> None:
        self.tensors, self.dtype = tuple(tensors), dtype
        self._starts, end = offsets(tensors)
        self._block = aligned_zeros(end, dtype)
        self.address: int = self._block.ctypes.data
        self.flat = self._block.view()
        self.flat.flags.writeable = False
        self.arrays = self.split(self.flat)
        self.version = object()

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def update(self, values: Mapping[str, ArrayLike]) -> None:
        arrays = self.split(self.edit())
        for name, array in values.items():
            arrays[name][...] = array

    def edit(self) -> Array:
        """``flat``, to be written to before compiled code next runs."""
        self.version = object()
        return self._block

    def split(self, flat: Array) -> dict[str, Array]:
        """A view of each tensor in an array that is laid out like ``flat``."""
        places = self._starts.items()
        return {t.name: flat[start : start + t.size].reshape(t.shape) for t, start in places}


class Alias(Store):
    """Another store's memory, under other names. ``tensors`` have the shapes of that store's."""

    def __init__(self, store: Store, tensors: Sequence[Tensor]) -> None:
        self.tensors, self.dtype, self._store = tuple(tensors), store.dtype, store
        self._starts, self.address, self.flat = offsets(tensors)[0], store.address, store.flat
        self.arrays = self.split(self.flat)

    @property
    def version(self) -> object:  # type: ignore[override]
        return self._store.version

    def edit(self) -> Array:
        return self._store.edit()
