"""Building a graph by calling layers: ``h = Dense(8)(Input(5))``."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from numbers import Real
from operator import attrgetter
from typing import Any

from numpy.typing import DTypeLike

from ...equations import Shape, Tensor
from ..layer import Layer, Node, Scope, describe
from ..layers import Add, Concat, Multiply, Rescale, Subtract
from .architecture import Architecture, Losses, sample_shape
from .wiring import Wiring, input_tensors

_serial, _by_serial = count(), attrgetter("serial")


class Symbol(Node):
    """Stands for one sample's values at a place in a graph: an input, or a layer's output."""

    __array_ufunc__ = None  # so that numpy_number * symbol comes here

    def __init__(
        self, shape: Shape, layer: Layer | None = None, inputs: Sequence[Symbol] = ()
    ) -> None:
        self.shape, self.layer, self.inputs = shape, layer, tuple(inputs)
        self.serial = next(_serial)  # layers are numbered in the order in which they were called
        sources = {source for symbol in inputs for source in symbol.sources}
        self.sources: list[Symbol] = sorted(sources, key=_by_serial) or [self]  # its Inputs

    @classmethod
    def after(cls, layer: Layer, inputs: Sequence[Symbol]) -> Symbol:
        """The layer writes its equations once now, so that a wrong shape is reported here."""
        output = Symbol((), layer, inputs)
        scope = Scope(input_tensors([s.shape for s in output.sources]), False, numbered=False)
        x = tuple(Tensor(scope.new_name("x"), symbol.shape, batched=True) for symbol in inputs)
        output.shape = scope.apply([layer], x if len(x) > 1 else x[0]).shape
        return output

    def __add__(self, other: Any) -> Symbol:
        return Rescale(1, float(other))(self) if isinstance(other, Real) else Add()([self, other])

    def __sub__(self, other: Any) -> Symbol:
        return self + -other if isinstance(other, Real) else Subtract()([self, other])

    def __mul__(self, other: Any) -> Symbol:
        return Rescale(float(other))(self) if isinstance(other, Real) else Multiply()([self, other])

    def __rsub__(self, other: float) -> Symbol:
        return Rescale(-1, other)(self)

    def __neg__(self) -> Symbol:
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        source = describe(self.layer) if self.layer else "Input"
        return f"<{source} of shape {self.shape}>"


class Input(Symbol):
    """Where samples of ``shape`` enter a graph."""

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__(sample_shape(shape))


def concat(symbols: Sequence[Symbol], axis: int = -1) -> Symbol:
    """The symbols side by side along an axis of a sample: by default the last, the channels."""
    return Concat(axis)(symbols)


def connect(
    inputs: Sequence[Symbol],
    outputs: Sequence[Symbol],
    loss: Losses,
    dtype: DTypeLike,
    loss_weights: Sequence[float] | None = None,
) -> tuple[Architecture, list[Symbol]]:
    """The layers that lead from ``inputs`` to ``outputs``, and the symbol of each value."""
    if len(set(inputs)) < len(inputs):
        raise ValueError("an input is listed twice")
    made = sorted(between(inputs, outputs), key=_by_serial)
    if missing := [symbol for symbol in made if not symbol.layer]:
        raise ValueError(f"the outputs need {missing[0]}, which is not among the inputs")
    number = {symbol: n for n, symbol in enumerate([*inputs, *made])}
    reads = tuple(tuple(number[given] for given in symbol.inputs) for symbol in made)
    wiring = Wiring(len(inputs), reads, tuple(number[symbol] for symbol in outputs))
    layers, shapes = [s.layer for s in made if s.layer], [symbol.shape for symbol in inputs]
    return Architecture(layers, shapes, loss, dtype, wiring, loss_weights), list(number)


def between(inputs: Sequence[Symbol], outputs: Sequence[Symbol]) -> set[Symbol]:
    """The outputs and all that they are made from, back to these inputs but without them."""
    found, pending = set(inputs), list(outputs)
    while pending:
        if (symbol := pending.pop()) not in found:
            found.add(symbol)
            pending += symbol.inputs
    return found - set(inputs)


def symbols_of(architecture: Architecture, inputs: Sequence[Symbol] = ()) -> list[Symbol]:
    """The reverse of ``connect``: a symbol for each value, from new inputs or from these."""
    symbols = list(inputs) or [Symbol(shape) for shape in architecture.input_shapes]
    for layer, reads in zip(architecture.layers, architecture.wiring.reads, strict=True):
        shape = architecture.forward.values[len(symbols)].shape
        symbols.append(Symbol(shape, layer, [symbols[value] for value in reads]))
    return symbols


def as_symbols(what: str, given: Any) -> list[Symbol]:
    symbols = list(given) if isinstance(given, list | tuple) else [given]
    if not symbols or not all(isinstance(symbol, Symbol) for symbol in symbols):
        raise TypeError(f"{what} must be an Input or a called layer, or a list of them: {given!r}")
    return symbols
