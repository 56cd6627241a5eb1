"""Measuring a network at a moment of its training. It works on a copy of the weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from ..arrays import Array
from ..equations import needed_for
from ..equations.evaluator import Floats
from ..equations.limits import MAX_OUTPUTS
from ..explain import Trace
from ..nn import layers as nn
from ..nn.graphs.architecture import Architecture
from ..runtime import programs
from ..runtime.inference import Inference, Runner, means, totals
from ..runtime.reference import evaluate_batch
from ..runtime.samples import Samples, as_samples
from ..runtime.weights import Weights
from .examples import Examples, Sample, spread

BATCH = 32  # also the number of training samples that the gradients are measured on
LARGE = 20_000  # multiply-adds a sample, from which more code and threads are worth their cost
_FINISHES_A_LAYER = nn.Activation, nn.Softmax, nn.BatchNorm
_SHOWS_NOTHING_NEW = nn.Flatten, nn.Reshape, nn.Dropout, nn.Rescale


@dataclass(frozen=True)
class Moment:
    step: int  # of this run
    weights: Weights
    metrics: dict[str, float]  # named as in a History
    gradients: dict[str, float]  # the root mean square, for each parameter but the biases


class Monitor:
    def __init__(self, weights: Weights, examples: Examples) -> None:
        self.architecture = architecture = weights.architecture
        self.examples = replace(examples, is_continuous=not architecture.forward.lookups)
        self.weights = weights.copy()
        self.inference = Inference(architecture, self.weights)
        self._samples = samples = as_samples(architecture, examples.x, examples.y)
        self.labels = samples.classes()  # of every row, if each has one class
        self._graph = graph = architecture.graph(samples.objective, training=False)
        self._threads = None if architecture.work > LARGE else 1
        code = BATCH, self._threads, programs.forward, True, True
        self._runner = Runner(self.weights, graph, samples.sources(graph), *code)
        values = _worth_showing(architecture)
        self.pictured = [graph.values[value] for value in values]
        wiring = replace(architecture.wiring, outputs=values)
        opened = architecture.replace(wiring=wiring, loss="mse", loss_weights=None)
        self._inside = Inference(opened, self.weights)
        self._loaded: Weights | None = None

    def load(self, weights: Weights) -> None:
        """Look at these weights from now on, which must not change. Scores them if they are new."""
        if weights is self._loaded:
            return
        self._loaded, self.weights.edit()[...] = weights, weights.flat
        self.weights.steps_trained = weights.steps_trained
        self.metrics: dict[str, float] = {}
        for prefix, rows in self.examples.scored.items():
            metrics, outputs = self._score(self._samples.subset(rows))
            self.metrics |= {prefix + name: value for name, value in metrics.items()}
            self.judged = rows, outputs  # the held-out samples, if there are any

    def moment(self, step: int, weights: Weights) -> Moment:
        self.load(kept := weights.copy())
        batch = self._samples.subset(spread(self.examples.training, BATCH))
        _, gradients = self.inference.gradients(batch, kept.next_seed, self._threads)
        sizes = {name: _root_mean_square(g) for name, g in gradients.items() if g.ndim != 1}
        return Moment(step, kept, self.metrics, sizes)

    def outputs(self, x: Array) -> Array:
        """As ``predict``, with no further code to compile."""
        y = np.zeros((len(x), *self._samples.y.shape[1:]), self._samples.y.dtype)
        x = np.ascontiguousarray(x, self._samples.x.dtype)
        return self._score(replace(self._samples, inputs=(x,), targets=(y,)))[1]

    def values(self, x: Array) -> dict[str, Floats]:
        """The ``pictured`` layers' outputs. A small network's are not worth compiling for."""
        if self.architecture.work > LARGE:
            found = self._inside.predict_all(x, threads=None)
            return {t.name: array for t, array in zip(self.pictured, found, strict=True)}
        equations = needed_for(self.pictured, self._graph.equations)
        return evaluate_batch(self._graph, equations, self.weights, [x.astype(float)], 0)

    def trace(self, sample: Sample) -> Trace:
        """With no target, the loss is measured against the predicted class, or else against 0."""
        examples, title, x = self.examples, sample.title, sample.x[None]
        if sample.y is not None:
            y = np.asarray(sample.y)[None]
        elif self.labels is not None and examples.y.ndim == 1:
            y, title = shares(self.outputs(x)).argmax(axis=1), f"{title}, taken as predicted"
        else:
            y, title = np.zeros_like(examples.y[:1]), f"{title}, against a target of 0"
        names = {"classes": examples.classes, "features": examples.features}
        return Trace(self, x, y, training=False, title=title, **names)

    def _score(self, samples: Samples) -> tuple[dict[str, float], Array]:
        (outputs,) = self._runner.load(samples)
        sums = self._runner.run_all()
        return means(totals(self._graph, sums[None], np.full(1, len(samples)))), outputs


def _worth_showing(architecture: Architecture) -> tuple[int, ...]:
    """As the wiring numbers them: the first few layers' outputs, activated, and the network's."""
    layers, (output,) = architecture.layers, architecture.wiring.outputs
    finished = (
        value
        for value, (layer, following) in enumerate(pairwise(layers), 1)
        if not (isinstance(layer, _SHOWS_NOTHING_NEW) or isinstance(following, _FINISHES_A_LAYER))
    )
    return (*islice(finished, MAX_OUTPUTS - 1), output)


def shares(outputs: Array) -> Array:
    """A probability for each class, from rows that may hold only the second's."""
    outputs = outputs.reshape(len(outputs), -1)
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def _root_mean_square(array: Array) -> float:
    return float(np.sqrt(np.mean(np.square(array, dtype=float))))
