"""How a tensor of the file lies in the memory of the network's tensor."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

from ...arrays import Array
from ...equations import Shape
from ..layers import inverse


class Run(NamedTuple):
    size: int
    stride: int


@dataclass(frozen=True)
class View:
    """Looping over ``runs``, outermost first, meets a sample's values in the file's order.

    ``shape`` is what the file's tensor would have with a batch of 1.
    """

    shape: Shape
    runs: tuple[Run, ...]

    @staticmethod
    def plain(shape: Shape) -> View:
        return View(shape, _joined([Run(prod(shape), 1)]))

    @property
    def in_order(self) -> bool:
        return len(self.runs) <= 1

    @property
    def transposition(self) -> tuple[Shape, Shape]:
        """``sizes`` and ``order``, such that the file has ``ours.reshape(sizes).transpose(order)``.

        They follow the file's axes if they can, so that NumPy need copy no broadcast constant.
        """
        runs = [run for axis in self._by_axis() or [self.runs] for run in axis]
        stored = sorted(runs, key=lambda run: -run.stride)
        return tuple(run.size for run in stored), tuple(map(stored.index, runs))

    @property
    def order(self) -> Shape:
        """The file's axes from the slowest in the network's memory to the fastest."""
        axes = self._by_axis() or [()] * len(self.shape)
        strides = [runs[0].stride if runs else prod(self.shape) for runs in axes]
        return tuple(sorted(range(len(axes)), key=lambda axis: -strides[axis]))

    def reshaped(self, shape: Shape) -> View:
        return replace(self, shape=shape)

    def transposed(self, order: Shape) -> View | None:
        if not (axes := self._by_axis()):
            return None
        shape = tuple(self.shape[axis] for axis in order)
        return View(shape, _joined(run for axis in order for run in axes[axis]))

    def gathered(self, values: Array, shape: Shape) -> Array:
        """Arrays with a value for each of the file's, along axis 0, in our order and ``shape``."""
        sizes, order = self.transposition
        split = values.reshape(len(values), *(sizes[axis] for axis in order))
        return split.transpose(0, *(1 + n for n in inverse(order))).reshape(len(values), *shape)

    def _by_axis(self) -> list[tuple[Run, ...]] | None:
        """The runs of each axis; None if an axis cuts across a run, as after some reshapes."""
        pending, axes = list(self.runs[::-1]), []
        for left in self.shape:
            taken = []
            while left > 1:
                size, stride = pending.pop()
                part = min(size, left)
                if size % part or left % part:
                    return None
                taken.append(Run(part, stride * size // part))
                pending += [Run(size // part, stride)] * (part < size)
                left //= part
            axes.append(tuple(taken))
        return axes


def _joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    joined: list[Run] = []
    for size, stride in runs:
        if joined and joined[-1].stride == size * stride:
            joined[-1] = Run(joined[-1].size * size, stride)
        elif size > 1:
            joined.append(Run(size, stride))
    return tuple(joined)


def axis_last(axis: int, rank: int) -> Shape:
    """The order of axes that moves one to the end."""
    return (*(other for other in range(rank) if other != axis), axis)
