"""New architectures from the layers of others: a part of one, a new head, or two in a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ...equations import Tensor
from ..checks import whole
from ..events import Declared, Event, Recurred
from ..layer import Layer
from .architecture import Architecture, Losses
from .symbols import Symbol, between, connect, symbols_of

Kept: TypeAlias = dict[Tensor, Tensor]  # for a stored tensor of the new one, that of the old


def part(
    whole: Architecture, inputs: Sequence[int] | None, outputs: Sequence[int] | None, loss: Losses
) -> tuple[Architecture, Kept]:
    """From some values to others: by default, from the inputs that it needs to the outputs."""
    symbols, graph = symbols_of(whole), whole.forward
    ends = [symbols[value] for value in outputs or whole.wiring.outputs]
    if inputs is None:
        needed = between([], ends)
        inputs = [value for value in range(whole.wiring.inputs) if symbols[value] in needed]
    starts = [symbols[value] for value in inputs]
    if not (needed := between(starts, ends)):
        raise ValueError("there is no layer between these inputs and outputs")
    for tensor, symbol in zip(graph.inputs, symbols, strict=False):
        if symbol in needed:
            raise ValueError(f"the part also needs {tensor.name}; add it to the inputs")
    if padded := [
        graph.values[value].name for value in inputs if graph.values[value] in graph.masks
    ]:
        raise ValueError(f"a part cannot start at {padded[0]}: it would not know what is padding")
    if loss is None:
        known = dict(zip(whole.wiring.outputs, whole.losses, strict=True))
        loss = [known.get(value) for value in outputs or whole.wiring.outputs]
    weights = None if outputs else whole.loss_weights
    new, new_symbols = connect(starts, ends, loss, whole.dtype, weights)
    return new, _kept(whole, symbols, new, new_symbols)


def with_head(
    body: Architecture, head: Sequence[Layer], keep: int | None, loss: Losses
) -> tuple[Architecture, Kept]:
    """The head follows ``layers[:keep]``, or else takes the last layer with parameters' place."""
    symbols, inputs, count = symbols_of(body), body.wiring.inputs, len(body.layers)
    learning = [placed.path[0] for placed in body.forward.placed if placed.parameters]
    if keep is None:
        ends = list(symbols[inputs + max(learning) - 1].inputs) if learning else symbols[-1:]
    elif whole("keep", keep, -count) > count:
        raise ValueError(f"keep is {keep}, but the network has {count} layers")
    else:
        ends = [symbols[inputs + len(body.layers[:keep]) - 1]]
    for layer in head:  # not called, so that an error gives the layer's number in the network
        ends = [Symbol((), layer, ends)]
    new, new_symbols = connect(symbols[:inputs], ends, loss, body.dtype)
    return new, _kept(body, symbols, new, new_symbols)


def in_a_row(first: Architecture, second: Architecture) -> Architecture:
    """The first's outputs are the second's first inputs. Any more follow the first's own."""
    count = len(first.output_shapes)
    if first.output_shapes != second.input_shapes[:count] or first.dtype != second.dtype:
        gives, takes = (
            f"{dtype} of shape {' and '.join(map(str, shapes))}"
            for dtype, shapes in (
                (first.dtype, first.output_shapes),
                (second.dtype, second.input_shapes),
            )
        )
        raise ValueError(f"the network gives {gives}, but the one after it takes {takes}")
    before, others = symbols_of(first), list(map(Symbol, second.input_shapes[count:]))
    after = symbols_of(second, [*(before[value] for value in first.wiring.outputs), *others])
    inputs = [*before[: first.wiring.inputs], *others]
    outputs = [after[value] for value in second.wiring.outputs]
    return connect(inputs, outputs, second.losses, first.dtype, second.loss_weights)[0]


def _kept(
    old: Architecture, symbols: Sequence[Symbol], new: Architecture, new_symbols: Sequence[Symbol]
) -> Kept:
    before, after = _stored_by(old, symbols), _stored_by(new, new_symbols)
    pairs = (
        zip(after[symbol], before[symbol], strict=True) for symbol in after if symbol in before
    )
    return dict(pair for of_layer in pairs for pair in of_layer)


def _stored_by(architecture: Architecture, symbols: Sequence[Symbol]) -> dict[Symbol, list[Tensor]]:
    made = symbols[architecture.wiring.inputs :]
    return dict(zip(made, stored_by_layer(architecture), strict=True))


def stored_by_layer(architecture: Architecture) -> list[list[Tensor]]:
    """The parameters and statistics that each layer uses, shared or not, inner layers' too."""
    tensors: list[list[Tensor]] = [[] for _ in architecture.layers]
    for placed in architecture.forward.placed:
        if placed.path[0] <= len(tensors):  # later ones are applied by a loss
            tensors[placed.path[0] - 1] += _declared(placed.events)
    return tensors


def _declared(events: Sequence[Event]) -> Iterator[Tensor]:
    for event in events:
        if isinstance(event, Declared):
            yield event.tensor
        elif isinstance(event, Recurred):
            yield from _declared(event.events)
