"""Convolution and pooling. In the file they are channels-first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ....equations import Shape
from ....nn import layers as nn
from ....nn.checks import per_axis
from ....nn.layers.windows import Padding, Size, Window
from ...layers import ZeroPad
from ..flow import Flow, ImportedLayer, Link
from ..node import Node, Operator
from ..view import axis_last
from .products import reduced_axes


@dataclass(frozen=True)
class Sliding:
    """A node's window, and its input with the channels last."""

    x: Flow
    link: Link
    window: Window
    margins: tuple[Shape, ...]

    @staticmethod
    def of(node: Node, size: Shape, dilation: Shape) -> Sliding:
        x, axes = node.flow(), len(size)
        if axes not in (1, 2) or x.rank != axes + 2:
            raise ValueError(f"a window of shape {size} on {x.rank} axes is not supported")
        stride = per_axis("strides", node.attribute("strides", 1), axes)
        window, extent = Window.of(axes, size, stride, "same", dilation), x.shape[2:]
        pads = per_axis("pads", node.attribute("pads", 0), 2 * axes, least=0)
        rules = {
            "NOTSET": tuple(zip(pads[:axes], pads[axes:], strict=True)),
            "VALID": ((0, 0),) * axes,
            "SAME_UPPER": window.margins(extent),
            "SAME_LOWER": tuple(margin[::-1] for margin in window.margins(extent)),
        }
        rule = node.attribute("auto_pad", "NOTSET", among=rules)
        if rule != "NOTSET" and any(pads):
            raise ValueError("it has both auto_pad and pads")
        spare = (
            (n - 1) % s + 1 - span for n, s, span in zip(extent, stride, window.span, strict=True)
        )
        if rule.startswith("SAME") and max(spare) > 1:  # some runtimes then crop, and some do not
            raise ValueError(f"auto_pad={rule!r} with strides past the window is not supported")
        margins, image = rules[rule], (*extent, x.shape[1])
        # Keras runs a signal as an image of one row.
        if axes == 2 and len(x.link.shape) == 2 and extent[0] + sum(margins[0]) == size[0] == 1:
            window = Window.of(1, size[1], stride[1], "same", dilation[1])
            margins, image = margins[1:], image[1:]
        return Sliding(x, x.arranged(axis_last(1, x.rank), image), window, margins)

    @property
    def arguments(self) -> tuple[Size, Size, Padding]:
        return short(self.window.size), short(self.window.stride), short_padding(self.margins)

    @property
    def is_signal(self) -> bool:
        return len(self.window.size) == 1

    def result(self, step: ImportedLayer) -> Flow:
        link = self.link.then(step)
        *extent, channels = link.shape
        shape = (1, channels, *(1, *extent)[2 - self.x.rank :])
        return self.x.like(link, axis_last(1, self.x.rank), shape)


def short(sizes: Shape) -> Size:
    """One number in place of equal sizes."""
    return sizes[0] if len(set(sizes)) == 1 else sizes


def short_padding(margins: tuple[Shape, ...]) -> Padding:
    cells = {cell for margin in margins for cell in margin}
    if len(cells) == 1:
        return cells.pop() or "valid"
    return tuple(before if before == after else (before, after) for before, after in margins)


def _convolution(node: Node) -> Flow:
    K, groups = node.floats(1), node.attribute("group", 1)
    size = K.shape[2:]
    node.attribute("kernel_shape", list(size), among=[list(size)])
    sliding = Sliding.of(
        node, size, per_axis("dilations", node.attribute("dilations", 1), len(size))
    )
    if K.shape[1] * groups != sliding.x.shape[1]:
        raise ValueError(f"weights of shape {K.shape} do not fit {sliding.x.shape[1]} channels")
    window, bias = sliding.window, [node.floats(2, len(K))] if node.given(2) else []
    kind = nn.Conv1D if sliding.is_signal else nn.Conv2D
    layer = kind(len(K), *sliding.arguments, short(window.dilation), groups, bool(bias))
    filters = np.moveaxis(K, 1, -1).reshape(len(K), *window.size, -1)
    return sliding.result(ImportedLayer(layer, (filters, *bias), source=node.source(1)))


