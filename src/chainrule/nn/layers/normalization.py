"""Layers that bring their input to mean 0 and variance 1, then scale and shift it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...equations import Expr, Index, Tensor, mean, relu, sqrt, total
from ...equations.batch import COUNT, FRACTION
from ..checks import positive, settle, share
from ..layer import Layer, Scope


@dataclass(frozen=True)
class BatchNorm(Layer):
    """Normalises each channel (the last axis) over the batch and over the other axes.

    Prediction uses running statistics, and so does training while the layer is frozen.
    ``momentum`` is the share of them that each batch replaces.
    """

    momentum: float = 0.1
    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        settle(self)
        share("BatchNorm momentum", self.momentum)
        positive("BatchNorm epsilon", self.epsilon)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        cells, channels = x.shape[:-1], x.shape[-1]
        gamma, beta = scope.parameter("gamma", channels, 1.0), scope.parameter("beta", channels)
        mu = running_mean = scope.statistic("mean", channels)
        var = running_var = scope.statistic("variance", channels, 1.0)
        seen = scope.statistic("seen", ())

        learning = scope.training and not {gamma.name, beta.name} <= scope.frozen
        if learning:
            mu, var = _batch_moments(x, scope)
            self._remember(scope, seen, running_mean, running_var, mu, var)
        r = scope.define("r", channels, lambda c: 1 / sqrt(var[c] + self.epsilon))
        H = scope.define("H", x.shape, lambda *at: (x[at] - mu[at[-1]]) * r[at[-1]])
        Y = scope.define("Y", x.shape, lambda *at: gamma[at[-1]] * H[at] + beta[at[-1]])
        if not learning:
            return Y

        def summed(name: str, value: Callable[[tuple[Index, ...]], Expr]) -> Tensor:
            return scope.define(
                name, channels, lambda c: total(cells, lambda *u: value((*u, c))), batched=False
            )

        def by_input(*at: Index) -> Expr:
            c, part = at[-1], channels / x.size * FRACTION[()]
            return gamma[c] * r[c] * (dY[at] - part * (S[c] + H[at] * T[c]))

        # The derived backward is right too, but passes over the batch twice as often.
        with scope.backward(Y) as dY:
            S, T = summed("S", lambda at: dY[at]), summed("T", lambda at: dY[at] * H[at])
            scope.gradient(beta, lambda c: S[c])
            scope.gradient(gamma, lambda c: T[c])
            scope.gradient(x, by_input)
        return Y

    def _remember(
        self, scope: Scope, seen: Tensor, old_mu: Tensor, old_var: Tensor, mu: Tensor, var: Tensor
    ) -> None:
        """Pool this batch with the past, by their numbers of samples.

        ``seen`` starts at 0, so the first batch replaces the initial values outright, and the
        spread between batches counts, so that even batches of one sample give a true variance.
        """
        now = scope.define("seen′", (), lambda: (1 - self.momentum) * seen[()] + COUNT[()])
        w = COUNT[()] / now[()]
        new_mu = scope.define("mean′", mu.shape, lambda c: mu[c] + (1 - w) * (old_mu[c] - mu[c]))
        new_var = scope.define(
            "variance′",
            mu.shape,
            lambda c: w * var[c] + (1 - w) * (old_var[c] + w * (mu[c] - old_mu[c]) ** 2),
        )
        for statistic, new in ((seen, now), (old_mu, new_mu), (old_var, new_var)):
            scope.update(statistic, new)


def _batch_moments(x: Tensor, scope: Scope) -> tuple[Tensor, Tensor]:
    """Mean and variance, measured from a first mean so that a large offset cancels nothing."""
    cells, channels = x.shape[:-1], x.shape[-1]

    def average(name: str, value: Callable[[Expr, Index], Expr]) -> Tensor:
        return scope.batch_mean(
            name, channels, lambda c: mean(cells, lambda *u: value(x[*u, c], c))
        )

    rough = average("rough", lambda value, c: value)
    error = average("error", lambda value, c: value - rough[c])
    square = average("square", lambda value, c: (value - rough[c]) ** 2)
    mu = scope.define("mu", channels, lambda c: rough[c] + error[c])
    return mu, scope.define("var", channels, lambda c: relu(square[c] - error[c] ** 2))


@dataclass(frozen=True)
class LayerNorm(Layer):
    """Normalises over the last axis, within each sample."""

    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        settle(self)
        positive("LayerNorm epsilon", self.epsilon)

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        rest, width = x.shape[:-1], x.shape[-1]
        gamma, beta = scope.parameter("gamma", width, 1.0), scope.parameter("beta", width)
        # Differences from the first value are exact under a large offset; a mean is not.
        D = scope.define("D", x.shape, lambda *at: x[at] - x[*at[:-1], 0])
        mu = scope.define("mu", rest, lambda *p: mean(width, lambda k: D[*p, k]))
        C = scope.define("C", x.shape, lambda *at: D[at] - mu[at[:-1]])
        var = scope.define("var", rest, lambda *p: mean(width, lambda k: C[*p, k] ** 2))
        r = scope.define("r", rest, lambda *p: 1 / sqrt(var[p] + self.epsilon))
        return scope.define(
            "Y", x.shape, lambda *at: gamma[at[-1]] * C[at] * r[at[:-1]] + beta[at[-1]]
        )
