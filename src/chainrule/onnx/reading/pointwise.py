"""Operators on each value by itself, as formulas; and the sum of two branches."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import add, ge, gt, le, lt, mul, neg, sub, truediv

from ... import equations as eq
from ...arrays import Array
from ...equations import Expr, Read, Tensor, maximum, minimum, relu, where
from ...equations.expressions import Const, rewrite
from ...nn import layers as nn
from ..layers import Pointwise, Z
from .flow import Chain, Flow, ImportedLayer, fork_of, without_batch
from .node import Node, Operator, shortest

MAX_OPERATIONS = 200  # in one formula, since each reuse of a part copies it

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
    "PRelu": lambda z, slope: where(z > 0, z, slope * z),
    "Reciprocal": lambda z: 1 / z,
    "Sum": lambda *parts: reduce(add, parts),
}  # fmt: skip


def composed(steps: Sequence[ImportedLayer]) -> ImportedLayer | None:
    """The steps as one, if each is a formula."""
    formula: Expr = Z
    constants: Constants = {}
    for count, step in enumerate(steps):
        if not isinstance(step.layer, Pointwise) or count > MAX_OPERATIONS:
            return None
        formula = _substituted(step.layer.formula, formula)
        constants |= step.constants
        if getattr(formula, "operations", 0) > MAX_OPERATIONS:
            return None
    return ImportedLayer(Pointwise(formula), constants=constants)


def formula_of(step: ImportedLayer | None) -> Expr | None:
    return step.layer.formula if step and isinstance(step.layer, Pointwise) else None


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
    flows = [value for value in node.inputs if isinstance(value, Flow)]
    x, fork = flows[0], fork_of(*(flow.chain for flow in flows))
    if other := next((flow for flow in flows if flow.shape != x.shape), None):
        shapes = f"{without_batch(x.shape)} and {without_batch(other.shape)}"
        raise ValueError(f"broadcasting between branches of shapes {shapes} is not supported")
    parts = [composed(flow.chain.since(fork)) for flow in flows]
    if not all(parts) or any(flow.view != x.view for flow in flows):
        if node.operator not in ("Add", "Sum", "Sub") or len(flows) != len(node.inputs):
            raise ValueError("of two branches with layers, only the sum is supported")
        if node.operator == "Sub":
            flows[1] = flows[1].then(ImportedLayer(Pointwise(-Z)))
        return reduce(_residual, flows)

    constants = {t: array for part in parts if part for t, array in part.constants.items()}
    formulas = map(formula_of, parts)
    operands = [
        next(formulas) if isinstance(value, Flow) else _constant(node, place, x, constants)
        for place, value in enumerate(node.inputs)
    ]
    step = ImportedLayer(Pointwise(FUNCTIONS[node.operator](*operands)), constants=constants)
    if not composed([step]):
        raise ValueError(f"its formula has over {MAX_OPERATIONS} operations")
    return replace(x, chain=fork).then(step)


def _constant(node: Node, place: int, x: Flow, constants: Constants) -> Expr:
    given = node.floats(place)
    node.context.tensors.spend(given.size if given.size == 1 or x.aligned else math.prod(x.shape))
    array = x.spread(given)
    if array.size == 1:
        return Const(shortest(array.flat[0]))
    # The count of values spent so far only ever grows, which makes it a name.
    tensor = Tensor(f"c{node.context.tensors.spent}", array.shape)
    constants[tensor] = array
    return Read(tensor, ())


def _residual(a: Flow, b: Flow) -> Flow:
    if (a.view, a.chain.shape) == (b.view, b.chain.shape):
        return replace(a, chain=_joined(a.chain, b.chain))
    order = a.cheapest_order(b)
    return a.like(_joined(a.arranged(order), b.arranged(order)), order)


def _joined(a: Chain, b: Chain) -> Chain:
    fork = fork_of(a, b)
    main, skip = (a, b) if a.steps >= b.steps else (b, a)
    step = ImportedLayer(nn.Residual(()), branches=(main.since(fork), skip.since(fork)))
    steps, nesting = a.steps + b.steps - fork.steps + 1, 1 + max(map(_nesting, step.branches))
    return replace(fork.then(step, a.shape), steps=steps, nesting=nesting)


def _nesting(steps: list[ImportedLayer]) -> int:
    return max((1 + _nesting(branch) for step in steps for branch in step.branches), default=0)


OPERATORS: dict[str, Operator] = (
    dict.fromkeys(ACTIVATIONS, _activation) | dict.fromkeys(FUNCTIONS, _function) | {"Clip": _clip}
)
