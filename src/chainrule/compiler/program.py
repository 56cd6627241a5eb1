"""What the compiler is given: the equations of one step, and where their inputs come from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..caching import cached_property
from ..equations import Equation, Tensor
from ..equations.batch import FRACTION, SLOT


@dataclass(frozen=True)
class Source:
    """A batched tensor whose samples are gathered from the rows of an array."""

    tensor: Tensor
    dtype: str  # of the array; it is converted as it is read
    strided: bool = False  # a row is not contiguous; such a tensor has at most three axes
    augmented: bool = False  # flipped and shifted at random as it is read


@dataclass(frozen=True, eq=False)
class Program:
    """One step's equations. Compiled code is cached by the program's identity, so reuse it."""

    equations: tuple[Equation, ...]
    dtype: str
    sources: tuple[Source, ...]
    stores: tuple[tuple[Tensor, ...], ...]  # the tensors in each block of the caller's memory
    updates: tuple[tuple[Tensor, Tensor], ...] = ()  # a stored tensor, and its value after a step
    records: tuple[Tensor, ...] = ()  # batch means to add up over each epoch; the first is the loss
    results: tuple[Tensor, ...] = ()  # copied out for each sample; if unbatched, kept to be read
    exchanged: bool = False  # sums over the batch are also summed over several processes

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @cached_property
    def gathered(self) -> tuple[Tensor, ...]:
        """What the native loop fills in for each sample of a batch."""
        return (*(source.tensor for source in self.sources), FRACTION, SLOT)

    @cached_property
    def stored(self) -> frozenset[Tensor]:
        return frozenset(tensor for store in self.stores for tensor in store)

    @cached_property
    def settings(self) -> tuple[Tensor, ...]:
        """The numbers that the caller supplies for each step: all other inputs."""
        known = {*self.gathered, *self.stored, *(equation.target for equation in self.equations)}
        inputs = dict.fromkeys(t for equation in self.equations for t in equation.inputs)
        settings = tuple(t for t in inputs if t not in known and t.table is None)
        if strays := [tensor.name for tensor in settings if tensor.shape or tensor.batched]:
            raise ValueError(f"nothing defines {', '.join(strays)}")
        return settings
