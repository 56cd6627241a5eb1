"""Operators that work along one axis: matrix products, normalisation and softmax."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from ...arrays import Array
from ...nn import layers as nn
from ..layers import LogSoftmax
from .flow import Chain, Flow, ImportedLayer
from .layer_norm import NORMALISE
from .node import Node, Operator
from .view import View, axis_last

USUAL_BATCH = 32


def _along(x: Flow, axis: int) -> Chain:
    """A chain with this axis last, and the others as the network has them if it can."""
    order, width = axis_last(axis, x.rank), x.shape[axis]
    if prod(x.shape) == width:
        return x.arranged(order, (width,))
    fits = x.chain.shape[-1] == width and x.transposed(order).view.in_order
    return x.arranged(order, x.chain.shape if fits else None)


def _with_vectors(
    x: Flow, axis: int, step: Callable[..., ImportedLayer], vectors: list[Array]
) -> Flow:
    """Apply ``step(*vectors)``, where each vector has a value for each place along the axis."""
    if prod(x.shape) == x.shape[axis]:  # a flattened image: reorder the vectors, not each sample
        return x.row().then(step(*x.view.gathered(np.stack(vectors), (-1,))))
    return x.like(_along(x, axis).then(step(*vectors)), axis_last(axis, x.rank))


def _linear(node: Node, W: Array, bias: list[Array]) -> Flow:
    """A dense layer with the weights ``W``, of shape (units, inputs)."""
    x, (units, inputs) = node.rows(), W.shape
    if x.shape[node.axis(-1, x.rank)] != inputs:
        raise ValueError(f"its weights take {inputs} values, but it is given {x.shape[-1]}")
    if prod(x.shape) == inputs:
        weights = x.view.gathered(W, (inputs,)), *bias
        chain = x.row().chain.then(ImportedLayer(nn.Dense(units, bool(bias)), weights))
    else:  # the same product at every position is a convolution of size 1
        chain = _along(x, x.rank - 1)
        chain = chain if len(chain.shape) <= 3 else chain.reshaped((prod(x.shape[:-1]), inputs))
        kind = nn.Conv1D if len(chain.shape) == 2 else nn.Conv2D
        K = W.reshape(units, *[1] * kind.axes, inputs)
        chain = chain.then(ImportedLayer(kind(units, 1, bias=bool(bias)), (K, *bias)))
    return Flow(chain, View.plain((*x.shape[:-1], units)))


def _gemm(node: Node) -> Flow:
    node.attribute("transA", 0, among=[0])
    if node.rows().rank != 2:
        raise ValueError(f"its input has {node.rows().rank} axes, not 2")
    W = node.floats(1, None, None)
    W = W if node.attribute("transB", 0) else W.T
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    bias = [beta * _vector(node, 2, (1, len(W)))] if node.given(2) else []
    return _linear(node, W if alpha == 1 else alpha * W, bias)


def _vector(node: Node, place: int, shape: tuple[int, ...]) -> Array:
    array = node.floats(place)
    node.context.tensors.spend(prod(shape))
    try:
        return np.broadcast_to(array, shape).ravel()
    except ValueError:
        raise ValueError(f"its input {place + 1} has shape {array.shape}, not {shape}") from None


def _batch_norm(node: Node) -> Flow:
    x = node.flow()
    node.attribute("training_mode", 0, among=[0])
    node.attribute("spatial", 1, among=[1])
    vectors = [node.floats(place, x.shape[node.axis(1, x.rank)]) for place in range(1, 5)]
    momentum = round(1 - node.attribute("momentum", 0.9), 6)  # the file's is the share kept
    layer = nn.BatchNorm(momentum if 0 < momentum < 1 else 0.1, node.attribute("epsilon", 1e-5))
    # As after long training, so that further training moves the statistics and keeps them.
    seen = np.array(USUAL_BATCH / layer.momentum)
    return _with_vectors(x, 1, lambda *v: ImportedLayer(layer, v[:2], (*v[2:], seen)), vectors)


def _layer_norm(node: Node) -> Flow:
    x = node.rows()
    node.attribute("stash_type", 1, among=[1, 11])  # statistics in float32 or float64
    axis = node.axis(node.attribute("axis", -1), x.rank)
    shape, layer = (*[1] * axis, *x.shape[axis:]), nn.LayerNorm(node.attribute("epsilon", 1e-5))
    gamma = _vector(node, 1, shape)
    vectors = [gamma, _vector(node, 2, shape) if node.given(2) else np.zeros_like(gamma)]
    merged = x.reshaped((*x.shape[:axis], len(gamma)))
    return _with_vectors(merged, axis, lambda *v: ImportedLayer(layer, v), vectors).reshaped(
        x.shape
    )


def _normalise(node: Node) -> Flow:
    """A normalisation that ``layer_norm`` found. Its scale and shift are later operators."""
    x, layer = node.rows(), nn.LayerNorm(node.attribute("epsilon"))
    axes = sorted({node.axis(axis, x.rank) for axis in node.attribute("axes")})
    first, width = axes[0], prod(x.shape[axis] for axis in axes)
    if axes[-1] - first >= len(axes):
        raise ValueError(f"axes={axes} is not supported")
    if any(mean != node.inputs[1] for mean in node.inputs[2:]):
        raise ValueError("statistics that are moved to other axes are not supported")
    node.context.tensors.spend(2 * width)
    merged = x.reshaped((*x.shape[:first], width, *x.shape[axes[-1] + 1 :]))
    vectors = [np.full(width, value, node.context.dtype) for value in (1, 0)]
    return _with_vectors(merged, first, lambda *v: ImportedLayer(layer, v), vectors).reshaped(
        x.shape
    )


def _softmax(node: Node) -> Flow:
    x, step = (
        node.rows(),
        ImportedLayer(nn.Softmax() if node.operator == "Softmax" else LogSoftmax()),
    )
    shape, axis = x.shape, node.axis(node.attribute("axis", -1 if node.opset >= 13 else 1), x.rank)
    if node.opset < 13:  # it then took all the axes from this one on together
        x = x.reshaped((*shape[:axis], prod(shape[axis:])))
    return x.like(_along(x, axis).then(step), axis_last(axis, x.rank)).reshaped(shape)


OPERATORS: dict[str, Operator] = {
    "BatchNormalization": _batch_norm,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "MatMul": lambda node: _linear(node, node.floats(1, None, None).T, []),
    "Softmax": _softmax,
    NORMALISE: _normalise,
}
