"""The operators for each built-in layer, in the forms that runtimes know how to fuse."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from ...equations import Shape, Tensor
from ...nn import layers as nn
from ...nn.checks import per_axis
from ...nn.events import Declared
from ...nn.layer import Layer, Placed
from ...nn.layers.convolution import Convolution
from ...nn.layers.merging import Elementwise
from ...nn.layers.pooling import AvgPool, Pooling
from ...nn.layers.sequences.recurrent import Recurrent
from ...nn.layers.windows import Window
from ...runtime.store import Store
from ..layers import CumSum, Interpolate, LogSoftmax, Slice
from .builder import Builder, Value
from .sequences import attention, position_embedding, recurrent

# By exact type, since a subclass may state other equations.
KINDS = {getattr(nn, name) for name in nn.__all__} - {nn.Masking, nn.Shared, nn.TransformerBlock}
KINDS -= {nn.Ensemble, nn.GatedDense, nn.TableEmbedding}
KINDS |= {CumSum, Interpolate, LogSoftmax, Slice}
_JOINS: dict[type[Layer], str] = {nn.Subtract: "Sub", nn.Multiply: "Mul"}


def has_operators(placed: Placed, masks: Mapping[Tensor, Tensor]) -> bool:
    """Otherwise the layer is written equation by equation, or as the layers that it holds."""
    if isinstance(placed.layer, nn.GlobalAvgPool) and placed.input in masks:
        return False
    return type(placed.layer) in KINDS and bool(placed.equations) and not placed.alone


def operands(placed: Placed, masks: Mapping[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """What a layer's operators read: its inputs, then the mask of one that looks along steps."""
    if isinstance(placed.layer, nn.Residual):
        branches = placed.equations[-1].inputs
        return branches[0], branches[-1]
    heeds = isinstance(placed.layer, Recurrent | nn.Attention | nn.PositionEmbedding)
    mask = masks.get(placed.inputs[-1]) if heeds else None
    return (*placed.inputs, mask) if mask else placed.inputs


def write_layer(graph: Builder, placed: Placed, store: Store, given: list[Value]) -> Value:
    """Write the operators of any of ``KINDS``, which is ``given`` its ``operands``."""
    layer, shape, x = placed.layer, placed.output.shape, given[0]
    names = [event.tensor.name for event in placed.events if isinstance(event, Declared)]
    weights = {name: store[name] for name in names}
    mask = graph.last(given[-1]) if given[len(placed.inputs) :] and names else None

    def stored(*names: str) -> list[str]:
        return [graph.floats(store[name], name) for name in names]

    match layer:
        case nn.Flatten() | nn.Reshape():
            return replace(x, shape=shape)
        case nn.Residual() | Elementwise() | nn.Concat():
            return _join(graph, layer, given, shape)
        case Recurrent():
            return recurrent(graph, layer, weights, x, mask)
        case nn.Attention():
            return attention(graph, layer, weights, x, given[len(placed.inputs) - 1], mask)
        case nn.PositionEmbedding():
            return position_embedding(graph, stored(*names)[0], x, mask)
        case nn.Embedding():
            rows = graph.node("Cast", graph.last(x), to=TensorProto.INT64)
            return Value.of(graph.node("Gather", *stored(*names), rows), shape)
        case CumSum() | Slice():
            return Value.of(_imported(graph, layer, graph.last(x), shape), shape)
        case nn.Dense() if len(shape) > 1:
            y = graph.node("MatMul", graph.last(x), graph.floats(store[names[0]].T, names[0]))
            return Value.of(graph.node("Add", y, *stored(names[1])) if layer.bias else y, shape)
        case nn.Dense():
            W = store[names[0]]
            if x.channels_first:  # reorder the weights once, in place of every sample
                W = np.moveaxis(W.reshape(len(W), *x.held), -1, 1).reshape(W.shape)
            row = graph.node("Flatten", x.name) if x.channels_first else graph.last(x)
            y = graph.node("Gemm", row, graph.floats(W, names[0]), *stored(*names[1:]), transB=1)
            return Value.of(y, shape)
        case nn.ConvTranspose2D():
            image = graph.first(x, _with_channels(x.shape, 2))
            K = graph.floats(np.moveaxis(store[names[0]], -1, 0), names[0])
            stamping = _stamping(layer.window, x.shape[:2], shape[:2])
            y = graph.node("ConvTranspose", image, K, *stored(*names[1:]), **stamping)
        case Interpolate():
            way = "align_corners" if layer.align_corners else "half_pixel"
            inputs = graph.first(x), "", graph.floats([1, 1, *layer.size])
            y = graph.node("Resize", *inputs, mode="linear", coordinate_transformation_mode=way)
        case Convolution():
            image, sliding = _sliding(graph, x, layer.window)
            K = graph.floats(np.moveaxis(store[names[0]], -1, 1), names[0])
            sliding |= {"dilations": layer.window.dilation, "group": layer.groups}
            y = graph.node("Conv", image, K, *stored(*names[1:]), **sliding)
        case Pooling():
            image, sliding = _sliding(graph, x, layer.window)
            if isinstance(layer, AvgPool):
                counts = int(layer.count_padding)
                y = graph.node("AveragePool", image, count_include_pad=counts, **sliding)
            else:
                y = graph.node("MaxPool", image, **sliding)
        case nn.Upsample2D():
            image = graph.first(x, _with_channels(x.shape, 2))
            scales = graph.floats([1, 1, *per_axis("size", layer.size, 2)])
            repeat = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            y = graph.node("Resize", image, "", scales, **repeat)
        case nn.GlobalAvgPool():
            means = graph.node("GlobalAveragePool", graph.first(x))
            return Value.of(graph.node("Flatten", means), shape)
        case nn.BatchNorm():
            rates = {"epsilon": float(layer.epsilon), "momentum": 1.0 - layer.momentum}
            y = graph.node("BatchNormalization", graph.first(x), *stored(*names[:4]), **rates)
        case nn.LayerNorm():
            graph.need(17)
            epsilon = float(layer.epsilon)
            y = graph.node("LayerNormalization", graph.last(x), *stored(*names), epsilon=epsilon)
            return Value.of(y, shape)
        case nn.Softmax() | LogSoftmax():
            return Value.of(graph.node(type(layer).__name__, graph.last(x), axis=-1), shape)
        case _:
            return replace(x, name=_activation(graph, layer, x.name))
    return Value.of(y, shape, channels_first=len(shape) > 1)


