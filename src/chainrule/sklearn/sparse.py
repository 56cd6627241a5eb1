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

from ..compiler import Array, Store, Workspace, compile_program
from ..equations import Expr, Shape, Tensor, total
from ..facade import Network
from ..network import programs
from ..network.architecture import Architecture
from ..network.inference import Inference
from ..network.programs import CACHED, Feed
from ..network.samples import Samples
from ..network.stepping import batch_settings
from ..network.trainer import Clock, Trainer
from ..nn.layer import Layer, Scope
from ..nn.layers import Dense
from .formulas import Penalised

FIRST_WEIGHTS = "W1"
GRADIENT = "sparse gradient"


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

    def __init__(self, x: Any, store: Store) -> None:
        self.weights = store[FIRST_WEIGHTS]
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


def with_products(samples: Samples, store: Store) -> tuple[Samples, Product]:
    """The samples' rows with ``P`` as their input, and the means to work it out again."""
    rows, weights = samples.rows, samples.weights
    product = Product(samples.x[rows], store)
    weights = None if weights is None else weights[rows]
    return Samples(product.forward(), samples.y[rows], samples.objective, weights), product


def predict_sparse(network: Network, x: Any, threads: int | None) -> Array:
    inference = Inference(multiplied(network.architecture), network.store)
    return inference.predict(Product(x, network.store).forward(), threads)


@dataclass(frozen=True)
class PlusGradient(Penalised):
    """Also minimises ``Σ W·G``, which adds the constant ``G`` to the first layer's gradient."""

    shape: Shape = ()

    @property
    def constants(self) -> tuple[Tensor, ...]:
        return (Tensor(GRADIENT, self.shape),)

    def forward(self, loss: Expr, weight: Expr, scope: Scope) -> dict[str, Tensor]:
        metrics, (G,) = super().forward(loss, weight, scope), self.constants
        W = Tensor(FIRST_WEIGHTS, self.shape)
        both = scope.define(
            "C+W·G", (), lambda: metrics["loss"][()] + total(W.shape, lambda *k: W[k] * G[k])
        )
        return {"loss": both, "reported": metrics.get("reported", metrics["loss"])}


class Batches:
    """Loads the trainer of a ``multiplied`` network with one batch of sparse rows at a time."""

    def __init__(self, trainer: Trainer, samples: Samples, clock: Clock, room: int) -> None:
        cost = samples.objective.cost
        assert isinstance(cost, Penalised)
        self.trainer, self.samples, self.clock, self.room = trainer, samples, clock, room
        self.graph = trainer.architecture.graph(samples.objective, training=True)
        stepping = PlusGradient(**vars(cost), shape=trainer.store[FIRST_WEIGHTS].shape)
        self.objective = replace(samples.objective, cost=stepping)
        self._workspace: Workspace | None = None

    def load(self, rows: Array) -> None:
        trainer = self.trainer
        batch, product = with_products(replace(self.samples, rows=rows), trainer.store)
        trainer.load(replace(batch, objective=self.objective), len(rows), self.clock, self.room)
        assert trainer.memory
        gradient = trainer.memory[GRADIENT]
        gradient[...] = 0
        gradient[:, product.columns] = product.backward(self._gradient_by_products(batch))
        trainer.memory.changed()

    def _gradient_by_products(self, batch: Samples) -> Array:
        """``∂L/∂P``, under the dropout of the coming step."""
        trainer, (sources, arrays) = self.trainer, batch.sources(self.graph)
        if not self._workspace:
            feed = Feed(sources, trainer.architecture.dtype, self.room)
            program = programs.input_gradient(self.graph, feed)
            executable = compile_program(program, self.room, trainer.recipe.threads)
            self._workspace = Workspace(executable, [trainer.store])
        (result,), program = self._workspace.feed(arrays, len(batch)), self._workspace.program
        known = batch_settings(program, trainer.seed, np.array([trainer.step], float), len(batch))
        self._workspace.run(0, 1, programs.settings_table(program, known, 1))
        return result
