"""Samples that fit a network, for when none are given."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from ..equations import Shape
from ..nn.graphs.architecture import Architecture
from ..runtime.samples import Data
from .lookups import index_ranges


def random_inputs(architecture: Architecture, count: int, rng: Generator) -> Data:
    """Normal numbers; but an input that selects rows gets whole numbers in their range."""
    graph, arrays = architecture.forward, []
    ranges = index_ranges(graph)
    for x in graph.inputs:
        shape = (count, *x.shape)
        drawn = rng.integers(ranges[x], size=shape) if x in ranges else rng.normal(size=shape)
        arrays.append(np.asarray(drawn, architecture.dtype))
    return as_data(arrays)


def random_targets(architecture: Architecture, count: int, rng: Generator) -> Data:
    graph = architecture.forward
    ranges = index_ranges(graph)

    def draw(shape: Shape, kind: str, places: int | None) -> Array:
        if kind == "classes":
            return rng.integers(shape[-1], size=shape[:-1])
        if kind == "binary" or places:
            return rng.integers(places or 2, size=shape)
        return rng.random(shape)

    pairs = zip(graph.targets, architecture.losses, strict=True)
    return as_data([draw((count, *y.shape), loss.targets, ranges.get(y)) for y, loss in pairs])


def as_data(arrays: list[Array]) -> Data:
    """As a network takes them: a list only if there are several."""
    return arrays if len(arrays) > 1 else arrays[0]
