"""The network as the page draws it: which tensors get a column, in what order, and from which."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...equations import Equation, Tensor
from ...equations.display.matrix_form import matrix_form
from ...equations.expressions import reads
from ..layers import TracedLayer
from ..passes import Passes
from .axes import meeting


@dataclass
class Column:
    """``inputs`` are the columns that it is computed from. In a recurrence some come later."""

    layer: TracedLayer
    equation: Equation
    inputs: list[Tensor] = field(default_factory=list)
    parameters: list[Tensor] = field(default_factory=list)

    def edges(self) -> tuple[Tensor | None, Tensor | None]:
        """A matrix that multiplies the one input, and a vector that is added to that."""
        weights = bias = None
        equation, vectors = self.equation, [*self.inputs, self.equation.target]
        if [len(t.shape) for t in vectors] == [1, 1] and matrix_form(equation):
            for term in equation.terms:
                own = [read for read in reads(term.body) if read.tensor in self.parameters]
                if len(own) == 1 and own[0] == term.body:
                    bias = own[0].tensor
                elif len(own) == 1 and own[0].at[:1] == term.at and vectors[0] in equation.inputs:
                    weights = own[0].tensor if term.summed else weights
        return weights, bias if weights else None


def columns(trace: Passes) -> list[Column]:
    """Each branch stays together, and comes before the column that joins it."""
    graph, defined = trace.graph, {equation.target: equation for equation in trace.forward}
    *layers, loss = trace.layers
    ends = {tensor for layer in layers for tensor in (*layer.inputs, layer.output)}
    for equation in (e for layer in layers for e in layer.equations if not e.target.gradient):
        # Where steps meet, as in attention, both sides and the result are worth seeing.
        if met := [tensor for term in equation.terms for tensor in meeting(term)]:
            ends.update([equation.target, *met])
    drawn = {
        equation.target: Column(layer, equation)
        for layer in layers
        for equation in layer.equations
        if equation.target in defined and (equation.target in ends or _stands_out(equation, layer))
    }
    place = {tensor: number for number, tensor in enumerate([*graph.inputs, *defined])}
    masks = set(graph.masks.values())  # nearly every layer reads them
    for column in drawn.values():
        behind, pending = list[Tensor](), list(column.equation.inputs[::-1])
        while pending:
            if (tensor := pending.pop()) not in behind:
                behind.append(tensor)
                if tensor in defined and tensor not in drawn and tensor not in masks:
                    pending += defined[tensor].inputs[::-1]
        column.inputs = [tensor for tensor in behind if tensor in drawn or tensor in graph.inputs]
        column.parameters = [tensor for tensor in column.layer.parameters if tensor in behind]
    drawn[loss.output] = Column(loss, defined[loss.output], list(dict.fromkeys(graph.outputs)))

    ordered: dict[Tensor, Column] = {}
    pending = [loss.output]
    while pending:
        column = drawn[tensor := pending[-1]]
        earlier = (t for t in column.inputs if t in drawn and place[t] < place[tensor])
        if first := next((t for t in earlier if t not in ordered), None):
            pending.append(first)
        else:
            ordered[pending.pop()] = column
    return list(ordered.values())


def _stands_out(equation: Equation, layer: TracedLayer) -> bool:
    """Inside a layer: a product with a matrix, or what a recurrence weighs or carries on."""
    weights = [tensor for tensor in equation.inputs if tensor in layer.parameters]
    weighted = any(len(tensor.shape) > 1 or equation.recurrence for tensor in weights)
    return equation.target in layer.states or (weighted and equation.target.batched)
