"""Operators that work along one axis: dense layers, normalisation and softmax."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from ....arrays import Array
from ....nn import layers as nn
from ...layers import CumSum, LogSoftmax
from ..flow import Flow, ImportedLayer, Link
from ..node import Node, Operator
from ..view import axis_last
from .layer_norm import NORMALISE
from .products import matrix_product

USUAL_BATCH = 32


def _along(x: Flow, axis: int) -> Link:
    """The tensor with this axis last, and the others as the network has them if it can."""
    order, width = axis_last(axis, x.rank), x.shape[axis]
    if prod(x.shape) == width:
        return x.arranged(order, (width,))
    fits = x.link.shape[-1] == width and x.transposed(order).view.in_order
    return x.arranged(order, x.link.shape if fits else None)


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
    if x.shape[node.axis(-1, x)] != inputs:
        raise ValueError(f"its weights take {inputs} values, but it is given {x.shape[-1]}")
    if prod(x.shape) == inputs:  # a flattened image: reorder the weights, not each sample
        link, W = x.row().link, x.view.gathered(W, (inputs,))
    else:
        link = _along(x, x.rank - 1)
    step = ImportedLayer(nn.Dense(units, bool(bias)), (W, *bias), source=node.source(1))
    return x.like(link.then(step), tuple(range(x.rank)), (*x.shape[:-1], units))


def _mat_mul(node: Node) -> Flow:
    if isinstance(node.inputs[1], Flow):
        return matrix_product(node)
    return _linear(node, node.floats(1, None, None).T, [])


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


def _all_from(node: Node, axis: int) -> int:
    """The first of some axes that run to the last. None of them may be the batch's."""
    x = node.rows()
    return min(node.axis(other, x) for other in range(node.axis(axis, x), x.rank))


def _batch_norm(node: Node) -> Flow:
    x = node.flow()
    node.attribute("training_mode", 0, among=[0])
    node.attribute("spatial", 1, among=[1])
    vectors = [node.floats(place, x.shape[node.axis(1, x)]) for place in range(1, 5)]
    momentum = round(1 - node.attribute("momentum", 0.9), 6)  # the file's is the share kept
    layer = nn.BatchNorm(momentum if 0 < momentum < 1 else 0.1, node.attribute("epsilon", 1e-5))
    # As after long training, so that further training moves the statistics and keeps them.
    seen = np.array(USUAL_BATCH / layer.momentum)
    step = partial(ImportedLayer, layer, source=node.source(1))
    return _with_vectors(x, 1, lambda *v: step(v[:2], (*v[2:], seen)), vectors)


def _layer_norm(node: Node) -> Flow:
    x = node.rows()
    node.attribute("stash_type", 1, among=[1, 11])  # statistics in float32 or float64
    axis = _all_from(node, node.attribute("axis", -1))
    shape, layer = (*[1] * axis, *x.shape[axis:]), nn.LayerNorm(node.attribute("epsilon", 1e-5))
    gamma = _vector(node, 1, shape)
    vectors = [gamma, _vector(node, 2, shape) if node.given(2) else np.zeros_like(gamma)]
    merged = x.reshaped((*x.shape[:axis], len(gamma)))
    step = partial(ImportedLayer, layer, source=node.source(1))
    return _with_vectors(merged, axis, lambda *v: step(v), vectors).reshaped(x.shape)


def _normalise(node: Node) -> Flow:
    """A normalisation that ``layer_norm`` found. Its scale and shift are later operators."""
    x, layer = node.rows(), nn.LayerNorm(node.attribute("epsilon"))
    axes = sorted({node.axis(axis, x) for axis in node.attribute("axes")})
    first, width = _all_from(node, axes[0]), prod(x.shape[axis] for axis in axes)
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
    shape, axis = x.shape, node.axis(node.attribute("axis", -1 if node.opset >= 13 else 1), x)
    if node.opset < 13:  # it then took all the axes from this one on together
        x = x.reshaped((*shape[: _all_from(node, axis)], prod(shape[axis:])))
    return x.like(_along(x, axis).then(step), axis_last(axis, x.rank)).reshaped(shape)


def _cum_sum(node: Node) -> Flow:
    x, step = node.rows(), ImportedLayer(CumSum(bool(node.attribute("exclusive", 0))))
    node.attribute("reverse", 0, among=[0])
    axis = node.axis(int(node.floats(1).item()), x)
    return x.like(_along(x, axis).then(step), axis_last(axis, x.rank))


OPERATORS: dict[str, Operator] = {
    "BatchNormalization": _batch_norm,
    "CumSum": _cum_sum,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "MatMul": _mat_mul,
    "Softmax": _softmax,
    NORMALISE: _normalise,
}
