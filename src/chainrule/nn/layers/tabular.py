"""Layers for the rows of a table."""

from __future__ import annotations

from dataclasses import dataclass

from ...equations import Tensor, maximum, minimum, sigmoid, sqrt, tanh, total
from ..checks import settle, whole
from ..initial import Initial, uniform
from ..layer import Layer, Scope
from .merging import Concat

CLIP = 3.0  # what a scaled input approaches, however far out it lies
SCALE_RATE = 3.0  # the scales learn this much faster than the weights
RAMP_HEIGHT = 0.6
CATEGORY_WIDTH = 8  # values in its embedding


def _normal(spread: float) -> Initial:
    return lambda rng, shape: rng.normal(0, spread, shape)


@dataclass(frozen=True)
class TableEmbedding(Layer):
    """A row's inputs in forms that a network learns well from, one after another:

    - each input, centred, softly clipped, and times a learned scale;
    - for each ``(start, stop)`` in ``categories``, a learned vector in place of that one-hot run;
    - for ``numbers`` of the inputs, ``width`` learned functions, linear on each of ``bins`` pieces;
    - ``steps`` tests of whether an input is above a threshold, each times a learned scale.

    The statistics say which inputs, pieces and thresholds. ``train`` sets them from the data.
    """

    fixed_statistics = True

    numbers: int = 0
    bins: int = 16
    steps: int = 0
    categories: tuple[tuple[int, int], ...] = ()
    width: int = 2

    def __post_init__(self) -> None:
        settle(self)
        whole("TableEmbedding numbers", self.numbers, 0)
        whole("TableEmbedding bins", self.bins)
        whole("TableEmbedding steps", self.steps, 0)
        whole("TableEmbedding width", self.width)
        end = 0
        for start, stop in self.categories:
            whole("the start of a category", start, end)
            end = whole("the stop of a category", stop, start + 1)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if len(x.shape) != 1:
            raise ValueError(f"it needs one axis, as in shape ({x.size},); put Flatten() before it")
        centre = scope.statistic("centre", x.shape)
        factor = scope.statistic("factor", x.shape, 1.0)
        z = scope.define("Z", x.shape, lambda i: (x[i] - centre[i]) * factor[i])
        u = scope.define("U", x.shape, lambda i: z[i] / sqrt(1 + (z[i] / CLIP) ** 2))

        edges = [0, *(edge for run in self.categories for edge in run), x.size]
        between = zip(edges[::2], edges[1::2], strict=True)
        parts = [_scaled(u, start, stop, 1.0, scope) for start, stop in between if start < stop]
        parts += [_embedded(x, start, stop, scope) for start, stop in self.categories]
        if self.numbers:
            parts.append(self._piecewise_linear(x, scope))
        if self.steps:
            parts.append(_scaled(self._steps(x, scope), 0, self.steps, 0.5, scope))
        return Concat().forward(tuple(parts), scope)

    def _piecewise_linear(self, x: Tensor, scope: Scope) -> Tensor:
        """A ramp rises from 0 to 1 across each bin, and a function is a weighted sum of ramps."""
        shape, number = (self.numbers, self.bins), _picked("number", x, self.numbers, scope)
        low, slope, usual = (scope.statistic(name, shape) for name in ("low", "slope", "ramp_mean"))
        ramp = scope.define(
            "ramp",
            shape,
            lambda n, b: (
                RAMP_HEIGHT
                * (minimum(maximum((number[n] - low[n, b]) * slope[n, b], 0), 1) - usual[n, b])
            ),
        )
        V = scope.parameter("V", (self.numbers, self.width, self.bins), _normal(0.1))
        return scope.scatter(
            "P",
            self.numbers * self.width,
            V.shape,
            lambda n, j, b: ([self.width * n + j], V[n, j, b] * ramp[n, b]),
        )

    def _steps(self, x: Tensor, scope: Scope) -> Tensor:
        tested = _picked("tested", x, self.steps, scope)
        threshold, usual = (scope.statistic(n, self.steps) for n in ("threshold", "step_mean"))
        return scope.define("step", self.steps, lambda t: (tested[t] > threshold[t]) - usual[t])


def _picked(name: str, x: Tensor, count: int, scope: Scope) -> Tensor:
    """Some of the inputs: each row of the statistic has a 1 at the place of one."""
    pick = scope.statistic(f"pick_{name}", (count, x.size))
    return scope.define(name, count, lambda n: total(x.size, lambda i: pick[n, i] * x[i]))


def _scaled(x: Tensor, start: int, stop: int, first: float, scope: Scope) -> Tensor:
    """Weight decay shrinks the scale of an input that does not help, which selects features."""
    s = scope.parameter("s", stop - start, first / SCALE_RATE)
    return scope.define("S", s.shape, lambda i: SCALE_RATE * s[i] * x[start + i])


def _embedded(x: Tensor, start: int, stop: int, scope: Scope) -> Tensor:
    levels = stop - start
    E = scope.parameter("E", (CATEGORY_WIDTH, levels), _normal(0.1))
    return scope.define(
        "L", CATEGORY_WIDTH, lambda j: total(levels, lambda i: E[j, i] * x[start + i])
    )


@dataclass(frozen=True)
class GatedDense(Layer):
    """``silu(Wx + b) · (1 + 2 tanh(Vx / 2))``.

    The product lets few units follow interactions of the inputs. The gate is bounded, so that a
    stack of these layers cannot grow like a high power.
    """

    units: int

    def __post_init__(self) -> None:
        settle(self)
        whole("GatedDense units", self.units)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        if len(x.shape) != 1:
            raise ValueError(f"it needs one axis, as in shape ({x.size},); put Flatten() before it")
        units, inputs = self.units, x.size
        W = scope.weights("W", (units, inputs), uniform(1.0, inputs))
        V = scope.weights("V", (units, inputs), uniform(0.5, inputs))
        b = scope.parameter("b", units, lambda rng, shape: rng.uniform(-0.5, 0.5, shape))
        Z = scope.define("Z", units, lambda o: total(inputs, lambda i: W[o, i] * x[i]) + b[o])
        G = scope.define("G", units, lambda o: total(inputs, lambda i: V[o, i] * x[i]))
        return scope.define("A", units, lambda o: Z[o] * sigmoid(Z[o]) * (1 + 2 * tanh(G[o] / 2)))
