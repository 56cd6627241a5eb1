"""Sparse input: SciPy does the first layer's two products, and compiled code does all the rest.

Compiled code is given ``P = X·Wᵀ`` in place of ``X``. It finds ``∂L/∂P``, and ``∂L/∂Pᵀ·X`` is what
the samples add to the gradient of ``W``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Array
from ..equations import Expr, Tensor, total
from ..equations.batch import COUNT
from ..nn.graphs.architecture import Architecture
from ..nn.layer import Layer, Scope
from ..nn.layers import Dense
from ..runtime import programs
from ..runtime.inference import Inference, Runner
from ..runtime.programs import CACHED
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from ..training.trainer import Clock, Trainer
from .formulas import Penalised
from .rows import is_dense


@dataclass(frozen=True)
class Multiplied(Layer):
    """What is left of a ``Dense`` layer whose input has been multiplied by ``W`` already."""

    dense: Dense
    inputs: int

    def forward(self, x: Tensor, scope: Scope) -> Tensor:
        scope.parameter("W", (self.dense.units, self.inputs))
        b = scope.parameter("b", self.dense.units) if self.dense.bias else None
        return scope.define("Z", x.shape, lambda o: x[o] + (b[o] if b else 0))


@lru_cache(CACHED)
def multiplied(architecture: Architecture) -> Architecture:
    """The same network, with the same stored weights, but which takes ``P``."""
    (first, *rest), (inputs,) = architecture.layers, architecture.input_shape
    assert isinstance(first, Dense)
    layers = [Multiplied(first, inputs), *rest]
    return Architecture(layers, first.units, architecture.loss, architecture.dtype)


class Product:
    """The two products with a CSR matrix. They touch only the columns that it uses."""

    def __init__(self, x: Any, weights: Weights) -> None:
        self.weights = weights[weights.tensors[0].name]
        used = np.zeros(x.shape[1], bool)
        used[x.indices] = True
        self.columns = np.flatnonzero(used)
        places = np.empty(x.shape[1], x.indices.dtype)
        places[self.columns] = np.arange(len(self.columns))
        values = x.data.astype(self.weights.dtype, copy=False)
        shape = x.shape[0], len(self.columns)
        self._x = csr_array((values, places[x.indices], x.indptr), shape)

    def forward(self) -> Array:
        return np.asarray(self._x @ self.weights.T[self.columns])

    def backward(self, gradient: Array) -> Array:
        """From ``∂L/∂P`` to the gradient of ``W[:, columns]``."""
        return np.asarray(self._x.T @ gradient).T


def dense_form(samples: Samples, weights: Weights) -> tuple[Architecture, Samples, Product | None]:
    """What compiled code is to run, and on what. If that is ``P``, the means to renew it."""
    if is_dense(samples):
        return weights.architecture, samples, None
    rows, product = samples.rows, Product(samples.x[samples.rows], weights)
    factors = None if samples.weights is None else samples.weights[rows]
    dense = Samples((product.forward(),), (samples.y[rows],), samples.objective, factors)
    return multiplied(weights.architecture), dense, product


def predict_sparse(weights: Weights, x: Any, threads: int | None) -> Array:
    inference = Inference(multiplied(weights.architecture), weights)
    return inference.predict(Product(x, weights).forward(), threads)


@dataclass(frozen=True, kw_only=True)
class PlusGradient(Penalised):
    """Also minimises ``Σ W·G``, which adds the constant ``G`` to the gradient of ``W``."""

    W: Tensor

    @property
    def constants(self) -> tuple[Tensor, ...]:
        return (Tensor("sparse gradient", self.W.shape),)

    def forward(self, loss: Expr, weight: Expr, scope: Scope) -> dict[str, Tensor]:
        metrics, W, (G,) = super().forward(loss, weight, scope), self.W, self.constants
        both = scope.define(
            "C+W·G", (), lambda: metrics["loss"][()] + total(W.shape, lambda *k: W[k] * G[k])
        )
        return {"loss": both, "reported": metrics.get("reported", metrics["loss"])}


class SparseBatches:
    """Loads the trainer of a ``multiplied`` network with one batch of sparse rows at a time."""

    def __init__(self, trainer: Trainer, samples: Samples, clock: Clock, capacity: int) -> None:
        self.trainer, self.samples, self.clock, self.capacity = trainer, samples, clock, capacity
        cost = PlusGradient(**vars(samples.objective.cost), W=trainer.weights.tensors[0])
        self.objective = replace(samples.objective, cost=cost)
        self._runner: Runner | None = None

    def load(self, rows: Array) -> None:
        trainer = self.trainer
        _, batch, product = dense_form(replace(self.samples, rows=rows), trainer.weights)
        assert product
        trainer.load(replace(batch, objective=self.objective), len(rows), self.clock, self.capacity)
        (gradient,) = trainer.constants.split(trainer.constants.edit()).values()
        gradient[...] = 0
        gradient[:, product.columns] = product.backward(self._gradient_by_products(batch))

    def _gradient_by_products(self, batch: Samples) -> Array:
        """``∂L/∂P``, under the dropout of the coming step."""
        trainer = self.trainer
        if not self._runner:
            graph = trainer.architecture.graph(batch.objective, training=True)
            form = graph, batch.sources(graph), self.capacity, trainer.config.threads
            self._runner = Runner(trainer.weights, *form, programs.gradients, (graph.input,), False)
        (result,) = self._runner.load(batch)
        self._runner.run_batch(0, {COUNT.name: len(batch)}, trainer.seed, trainer.state.step)
        return result
