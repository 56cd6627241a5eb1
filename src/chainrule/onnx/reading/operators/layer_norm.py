"""Keras, and PyTorch before opset 17, export layer normalisation as arithmetic. This finds it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from onnx import NodeProto, helper

from ....arrays import Array

NORMALISE = "layer normalisation"  # no operator of ONNX has such a name

# A pattern is (operator, *its inputs), a number, or a name for whatever tensor is in its place.
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_SQUARE = ("ReduceMean", ("Mul", _CENTRED, _CENTRED))
_DRIFT = ("Mul", ("ReduceMean", _CENTRED), ("ReduceMean", _CENTRED))
_VARIANCES = (
    ("ReduceMean", ("Pow", _CENTRED, 2)),  # PyTorch
    _SQUARE,
    ("Max", ("Sub", _SQUARE, _DRIFT), 0),  # Keras
)
_MOVES = ("Reshape", "Transpose")
_PATTERNS = [
    pattern
    for spread in (("Sqrt", ("Add", variance, "epsilon")) for variance in _VARIANCES)
    for pattern in (
        ("Div", _CENTRED, spread),
        ("Mul", _CENTRED, ("Reciprocal", spread)),
        ("Mul", _CENTRED, ("Mul", ("Reciprocal", spread), "gamma")),
    )
]


def as_layer_norm(
    node: NodeProto, makers: Mapping[str, NodeProto], constant: Callable[[str], Array | None]
) -> list[NodeProto] | None:
    """Nodes to stand in for this one, if it ends a normalisation."""
    for pattern in _PATTERNS if node.op_type in ("Div", "Mul") else ():
        match = _Match(makers, constant)
        if match.fits(pattern, node.output[0]) and (
            epsilon := match.number(match.found["epsilon"])
        ):
            return match.nodes(node, epsilon)
    return None


def _is_statistic(pattern: Any) -> bool:
    """Whether it has one value for each group of values that is normalised together."""
    if isinstance(pattern, tuple):
        return pattern[0] == "ReduceMean" or all(map(_is_statistic, pattern[1:]))
    return pattern not in ("x", "gamma")


@dataclass
class _Match:
    makers: Mapping[str, NodeProto]
    constant: Callable[[str], Array | None]
    found: dict[str, Any] = field(default_factory=dict)
    # tf2onnx leaves reshapes and transpositions among the statistics, which should cancel out.
    detours: dict[str, list[NodeProto]] = field(default_factory=dict)

    def fits(self, pattern: Any, name: str) -> bool:
        if isinstance(pattern, str):
            return bool(self.found.setdefault(pattern, name) == name)
        if isinstance(pattern, int):
            return self.number(name) == pattern
        (operator, *inputs), maker = pattern, self.makers.get(name)
        detour = self.detours[name] = []
        while maker and maker.op_type in _MOVES and len(detour) < 4 and _is_statistic(pattern):
            detour.insert(0, maker)
            maker = self.makers.get(maker.input[0])
        if maker is None or maker.op_type != operator:
            return False
        if operator == "ReduceMean":
            return self._has_the_axes(maker) and self.fits(inputs[0], maker.input[0])
        return len(inputs) == len(maker.input) and all(map(self.fits, inputs, maker.input))

    def _has_the_axes(self, mean: NodeProto) -> bool:
        attributes = {a.name: helper.get_attribute_value(a) for a in mean.attribute}
        axes = attributes.get("axes")
        if len(mean.input) > 1 and (given := self.constant(mean.input[1])) is not None:
            axes = given.ravel()[:10].tolist()
        keeps = attributes.get("keepdims", 1)
        return bool(axes and keeps and self.found.setdefault("axes", axes) == axes)

    def number(self, name: str) -> float | None:
        array = self.constant(name)
        return float(array.item()) if array is not None and array.size == 1 else None

    def nodes(self, last: NodeProto, epsilon: float) -> list[NodeProto]:
        """The nodes that replace the match. Each detour is tried on a mean, to be checked."""
        nodes: list[NodeProto] = []

        def add(operator: str, *inputs: str, **attributes: Any) -> str:
            name = f"{last.output[0]}\0{len(nodes)}"
            nodes.append(helper.make_node(operator, inputs, [name], last.name, **attributes))
            return name

        x, axes = self.found["x"], self.found["axes"]
        means = [add("ReduceMean", x, axes=axes)]
        for detour in self.detours.values():
            means.append(means[0])
            for move in detour:
                means[-1] = add(move.op_type, means[-1], *move.input[1:])
                nodes[-1].attribute.extend(move.attribute)
        y = add(NORMALISE, x, *means, axes=axes, epsilon=epsilon)
        if "gamma" in self.found:
            add("Mul", y, self.found["gamma"])
        nodes[-1].output[0] = last.output[0]
        return nodes
