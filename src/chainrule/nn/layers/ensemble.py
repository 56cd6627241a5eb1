"""Several networks of one form, trained side by side and averaged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...equations import Expr, Tensor, log, maximum, mean
from ..checks import settle, whole
from ..layer import Layer, Scope
from .activations import Sigmoid, Softmax
from .residual import as_layers

LEAST_PROBABILITY = 1e-30  # keeps a logarithm finite


@dataclass(frozen=True)
class Ensemble(Layer):
    """The mean output of ``members`` copies of the layers, each with weights of its own.

    The members are one more axis, the first, on each parameter. If the ensemble gives the network's
    output, each member is trained on its own loss, so their errors stay apart and average out.
    """

    layers: Sequence[Layer]
    members: int = 8

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", as_layers(self.layers))
        settle(self)
        whole("Ensemble members", self.members)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        stack, one = stacked = scope.apply_stacked(self.layers, x, self.members)
        each, shape = stack.tensor(one), one.shape
        if each == one:
            raise ValueError("its members need parameters, or they would all be the same")
        y = scope.define("mean", shape, lambda *k: mean(self.members, lambda m: each[m, *k]))

        # The cross-entropies start from logits, so the mean probability is given its own.
        activation = scope.logits[one].activation if one in scope.logits else None
        if activation is Softmax:
            y = scope.apply([Softmax()], scope.define("Z", shape, lambda *k: _log(y[k])))
        elif activation is Sigmoid:
            z = scope.define("Z", shape, lambda *k: _log(y[k]) - _log(1 - y[k]))
            y = scope.apply([Sigmoid()], z)
        scope.members[y] = stacked
        return y


def _log(probability: Expr) -> Expr:
    return log(maximum(probability, LEAST_PROBABILITY))
