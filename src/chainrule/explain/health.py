"""How much gradient reaches each layer, and which units let none of it through."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..equations import Tensor, derivative, evaluate
from ..equations.evaluator import Floats
from ..equations.expressions import reads
from ..nn.summary import table
from .stages import Stage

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


def health(
    stages: Sequence[Stage], values: Mapping[str, Floats], gradients: Mapping[str, Floats]
) -> Health:
    report = Health()
    for stage in stages:
        names = [t.name for t in (stage.output, *stage.parameters) if t.name in gradients]
        if names:
            sizes = {name: float(np.sqrt(np.mean(gradients[name] ** 2))) for name in names}
            slope = _steepest_slopes(stage, values)
            dead, flat = np.flatnonzero(slope == 0), np.flatnonzero((slope > 0) & (slope < FLAT))
            units = dead.tolist(), flat.tolist()
            report.append(LayerHealth(stage.layer, stage.output.name, sizes, len(slope), *units))
    return report


def _steepest_slopes(stage: Stage, values: Mapping[str, Floats]) -> Floats:
    """For each unit. A stage that is not one curve applied to each input counts as 1."""
    units, equation = (stage.output.shape or (1,))[-1], stage.equations[-1]
    if equation.target != stage.output or not equation.is_pointwise:
        return np.ones(units)
    (term,) = equation.terms
    inputs = [read for read in reads(term.body) if read.tensor not in stage.parameters]
    if [read.tensor for read in inputs] != [stage.input]:
        return np.ones(units)
    slope = derivative(term.body, inputs[0])
    if inputs[0] not in reads(slope):  # a straight line cannot saturate
        return np.ones(units)
    target = Tensor("the slope", stage.output.shape, batched=True)
    found = evaluate([replace(equation, target=target, terms=(replace(term, body=slope),))], values)
    return np.asarray(np.abs(found[target.name]).reshape(-1, units).max(axis=0))
