"""Operators on each value by itself, as formulas, on one branch or on several."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add, ge, gt, le, lt, mul, neg, sub, truediv

import numpy as np

from .... import equations as eq
from ....arrays import Array
from ....equations import Expr, Read, Shape, Tensor, maximum, minimum, relu, where
from ....equations.expressions import Const, rewrite
from ....nn import layers as nn
from ...layers import Pointwise, Z, operand
from ..flow import Flow, ImportedLayer, Lineup, Link
from ..node import Node, Operator, shortest

MAX_OPERATIONS = 200  # in one formula, since each reuse of a part copies it
MAX_TRAIL = 32  # operators back, to where a formula's branches part

Constants = dict[Tensor, Array]


def _hard_sigmoid(z: Expr, alpha: float = 1 / 6, beta: float = 0.5) -> Expr:
    return minimum(relu(alpha * z + beta), 1)


def _elu(z: Expr, alpha: float, gamma: float = 1.0) -> Expr:
    return gamma * where(z > 0, z, alpha * (eq.exp(z) - 1))


def _gelu(z: Expr, approximate: str) -> Expr:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate={approximate!r} is not supported")
    by_tanh = 0.5 * z * (1 + eq.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))
    return by_tanh if approximate == "tanh" else nn.GELU().function(z)


def _power(z: Expr, exponent: Expr) -> Expr:
    if not isinstance(exponent, Const):
        raise ValueError("its exponent must be one constant number")
    return z**exponent.value


# An activation's formula, and the specification's default for each of its attributes.
ACTIVATIONS: dict[str, tuple[Callable[..., Expr], dict[str, float | str]]] = {
    "Celu": (lambda z, alpha: where(z > 0, z, alpha * (eq.exp(z / alpha) - 1)), {"alpha": 1.0}),
    "Elu": (_elu, {"alpha": 1.0}),
    "Gelu": (_gelu, {"approximate": "none"}),
    "HardSigmoid": (_hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": (lambda z: z * _hard_sigmoid(z), {}),
    "LeakyRelu": (lambda z, alpha: where(z > 0, z, alpha * z), {"alpha": 0.01}),
    "Mish": (lambda z: z * eq.tanh(eq.softplus(z)), {}),
    "Selu": (_elu, {"alpha": 1.6732632, "gamma": 1.050701}),
    "Softplus": (eq.softplus, {}),
    "Softsign": (lambda z: z / (1 + abs(z)), {}),
    "Swish": (lambda z, alpha: z * eq.sigmoid(alpha * z), {"alpha": 1.0}),
}
# Functions of all of a node's inputs, any of which may be a constant.
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "Abs": abs, "Add": add, "Cos": eq.cos, "Div": truediv, "Equal": eq.equal, "Erf": eq.erf,
    "Exp": eq.exp, "Greater": gt, "GreaterOrEqual": ge, "Less": lt, "LessOrEqual": le,
    "Log": eq.log, "Mul": mul, "Neg": neg, "Pow": _power, "Relu": relu, "Sigmoid": eq.sigmoid,
    "Sin": eq.sin, "Sqrt": eq.sqrt, "Sub": sub, "Tanh": eq.tanh, "Where": where,
    "Erfc": lambda z: 1 - eq.erf(z),  # no operator of ONNX, but Keras's GELU is exported with it
    "Max": lambda *parts: reduce(maximum, parts),
    "Min": lambda *parts: reduce(minimum, parts),
    "Not": lambda z: 1 - z,
    "PRelu": lambda z, slope: where(z > 0, z, slope * z),
    "Reciprocal": lambda z: 1 / z,
    "Sum": lambda *parts: reduce(add, parts),
}  # fmt: skip
JOINS = {"Add": nn.Add(), "Sum": nn.Add(), "Sub": nn.Subtract(), "Mul": nn.Multiply()}


def composed(steps: Sequence[ImportedLayer]) -> ImportedLayer | None:
    """The steps as one, if each is a formula."""
    formula: Expr = Z
    constants: Constants = {}
    for step in steps:
        if (own := formula_of(step)) is None:
            return None
        formula = _substituted(own, formula)
        constants |= step.constants
        if getattr(formula, "operations", 0) > MAX_OPERATIONS:
            return None
    return ImportedLayer(Pointwise(formula), constants=constants)


def formula_of(step: ImportedLayer | None) -> Expr | None:
    """A step's formula, if it has one input and keeps its shape."""
    layer = step.layer if step else None
    return layer.formula if isinstance(layer, Pointwise) and not layer.shape else None


def _substituted(formula: Expr, z: Expr) -> Expr:
    return rewrite(formula, lambda part: z if isinstance(part, Read) and part == Z else None)


def _activation(node: Node) -> Flow:
    function, defaults = ACTIVATIONS[node.operator]
    values = {name: node.attribute(name, default) for name, default in defaults.items()}
    shown = (f"{name}={v!r}" for name, v in values.items() if v != defaults[name])
    name = f"{node.operator}({', '.join(shown)})"
    return node.rows().then(ImportedLayer(Pointwise(function(Z, **values), name)))


