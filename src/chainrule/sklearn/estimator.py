"""What all four estimators share: the training parameters, and the course of a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier as TheirClassifier
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ..arrays import Array
from ..network import Network
from ..nn.graphs.graph import Objective, TargetForm
from ..nn.layer import Layer
from ..nn.losses import Loss
from ..nn.optimizers import Optimizer
from ..runtime.resources import MAX_THREADS
from ..runtime.samples import Samples
from . import lbfgs
from .descent import Descent
from .formulas import Momentum, PlainEpsilonAdam, cost_of
from .rows import check_range, readable
from .sparse import predict_sparse
from .validation import Validation

Given: TypeAlias = tuple[Any, Any, Any]  # X, y and sample_weight, as the user passed them

_THEIRS = TheirClassifier._parameter_constraints


@dataclass(frozen=True)
class Head:
    """How a network must end, to suit the targets."""

    outputs: int
    activation: tuple[Layer, ...]
    loss: Loss | str


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """One subclass says what the targets are, and another what the layers are."""

    solver: str | Optimizer = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int | float = 10
    max_fun: int = 15000
    dtype: Any = None
    threads: int | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = _THEIRS | {
        "solver": [*_THEIRS["solver"], Optimizer],
        "dtype": [StrOptions({"float32", "float64"}), type, np.dtype, None],
        "threads": [Interval(Integral, 1, MAX_THREADS, closed="both"), None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    @abstractmethod
    def _input_checks(self) -> dict[str, Any]:
        """Arguments for ``check_array``."""

    @abstractmethod
    def _head(self, y: Any) -> Head:
        """Learn what the targets are like, at the start of a fresh fit."""

    @abstractmethod
    def _new_network(self, x: Any, head: Head, random: np.random.RandomState) -> Network: ...

    @abstractmethod
    def _encode(
        self, y: Any, weights: Array | None, network: Network
    ) -> tuple[Array, Array | None]:
        """The targets as the network takes them, and each sample's final weight."""

    @abstractmethod
    def _score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        """What ``score`` gives, from encoded targets and without checks."""

    def _check_continues(self, y: Any, incremental: bool) -> None:
        """Raise if these targets cannot follow those of the last fit."""

    def _network_to_continue(self) -> Network:
        return self.network_

    def _strata(self, samples: Samples) -> Array | None:
        return None

    @property
    def network_(self) -> Network:
        """The fitted ``chainrule.Network``: the way to ``trace``, ``save`` and ``to_onnx``."""
        check_is_fitted(self)
        return self._network

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train from new weights or, with ``warm_start``, from the present ones.

        ``X_val`` and ``y_val`` are measured after each epoch, and ``early_stopping`` goes by them
        instead of holding out ``validation_fraction``.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is not None and self.solver == "lbfgs":
            raise ValueError("solver='lbfgs' has no epochs after which to measure X_val")
        held_out = None if X_val is None else (X_val, y_val, sample_weight_val)
        self._validate_params()
        return self._fit((X, y, sample_weight), held_out, incremental=False)

    def _takes_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs a solver that takes steps: 'sgd' or 'adam'")
        return True

    def _partial_fit(self, given: Given) -> Self:
        self._validate_params()
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        return self._fit(given, None, incremental=True)

    def _fit(self, given: Given, held_out: Given | None, incremental: bool) -> Self:
        fresh = not (self.__sklearn_is_fitted__() and (incremental or self.warm_start))
        random, before = check_random_state(self.random_state), dict(vars(self))
        try:
            if fresh and not incremental:
                given_weights = ("coefs_", "intercepts_") if self.warm_start else ()
                for name in before.keys() - given_weights:
                    if name.endswith("_") or name in ("_network", "_descent", "_views"):
                        delattr(self, name)
            samples, validation = self._prepare(given, held_out, random, fresh, incremental)
        except BaseException:  # refused input leaves the last model whole
            self.__dict__ = before
            raise
        weights = self._network.weights
        try:
            if self.solver == "lbfgs":
                lbfgs.solve(self, weights, samples)
                return self
            if not incremental or "_descent" not in vars(self):
                self._descent = Descent(self, self._new_optimizer(), weights)
            self._descent.run(self, weights, samples, validation, random, incremental)
        except FloatingPointError as error:
            raise ValueError(f"Solver produced non-finite values: {error}") from error
        return self

    def _prepare(
        self,
        given: Given,
        held_out: Given | None,
        random: np.random.RandomState,
        fresh: bool,
        incremental: bool,
    ) -> tuple[Samples, Validation | None]:
        x, y, weights = self._checked(given, reset=fresh)
        if fresh:
            self.n_iter_ = self.t_ = self._no_improvement_count = 0
            network = self._new_network(x, self._head(y), random)
        else:
            self._check_continues(y, incremental)
            network = self._network_to_continue()
        samples = self._samples(network, x, y, weights)
        held = held_out and self._samples(network, *self._checked(held_out, reset=False))
        if self.solver == "lbfgs":
            lbfgs.check(network)
        elif self.early_stopping and not held:
            kept, rest = train_test_split(
                samples.rows,
                test_size=self.validation_fraction,
                stratify=self._strata(samples),
                random_state=random,
            )
            samples, held = replace(samples, rows=kept), replace(samples, rows=rest)
        self._adopt(network)
        return samples, Validation(
            network.weights, held, self._score, self.threads
        ) if held else None

    def _adopt(self, network: Network) -> None:
        self._network = network
        self.n_outputs_ = network.output_shape[0]

    def _checked(self, given: Given, reset: bool) -> tuple[Any, Any, Array | None]:
        X, y, weights = given
        x, y = validate_data(self, X, y, reset=reset, multi_output=True, **self._input_checks())
        return x, y, None if weights is None else _check_sample_weight(weights, x)

    def _samples(self, network: Network, x: Any, y: Any, weights: Array | None) -> Samples:
        targets, weights = self._encode(y, weights, network)
        check_range(network.dtype, X=x, y=targets, sample_weight=weights)
        labels, cost = network.loss.targets == "classes", cost_of(network, self.alpha)
        return Samples(
            (readable(x, network.architecture),),
            (np.ascontiguousarray(targets, network.dtype),),
            Objective((TargetForm(labels),), sample_weights=weights is not None, cost=cost),
            None if weights is None else np.ascontiguousarray(weights, network.dtype),
            np.arange(len(targets)),
        )

    def _new_optimizer(self) -> Optimizer:
        if isinstance(self.solver, Optimizer):
            return self.solver
        if self.solver == "sgd":
            return Momentum(self.learning_rate_init, self.momentum, bool(self.nesterovs_momentum))
        return PlainEpsilonAdam(self.learning_rate_init, (self.beta_1, self.beta_2), self.epsilon)

    def _outputs(self, X: Any) -> Array:
        network = self.network_
        x = validate_data(self, X, reset=False, **self._input_checks())
        x = readable(x, network.architecture)
        if isinstance(x, np.ndarray):
            outputs: Array = network.predict(x, threads=self.threads)
        else:
            outputs = predict_sparse(network.weights, x, self.threads)
        return outputs.astype(np.float64, copy=False) if x.dtype == np.float64 else outputs
