"""A network as a row of stages: each layer with only what is its own, and the loss last."""

from __future__ import annotations

from dataclasses import dataclass

from ..equations import Equation, Tensor
from ..nn.graph import Graph
from ..nn.layer import describe


@dataclass(frozen=True)
class Stage:
    number: str  # "3.1" is the first layer inside the third; the loss has none
    layer: str
    input: Tensor
    output: Tensor
    parameters: tuple[Tensor, ...]
    equations: tuple[Equation, ...]

    @property
    def title(self) -> str:
        return f"layer {self.number}, {self.layer}" if self.number else f"the loss, {self.layer}"


def stages_of(graph: Graph, loss: object) -> list[Stage]:
    """In the order in which they finish. A layer that computes nothing is left out."""
    stages, claimed = [], set[Tensor]()
    for placed in graph.placed:  # a block comes after the layers in it
        equations = tuple(e for e in placed.equations if e.target not in claimed)
        parameters = tuple(tensor for tensor in placed.parameters if tensor not in claimed)
        claimed.update(parameters, (equation.target for equation in equations))
        if equations:
            number, layer = ".".join(map(str, placed.path)), describe(placed.layer)
            stages.append(Stage(number, layer, placed.input, placed.output, parameters, equations))
    rest = tuple(equation for equation in graph.equations if equation.target not in claimed)
    return [*stages, Stage("", describe(loss), graph.output, graph.metrics["loss"], (), rest)]
