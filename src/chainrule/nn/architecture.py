"""What a network is apart from its weights: layers, input shape, loss and precision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..equations import Shape
from ..equations.notation import as_shape
from .checks import whole
from .graph import Graph, Objective
from .heads import USUAL_LOSSES, predicts
from .layer import Layer
from .lookups import check_exact
from .losses import Loss, as_loss


class Architecture:
    """Making one checks every shape. It never changes."""

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: int | Sequence[int],
        loss: str | Loss | None,
        dtype: DTypeLike,
    ) -> None:
        if not isinstance(layers, Sequence) or isinstance(layers, str) or not layers:
            raise ValueError("a network needs a list of at least one layer")
        sizes = input_shape if isinstance(input_shape, Sequence) else (input_shape,)
        self.layers = tuple(layers)
        self.input_shape: Shape = as_shape(
            [whole("a size in input_shape", n) for n in sizes or [1]]
        )
        self.loss = as_loss(USUAL_LOSSES[predicts(layers)] if loss is None else loss)
        if dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f'dtype must be "float32" or "float64", not {dtype!r}')
        self.dtype = np.dtype(dtype).name
        self._graphs: dict[tuple[Objective | None, bool, frozenset[str]], Graph] = {}
        self.forward = self.graph(Objective(), training=False)
        self.output_shape = self.forward.output.shape
        terms = ((e.target, term) for e in self.forward.equations for term in e.terms)
        self.work = sum(term.multiply_adds or target.size for target, term in terms)  # a sample's

    def __reduce__(self) -> tuple[type[Architecture], tuple[object, ...]]:
        return Architecture, tuple(self.arguments().values())

    def arguments(self) -> dict[str, Any]:
        """What it was made from."""
        return {name: getattr(self, name) for name in ("layers", "input_shape", "loss", "dtype")}

    def graph(
        self, objective: Objective | None, training: bool, frozen: frozenset[str] = frozenset()
    ) -> Graph:
        key = objective, training, frozen
        if key not in self._graphs:
            graph = Graph(self.layers, self.input_shape, self.loss, *key)
            if self._graphs and graph.stored != self.forward.stored:
                raise ValueError("a layer must have the same parameters in training and prediction")
            check_exact(graph.lookups, self.dtype)
            self._graphs[key] = graph
        return self._graphs[key]
