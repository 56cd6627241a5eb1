"""The operators for each built-in layer, in the forms that runtimes know how to fuse."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...equations import Shape
from ...nn import layers as nn
from ...nn.checks import per_axis
from ...nn.events import Declared
from ...nn.layer import Layer, Placed
from ...nn.layers.convolution import Convolution
from ...nn.layers.pooling import AvgPool, Pooling
from ...nn.layers.windows import Window
from ...runtime.store import Store
from ..layers import LogSoftmax
from .builder import Builder, Value

# By exact type, since a subclass may state other equations.
KINDS = {getattr(nn, name) for name in nn.__all__} | {LogSoftmax}
KINDS -= {nn.Add, nn.Concat, nn.Multiply, nn.Subtract, nn.Shared}
KINDS -= {nn.Attention, nn.ConvTranspose2D, nn.PositionEmbedding, nn.TransformerBlock}
KINDS -= {nn.Ensemble, nn.GatedDense, nn.TableEmbedding}


def has_operators(placed: Placed) -> bool:
    """Otherwise the layer is written equation by equation."""
    layer, declared = placed.layer, any(isinstance(e, Declared) for e in placed.events)
    if placed.alone or (isinstance(layer, nn.Dense) and len(placed.input.shape) > 1):
        return False
    is_reused = declared and not placed.parameters  # its weights belong to an earlier use
    return type(layer) in KINDS and bool(placed.equations) and not is_reused


def write_layer(graph: Builder, placed: Placed, store: Store, x: Value) -> Value:
    """Write the operators of a built-in layer: any of ``KINDS`` but ``Residual``."""
    layer, shape = placed.layer, placed.output.shape
    names = [tensor.name for tensor in placed.parameters]

    def stored(*names: str) -> list[str]:
        return [graph.floats(store[name], name) for name in names]

    match layer:
        case nn.Flatten() | nn.Reshape():
            return replace(x, shape=shape)
        case nn.Dense():
            W = store[names[0]]
            if x.channels_first:  # reorder the weights once, in place of every sample
                W = np.moveaxis(W.reshape(len(W), *x.held), -1, 1).reshape(W.shape)
            row = graph.node("Flatten", x.name) if x.channels_first else graph.last(x)
            weights = graph.floats(W, names[0]), *stored(*names[1:])
            return Value.of(graph.node("Gemm", row, *weights, transB=1), shape)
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
            read = [t.name for equation in placed.equations for t in equation.inputs]
            running = [next(n for n in read if n.startswith(k)) for k in ("mean", "variance")]
            inputs = graph.first(x), *stored(*names, *running)
            rates = {"epsilon": float(layer.epsilon), "momentum": 1.0 - layer.momentum}
            y = graph.node("BatchNormalization", *inputs, **rates)
        case nn.LayerNorm():
            graph.opset, inputs = 17, (graph.last(x), *stored(*names))
            y = graph.node("LayerNormalization", *inputs, epsilon=float(layer.epsilon))
            return Value.of(y, shape)
        case nn.Softmax() | LogSoftmax():
            return Value.of(graph.node(type(layer).__name__, graph.last(x), axis=-1), shape)
        case _:
            return replace(x, name=_activation(graph, layer, x.name))
    return Value.of(y, shape, channels_first=len(shape) > 1)


def write_sum(graph: Builder, main: Value, skip: Value) -> Value:
    first = len(main.shape) > 1 and (main.channels_first or skip.channels_first)
    arranged = graph.first if first else graph.last
    return Value.of(graph.node("Add", arranged(main), arranged(skip)), main.shape, first)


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