def _join(graph: Builder, layer: Layer, given: list[Value], shape: Shape) -> Value:
    first = len(shape) > 1 and any(value.channels_first for value in given)
    arranged = graph.first if first else graph.last
    parts = [arranged(v, (1,) * (len(shape) - len(v.shape)) + v.shape) for v in given]
    if isinstance(layer, nn.Concat):
        axis = 1 + (layer.axis + first) % len(shape)
        return Value.of(graph.node("Concat", *parts, axis=axis), shape, first)
    operator = _JOINS.get(type(layer), "Add")
    return Value.of(reduce(lambda a, b: graph.node(operator, a, b), parts), shape, first)


def _imported(graph: Builder, layer: CumSum | Slice, x: str, shape: Shape) -> str:
    """The operators that these layers were read from."""
    if isinstance(layer, CumSum):
        return graph.node("CumSum", x, graph.integers(-1), exclusive=int(layer.exclusive))
    places = [range(p, p + 1) if isinstance(p, int) else p for p in layer.places]
    # A stop of −1, before the first place, would count from the end.
    bounds = [
        (p.start, p.stop if p.stop >= 0 else -(2**62), n, p.step) for n, p in enumerate(places, 1)
    ]
    return graph.reshape(
        graph.node("Slice", x, *map(graph.integers, zip(*bounds, strict=True))), shape
    )


def _stamping(window: Window, given: Shape, made: Shape) -> dict[str, Any]:
    """A transposed convolution's attributes, for these heights and widths."""
    spread = np.multiply(given, window.stride)
    before = [margin[0] for margin in window.margins(tuple(spread.tolist()))]
    after = spread - window.stride + window.size - before - made
    return {
        "kernel_shape": window.size,
        "strides": window.stride,
        "pads": before + np.maximum(after, 0).tolist(),
        "output_padding": np.maximum(-after, 0).tolist(),
    }


def _activation(graph: Builder, layer: Layer, z: str) -> str:
    node, number = graph.node, graph.floats
    match layer:
        case nn.ReLU():
            return node("Relu", z)
        case nn.Tanh() | nn.Sigmoid():
            return node(type(layer).__name__, z)
        case nn.LeakyReLU():
            return node("LeakyRelu", z, alpha=float(layer.slope))
        case nn.SiLU():
            return node("Mul", z, node("Sigmoid", z))
        case nn.GELU():  # it is an operator only from opset 20
            erf = node("Erf", node("Div", z, number(math.sqrt(2))))
            return node("Mul", node("Mul", z, node("Add", erf, number(1))), number(0.5))
        case nn.Rescale():
            scaled = node("Mul", z, number(layer.factor))
            return node("Add", scaled, number(layer.offset)) if layer.offset else scaled
    raise NotImplementedError(f"{type(layer).__name__} has no operator")


def _sliding(graph: Builder, x: Value, window: Window) -> tuple[str, dict[str, Any]]:
    """The input, and the window's attributes. Runtimes differ on ``auto_pad``, so it is avoided."""
    shape = _with_channels(x.shape, len(window.size))
    before, after = zip(*window.margins(shape[:-1]), strict=True)
    attributes = {"kernel_shape": window.size, "strides": window.stride, "pads": before + after}
    return graph.first(x, shape), attributes


def _with_channels(shape: Shape, axes: int) -> Shape:
    return (*shape, 1) if len(shape) == axes else shape