def _transposed_convolution(node: Node) -> Flow:
    x = node.flow()
    if x.rank != 4:
        raise ValueError(f"an input of {x.rank} axes is not supported")
    K = np.moveaxis(node.floats(1, x.shape[1], None, None, None), 0, -1)
    size, stride = K.shape[1:3], per_axis("strides", node.attribute("strides", 1), 2)
    usual = {"kernel_shape": list(size), "dilations": [1, 1], "group": 1, "auto_pad": "NOTSET"}
    for name, value in usual.items():
        node.attribute(name, value, among=[value])
    pads = per_axis("pads", node.attribute("pads", 0), 4, least=0)
    added = per_axis("output_padding", node.attribute("output_padding", 0), 2, least=0)
    margins = tuple((pads[n], pads[2 + n] - added[n]) for n in range(2))
    padding = short_padding(margins)
    if min(map(min, margins)) < 0:  # rows that no filter reaches, which only "same" gives
        cut = [n - step for n, step in zip(size, stride, strict=True)]
        if margins != tuple((max(0, n) // 2, n - max(0, n) // 2) for n in cut):
            raise ValueError(f"output_padding={list(added)} past the pads is not supported")
        padding = "same"
    bias = [node.floats(2, len(K))] if node.given(2) else []
    layer = nn.ConvTranspose2D(len(K), short(size), short(stride), padding, bool(bias))
    order, step = axis_last(1, 4), ImportedLayer(layer, (K, *bias), source=node.source(1))
    link = x.arranged(order).then(step)
    return x.like(link, order, (1, len(K), *link.shape[:2]))


def _pool(node: Node) -> Flow:
    size = tuple(node.attribute("kernel_shape"))
    ones = [1] * len(size)
    node.attribute("dilations", ones, among=[ones])
    automatic = "auto_pad" in node.unread and node.unread["auto_pad"].s != b"NOTSET"
    sliding = Sliding.of(node, size, tuple(ones))
    counts = bool(node.attribute("count_include_pad", 0)) and any(map(any, sliding.margins))
    if node.attribute("ceil_mode", 0) and any(overhang := _overhang(sliding)):
        if automatic:  # the specification gives one size for this, and runtimes another
            raise ValueError("ceil_mode=1 together with auto_pad is not supported")
        sliding, counts = _rounded_up(sliding, overhang, counts), False
    if node.operator == "MaxPool":
        node.ignore("storage_order")  # of its second output
        largest = nn.MaxPool1D if sliding.is_signal else nn.MaxPool2D
        return sliding.result(ImportedLayer(largest(*_pool_arguments(sliding))))
    average = nn.AvgPool1D if sliding.is_signal else nn.AvgPool2D
    return sliding.result(ImportedLayer(average(*_pool_arguments(sliding), counts)))


def _pool_arguments(sliding: Sliding) -> tuple[Size, Size | None, Padding]:
    size, stride, padding = sliding.arguments
    return size, None if stride == size else stride, padding


def _overhang(sliding: Sliding) -> list[int]:
    """How far the last window of ``ceil_mode`` reaches past the padding. It may not start in it."""
    window, cells = sliding.window, []
    axes = zip(sliding.link.shape, sliding.margins, window.size, window.stride, strict=False)
    for length, (before, after), size, stride in axes:
        start = -((size - before - length - after) // stride) * stride
        cells.append(start + size - before - length - after if start < before + length else 0)
    return cells


def _rounded_up(sliding: Sliding, overhang: list[int], counts: bool) -> Sliding:
    """Add ``ceil_mode``'s overhang as padding. Padding that counts in a mean becomes zeros."""
    link, margins = sliding.link, sliding.margins
    if counts:
        link, margins = (
            link.then(ImportedLayer(ZeroPad((*margins, (0, 0))))),
            ((0, 0),) * len(margins),
        )
    margins = tuple((m[0], m[1] + cells) for m, cells in zip(margins, overhang, strict=True))
    return replace(sliding, link=link, margins=margins)


def _global_pool(node: Node) -> Flow:
    x = node.rows()
    if node.operator.startswith("Reduce"):
        axes, keeps = reduced_axes(node)
    else:
        axes, keeps = [node.axis(axis, x) for axis in range(2, x.rank)], True
    if not axes:
        return x
    kept = [axis for axis in range(x.rank) if axis not in axes]
    extent, channels = tuple(x.shape[a] for a in axes), prod(x.shape[a] for a in kept)
    if len(extent) > 2 or len(x.link.shape) < 3:
        extent = (prod(extent),)
    largest = nn.MaxPool1D if len(extent) == 1 else nn.MaxPool2D
    layer = largest(short(extent)) if "Max" in node.operator else nn.GlobalAvgPool()
    link = x.arranged((*axes, *kept), (*extent, channels)).then(ImportedLayer(layer))
    y = x.like(
        link, (*axes, *kept), tuple(1 if n in axes else size for n, size in enumerate(x.shape))
    )
    return y if keeps else y.without(axes)


OPERATORS: dict[str, Operator] = {
    "AveragePool": _pool,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "GlobalAveragePool": _global_pool,
    "GlobalMaxPool": _global_pool,
    "MaxPool": _pool,
    "ReduceMax": _global_pool,
    "ReduceMean": _global_pool,
}
