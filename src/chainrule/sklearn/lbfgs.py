"""``solver="lbfgs"``: SciPy's L-BFGS-B on the compiled gradient of all the samples."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ..compiler import Array, Workspace, compile_program
from ..equations import gradient_of
from ..equations.batch import COUNT, KEY
from ..facade import Network
from ..network import programs
from ..network.graph import Objective
from ..network.programs import Feed
from ..network.samples import Samples
from .formulas import Penalised
from .rows import is_dense, room_for, total_weight
from .sparse import multiplied, with_products

if TYPE_CHECKING:
    from .estimator import Estimator

LARGEST_BATCH = 2048  # more samples are taken in several, so that memory does not grow with them


def check(network: Network) -> None:
    graph = network.architecture.graph(Objective(), training=True)
    if graph.updates or any(KEY in equation.inputs for equation in graph.equations):
        raise ValueError(
            "solver='lbfgs' needs a cost that depends on the weights alone, which rules out "
            "dropout and batch norm; use solver='adam'"
        )


class WholeCost:
    """The cost of all the samples and its gradient, as functions of one vector of parameters.

    For several targets, scikit-learn pairs the cost that it reports, a mean, with the gradient of
    the sum. The line search takes the same steps only if it is given the same pair.
    """

    def __init__(self, network: Network, samples: Samples, threads: int | None) -> None:
        cost = samples.objective.cost
        assert isinstance(cost, Penalised)
        self.store, architecture, self._product = network.store, network.architecture, None
        if not is_dense(samples):
            architecture = multiplied(architecture)
            samples, self._product = with_products(samples, self.store)
        graph = architecture.graph(samples.objective, training=True)
        batches = -(-len(samples) // LARGEST_BATCH)
        size = room_for(-(-len(samples) // batches))
        sources, self._arrays = samples.sources(graph)
        feed = Feed(sources, network.dtype, size)
        program = programs.gradients(graph, feed, by_input=self._product is not None)
        self._workspace = Workspace(compile_program(program, size, threads), [self.store])
        self._by_input = self._workspace.feed(self._arrays, size, rows=samples.rows)
        self._gradients = tuple(map(gradient_of, graph.learned))
        self._views = [self.store[tensor.name].reshape(-1) for tensor in graph.learned]
        # Each batch counts by its share of all the weight, and the penalty counts once.
        starts, rows = np.arange(0, len(samples), size), np.arange(len(samples))
        weights = [total_weight(samples.subset(part)) for part in np.split(rows, starts[1:])]
        self._shares = np.array(weights) / sum(weights)
        self._counts = np.minimum(size, len(samples) - starts)
        known = {COUNT.name: self._counts, "alpha": cost.alpha * self._shares}
        self._settings = programs.settings_table(program, known, len(starts))
        self.reported = 0.0

    def parameters(self) -> Array:
        return np.concatenate(self._views, dtype=np.float64)

    def set_parameters(self, vector: Array) -> None:
        start = 0
        for view in self._views:
            view[...] = vector[start : start + view.size]
            start += view.size
        self.store.changed()

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.set_parameters(vector)
        product, workspace = self._product, self._workspace
        if product:
            self._arrays[0][...] = product.forward()
        self.reported, gradient = 0.0, np.zeros(len(vector))
        for step, (share, count) in enumerate(zip(self._shares, self._counts, strict=True)):
            records = workspace.run(step, 1, self._settings[step : step + 1]).records
            self.reported += float(share / count * records[0, -1])
            gradient += share * np.concatenate(
                [workspace.result(g).ravel() for g in self._gradients]
            )
        if product:
            by_products = self._by_input[0] * np.repeat(self._shares, self._counts)[:, None]
            first = gradient[: product.weights.size].reshape(product.weights.shape)
            first[:, product.columns] += product.backward(by_products)
        return self.reported, gradient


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
