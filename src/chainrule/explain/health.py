"""How much gradient reaches each layer, and which units let none of it through."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..equations import Tensor, derivative, evaluate
from ..equations.evaluator import Floats
from ..equations.expressions import reads
from ..nn.graphs.summary import table
from .layers import TracedLayer
from .passes import Passes

FLAT = 0.01  # a slope below this counts as saturated


@dataclass(frozen=True)
class LayerHealth:
    """A unit is a neuron, or a whole feature map. It is judged on the traced samples alone."""

    layer: str
    output: str
    sizes: dict[str, float]  # the root mean square of the gradient of the output and parameters
    units: int
    dead: list[int]  # the activation's slope is 0 for every sample and position
    saturated: list[int]  # it is not 0 everywhere, but nowhere reaches FLAT


class Health(list[LayerHealth]):
    def __repr__(self) -> str:
        rows = [["layer", "root mean square of the gradient", "dead", "saturated"]]
        for layer in self:
            sizes = ", ".join(f"{name} {size:.3g}" for name, size in layer.sizes.items())
            counts = (
                f"{len(u)} of {layer.units}" if u else "" for u in (layer.dead, layer.saturated)
            )
            rows.append([layer.layer, sizes, *counts])
        return table(rows, left=2)


def health(passes: Passes) -> Health:
    report, gradients = Health(), passes.gradients
    for layer in passes.layers:
        names = [t.name for t in (layer.output, *layer.parameters) if t.name in gradients]
        if names:
            sizes = {name: float(np.sqrt(np.mean(gradients[name] ** 2))) for name in names}
            slope = _steepest_slopes(layer, passes.values)
            dead, flat = np.flatnonzero(slope == 0), np.flatnonzero((slope > 0) & (slope < FLAT))
            units = dead.tolist(), flat.tolist()
            report.append(LayerHealth(layer.name, layer.output.name, sizes, len(slope), *units))
    return report


def _steepest_slopes(layer: TracedLayer, values: Mapping[str, Floats]) -> Floats:
    """The largest |slope| of each unit's activation; 1 if the layer is not an activation."""
    units, equation = (layer.output.shape or (1,))[-1], layer.equations[-1]
    if equation.target != layer.output or not equation.is_pointwise:
        return np.ones(units)
    (term,) = equation.terms
    inputs = [read for read in reads(term.body) if read.tensor not in layer.parameters]
    if [read.tensor for read in inputs] != list(layer.inputs[:1]) or equation.recurrence:
        return np.ones(units)
    slope = derivative(term.body, inputs[0])
    if inputs[0] not in reads(slope):  # a straight line cannot saturate
        return np.ones(units)
    target = Tensor("the slope", layer.output.shape, batched=True)
    found = evaluate([replace(equation, target=target, terms=(replace(term, body=slope),))], values)
    return np.asarray(np.abs(found[target.name]).reshape(-1, units).max(axis=0))
