"""Small pictures of what is inside a network: its neurons, filters and feature maps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array
from ..equations.evaluator import Floats
from ..nn import layers as nn
from ..nn.layer import Placed
from .examples import Examples
from .monitor import Monitor

Data: TypeAlias = dict[str, Any]  # for the page's script

NEURON_SIDE = 20  # points across a neuron's picture
MOST_TILES, MOST_CELLS, MOST_SIDE = 16, 128, 64


def grid(examples: Examples, side: int) -> Array:
    """Inputs that cover a curve's axis, or a plane row by row from the top."""
    centres = (np.arange(side) + 0.5) / side
    across, *others = (low + (high - low) * centres for low, high in examples.extent)
    if not others:
        return np.asarray(across[:, None])
    return np.stack(np.meshgrid(across, others[0][::-1]), axis=-1).reshape(-1, 2)


def insides(monitor: Monitor, of_sample: Mapping[str, Floats]) -> list[Data]:
    """A row of tiles for each layer: over the whole plane or curve, or else for one sample."""
    kind, graph = monitor.examples.kind, monitor.architecture.forward
    everywhere = kind in ("plane", "curve")
    values = monitor.values(grid(monitor.examples, NEURON_SIDE)) if everywhere else of_sample
    rows: list[Data] = []
    for placed in (placed for placed in graph.placed if len(placed.path) == 1):
        rows += _weights(monitor, placed)
        if placed.output in monitor.pictured and placed.equations:
            value = values[placed.output.name]
            rows.append(_neurons(placed, value, kind) if everywhere else _maps(placed, value[0]))
    return rows


def _weights(monitor: Monitor, placed: Placed) -> Iterator[Data]:
    """Filters, and the weights of a dense layer that reads the pixels themselves."""
    graph, shape = monitor.architecture.forward, monitor.architecture.input_shape
    for tensor in placed.parameters[:1]:
        weights = monitor.weights[tensor.name]
        reads_pixels = tensor == graph.parameters[0] and tensor.shape[1:] == (math.prod(shape),)
        if reads_pixels and monitor.examples.kind == "image":
            yield _row(tensor.name, "weights", weights.reshape(-1, *shape)[..., 0])
        elif isinstance(placed.layer, nn.Conv2D):
            what = "filters" if tensor.shape[-1] == 1 else "filters, channel 0"
            yield _row(tensor.name, what, weights[..., 0])


def _neurons(placed: Placed, value: Floats, kind: str) -> Data:
    units = value.reshape(len(value), -1).T
    tiles = units.reshape(len(units), -1, NEURON_SIDE)
    dead = np.flatnonzero(~units.any(axis=1)) if isinstance(placed.layer, nn.ReLU) else ()
    style = "curves" if kind == "curve" else "smooth"
    row = _row(placed.output.name, type(placed.layer).__name__, tiles, each=True)
    return row | {"style": style, "dead": list(map(int, dead))}


def _maps(placed: Placed, value: Floats) -> Data:
    name, layer = placed.output.name, type(placed.layer).__name__
    if value.ndim == 3:
        return _row(name, layer, np.moveaxis(value, -1, 0), each=True)
    if value.ndim == 2:  # a sequence: its steps go across
        return _row(name, layer, value.T[None]) | {"style": "wide"}
    return _row(name, layer, value.reshape(-1, 1, 1), MOST_CELLS) | {"style": "cells"}


def _row(name: str, what: str, tiles: Array, most: int = MOST_TILES, each: bool = False) -> Data:
    """``tiles`` is (count, height, width). ``each`` tile may have a colour scale of its own."""
    down, across = (-(-size // MOST_SIDE) for size in tiles.shape[1:])
    shown = tiles[:most, ::down, ::across]
    scale = abs(shown).max(axis=(1, 2) if each else None, keepdims=True)
    levels = np.rint(127 * (shown / np.where(scale, scale, 1)))
    return {"name": name, "what": what, "count": len(tiles), **packed(levels + 127)}


def packed(levels: Array) -> Data:
    """Numbers from 0 to 255, a byte each."""
    clipped = np.fmin(np.fmax(levels, 0), 255)  # unlike clip, these remove NaN
    return {"shape": levels.shape, "bytes": clipped.astype(np.uint8).tobytes()}