def _clip(node: Node) -> Flow:
    low, high = (
        shortest(node.floats(place).reshape(1)[0]) if node.given(place) else node.attribute(name)
        for place, name in ((1, "min"), (2, "max"))
    )
    formula = Z if low in (None, -math.inf) else relu(Z) if low == 0 else maximum(Z, low)
    formula = formula if high in (None, math.inf) else minimum(formula, high)
    return node.rows().then(ImportedLayer(Pointwise(formula, f"Clip({low}, {high})")))


def _function(node: Node) -> Flow:
    rank = max(len(value.shape) for value in node.inputs if value is not None)
    flows = [value.with_rank(rank) for value in node.inputs if isinstance(value, Flow)]
    x, shapes = flows[0], [value.shape for value in node.inputs if value is not None]
    node.check_batches(flows)
    for array in (value for value in node.inputs if isinstance(value, np.ndarray)):
        rows = ((1,) * (rank - array.ndim) + array.shape)[x.batch.axis]
        if rows != 1 and node.context.batch != 1:
            raise ValueError(f"a constant of shape {array.shape} does not broadcast to any batch")
    shape = np.broadcast_shapes(*shapes)
    if shape == x.shape and all(flow.view == x.view for flow in flows):
        if y := _one_formula(node, flows):
            return y
        join = JOINS.get(node.operator) if len(flows) == len(node.inputs) else None
        if join and all(flow.link.shape == x.link.shape for flow in flows):
            return x.then(ImportedLayer(join), *(flow.link for flow in flows[1:]))
    return _joined(node, flows, shape)


def _one_formula(node: Node, flows: list[Flow]) -> Flow | None:
    """The node as a formula of one tensor, if its inputs are: SiLU from ``z`` and ``σ(z)``."""
    x, trails = flows[0], [_trail(flow.link) for flow in flows]
    fork = next((link for link in trails[0] if all(link in trail for trail in trails)), None)
    if fork is None:
        return None
    parts = [
        composed([link.step for link in t[: t.index(fork)][::-1] if link.step]) for t in trails
    ]
    if not all(parts):
        return None

    def spread(given: Array) -> Array:
        node.context.tensors.spend(1 if given.size == 1 or x.aligned else math.prod(x.shape))
        return x.spread(given)

    formula, constants = _formula(node, map(formula_of, parts), spread)
    constants |= {t: array for part in parts if part for t, array in part.constants.items()}
    step = composed([ImportedLayer(Pointwise(formula), constants=constants)])
    return replace(x, link=fork).then(step) if step else None


def _trail(link: Link) -> list[Link]:
    """A value, and those before it that it is a formula of."""
    trail = [link]
    while formula_of(trail[-1].step) is not None and len(trail) < MAX_TRAIL:
        trail.append(trail[-1].inputs[0])
    return trail


def _joined(node: Node, flows: list[Flow], shape: Shape) -> Flow:
    lineup = Lineup.of(flows, [axis for axis, size in enumerate(shape) if size > 1])
    if node.operator in JOINS and len(flows) == len(node.inputs):
        return lineup.then(ImportedLayer(JOINS[node.operator]), flows[0], shape)
    if len(flows) > MAX_TRAIL:
        raise ValueError(f"it joins over {MAX_TRAIL} branches")

    def arranged(given: Array) -> Array:
        full = given.reshape((1,) * (len(shape) - given.ndim) + given.shape)
        return full.transpose(lineup.order).reshape([full.shape[axis] for axis in lineup.axes])

    formula, constants = _formula(node, map(operand, range(len(flows))), arranged)
    layer = Pointwise(formula, shape=tuple(shape[axis] for axis in lineup.axes))
    return lineup.then(ImportedLayer(layer, constants=constants), flows[0], shape)


def _formula(
    node: Node, branches: Iterator[Expr | None], arranged: Callable[[Array], Array]
) -> tuple[Expr, Constants]:
    """The node's function of its constants, and of a formula for each other input."""
    constants: Constants = {}

    def constant(place: int) -> Expr:
        array = arranged(node.floats(place))
        if array.size == 1:
            return Const(shortest(array.flat[0]))
        node.context.tensors.spend(array.size)
        # The count of values spent so far only ever grows, which makes it a name.
        tensor = Tensor(f"c{node.context.tensors.spent}", array.shape)
        constants[tensor] = array
        return Read(tensor, ())

    inputs = enumerate(node.inputs)
    operands = [next(branches) if isinstance(v, Flow) else constant(place) for place, v in inputs]
    return FUNCTIONS[node.operator](*operands), constants


OPERATORS: dict[str, Operator] = (
    dict.fromkeys(ACTIVATIONS, _activation) | dict.fromkeys(FUNCTIONS, _function) | {"Clip": _clip}
)
