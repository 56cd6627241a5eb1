"""A network's layers and then its loss, each with its own equations and parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..equations import Equation, Tensor
from ..nn.events import Declared, Recurred, StateDeclared
from ..nn.graphs.graph import Graph
from ..nn.layer import describe


@dataclass(frozen=True)
class TracedLayer:
    number: str  # "3.1" is the first layer inside the third; the loss has none
    name: str
    inputs: tuple[Tensor, ...]
    output: Tensor
    parameters: tuple[Tensor, ...]  # with any that it shares
    equations: tuple[Equation, ...]
    states: tuple[Tensor, ...] = ()  # what its recurrences carry from step to step

    @property
    def title(self) -> str:
        return f"layer {self.number}, {self.name}" if self.number else f"the loss, {self.name}"


def traced_layers(graph: Graph, losses: Sequence[object]) -> list[TracedLayer]:
    """In the order in which they finish. A layer that computes nothing is left out."""
    layers, claimed = [], set[Tensor]()
    for placed in graph.placed:  # a block comes after the layers in it
        equations = tuple(e for e in placed.equations if e.target not in claimed)
        claimed.update(equation.target for equation in equations)
        events = [
            event
            for outer in placed.events
            for event in (outer.events if isinstance(outer, Recurred) else [outer])
        ]
        parameters = tuple(e.tensor for e in events if isinstance(e, Declared) and e.learned)
        states = tuple(event.state for event in events if isinstance(event, StateDeclared))
        if equations:
            names = ".".join(map(str, placed.path)), describe(placed.layer)
            ends = placed.inputs, placed.output
            layers.append(TracedLayer(*names, *ends, parameters, equations, states))
    rest = tuple(equation for equation in graph.equations if equation.target not in claimed)
    name = " + ".join(map(describe, losses))
    return [*layers, TracedLayer("", name, graph.outputs, graph.metrics["loss"], (), rest)]
