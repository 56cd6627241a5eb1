"""ONNX nodes, written as arithmetic."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

PREFIX = "chainrule/"  # of all inner names, since the inputs have the user's own
FLOAT, DOUBLE, WHOLE = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


class Nodes:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: object, **attributes: Any) -> Wire:
        """An input that is no ``Wire`` is a constant: a Python float is a double."""
        name = f"{PREFIX}{operator}_{len(self.nodes)}"
        names = [x.name if isinstance(x, Wire) else self._constant(x) for x in inputs]
        outputs = [name, f"{name}_counts"] if operator == "StringSplit" else [name]
        self.nodes.append(helper.make_node(operator, names, outputs, **{"name": name} | attributes))
        return Wire(self, name)

    def _constant(self, value: object) -> str:
        name = f"{PREFIX}constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def name(self, wire: Wire, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [wire.name], [name]))

    def look_up(self, texts: Wire, places: dict[str, int]) -> Wire:
        """Each text's number, or -1."""
        table = {"keys_strings": list(places), "values_int64s": list(places.values())}
        return self("LabelEncoder", texts, domain="ai.onnx.ml", default_int64=-1, **table)


@dataclass(frozen=True)
class Wire:
    """A tensor of the graph. The batch is its first axis."""

    nodes: Nodes
    name: str

    def __add__(self, other: object) -> Wire:
        return self.nodes("Add", self, other)

    def __sub__(self, other: object) -> Wire:
        return self.nodes("Sub", self, other)

    def __mul__(self, other: object) -> Wire:
        return self.nodes("Mul", self, other)

    def __truediv__(self, other: object) -> Wire:
        return self.nodes("Div", self, other)

    def __floordiv__(self, other: object) -> Wire:
        return self.nodes("Floor", self / other)

    def __getitem__(self, columns: object) -> Wire:
        return self.nodes("Gather", self, columns, axis=1)

    def to(self, kind: int) -> Wire:
        return self.nodes("Cast", self, to=kind)

    def where(self, yes: object, no: object) -> Wire:
        return self.nodes("Where", self, yes, no)
