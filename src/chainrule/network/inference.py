"""Running a network without changing it: predictions, scores and gradients."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler import Array, Program, Source, Store, Workspace, as_source, compile_program
from ..equations import gradient_of
from . import programs
from .architecture import Architecture
from .graph import Graph
from .programs import Feed
from .samples import Samples, as_inputs, check_finite
from .stepping import batch_settings, calls

# Each size is compiled when it is first needed. A light network has no use for those between.
BATCHES, LIGHT_BATCHES = (1, 4, 16, 64, 256), (1, 64)
LIGHT = 50_000  # multiply-adds for a sample
WORTH_THREADS = 10_000_000  # multiply-adds in a call: starting a thread takes about 0.1 ms
KEPT_WORKSPACES = 8


class Inference:
    """Safe to call from several threads at once: each call borrows a workspace of its own."""

    def __init__(self, architecture: Architecture, store: Store) -> None:
        self.architecture, self.store = architecture, store
        equations = architecture.forward.equations
        self.work = sum(t.multiply_adds or e.target.size for e in equations for t in e.terms)
        self._idle: dict[Hashable, list[Workspace]] = {}
        self._one_shape = (1, *architecture.input_shape)
        self._idle_for_one: list[tuple[Workspace, Array, Array]] = []

    def predict(self, x: ArrayLike, threads: int | None) -> Array:
        if not (type(x) is np.ndarray and x.shape == self._one_shape and x.dtype.kind in "fiub"):
            x = as_inputs(self.architecture, x)
        if len(x) != 1 or threads:
            return self._predict_many(x, threads)
        # One sample is copied into a workspace that is all set up, which saves most of the time.
        try:
            workspace, sample, result = ready = self._idle_for_one.pop()
        except IndexError:
            workspace, sample, result = ready = self._set_up_for_one()
        sample[...] = x
        finite, answer = workspace.repeat(), result.copy()
        self._idle_for_one.append(ready)
        if not finite:
            check_finite("x", x, self.architecture.dtype)
        return answer

    def _set_up_for_one(self) -> tuple[Workspace, Array, Array]:
        graph, sample = (
            self.architecture.forward,
            np.zeros(self._one_shape, self.architecture.dtype),
        )
        source, _ = as_source(graph.input, sample)
        workspace = self._new(programs.prediction, graph, (source,), *self._shape_of_call(1, None))
        (result,) = workspace.feed([sample], 1)
        workspace.run(0, 1)
        return workspace, sample, result

    def _predict_many(self, x: Array, threads: int | None) -> Array:
        graph = self.architecture.forward
        if not len(x):
            return np.empty((0, *graph.output.shape), self.architecture.dtype)
        source, readable = as_source(graph.input, x)
        batch, threads = self._shape_of_call(len(x), threads)
        with self._borrow(programs.prediction, graph, (source,), batch, threads) as workspace:
            (result,) = workspace.feed([readable], batch)
            for first, steps in calls(workspace):
                if workspace.run(first, steps).saw_not_finite:
                    check_finite("x", x, self.architecture.dtype)
        return result

    def evaluate(self, samples: Samples, threads: int | None) -> dict[str, float]:
        graph = self.architecture.graph(samples.objective, training=False)
        sources, arrays = samples.sources(graph)
        batch, threads = self._shape_of_call(max(2, len(samples)), threads)
        with self._borrow(programs.evaluation, graph, sources, batch, threads) as workspace:
            workspace.feed(arrays, batch, rows=samples.rows)
            sums = np.sum([workspace.run(*call).records for call in calls(workspace)], axis=0)
        return {name: mean for name, (mean,) in metrics(graph, sums, len(samples)).items()}

    def gradients(
        self, samples: Samples, seed: int, threads: int | None
    ) -> tuple[float, dict[str, Array]]:
        graph, count = self.architecture.graph(samples.objective, training=True), len(samples)
        sources, arrays = samples.sources(graph)
        with self._borrow(programs.gradients, graph, sources, count, threads) as workspace:
            workspace.feed(arrays, count, rows=samples.rows)
            known = batch_settings(workspace.program, seed, np.zeros(1), count)
            row = np.array([np.ravel(known[t.name])[0] for t in workspace.program.settings])
            loss = float(workspace.run(0, 1, row[None]).records[0, 0]) / count
            return loss, {t.name: workspace.result(gradient_of(t)) for t in graph.learned}

    def _shape_of_call(self, samples: int, threads: int | None) -> tuple[int, int | None]:
        small = samples * self.work < WORTH_THREADS
        sizes = LIGHT_BATCHES if self.work < LIGHT and small else BATCHES
        batch = next((size for size in sizes if size >= samples), sizes[-1])
        return batch, threads or (1 if small else None)

    def _new(
        self,
        make: Callable[[Graph, Feed], Program],
        graph: Graph,
        sources: tuple[Source, ...],
        batch: int,
        threads: int | None,
    ) -> Workspace:
        program = make(graph, Feed(sources, self.architecture.dtype, batch))
        return Workspace(compile_program(program, batch, threads), [self.store])

    @contextmanager
    def _borrow(self, *key: Any) -> Iterator[Workspace]:
        """Takes the arguments of ``_new``."""
        try:
            workspace = self._idle[key].pop()
        except (KeyError, IndexError):
            workspace = self._new(*key)
        yield workspace
        workspace.release()
        if key not in self._idle and len(self._idle) >= KEPT_WORKSPACES:
            self._idle = {}
        self._idle.setdefault(key, []).append(workspace)


def metrics(graph: Graph, records: Array, samples: int) -> dict[str, list[float]]:
    """Each metric's mean, for each row of a workspace's records."""
    means = dict(zip(graph.metrics, records.T / samples, strict=True))
    if "accuracy" in means:  # it counts answers, so the rounding can be taken off again
        answers = samples * graph.answers
        means["accuracy"] = np.round(means["accuracy"] * answers) / answers
    return {name: values.tolist() for name, values in means.items()}
