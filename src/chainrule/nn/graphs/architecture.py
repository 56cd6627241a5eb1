"""What a network is apart from its weights: layers, their wiring, shapes, losses and precision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ...equations import Shape
from ...equations.notation import as_shape
from ..checks import number, only, whole
from ..heads import USUAL_LOSSES, predicts
from ..layer import Layer
from ..lookups import check_exact
from ..losses import Loss, Targets, as_loss
from .graph import Graph, Objective
from .wiring import Wiring

# One for all outputs, or one for each. None is the usual loss after the output's last layer.
Losses: TypeAlias = str | Loss | Sequence[str | Loss | None] | None


class Architecture:
    """Making one checks every shape. It never changes.

    Without ``wiring`` the layers are applied in turn. With it, ``input_shape`` has a shape for
    each input.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: int | Sequence[int] | Sequence[Shape],
        loss: Losses,
        dtype: DTypeLike,
        wiring: Wiring | None = None,
        loss_weights: Sequence[float] | None = None,
    ) -> None:
        if not isinstance(layers, Sequence) or isinstance(layers, str) or not layers:
            raise ValueError("a network needs a list of at least one layer")
        self.layers = tuple(layers)
        self.wiring = wiring or Wiring.chain(len(layers))
        shapes: Any = input_shape if wiring else [input_shape]
        self.input_shapes = tuple(map(sample_shape, shapes))
        if (len(shapes), len(layers)) != (self.wiring.inputs, len(self.wiring.reads)):
            raise ValueError("the wiring is for another number of inputs or layers")

        lasts = (value - self.wiring.inputs for value in self.wiring.outputs)
        # What each output's last layer is made for.
        self.predicts: list[Targets] = [predicts(self.layers[: max(0, n + 1)]) for n in lasts]
        self.losses = tuple(
            as_loss(USUAL_LOSSES[targets] if wanted is None else wanted)
            for targets, wanted in zip(self.predicts, self._for_each("loss", loss), strict=True)
        )
        factors = self._for_each("loss_weights", 1 if loss_weights is None else loss_weights)
        self.loss_weights = tuple(number("a loss weight", factor, 0) for factor in factors)
        if dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f'dtype must be "float32" or "float64", not {dtype!r}')
        self.dtype = np.dtype(dtype).name

        self._graphs: dict[tuple[Objective | None, bool, frozenset[str]], Graph] = {}
        self.forward = self.graph(Objective(), training=False)
        self.output_shapes = tuple(output.shape for output in self.forward.outputs)
        terms = ((e.target, term) for e in self.forward.equations for term in e.terms)
        self.work = sum(term.multiply_adds or target.size for target, term in terms)  # a sample's

    @property
    def input_shape(self) -> Shape:
        return only("input", self.input_shapes)

    @property
    def output_shape(self) -> Shape:
        return only("output", self.output_shapes)

    @property
    def loss(self) -> Loss:
        return only("output", self.losses)

    def __reduce__(self) -> tuple[type[Architecture], tuple[object, ...]]:
        return Architecture, tuple(self.arguments().values())

    def arguments(self) -> dict[str, Any]:
        """What it was made from."""
        return {
            "layers": self.layers,
            "input_shape": self.input_shapes,
            "loss": self.losses,
            "dtype": self.dtype,
            "wiring": self.wiring,
            "loss_weights": self.loss_weights,
        }

    def replace(self, **changes: Any) -> Architecture:
        """The same but for these ``arguments``."""
        return Architecture(**self.arguments() | changes)

    def graph(
        self, objective: Objective | None, training: bool, frozen: frozenset[str] = frozenset()
    ) -> Graph:
        key = objective, training, frozen
        if (graph := self._graphs.get(key)) is None:
            losses = tuple(zip(self.losses, self.loss_weights, strict=True))
            graph = Graph(self.layers, self.wiring, self.input_shapes, losses, *key)
            if self._graphs and graph.stored != self.forward.stored:
                raise ValueError("a layer must have the same parameters in training and prediction")
            check_exact(graph.lookups, self.dtype)
            self._graphs[key] = graph
        return graph

    def _for_each(self, what: str, given: Any) -> Sequence[Any]:
        outputs = len(self.wiring.outputs)
        values = given if isinstance(given, list | tuple | np.ndarray) else [given] * outputs
        if len(values) != outputs:
            raise ValueError(f"{what} must list one for each output: {outputs}, not {len(values)}")
        return list(values)


def sample_shape(given: int | Sequence[int]) -> Shape:
    sizes = given if isinstance(given, Sequence) else (given,)
    return as_shape([whole("a size in input_shape", n) for n in sizes or [1]])
