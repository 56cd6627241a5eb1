"""Going through the nodes: which are needed, whether each is understood, and what it gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from reprlib import repr as brief

import numpy as np
from onnx import GraphProto, NodeProto, defs

from ...arrays import Array
from .flow import Flow
from .node import Context, Node, Value
from .operators import constants, pieces, pointwise, products, recurrent, rows, shapes, windows
from .operators.layer_norm import NORMALISE, as_layer_norm

OPERATORS = shapes.OPERATORS | windows.OPERATORS | rows.OPERATORS | pointwise.OPERATORS
OPERATORS |= pieces.OPERATORS | products.OPERATORS | recurrent.OPERATORS
OLDEST_OPSET, CHECKED_OPSET = 7, 29  # before 7, broadcasting had other rules
MAX_NODES, MAX_CONNECTIONS, MAX_RANK = 20_000, 100_000, 9
MOST_OUTPUTS = {"Split": MAX_NODES} | dict.fromkeys(recurrent.OPERATORS, 2)  # others give one
DOMAINS = ("", "ai.onnx")


class Interpreter:
    def __init__(self, graph: GraphProto, context: Context) -> None:
        self.context, self.outputs = context, [output.name for output in graph.output]
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._values: dict[str, Value] = {}
        nodes = _needed(graph.node, self.outputs)
        _check_supported(nodes)
        for node in nodes:
            self._check(node)
        self._makers = {name: node for node in nodes for name in node.output}
        found = (as_layer_norm(node, self._makers, self._literal) or [node] for node in nodes)
        self.nodes = _needed([node for group in found for node in group], self.outputs)

    def run(self, inputs: Mapping[str, Flow]) -> list[Flow]:
        self._values |= inputs
        self.context.inputs.extend(inputs.values())
        for proto in self.nodes:
            try:
                self._values.update(zip(proto.output, self._apply(proto), strict=False))
            except (ValueError, IndexError, TypeError, ArithmeticError, RuntimeError) as error:
                raise ValueError(f"{_label(proto)}: {error}") from None
        results = [value for value in map(self._value, self.outputs) if isinstance(value, Flow)]
        if len(results) < len(self.outputs):
            raise ValueError("its output does not depend on its input")
        _check_no_index(results)
        return results

    def _apply(self, proto: NodeProto) -> Sequence[Value]:
        inputs = [self._value(name) if name else None for name in proto.input]
        node, operator = Node(proto, inputs, self.context), proto.op_type
        self.context.tensors.spend(sum(getattr(value, "size", 0) for value in inputs))
        _check_no_index(inputs[:1] if operator == "Gather" else inputs)
        result: Value | list[Flow]
        if any(isinstance(value, Flow) for value in inputs):
            if operator not in OPERATORS:
                raise ValueError("this operator is supported only on constants and shapes")
            result = OPERATORS[operator](node)
        elif operator in constants.OPERATORS:
            result = pieces.for_each_sample(node) or constants.evaluate(node)
        else:
            raise ValueError("this operator is not supported on constants")
        if node.unread:
            raise ValueError(f"the attribute {brief(min(node.unread))} is not supported")
        if isinstance(result, Flow) and result.rank > MAX_RANK:
            raise ValueError(f"its output has over {MAX_RANK} axes")
        return result if isinstance(result, list) else [result]

    def _value(self, name: str) -> Value:
        if name not in self._values and name in self._stored:
            self._values[name] = self.context.tensors.array(self._stored[name])
        if name not in self._values:
            raise ValueError(f"no earlier node gives {brief(name)}")
        return self._values[name]

    def _literal(self, name: str) -> Array | None:
        maker = self._makers.get(name)
        if maker and maker.op_type == "Constant":
            return constants.evaluate(Node(maker, [], self.context))
        value = self._value(name) if name in self._stored else None
        return value if isinstance(value, np.ndarray) else None

    def _check(self, node: NodeProto) -> None:
        """Check a node's inputs and attributes against the ONNX specification."""
        operator, opset = node.op_type, self.context.opset
        if operator == "Erfc" and len(node.input) == 1:
            return
        try:
            schema = defs.get_schema(operator, opset)
            if schema.since_version > CHECKED_OPSET:
                raise ValueError(f"its version {schema.since_version} is not supported")
            for attribute in node.attribute:
                stated = schema.attributes.get(attribute.name)
                if stated is None or int(stated.type) != attribute.type:  # type: ignore[call-overload]
                    raise ValueError(f"the attribute {brief(attribute.name)} is not supported")
            given = {attribute.name for attribute in node.attribute}
            if missing := [
                n for n, a in schema.attributes.items() if a.required and n not in given
            ]:
                raise ValueError(f"the attribute {missing[0]!r} is missing")
            if not schema.min_input <= len(node.input) <= schema.max_input:
                raise ValueError(f"it cannot have {len(node.input)} inputs")
            if operator == "BatchNormalization" and any(node.output[1:]):  # before opset 14
                raise ValueError("training mode is not supported")
        except defs.SchemaError:
            raise ValueError(f"opset {opset} has no operator {operator}") from None
        except ValueError as error:
            raise ValueError(f"{_label(node)}: {error}") from None


def _check_no_index(values: Sequence[Value | None]) -> None:
    if any(isinstance(value, Flow) and value.is_index for value in values):
        raise ValueError("a Cast to whole numbers is supported only for the indices of a Gather")


def check_size(graph: GraphProto) -> None:
    if len(graph.node) > MAX_NODES:
        raise ValueError(f"it has over {MAX_NODES:,} nodes")
    if sum(len(node.input) + len(node.output) for node in graph.node) > MAX_CONNECTIONS:
        raise ValueError(f"its nodes have over {MAX_CONNECTIONS:,} inputs and outputs")


def check_opset(opset: int) -> None:
    newest = max(CHECKED_OPSET, defs.onnx_opset_version())
    if not OLDEST_OPSET <= opset <= newest:
        raise ValueError(f"its opset is {opset}, and {OLDEST_OPSET} to {newest} are supported")


def _needed(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[NodeProto]:
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(filter(None, node.input))
    for node in kept:
        most = MOST_OUTPUTS.get(node.op_type, 1)
        if node.op_type in OPERATORS and needed.intersection(node.output[most:]):
            which = "output is" if most == 1 else f"{most} outputs are"
            raise ValueError(f"{_label(node)}: only its first {which} supported")
    return kept[::-1]


def _check_supported(nodes: Sequence[NodeProto]) -> None:
    """Name all unsupported operators in one error, so that none is found later."""
    known = (OPERATORS.keys() | constants.OPERATORS.keys()) - {NORMALISE}
    names = (n.op_type if n.domain in DOMAINS else f"{n.domain}.{n.op_type}" for n in nodes)
    if unknown := sorted(map(str, set(names) - known)):
        subject = "operators {} are" if len(unknown) > 1 else "operator {} is"
        raise ValueError(f"the {subject.format(', '.join(unknown))} not supported")


def _label(node: NodeProto) -> str:
    return f"{node.op_type} node {brief(node.name or node.output[0])}"
