"""``solver="lbfgs"``: SciPy's L-BFGS-B on the compiled gradient of all the samples."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Array
from ..equations import gradient_of
from ..equations.batch import COUNT, KEY
from ..network import Network
from ..nn.graphs.graph import Objective
from ..runtime import programs
from ..runtime.inference import Runner
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from .formulas import Penalised
from .rows import capacity_for, total_weight
from .sparse import dense_form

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

    def __init__(self, weights: Weights, samples: Samples, threads: int | None) -> None:
        cost = samples.objective.cost
        assert isinstance(cost, Penalised)
        architecture, samples, self._product = dense_form(samples, weights)
        graph = architecture.graph(samples.objective, training=True)
        batches = -(-len(samples) // LARGEST_BATCH)
        size = capacity_for(-(-len(samples) // batches))
        by = (*graph.learned, graph.input) if self._product else graph.learned
        form = graph, samples.sources(graph), size, threads
        self._runner = Runner(weights, *form, programs.gradients, by)
        self._by_input, self._x = self._runner.load(samples), samples.x
        self._gradients = tuple(map(gradient_of, graph.learned))
        # Where in the weights' block each element of the vector lies.
        places = weights.split(np.arange(weights.flat.size))
        self._places = np.concatenate([places[tensor.name].ravel() for tensor in graph.learned])
        # Each batch counts by its share of all the weight, and the penalty counts once.
        parts = np.split(np.arange(len(samples)), range(size, len(samples), size))
        totals = [total_weight(samples.subset(part)) for part in parts]
        self._shares, self._counts = np.array(totals) / sum(totals), list(map(len, parts))
        self.weights, self.alpha, self.reported = weights, cost.alpha, 0.0

    def parameters(self) -> Array:
        return np.asarray(self.weights.flat[self._places], np.float64)

    def set_parameters(self, vector: Array) -> None:
        self.weights.edit()[self._places] = vector

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.set_parameters(vector)
        product, runner = self._product, self._runner
        if product:
            self._x[...] = product.forward()
        self.reported, gradient = 0.0, np.zeros(len(vector))
        for batch, (share, count) in enumerate(zip(self._shares, self._counts, strict=True)):
            sums = runner.run_batch(batch, {COUNT.name: count, "alpha": self.alpha * share})
            self.reported += float(share / count * sums[-1])
            parts = [runner.workspace.result(g).ravel() for g in self._gradients]
            gradient += share * np.concatenate(parts)
        if product:
            by_products = self._by_input[0] * np.repeat(self._shares, self._counts)[:, None]
            first = gradient[: product.weights.size].reshape(product.weights.shape)
            first[:, product.columns] += product.backward(by_products)
        return self.reported, gradient


def solve(model: Any, weights: Weights, samples: Samples) -> None:
    cost = WholeCost(weights, samples, model.threads)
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
