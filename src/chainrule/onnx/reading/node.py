"""One node of the graph, as the function for its operator sees it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from reprlib import repr as brief
from typing import Any, TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto, helper

from ...arrays import Array
from .file import Tensors
from .flow import Flow

Value: TypeAlias = Flow | Array
HUGE_BATCH = 1 << 28  # stands for a free batch size: a slice that ends past it takes every sample

USES_BATCH = "it computes with the batch size, which is not supported"


@dataclass(frozen=True)
class Batch:
    """A multiple of a free batch size, where the file computes with shapes."""

    times: int = 1

    def __mul__(self, factor: object) -> Batch:
        if not isinstance(factor, int) or not 0 < self.times * factor <= HUGE_BATCH:
            raise ValueError(USES_BATCH)
        return Batch(self.times * factor)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return "batch" if self.times == 1 else f"{self.times}·batch"


@dataclass(frozen=True)
class Context:
    tensors: Tensors
    opset: int
    dtype: str
    batch: int | None  # if the file fixes one
    inputs: list[Flow] = field(default_factory=list)  # the network's, once it runs


class Node:
    """An operator's inputs and attributes. Any attribute left in ``unread`` is refused."""

    def __init__(self, proto: NodeProto, inputs: Sequence[Value | None], context: Context) -> None:
        self.operator, self.inputs, self.context = proto.op_type, inputs, context
        self.opset, self.outputs = context.opset, len(proto.output)
        self.unread = {attribute.name: attribute for attribute in proto.attribute}

    def attribute(self, name: str, default: Any = None, among: Collection[Any] = ()) -> Any:
        value = (
            helper.get_attribute_value(self.unread.pop(name)) if name in self.unread else default
        )
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        elif isinstance(value, TensorProto):
            value = self.context.tensors.array(value)
        elif isinstance(value, float) and self.context.dtype == "float32":
            value = shortest(np.float32(value))
        if among and value not in among:
            raise ValueError(f"{name}={brief(value)} is not supported")
        return value

    def ignore(self, *names: str) -> None:
        """Mark as read the attributes that have no effect on the result."""
        for name in names:
            self.unread.pop(name, None)

    def flow(self, place: int = 0) -> Flow:
        """An input that has the batch on its first axis, and nothing else there."""
        flow = self.rows(place)
        if flow.shape[0] != 1 or (flow.batch.axis and self.context.batch != 1):
            raise ValueError("its input does not have the batch, alone, on its first axis")
        return flow.reshaped(flow.shape, 0)

    def rows(self, place: int = 0) -> Flow:
        if not isinstance(flow := self.inputs[place], Flow):
            raise ValueError(f"its input {place + 1} must be the one made from the network's input")
        return flow

    def given(self, place: int) -> bool:
        return place < len(self.inputs) and self.inputs[place] is not None

    def array(self, place: int) -> Array:
        if not self.given(place) or not isinstance(array := self.inputs[place], np.ndarray):
            raise ValueError(f"its input {place + 1} must be a constant")
        return array

    def floats(self, place: int, *shape: int | None) -> Array:
        """A constant in the network's precision. If a ``shape`` is given, None is any size."""
        array = self.array(place)
        sizes = zip(shape, array.shape, strict=False)
        if shape and (array.ndim != len(shape) or any(n not in (None, m) for n, m in sizes)):
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise ValueError(f"its input {place + 1} has shape {array.shape}, not ({wanted})")
        return self._definite(array).astype(self.context.dtype, copy=False)

    def integers(self, place: int, attribute: str = "") -> list[int] | None:
        """A list that older opsets give as an ``attribute``, and newer ones as an input."""
        if attribute in self.unread:
            return list(self.attribute(attribute))
        if not self.given(place):
            return None
        return [int(value) for value in self._definite(self.array(place)).flat]

    def indices(self, place: int) -> Array:
        return self._definite(self.array(place)).astype(np.int64)

    def source(self, place: int) -> int:
        """A number that is the same wherever the file uses this constant, even transposed."""
        array = self.array(place)
        while isinstance(array.base, np.ndarray):
            array = array.base
        return id(array)

    def axis(self, axis: int, x: Flow) -> int:
        """An axis of ``x``, counted from the front. The batch's would mix samples."""
        if (axis := from_front(axis, x.rank)) == x.batch.axis and self.context.batch != 1:
            raise ValueError("it works along the batch axis, which is not supported")
        return axis

    def check_batches(self, flows: Sequence[Flow]) -> None:
        """Tensors that are combined must have each sample's values in the same places."""
        places = {(flow.batch, flow.shape[flow.batch.axis]) for flow in flows}
        if len(places) > 1 and self.context.batch != 1:
            raise ValueError("its inputs have the batch in different places")

    def _definite(self, array: Array) -> Array:
        if array.dtype == object:
            raise ValueError(USES_BATCH)
        return array


Operator: TypeAlias = Callable[[Node], Value | list[Flow]]  # a list for several outputs


def from_front(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return axis % rank


def shortest(number: np.floating[Any]) -> float:
    """0.1 for the float32 nearest to it: the same number, as its author wrote it."""
    return float(str(number))
