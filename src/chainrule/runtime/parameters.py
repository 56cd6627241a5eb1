"""A network's tensors by name, to read and to set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..equations import Tensor
from .samples import as_numbers
from .store import Store


class Parameters(Mapping[str, Array]):
    """Reading gives a read-only copy, so an edit in place raises and is never lost."""

    def __init__(self, store: Store, tensors: Sequence[Tensor]) -> None:
        self._store = store
        self._shapes = {tensor.name: tensor.shape for tensor in tensors}

    def __getitem__(self, name: str) -> Array:
        array = self._store[self._known(name)].copy()
        array.flags.writeable = False
        return array

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        array, shape = as_numbers(name, values), self._shapes[self._known(name)]
        if array.shape != shape:
            raise ValueError(f"{name} has shape {shape}, not {array.shape}")
        if not np.all(abs(array) <= np.finfo(self._store.dtype).max):
            raise ValueError(f"the values for {name} are not all finite")
        self._store.update({name: array})

    def update(self, values: Mapping[str, ArrayLike]) -> None:
        for name, array in values.items():
            self[name] = array

    def __iter__(self) -> Iterator[str]:
        return iter(self._shapes)

    def __len__(self) -> int:
        return len(self._shapes)

    def __contains__(self, name: object) -> bool:
        return name in self._shapes

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name}: {shape}" for name, shape in self._shapes.items()) + "}"

    def _known(self, name: str) -> str:
        if name not in self._shapes:
            raise KeyError(f"there is no {name!r}; the names are {', '.join(self._shapes)}")
        return name
