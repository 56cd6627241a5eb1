"""Where scikit-learn's mathematics differs from the built-in kind: its cost, steps and Poisson."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..equations import Expr, Tensor, exp, log, total, where
from ..equations.batch import COUNT
from ..equations.evaluator import Floats
from ..network import Network
from ..nn.graphs.graph import Cost
from ..nn.layer import Scope
from ..nn.layers import Activation
from ..nn.losses import HalfSquaredError, Loss
from ..nn.optimizers import SGD, Adam, Settings, Update, setting


@dataclass(frozen=True)
class Penalised(Cost):
    """``(Σ weight · loss + alpha/2 · Σ W²) / Σ weight`` over a batch. Biases go free.

    The loss counts ``trained`` times in what is minimised and ``reported`` times in the last
    metric: for several outputs, scikit-learn descends a sum of squares but reports their mean.
    """

    alpha: float = field(compare=False)
    trained: float = 1.0
    reported: float = 1.0

    def forward(self, loss: Expr, weight: Expr, scope: Scope) -> dict[str, Tensor]:
        squares: Expr | float = 0.0
        for W in (tensor for tensor in scope.parameters if len(tensor.shape) > 1):
            squares += scope.define(
                f"‖{W.name}‖²", (), lambda W=W: total(W.shape, lambda *k: W[k] * W[k])
            )[()]
        penalty = 0.5 * setting("alpha") / COUNT[()] * squares
        # A batch with no weight at all teaches nothing.
        share = scope.define("1/w̄", (), lambda: where(abs(weight) > 0, 1 / weight, 0))[()]
        metrics = {"loss": scope.define("C", (), lambda: share * (self.trained * loss + penalty))}
        if self.reported != self.trained:
            metrics["reported"] = scope.define(
                "reported", (), lambda: share * (self.reported * loss + penalty)
            )
        return metrics

    def settings(self) -> dict[str, float]:
        return {"alpha": self.alpha}


def cost_of(network: Network, alpha: float) -> Penalised:
    (outputs,) = network.output_shape
    if network.loss.targets == "binary":  # a mean over labels, where a sum is wanted
        return Penalised(alpha, outputs, outputs)
    return Penalised(alpha, 1, 1 / outputs if isinstance(network.loss, HalfSquaredError) else 1)


@dataclass(frozen=True)
class PlainEpsilonAdam(Adam):
    """Adds ``eps`` to the root before the bias is corrected, where PyTorch adds it after."""

    def settings(self, lr: Floats | float, t: Floats) -> Settings:
        return super().settings(lr, t) | {"εₜ": self.eps}


@dataclass(frozen=True)
class Momentum(SGD):
    """The velocity includes the rate, so a new rate applies only to new gradients."""

    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        push = setting("α") * g
        velocity = update.remember("v", lambda v: setting("μ") * v - push)
        return w + (setting("μ") * velocity - push if self.nesterov else velocity)


@dataclass(frozen=True)
class Exp(Activation):
    """``exp(z)``: the mean of a count."""

    gain = 1.0

    def function(self, z: Expr) -> Expr:
        return exp(z)


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the Poisson deviance, ``Σ t · log(t / y) − t + y``, from the values before ``Exp``."""

    def forward(self, y: Tensor, t: Tensor, scope: Scope) -> Tensor:
        z = scope.logits[y].z

        def deviance(t: Expr, y: Expr, z: Expr) -> Expr:
            return where(t > 0, t * log(t), 0) - t * z - t + y

        return scope.define("ℓ", (), lambda: total(y.shape, lambda *k: deviance(t[k], y[k], z[k])))
