"""The processes that share each batch. Without MPI there is one."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from ..compiler import Array

T = TypeVar("T")


class Ranks:
    """``comm`` is an mpi4py communicator, or None."""

    def __init__(self, comm: Any = None) -> None:
        self.comm = comm
        self.rank: int = comm.Get_rank() if comm else 0
        self.size: int = comm.Get_size() if comm else 1

    def agree(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        return self.comm.bcast(value) if self.size > 1 else value

    def add_up(self, arrays: list[Array]) -> None:
        """Replace each array by its sum over the ranks, with one allreduce for them all."""
        ours = np.concatenate(arrays)
        sums = np.empty_like(ours)
        self.comm.Allreduce(ours, sums)
        ends = np.cumsum([len(array) for array in arrays])
        for array, part in zip(arrays, np.split(sums, ends[:-1]), strict=True):
            array[...] = part
