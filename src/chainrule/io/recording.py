"""What a layer or a loss did in its scope, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..equations import Shape, Tensor
from ..equations.encoding import equation_data
from ..nn.events import (
    Applied,
    BackwardStated,
    Declared,
    Defined,
    Derived,
    Event,
    KeyDrawn,
    Masked,
    Path,
    Recurred,
    StateDeclared,
    Updated,
)
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.wiring import input_tensors, suffixes
from ..nn.layer import Layer, Scope
from .plain import JSON


class Recorder:
    """Runs a network in one mode. ``layer_data`` describes the layers that a layer applies."""

    def __init__(
        self, net: Architecture, training: bool, layer_data: Callable[[Layer, Path], JSON]
    ) -> None:
        scope = Scope(input_tensors(net.input_shapes), training)
        values, self._losses = net.wiring.apply(net.layers, scope), []
        ends = zip(net.wiring.outputs, net.losses, suffixes(len(net.losses)), strict=True)
        for value, loss, suffix in ends:
            scope.suffix, scope.events, y = suffix, [], values[value]
            target = Tensor(scope.new_name("Y"), y.shape, batched=True)
            self._losses.append(((y, target), scope.events, loss.forward(y, target, scope)))
        self._placed = {placed.path: placed.alone or placed for placed in scope.placed}
        self._layer_data = layer_data

    def recording(self, path: Path) -> JSON:
        """Of the layer at this path. That of the loss of output ``n`` is ``(0, n)``."""
        if not path[0]:
            return self._data(*self._losses[path[1]])
        placed = self._placed[path]
        return self._data(placed.inputs, placed.events, placed.output)

    def _data(self, takes: Sequence[Tensor], events: Sequence[Event], gives: Tensor) -> JSON:
        shapes: dict[str, Shape] = {}
        for tensor in takes:  # one that is given twice is read under its first name
            shapes[tensor.name + f" {len(shapes)}" * (tensor.name in shapes)] = tensor.shape
        return {"takes": shapes, "steps": list(map(self._event_data, events)), "gives": gives.name}

    def _event_data(self, event: Event) -> JSON:
        match event:
            case Declared(stem, tensor, learned):
                kind = "parameter" if learned else "statistic"
                return {kind: stem, "name": tensor.name, "shape": tensor.shape}
            case Defined(_, equation) if equation.target.gradient:
                return {"gradient": equation.target.gradient.by.name} | equation_data(equation)
            case Defined(stem, equation):
                y = equation.target
                target = {"define": stem, "name": y.name, "shape": y.shape, "batched": y.batched}
                return target | equation_data(equation)
            case KeyDrawn(key):
                return {"random": True, "name": key.name}
            case Applied(paths, x, y):
                layers = [self._layer_data(self._placed[path].layer, path) for path in paths]
                to = x.name if isinstance(x, Tensor) else [tensor.name for tensor in x]
                return {"apply": layers, "to": to, "name": y.name}
            case Derived(of, by, derivative):
                return {"derivative": of.name, "by": by.name, "name": derivative.name}
            case Updated(statistic, new):
                return {"update": statistic.name, "to": new.name}
            case Recurred(steps, reverse, events):
                inner = list(map(self._event_data, events))
                return {"recurrence": steps, "reverse": reverse, "steps": inner}
            case StateDeclared(stem, state):
                return {"state": stem, "name": state.name, "shape": state.shape}
            case Masked(sequence, mask):
                return {"mask": mask.name, "of": sequence.name}
            case BackwardStated(y, events):
                return {"backward": y.name, "steps": list(map(self._event_data, events))}
