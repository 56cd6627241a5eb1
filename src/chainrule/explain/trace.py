"""The trace that users ask questions of."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from ..equations import Tensor, gradient_of
from ..io import atomic_write
from ..io.disk import FilePath
from ..nn.checks import whole
from ..nn.graphs.summary import table
from ..runtime.samples import Data
from ..runtime.weights import Weights
from .attribution import Attribution, attribute
from .derivation import Derivation
from .health import Health, health
from .page import notebook_frame, trace_page
from .passes import Passes
from .tape import Subscript


class HasWeights(Protocol):
    weights: Weights


class Trace(Passes):
    """Every value and gradient of ``x`` as one batch, in float64. It keeps its own weights.

    ``values`` and ``gradients`` are arrays by name; all but the parameters' have the samples on
    axis 0. Only what the loss is computed from has a gradient: the two cross-entropies start
    from the values before the last activation.

    Args:
        x, y: a batch, or one sample. Several inputs or outputs are given as a list.
        training: if False, dropout is off and batch norm uses its running statistics.
        lr: the rate α of the step of gradient descent. By default, the largest of 0.1, 0.03,
            0.01 and so on that lowers the loss by no more than a fifth.
        classes, features: names for the outputs and the inputs, shown on the page.
        title: the page's heading.
    """

    def __init__(self, net: HasWeights, x: Data, y: Data, **options: Any) -> None:
        if not isinstance(getattr(net, "weights", None), Weights):
            raise TypeError(f"a trace needs a Network, not {type(net).__name__}")
        super().__init__(net.weights, x, y, **options)

    def explain(self, name: str, index: Subscript = None) -> Derivation:
        """The chain rule for ``gradients[name][index]``; by default, for the largest gradient.

        In a trace of one sample, the index may leave the sample out.
        """
        if (tensor := self.tape.tensors.get(name)) and tensor.gradient:
            name = tensor.gradient.by.name
        if name in self.values and name not in self.gradients:
            raise KeyError(
                f"{name} has no gradient: it is fixed or an index, or the loss is not computed "
                f"from {name} (cross-entropy starts from the values before the last activation)"
            )
        tensor = Tensor(name, self.gradients[name].shape)  # an unknown name fails here
        return Derivation(self.tape, gradient_of(tensor).name, index)

    def explain_value(self, name: str, index: Subscript = None) -> Derivation:
        """How the forward pass came to ``values[name][index]``."""
        if name not in self.tape.tensors:
            unused = KeyError(f"{name} plays no part in this pass")
            raise unused if name in self.values else self.values.unknown(name)
        return Derivation(self.tape, name, index)

    def explain_update(self, name: str, index: Subscript = None) -> Derivation:
        """One weight after a step of gradient descent, ``w − α · ∂L/∂w``."""
        names = [tensor.name for tensor in self.graph.parameters]
        if name not in names:
            raise KeyError(f"{name!r} is not a parameter; those are {', '.join(names)}")
        target, place = self.updates[names.index(name)].target, self.explain(name, index).index
        return Derivation(self.tape_with_updates, target.name, place)

    def attribution(self, output: int = 0) -> Attribution:
        """Which inputs made the prediction what it is. ``output`` chooses among several."""
        if whole("output", output, 0) >= (count := len(self.graph.outputs)):
            raise ValueError(f"output must be from 0 to {count - 1}, not {output}")
        return attribute(self, output)

    def health(self) -> Health:
        """The size of the gradient at each layer, and the units that let none through."""
        return health(self)

    def html(self) -> str:
        """The interactive page, which needs nothing outside itself."""
        return trace_page(self)

    def save_html(self, path: FilePath) -> None:
        atomic_write(path, self.html().encode(errors="replace"))

    def _repr_html_(self) -> str | None:
        return notebook_frame(self)

    def __repr__(self) -> str:
        rows = [["name", "shape", "largest value", "largest gradient"]]
        for name, array in self.values.items():
            sizes = (
                f"{np.abs(a).max():.4g}" if a is not None else ""
                for a in (array, self.gradients.get(name))
            )
            rows.append([name, str(array.shape), *sizes])
        count = "1 sample" if self.samples == 1 else f"{self.samples} samples"
        return f"Trace of {count}, loss {self.loss:.6g}\n{table(rows, left=2)}"
