"""A network's layers and then its loss, each with its own equations and parameters."""

from __future__ import annotations

from dataclasses import dataclass

from ..equations import Equation, Tensor
from ..nn.graph import Graph
from ..nn.layer import describe


@dataclass(frozen=True)
class TracedLayer:
    number: str  # "3.1" is the first layer inside the third; the loss has none
    name: str
    input: Tensor
    output: Tensor
    parameters: tuple[Tensor, ...]
    equations: tuple[Equation, ...]

    @property
    def title(self) -> str:
        return f"layer {self.number}, {self.name}" if self.number else f"the loss, {self.name}"


def traced_layers(graph: Graph, loss: object) -> list[TracedLayer]:
    """In the order in which they finish. A layer that computes nothing is left out."""
    layers, claimed = [], set[Tensor]()
    for placed in graph.placed:  # a block comes after the layers in it
        equations = tuple(e for e in placed.equations if e.target not in claimed)
        parameters = tuple(tensor for tensor in placed.parameters if tensor not in claimed)
        claimed.update(parameters, (equation.target for equation in equations))
        if equations:
            number, ends = ".".join(map(str, placed.path)), (placed.input, placed.output)
            layers.append(TracedLayer(number, describe(placed.layer), *ends, parameters, equations))
    rest = tuple(equation for equation in graph.equations if equation.target not in claimed)
    layers.append(TracedLayer("", describe(loss), graph.output, graph.metrics["loss"], (), rest))
    return layers
