"""Losses. Each gives one number for a sample; the network takes their mean over the batch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from ..equations import Expr, Index, Tensor, log, mean, softplus, total, where
from .checks import positive, settle
from .layer import Layer, Logits, Scope
from .layers import Sigmoid, Softmax

# One of several classes, a yes or no for each output, or any numbers.
Targets: TypeAlias = Literal["classes", "binary", "values"]


class Loss(ABC):
    """How far one sample's output is from its target, stated as equations."""

    targets: ClassVar[Targets] = "values"

    @abstractmethod
    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        """Return a tensor of shape ``()``. The target ``t`` has the shape of the output ``y``."""


class PointwiseLoss(Loss):
    """The mean over the outputs of one formula. A subclass gives only ``error``."""

    @abstractmethod
    def error(self, y: Expr, t: Expr) -> Expr: ...

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        w = scope.without_padding(y)
        return scope.define(
            "ℓ", (), lambda: mean(y.shape, lambda *k: w(k) * self.error(y[k], t[k]))
        )


@dataclass(frozen=True)
class MeanSquaredError(PointwiseLoss):
    def error(self, y: Expr, t: Expr) -> Expr:
        return (y - t) ** 2


@dataclass(frozen=True)
class MeanAbsoluteError(PointwiseLoss):
    def error(self, y: Expr, t: Expr) -> Expr:
        return abs(y - t)


@dataclass(frozen=True)
class Huber(PointwiseLoss):
    """Half the squared error up to ``delta``, and a straight line beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        settle(self)
        positive("Huber delta", self.delta)

    def error(self, y: Expr, t: Expr) -> Expr:
        size = abs(y - t)
        return where(size <= self.delta, 0.5 * (y - t) ** 2, self.delta * (size - self.delta / 2))


@dataclass(frozen=True)
class HalfSquaredError(Loss):
    """The textbooks' ½ Σ (t − y)², summed over the outputs."""

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        mask = scope.masks.get(y)

        def square(*k: Index) -> Expr:
            return (mask[k[0]] if mask else 1) * (t[k] - y[k]) ** 2

        return scope.define("ℓ", (), lambda: 0.5 * total(y.shape, square))


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """``−Σ t · log y`` after softmax, computed from the logits so that it never saturates."""

    targets = "classes"

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        logits = _logits(scope, y, Softmax, "cross_entropy")
        z, (M, S) = logits.z, logits.helpers
        if y.shape[-1] < 2:
            raise ValueError(
                "cross_entropy needs at least two outputs; "
                "for one, use Sigmoid() and binary_cross_entropy"
            )
        share = 1 / S.size  # a mean over the positions, if each has classes of its own
        w = scope.without_padding(y)
        logS = scope.define("logS", S.shape, lambda *p: log(S[p]))
        loss = scope.define(
            "ℓ",
            (),
            lambda: (
                share * total(y.shape, lambda *k: w(k) * t[k] * (M[k[:-1]] - z[k] + logS[k[:-1]]))
            ),
        )
        with scope.backward(loss) as arriving:
            scope.gradient(z, lambda *k: share * arriving[()] * w(k) * (y[k] - t[k]))
        return loss


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """``−t · log y − (1 − t) · log(1 − y)`` after sigmoid, computed from the logits."""

    targets = "binary"

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        z = _logits(scope, y, Sigmoid, "binary_cross_entropy").z
        w = scope.without_padding(y)
        loss = scope.define(
            "ℓ",
            (),
            lambda: mean(
                y.shape, lambda *k: w(k) * (t[k] * softplus(-z[k]) + (1 - t[k]) * softplus(z[k]))
            ),
        )
        with scope.backward(loss) as arriving:
            scope.gradient(z, lambda *k: 1 / y.size * arriving[()] * w(k) * (y[k] - t[k]))
        return loss


def _logits(scope: Scope, y: Tensor, activation: type[Layer], loss: str) -> Logits:
    if y not in scope.logits or scope.logits[y].activation is not activation:
        raise ValueError(
            f"{loss} needs probabilities: add {activation.__name__}() as the last layer"
        )
    return scope.logits[y]


LOSSES: dict[str, Loss] = {
    "cross_entropy": CrossEntropy(),
    "binary_cross_entropy": BinaryCrossEntropy(),
    "mse": MeanSquaredError(),
    "mae": MeanAbsoluteError(),
    "huber": Huber(),
    "half_squared_error": HalfSquaredError(),
}


def as_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str) or loss not in LOSSES:
        raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}, or pass a Loss")
    return LOSSES[loss]
