"""Attention, and the transformer's other parts. A sequence has shape (steps, width)."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ....equations import Expr, Index, Tensor, position, total
from ....equations.expressions import ONE
from ...checks import flag, settle, whole
from ...events import Inputs
from ...initial import uniform
from ...layer import Layer, Scope, as_tuple
from ..activations import GELU, softmax
from ..dense import Dense
from ..normalization import LayerNorm
from ..residual import Residual


@dataclass(frozen=True)
class Attention(Layer):
    """Each step takes a mean of the steps' values, weighted by ``softmax(query · key / √size)``.

    The width is split among ``heads``. With ``causal``, no step sees a later one. Called on two
    sequences, it takes its queries from the first, and its keys and values from the second.
    """

    heads: int
    causal: bool = False

    def __post_init__(self) -> None:
        settle(self)
        whole("heads", self.heads)
        flag("causal", self.causal)

    def forward(self, x: Inputs, scope: Scope) -> Tensor:
        if len(inputs := as_tuple(x)) > 2:
            raise ValueError("it takes one sequence, or two")
        (steps, width), (seen, _) = _sizes(inputs[0]), _sizes(inputs[-1])
        heads, (size, spare) = self.heads, divmod(width, self.heads)
        if spare:
            raise ValueError(f"a width of {width} does not divide into {heads} heads")

        def project(name: str, x: Tensor) -> Tensor:
            length, n = x.shape
            W = scope.parameter("W" + name.lower(), (heads, size, n), uniform(1.0, n))
            b = scope.parameter("b" + name.lower(), (heads, size))
            return scope.define(
                name,
                (length, heads, size),
                lambda t, h, k: total(n, lambda i: W[h, k, i] * x[t, i]) + b[h, k],
            )

        Q, K, V = project("Q", inputs[0]), project("K", inputs[-1]), project("V", inputs[-1])
        W, b = scope.weights("Wo", (width, heads, size)), scope.parameter("bo", width)
        scores, scale = (steps, heads, seen), 1 / math.sqrt(size)
        S = scope.define(
            "S", scores, lambda t, h, u: scale * total(size, lambda k: Q[t, h, k] * K[u, h, k])
        )
        mask = scope.masks.get(inputs[-1])

        def visible(t: Index, h: Index, u: Index) -> Expr:
            return (mask[u] if mask else ONE) * (position(u) <= t if self.causal else ONE)

        A, *_ = softmax(S, scope, visible if mask or self.causal else None)
        H = scope.define(
            "H", Q.shape, lambda t, h, k: total(seen, lambda u: A[t, h, u] * V[u, h, k])
        )
        return scope.define(
            "Z",
            (steps, width),
            lambda t, o: total((heads, size), lambda h, k: W[o, h, k] * H[t, h, k]) + b[o],
        )


@dataclass(frozen=True)
class TransformerBlock(Layer):
    """Attention, then a GELU layer four times as wide. Each is a residual, normalised first."""

    heads: int
    causal: bool = False

    def __post_init__(self) -> None:
        settle(self)
        Attention(self.heads, self.causal)  # making it checks the arguments

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        _, width = _sizes(x)
        attend = Residual([LayerNorm(), Attention(self.heads, self.causal)])
        transform = Residual([LayerNorm(), Dense(4 * width), GELU(), Dense(width)])
        return scope.apply([attend, transform], x)


@dataclass(frozen=True)
class PositionEmbedding(Layer):
    """``z[t] = x[t] + P[t]``: adds a learned vector for each place. Padding takes up no place."""

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        steps, _ = _sizes(x)
        P = scope.parameter("P", x.shape, lambda rng, shape: rng.normal(size=shape))
        if (mask := scope.masks.get(x)) is None:
            return scope.define("Z", x.shape, lambda t, j: x[t, j] + P[t, j])
        place = scope.define(
            "place", steps, lambda t: total(steps, lambda u: mask[u] * (position(u) < t))
        )
        return scope.define("Z", x.shape, lambda t, j: x[t, j] + P[place[t], j])


def _sizes(sequence: Tensor) -> tuple[int, int]:
    if len(sequence.shape) != 2:
        raise ValueError("it needs shape (steps, width)")
    return sequence.shape[0], sequence.shape[1]
