"""Running a network without changing it: predictions, scores and gradients."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler import (
    Array,
    Program,
    Source,
    Store,
    Workspace,
    as_source,
    compile_program,
    is_strided,
    readable,
)
from ..equations import gradient_of
from . import programs
from .architecture import Architecture
from .graph import Graph
from .programs import Feed
from .samples import Samples, as_inputs, check_finite
from .stepping import batch_settings, calls

BATCHES = (1, 8, 32, 256)  # each is compiled when it is first needed
STEP_OVERHEAD = 3  # a step costs this many samples' work, for reading the weights,
STEP_WORK = 20_000  # or this many multiply-adds if that is more
WORTH_THREADS = 3_000_000  # multiply-adds in a call
KEPT_WORKSPACES = 8


class Inference:
    """Safe to call from several threads at once: each call borrows a workspace of its own."""

    def __init__(self, architecture: Architecture, store: Store) -> None:
        self.architecture, self.store = architecture, store
        equations = architecture.forward.equations
        self.work = sum(t.multiply_adds or e.target.size for e in equations for t in e.terms)
        self._idle: dict[Hashable, list[Workspace]] = {}

    def predict(self, x: ArrayLike, threads: int | None) -> Array:
        architecture = self.architecture
        shape = architecture.input_shape
        if not (type(x) is np.ndarray and x.shape[1:] == shape and x.dtype.kind in "fiub"):
            x = as_inputs(architecture, x)
        inputs = readable(x)
        call = _shape_of_call(self.work, len(inputs), threads)
        key = inputs.dtype, is_strided(inputs), call  # quick to hash, which a program is not
        workspace = self._take(key)
        if not workspace:
            source, _ = as_source(architecture.forward.input, inputs)
            workspace = self._new(programs.prediction, architecture.forward, (source,), *call)
        answers = workspace.apply(inputs)
        self._keep(key, workspace)
        if answers is None:
            check_finite("x", inputs, architecture.dtype)
            raise ValueError("x changed while it was being read")
        return answers

    def evaluate(self, samples: Samples, threads: int | None) -> dict[str, float]:
        graph = self.architecture.graph(samples.objective, training=False)
        sources, arrays = samples.sources(graph)
        batch, threads = _shape_of_call(self.work, len(samples), threads)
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
            settings = programs.settings_table(workspace.program, known, 1)
            loss = float(workspace.run(0, 1, settings).records[0, 0]) / count
            return loss, {t.name: workspace.result(gradient_of(t)) for t in graph.learned}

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
        workspace = self._take(key) or self._new(*key)
        yield workspace
        workspace.release()
        self._keep(key, workspace)

    def _take(self, key: Hashable) -> Workspace | None:
        try:
            return self._idle[key].pop()
        except (KeyError, IndexError):
            return None

    def _keep(self, key: Hashable, workspace: Workspace) -> None:
        if len(self._idle) >= KEPT_WORKSPACES and key not in self._idle:
            self._idle = {}
        self._idle.setdefault(key, []).append(workspace)


@lru_cache(1024)
def _shape_of_call(work: int, samples: int, threads: int | None) -> tuple[int, int | None]:
    """The batch size that wastes least on empty slots and on steps, and the threads."""
    overhead = max(STEP_OVERHEAD, STEP_WORK / work)
    batch = min(BATCHES, key=lambda size: -(-samples // size) * (size + overhead))
    return batch, threads or (1 if samples * work < WORTH_THREADS else None)


def metrics(graph: Graph, records: Array, samples: int) -> dict[str, list[float]]:
    """Each metric's mean, for each row of a workspace's records."""
    means = dict(zip(graph.metrics, records.T / samples, strict=True))
    if "accuracy" in means:  # it counts answers, so the rounding can be taken off again
        answers = samples * graph.answers
        means["accuracy"] = np.round(means["accuracy"] * answers) / answers
    return {name: values.tolist() for name, values in means.items()}
