"""A tensor of the file that depends on its input, as the layers that make it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...equations import Shape, Tensor
from ...equations.limits import MAX_VALUES
from ...nn.graphs.symbols import Symbol
from ...nn.layer import Layer
from ...nn.layers import Flatten, Reshape
from ..layers import Transpose, inverse
from .view import View, axis_last

_serial = count()


@dataclass(frozen=True, eq=False)
class ImportedLayer:
    """A layer, with the values of what it stores, in the order in which it asks for them."""

    layer: Layer
    parameters: tuple[Array, ...] = ()
    statistics: tuple[Array, ...] = ()
    constants: Mapping[Tensor, Array] = field(default_factory=dict)  # of a Pointwise
    source: int = 0  # tells which of the file's tensors its weights are


@dataclass(frozen=True, eq=False)
class Link:
    """A value of the network: an input, or what a ``step`` makes of earlier values."""

    shape: Shape
    inputs: tuple[Link, ...] = field(default=(), repr=False)
    step: ImportedLayer | None = None
    serial: int = field(default_factory=lambda: next(_serial))

    def __post_init__(self) -> None:
        if prod(self.shape) > MAX_VALUES:
            raise ValueError(f"shape {self.shape} has over {MAX_VALUES:,} values for each sample")

    def then(self, step: ImportedLayer, *others: Link, shape: Shape | None = None) -> Link:
        inputs = self, *others
        if shape is None:
            shape = step.layer([Symbol(link.shape) for link in inputs]).shape
        return Link(shape, inputs, step)

    def reshaped(self, shape: Shape) -> Link:
        if shape == self.shape:
            return self
        return self.then(
            ImportedLayer(Flatten() if len(shape) == 1 else Reshape(shape)), shape=shape
        )

    def steps_since(self, earlier: Link) -> int:
        return 0 if self is earlier else 1 + self.inputs[0].steps_since(earlier)


class BatchPlace(NamedTuple):
    """Where the file's tensor has the batch. It may share an axis, as in (batch · heads, …).

    With a batch of 1 this is a guess, and decides only how the network's tensors are shaped.
    """

    axis: int = 0
    inner: int = 1  # the size of what comes after the batch on that axis


@dataclass(frozen=True)
class Flow:
    link: Link
    view: View
    batch: BatchPlace = field(default_factory=BatchPlace)
    is_index: bool = False  # it was cast to whole numbers

    @property
    def shape(self) -> Shape:
        """As the file has it, with 1 for the batch."""
        return self.view.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def after_batch(self) -> int:
        """How many values lie between one sample's and the next's, in the file's order."""
        return self.batch.inner * prod(self.shape[self.batch.axis + 1 :])

    def reshaped(self, shape: Shape, batch_axis: int | None = None) -> Flow:
        """By default, the batch stays on the axis that it has."""
        if prod(shape) != prod(self.shape) or not shape:
            raise ValueError(f"a sample of shape {self.shape} does not fill {shape}")
        axis = min(self.batch.axis if batch_axis is None else batch_axis, len(shape) - 1)
        batch = BatchPlace(axis, max(1, self.after_batch // prod(shape[axis + 1 :])))
        return Flow(self.link, self.view.reshaped(shape), batch)

    def without(self, axes: Collection[int]) -> Flow:
        """Drop axes of size 1."""
        shape = tuple(size for n, size in enumerate(self.shape) if n not in axes)
        return self.reshaped(shape, sum(n not in axes for n in range(self.batch.axis)))

    def with_rank(self, rank: int) -> Flow:
        """Add axes in front, as broadcasting does."""
        more = rank - self.rank
        return self.reshaped((1,) * more + self.shape, self.batch.axis + more)

    def transposed(self, order: Shape) -> Flow:
        if view := self.view.transposed(order):
            return Flow(self.link, view, self.batch._replace(axis=order.index(self.batch.axis)))
        return Flow(self._in_order(), View.plain(self.shape), self.batch).transposed(order)

    def arranged(self, order: Shape, shape: Shape | None = None) -> Link:
        """This tensor with its axes in ``order``, in ``shape`` or else without the batch."""
        own = tuple(self.shape[n] for n in order if n != self.batch.axis or self.shape[n] > 1)
        return self.transposed(order)._in_order().reshaped(shape or own or (1,))

    def like(self, link: Link, order: Shape, shape: Shape | None = None) -> Flow:
        """The file's tensor again, after layers were added to a link from ``arranged``."""
        turned = View.plain(tuple((shape or self.shape)[axis] for axis in order))
        return replace(Flow(link, turned).transposed(inverse(order)), batch=self.batch)

    def then(self, step: ImportedLayer, *others: Link) -> Flow:
        """Apply a layer that leaves every value in its place."""
        return replace(self, link=self.link.then(step, *others, shape=self.link.shape))

    def row(self) -> Flow:
        """The same tensor, which the network holds on one axis, in whatever order it has."""
        return replace(self, link=self.link.reshaped((prod(self.shape),)))

    @property
    def aligned(self) -> bool:
        """Whether the file has the same axes as the network, in some order."""
        ours, theirs = ([n for n in shape if n > 1] for shape in (self.link.shape, self.shape))
        return list(self.view.transposition[0]) == ours and sorted(ours) == sorted(theirs)

    def spread(self, constant: Array) -> Array:
        """A constant that broadcasts to the file's tensor, as one that broadcasts to ours."""
        values = self.view.gathered(np.broadcast_to(constant, self.shape)[None], self.link.shape)
        values = values[tuple(slice(None if stride else 1) for stride in values.strides)]
        return np.asarray(values[0])

    def _in_order(self) -> Link:
        if self.view.in_order:
            return self.link
        sizes, order = self.view.transposition
        shape = tuple(sizes[axis] for axis in order)
        return self.link.reshaped(sizes).then(ImportedLayer(Transpose(order)), shape=shape)


class Lineup(NamedTuple):
    """Tensors of one rank as the network's, all with the file's ``axes`` in that order."""

    links: list[Link]
    axes: Shape
    order: Shape  # with the axes of size 1 that were left out

    @staticmethod
    def of(flows: Sequence[Flow], along: Collection[int] = ()) -> Lineup:
        """The way that takes the fewest layers. The axes ``along`` are never left out."""
        x, found = flows[0], []
        ones = {n for n in range(x.rank) if all(flow.shape[n] == 1 for flow in flows)} - {*along}
        for order in (tuple(range(x.rank)), axis_last(min(1, x.rank - 1), x.rank), x.view.order):
            for left_out in (ones & {x.batch.axis}, ones):
                axes = tuple(n for n in order if n not in left_out) or order[-1:]
                links = [f.arranged(order, tuple(f.shape[n] for n in axes)) for f in flows]
                steps = sum(a.steps_since(f.link) for a, f in zip(links, flows, strict=True))
                found.append((steps, Lineup(links, axes, order)))
        return min(found, key=lambda way: way[0])[1]

    def then(self, step: ImportedLayer, x: Flow, shape: Shape) -> Flow:
        """What a layer makes of them. In the file it has ``shape``, and its batch as ``x`` has."""
        return x.like(self.links[0].then(step, *self.links[1:]), self.order, shape)
