"""The operators of the layers that look along a sequence, and so must heed its padding.

``weights`` are a layer's, by name and in its own order. A ``mask`` has shape (batch, steps).
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from ...arrays import Array
from ...nn.layers import GRU, Attention
from ...nn.layers.activations import LOWEST
from ...nn.layers.sequences.recurrent import Recurrent
from ..gates import GATES
from .builder import Builder, Value


def recurrent(
    graph: Builder, layer: Recurrent, weights: Mapping[str, Array], x: Value, mask: str | None
) -> Value:
    """ONNX's operators allow padding only at the end, so the real steps move to the front."""
    node, order, steps, units = graph.node, list(GATES[type(layer)]), x.shape[0], layer.units
    W, U, b, c = (a.reshape(len(order), units, -1)[order] for a in weights.values())
    arrays = W.reshape(1, -1, W.shape[-1]), U.reshape(1, -1, units), np.append(b, c)[None]
    stored = map(graph.floats, arrays, weights)
    sequence = graph.last(x, (steps, W.shape[-1]))
    if mask:
        # latest[t, u] is 1 if the last real step up to t is the u-th.
        count = graph.reshape(node("CumSum", mask, graph.integers(1)), [steps, 1])
        same = node("Equal", count, graph.floats(np.arange(1, steps + 1)))
        latest = node("Cast", same, to=TensorProto.FLOAT)
        real = node("Mul", latest, graph.reshape(mask, [steps, 1]))
        sequence = node("MatMul", node("Transpose", real, perm=[0, 2, 1]), sequence)

    options = {"hidden_size": units} | ({"linear_before_reset": 1} if type(layer) is GRU else {})
    states = node(
        type(layer).__name__, node("Transpose", sequence, perm=[1, 0, 2]), *stored, **options
    )
    states = node("Transpose", node("Squeeze", states, graph.integers([1])), perm=[1, 0, 2])
    if mask:
        states = node("MatMul", latest, states)
    if layer.sequence:
        return Value.of(states, (steps, units))
    return Value.of(node("Gather", states, graph.integers(steps - 1), axis=1), (units,))


def attention(
    graph: Builder,
    layer: Attention,
    weights: Mapping[str, Array],
    x: Value,
    seen: Value,
    mask: str | None,
) -> Value:
    node, (steps, width), length = graph.node, x.shape, seen.shape[0]
    size, stored = width // layer.heads, iter(weights.items())

    def dense(name: str) -> str:
        (W_name, W), (b_name, b) = next(stored), next(stored)
        product = node("MatMul", name, graph.floats(W.reshape(width, -1).T, W_name))
        return node("Add", product, graph.floats(b.ravel(), b_name))

    def heads(name: str, order: list[int]) -> str:
        return node("Transpose", graph.reshape(dense(name), [-1, layer.heads, size]), perm=order)

    own = graph.last(x)
    other = own if seen == x else graph.last(seen)
    Q, K, V = heads(own, [0, 2, 1, 3]), heads(other, [0, 2, 3, 1]), heads(other, [0, 2, 1, 3])
    scores = node("Mul", node("MatMul", Q, K), graph.floats(1 / math.sqrt(size)))
    visible = graph.reshape(mask, [1, 1, length]) if mask else None
    if layer.causal:
        earlier = graph.floats(np.tri(steps, length))
        visible = node("Mul", visible, earlier) if visible else earlier
    if visible:
        shown = node("Cast", visible, to=TensorProto.BOOL)
        scores = node("Where", shown, scores, graph.floats(LOWEST))
    shares = node("Softmax", scores, axis=-1)
    if mask and visible:  # a step that sees no other takes nothing
        shares = node("Mul", shares, visible)
    mixed = node("Transpose", node("MatMul", shares, V), perm=[0, 2, 1, 3])
    return Value.of(dense(graph.reshape(mixed, x.shape)), x.shape)


def position_embedding(graph: Builder, table: str, x: Value, mask: str | None) -> Value:
    if mask:
        places = graph.node("CumSum", mask, graph.integers(1), exclusive=1)
        table = graph.node("Gather", table, graph.node("Cast", places, to=TensorProto.INT64))
    return Value.of(graph.node("Add", graph.last(x), table), x.shape)
