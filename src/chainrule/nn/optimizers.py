"""Optimizers: the new value of a weight, as equations. The formulas and defaults are PyTorch's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np

from ..equations import Equation, Expr, Index, Tensor, Term, Var, sqrt
from ..equations.evaluator import Floats
from .checks import flag, number, positive, settle, share
from .schedules import Schedule, check_rate

Settings: TypeAlias = dict[str, Floats | float]


def setting(name: str) -> Expr:
    """A number handed to the compiled code at each step, so a new value compiles nothing."""
    return Tensor(name, ())[()]


class Update:
    """Collects the equations that update one parameter. Formulas here are for any one element."""

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.equations: list[Equation] = []
        self.new_values: dict[Tensor, Tensor] = {}  # what is kept, and its value after the step
        self._vars = tuple(map(Var, "ijklpqab", parameter.shape))
        self.at = tuple(map(Index.of, self._vars))

    def assign(self, kept: Tensor, value: Expr) -> Expr:
        new = Tensor(f"new {kept.name}", kept.shape)
        self.equations.append(Equation(new, (Term(self.at, value, self._vars),)))
        self.new_values[kept] = new
        return new[self.at]

    def remember(self, name: str, formula: Callable[[Expr], Expr]) -> Expr:
        """A number kept for each weight. It starts at 0 and becomes ``formula(its last value)``."""
        kept = Tensor(f"{name}({self.parameter.name})", self.parameter.shape)
        return self.assign(kept, formula(kept[self.at]))


@dataclass(frozen=True)
class Optimizer(ABC):
    """``lr`` is a number or a schedule. ``weight_decay`` times a weight joins its gradient."""

    lr: float | Schedule = 1e-3
    _: KW_ONLY
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        settle(self)
        check_rate(self.lr)
        number("weight_decay", self.weight_decay, 0)

    @abstractmethod
    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        """The weight after one step, from the weight and its gradient."""

    def settings(self, lr: Floats | float, t: Floats) -> Settings:
        """The value of each ``setting`` at the steps ``t``, which count from 1."""
        return {"α": lr, "λ": self.weight_decay}

    def decayed(self, w: Expr, g: Expr) -> Expr:
        return g + setting("λ") * w if self.weight_decay else g


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent, ``w ← w − α · ∂L/∂w``, with optional momentum."""

    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        share("momentum", self.momentum)
        flag("nesterov", self.nesterov)

    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        direction = g = self.decayed(w, g)
        if self.momentum:
            velocity = update.remember("v", lambda v: setting("μ") * v + g)
            direction = g + setting("μ") * velocity if self.nesterov else velocity
        return w - setting("α") * direction

    def settings(self, lr: Floats | float, t: Floats) -> Settings:
        return super().settings(lr, t) | {"μ": self.momentum}


@dataclass(frozen=True)
class Adam(Optimizer):
    """Steps along the running mean of the gradient, over the root of its running mean square."""

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.betas, tuple) or len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, not {self.betas!r}")
        for beta in self.betas:
            number("a beta", beta, 0, 1)
        positive("eps", self.eps)

    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        return w - self.change(self.decayed(w, g), update)

    def change(self, g: Expr, update: Update) -> Expr:
        m = update.remember("m", lambda m: setting("β₁") * m + setting("(1−β₁)") * g)
        v = update.remember("v", lambda v: setting("β₂") * v + setting("(1−β₂)") * g * g)
        return setting("αₜ") * m / (sqrt(v) + setting("εₜ"))

    def settings(self, lr: Floats | float, t: Floats) -> Settings:
        # m and v start at 0, which biases them low. Folding the correction into αₜ and εₜ gives
        # α·m̂ / (√v̂ + ε) with one division for each weight.
        first, second = self.betas
        root = np.sqrt(1 - second**t)
        return super().settings(lr, t) | {
            "β₁": first,
            "β₂": second,
            "(1−β₁)": 1 - first,
            "(1−β₂)": 1 - second,
            "αₜ": lr * root / (1 - first**t),
            "εₜ": self.eps * root,
        }


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam in which ``weight_decay`` shrinks the weights directly, outside the gradient."""

    _: KW_ONLY
    weight_decay: float = 1e-2

    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        return w - setting("α") * setting("λ") * w - self.change(g, update)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Steps along the gradient, over the root of its running mean square."""

    lr: float | Schedule = 1e-2
    alpha: float = 0.99
    eps: float = 1e-8
    _: KW_ONLY
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number("alpha", self.alpha, 0, 1)
        share("momentum", self.momentum)
        positive("eps", self.eps)

    def step(self, w: Expr, g: Expr, update: Update) -> Expr:
        g = self.decayed(w, g)
        v = update.remember("v", lambda v: setting("ρ") * v + setting("(1−ρ)") * g * g)
        direction = scaled = g / (sqrt(v) + setting("ε"))
        if self.momentum:
            direction = update.remember("m", lambda m: setting("μ") * m + scaled)
        return w - setting("α") * direction

    def settings(self, lr: Floats | float, t: Floats) -> Settings:
        own: Settings = {"ρ": self.alpha, "(1−ρ)": 1 - self.alpha, "ε": self.eps}
        return super().settings(lr, t) | own | {"μ": self.momentum}
