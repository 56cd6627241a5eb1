"""Files from skl2onnx, which wraps a network in operators for labels and dictionaries."""

from __future__ import annotations

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ..metadata import Label

PRODUCER, DOMAIN = "skl2onnx", "ai.onnx.ml"


def labels_of(model: ModelProto) -> list[Label] | None:
    """A classifier's, from the table in which it looks up its answer."""
    tables = {
        node.input[0] for node in _of_kind(model.graph, "ArrayFeatureExtractor") if node.input
    }
    for tensor in model.graph.initializer if model.producer_name == PRODUCER else ():
        if tensor.name in tables:
            texts = (text.decode(errors="replace") for text in tensor.string_data)
            return [*texts, *tensor.int32_data, *tensor.int64_data, *tensor.float_data] or None
    return None


def unwrap(model: ModelProto) -> None:
    """Make the last layer's values the only output, and write a scaler as arithmetic."""
    graph = model.graph
    if model.producer_name != PRODUCER or not graph.output:
        return
    makers = {name: node for node in graph.node for name in node.output if node.input}
    name = graph.output[-1].name  # a classifier's label comes before its probabilities
    for _ in range(8):
        node = makers.get(name)
        if node and node.op_type in ("Identity", "Reshape", "ZipMap"):
            name = node.input[0]
        elif node and _is_both_classes(node, makers):
            name = node.input[1]
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None))
    nodes = [part for node in graph.node for part in _as_arithmetic(node)]
    del graph.node[:]
    graph.node.extend(nodes)


def _of_kind(graph: GraphProto, operator: str) -> list[NodeProto]:
    return [node for node in graph.node if (node.domain, node.op_type) == (DOMAIN, operator)]


def _is_both_classes(node: NodeProto, makers: dict[str, NodeProto]) -> bool:
    """``[1 − p, p]``, where one sigmoid tells two classes apart."""
    other = makers.get(node.input[0])
    if node.op_type != "Concat" or not other or other.op_type != "Sub":
        return False
    return len(node.input) == 2 and other.input[1:] == node.input[1:]


def _as_arithmetic(node: NodeProto) -> list[NodeProto]:
    values = {attribute.name: attribute.floats for attribute in node.attribute}
    is_scaler = (node.domain, node.op_type) == (DOMAIN, "Scaler") and len(node.output) == 1
    if not is_scaler or not (values.get("offset") and values.get("scale")):
        return [node]
    offset, scale, centred = (f"{node.output[0]}\0{n}" for n in range(3))
    return [
        *(
            helper.make_node(
                "Constant",
                [],
                [name],
                value=helper.make_tensor(name, TensorProto.FLOAT, [len(v)], v),
            )
            for name, v in ((offset, values["offset"]), (scale, values["scale"]))
        ),
        helper.make_node("Sub", [*node.input, offset], [centred], node.name),
        helper.make_node("Mul", [centred, scale], node.output, node.name),
    ]
