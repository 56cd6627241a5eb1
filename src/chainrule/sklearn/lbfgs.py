"""``solver="lbfgs"``: SciPy's L-BFGS-B on the compiled gradient of all the samples."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ..compiler import Array, Workspace, compile_program
from ..equations import gradient_of
from ..equations.batch import COUNT, KEY
from ..facade import Network
from ..network import programs
from ..network.programs import Feed
from ..network.samples import Samples
from .blocks import BLOCK, dense_blocks, is_dense, room_for, total_weight
from .formulas import Penalised

if TYPE_CHECKING:
    from .estimator import Estimator

LARGEST_BATCH = 2048  # more samples are taken in several, so that memory does not grow with them


class WholeCost:
    """The cost of all the samples and its gradient, as functions of one vector of parameters."""

    def __init__(self, network: Network, samples: Samples, threads: int | None) -> None:
        cost = samples.objective.cost
        assert isinstance(cost, Penalised)
        self.network, self.samples, self.threads, self.alpha = network, samples, threads, cost.alpha
        self.graph = graph = network.architecture.graph(samples.objective, training=True)
        if graph.updates or any(KEY in equation.inputs for equation in graph.equations):
            raise ValueError(
                "solver='lbfgs' needs a cost that depends on the weights alone, which rules out "
                "dropout and batch norm; use solver='adam'"
            )
        most = max(1, min(LARGEST_BATCH, BLOCK // graph.input.size))
        batches = -(-len(samples) // (LARGEST_BATCH if is_dense(samples) else most))
        self.batch = room_for(-(-len(samples) // batches))
        self.weight, self.reported = total_weight(samples), 0.0
        self._views = [network.store[tensor.name].reshape(-1) for tensor in graph.learned]
        self._workspace: Workspace | None = None
        self._fed = list(self._feed(samples)) if is_dense(samples) else None

    def parameters(self) -> Array:
        return np.concatenate(self._views, dtype=np.float64)

    def set_parameters(self, vector: Array) -> None:
        start = 0
        for view in self._views:
            view[...] = vector[start : start + view.size]
            start += view.size
        self.network.store.changed()

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.set_parameters(vector)
        blocks = dense_blocks(self.samples, self.network.input_shape, self.batch)
        costs, gradient = np.zeros(2), np.zeros(len(vector))
        for step, count, share, settings in self._fed or (s for b in blocks for s in self._feed(b)):
            assert self._workspace
            costs += share / count * self._workspace.run(step, 1, settings).records[0, [0, -1]]
            parts = [self._workspace.result(gradient_of(t)).ravel() for t in self.graph.learned]
            gradient += share * np.concatenate(parts)
        self.reported = float(costs[1])
        return float(costs[0]), gradient

    def _feed(self, samples: Samples) -> Iterator[tuple[int, int, float, Array]]:
        """For each batch: its step, samples, share of all the weight, and settings."""
        sources, arrays = samples.sources(self.graph)
        program = programs.gradients(self.graph, Feed(sources, self.network.dtype, self.batch))
        self._workspace = self._workspace or Workspace(
            compile_program(program, self.batch, self.threads), [self.network.store]
        )
        self._workspace.feed(arrays, self.batch, rows=samples.rows)
        everything = np.arange(len(samples))
        for step, start in enumerate(everything[:: self.batch]):
            batch = samples.subset(everything[start : start + self.batch])
            share = total_weight(batch) / self.weight
            known = {COUNT.name: len(batch), "alpha": self.alpha * share}  # the penalty counts once
            yield step, len(batch), share, np.array([[known[t.name] for t in program.settings]])


def solve(model: Estimator, network: Network, samples: Samples) -> None:
    cost = WholeCost(network, samples, model.threads)
    model.loss_curve_ = vars(model).get("loss_curve_", [])
    latest = cost.parameters()

    def after_iteration(vector: Array) -> None:
        nonlocal latest
        latest = vector
        model.loss_curve_.append(cost.reported)
        if model.verbose:
            print(f"Iteration {len(model.loss_curve_)}, loss = {cost.reported:.8f}")

    options = {"maxiter": model.max_iter, "maxfun": model.max_fun, "gtol": model.tol}
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # the line search backs off from these
            result: Any = minimize(
                cost, latest, method="L-BFGS-B", jac=True, callback=after_iteration, options=options
            )
            finite = np.isfinite(cost(result.x)[0])
        latest = result.x if finite else latest
    finally:
        cost.set_parameters(latest)
    if not finite:
        raise FloatingPointError(
            "the loss is not finite. Scale the inputs and targets to about ±1."
        )
    model.n_iter_, model.loss_ = min(result.nit, model.max_iter), cost.reported
    if result.status:
        warnings.warn(
            f"lbfgs failed to converge after {model.n_iter_} iterations: {result.message}. "
            "Raise max_iter or max_fun, or scale the data.",
            ConvergenceWarning,
            stacklevel=4,
        )
