"""Before opset 17, layer normalisation is exported as arithmetic. This finds it again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from onnx import NodeProto, helper

from ...compiler import Array

# A pattern is (operator, *its inputs), a number, or a name for whatever tensor is in its place.
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_SQUARE = ("ReduceMean", ("Mul", _CENTRED, _CENTRED))
_DRIFT = ("Mul", ("ReduceMean", _CENTRED), ("ReduceMean", _CENTRED))
_VARIANCES = (
    ("ReduceMean", ("Pow", _CENTRED, 2)),  # PyTorch
    _SQUARE,
    ("Max", ("Sub", _SQUARE, _DRIFT), 0),  # Keras
)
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
    """Nodes to stand in for this one, if it ends a normalisation along one axis."""

    def matches(pattern: Any, name: str, found: dict[str, Any]) -> bool:
        if isinstance(pattern, str):
            return bool(found.setdefault(pattern, name) == name)
        if isinstance(pattern, int):
            return _number(constant(name)) == pattern
        (operator, *inputs), maker = pattern, makers.get(name)
        if maker is None or maker.op_type != operator or maker.domain:
            return False
        attributes = {a.name: helper.get_attribute_value(a) for a in maker.attribute}
        if operator == "ReduceMean":
            axes, keeps = attributes.pop("axes", None), attributes.pop("keepdims", 1)
            if keeps != 1 or not isinstance(axes, list) or found.setdefault("axes", axes) != axes:
                return False
        pairs = zip(inputs, maker.input, strict=False)
        fits = not attributes and len(inputs) == len(maker.input)
        return fits and all(matches(*pair, found) for pair in pairs)

    for pattern in _PATTERNS if node.op_type in ("Div", "Mul") else ():
        found: dict[str, Any] = {}
        output = node.output[0]
        if matches(pattern, output, found) and (epsilon := _number(constant(found["epsilon"]))):
            normalised = output + "/normalised" * ("gamma" in found)
            options = {"axes": found["axes"], "epsilon": epsilon}
            nodes = [helper.make_node(NORMALISE, [found["x"]], [normalised], node.name, **options)]
            if "gamma" in found:
                nodes.append(helper.make_node("Mul", [normalised, found["gamma"]], [output]))
            return nodes
    return None


NORMALISE = "layer normalisation"  # no operator of ONNX has such a name


def _number(array: Array | None) -> float | None:
    return float(array.item()) if array is not None and array.size == 1 else None
