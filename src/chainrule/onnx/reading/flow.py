"""A tensor of the file that depends on its input, as the layers that make it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from ...arrays import Array
from ...equations import Shape, Tensor
from ...equations.limits import MAX_NESTING, MAX_VALUES
from ...nn.layer import Layer, Scope
from ...nn.layers import Flatten, Reshape
from ..layers import Transpose, inverse
from .view import View, axis_last

MAX_STEPS = 10_000  # before they are joined into layers


@dataclass(frozen=True, eq=False)
class ImportedLayer:
    """A layer, with the values of what it stores, in the order in which it asks for them."""

    layer: Layer
    parameters: tuple[Array, ...] = ()
    statistics: tuple[Array, ...] = ()
    constants: Mapping[Tensor, Array] = field(default_factory=dict)  # of a Pointwise
    branches: tuple[list[ImportedLayer], ...] = ()  # of a Residual


@dataclass(frozen=True, eq=False)
class Chain:
    """The steps from the input so far. Branches share the links before their fork."""

    shape: Shape
    before: Chain | None = field(default=None, repr=False)
    step: ImportedLayer | None = None
    length: int = 0
    steps: int = 0  # with those inside residual blocks
    nesting: int = 0

    def __post_init__(self) -> None:
        if prod(self.shape) > MAX_VALUES:
            raise ValueError(f"shape {self.shape} has over {MAX_VALUES:,} values for each sample")
        if self.steps > MAX_STEPS or self.nesting >= MAX_NESTING:
            raise ValueError(f"a file has at most {MAX_STEPS:,} operators, {MAX_NESTING} deep")

    def then(self, step: ImportedLayer, shape: Shape | None = None) -> Chain:
        if shape is None:
            x = Tensor("X", self.shape, batched=True)
            shape = step.layer.forward(x, Scope(x, training=False)).shape
        return Chain(shape, self, step, self.length + 1, self.steps + 1, self.nesting)

    def since(self, fork: Chain | None) -> list[ImportedLayer]:
        chain, steps = self, []
        while chain is not fork and chain.before and chain.step:
            steps.append(chain.step)
            chain = chain.before
        return steps[::-1]

    def reshaped(self, shape: Shape) -> Chain:
        if shape == self.shape:
            return self
        return self.then(ImportedLayer(Flatten() if len(shape) == 1 else Reshape(shape)), shape)


def fork_of(*chains: Chain) -> Chain:
    """Where these branches part: the last link that they all share."""
    fork = chains[0]
    for other in chains[1:]:
        while fork is not other:
            fork, other = sorted((fork, other), key=lambda chain: chain.length)
            other = other.before or other
    return fork


@dataclass(frozen=True)
class Flow:
    chain: Chain
    view: View

    @property
    def shape(self) -> Shape:
        """As the file has it, with 1 for the batch."""
        return self.view.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def reshaped(self, shape: Shape) -> Flow:
        if prod(shape) != prod(self.shape):
            raise ValueError(f"a sample of shape {self.shape[1:]} does not fill {shape[1:]}")
        return Flow(self.chain, self.view.reshaped(shape))

    def transposed(self, order: Shape) -> Flow:
        if view := self.view.transposed(order):
            return Flow(self.chain, view)
        return Flow(self._in_order(), View.plain(self.shape)).transposed(order)

    def arranged(self, order: Shape, shape: Shape | None = None) -> Chain:
        """A chain that ends in this tensor with its axes in ``order``, reshaped to ``shape``."""
        turned = self.transposed(order)
        return turned._in_order().reshaped(shape or without_batch(turned.shape))

    def cheapest_order(self, *others: Flow) -> Shape:
        """The axes as they are or channels last, whichever takes fewer layers."""
        orders = [tuple(range(self.rank)), *[axis_last(1, self.rank)] * (self.rank > 2)]
        return min(orders, key=lambda order: sum(f.arranged(order).length for f in (self, *others)))

    def like(self, chain: Chain, order: Shape, shape: Shape | None = None) -> Flow:
        """The file's tensor again, after layers were added to a chain from ``arranged``."""
        turned = tuple((shape or self.shape)[axis] for axis in order)
        return Flow(chain, View.plain(turned)).transposed(inverse(order))

    def then(self, step: ImportedLayer) -> Flow:
        """Apply a layer that leaves every value in its place."""
        return replace(self, chain=self.chain.then(step, self.chain.shape))

    def row(self) -> Flow:
        """The same tensor, which the network holds on one axis, in whatever order it has."""
        return replace(self, chain=self.chain.reshaped((prod(self.shape),)))

    @property
    def aligned(self) -> bool:
        """Whether the file has the same axes as the network, in some order."""
        ours, theirs = ([n for n in shape if n > 1] for shape in (self.chain.shape, self.shape))
        return list(self.view.transposition[0]) == ours and sorted(ours) == sorted(theirs)

    def spread(self, constant: Array) -> Array:
        """A constant that broadcasts to the file's tensor, as one that broadcasts to ours."""
        rows = constant.shape[0] if constant.ndim == self.rank else 1
        pairs = zip(constant.shape[::-1], self.shape[::-1], strict=False)
        if constant.ndim > self.rank or rows != 1 or any(n not in (1, size) for n, size in pairs):
            raise ValueError(
                f"a constant of shape {constant.shape} does not broadcast to a sample of shape "
                f"{self.shape[1:]}"
            )
        values = self.view.gathered(np.broadcast_to(constant, self.shape)[None], self.chain.shape)
        values = values[tuple(slice(None if stride else 1) for stride in values.strides)]
        return np.asarray(values[0])

    def _in_order(self) -> Chain:
        if self.view.in_order:
            return self.chain
        sizes, order = self.view.transposition
        return self.chain.reshaped(sizes).then(ImportedLayer(Transpose(order)))


def without_batch(shape: Shape) -> Shape:
    return (shape[1:] or (1,)) if shape[0] == 1 else shape
