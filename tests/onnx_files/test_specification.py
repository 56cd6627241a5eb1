"""The operator specification's own examples, which come with the onnx package.

Each must give the specification's answer or be refused. Many are refused, as they have no batch
axis, or work along it.
"""

import re
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from support.truth import evaluated_output

import chainrule as cr
from chainrule.onnx.reading.file import TYPES, Tensors
from chainrule.onnx.reading.graph import OPERATORS
from chainrule.onnx.reading.node import Context, Node
from chainrule.onnx.reading.operators import constants
from chainrule.onnx.reading.operators.layer_norm import NORMALISE

LEAST_PASSED = {
    "AveragePool": 12, "MaxPool": 12, "LayerNormalization": 12, "Gemm": 8, "Conv": 6, "Softmax": 6,
    "LogSoftmax": 6, "Reshape": 6, "ReduceMean": 6, "Resize": 3, "BatchNormalization": 2,
}  # fmt: skip


@pytest.fixture(scope="module")
def examples():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    found = []
    for case in cases:
        inputs, (wanted, *_) = case.data_sets[0]
        if all(isinstance(value, np.ndarray | np.generic) for value in (*inputs, wanted)):
            found.append((case.name, case.model, list(map(np.asarray, inputs)), wanted))
    return found


def test_examples_on_the_input(examples, tmp_path):
    passed, path = Counter(), tmp_path / "example.onnx"
    for name, example, inputs, wanted in examples:
        operators = [node.op_type for node in example.graph.node]
        if not ({*OPERATORS, "Constant"} >= set(operators) and inputs and inputs[0].size):
            continue
        model = onnx.load_from_string(example.SerializeToString())
        for value, array in zip(model.graph.input[1:], inputs[1:], strict=True):
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        del model.graph.output[1:]
        helper.set_model_props(model, {"layout": "channels-last"})  # leave the axes as they are
        onnx.save(model, path)
        with suppress(cr.ModelFileError):
            x = inputs[0].swapaxes(0, 1) if operators[0] in ("RNN", "LSTM", "GRU") else inputs[0]
            answer = evaluated_output(cr.from_onnx(path), x).ravel()
            # Whichever axis the example moves the batch to, it comes first here.
            turned = (np.moveaxis(wanted, axis, 0).ravel() for axis in range(wanted.ndim))
            assert any(np.allclose(answer, one, rtol=1e-3, atol=1e-5) for one in turned), name
            passed[operators[-1]] += 1
    print(f"{passed.total()} examples give the specification's answer")
    assert Counter(LEAST_PASSED) <= passed


def test_examples_on_constants(examples):
    passed = set()
    for name, model, inputs, wanted in examples:
        (proto, *others), ends = model.graph.node, (*model.graph.input, *model.graph.output)
        usual = all(end.type.tensor_type.elem_type in TYPES for end in ends)
        if proto.op_type in constants.OPERATORS and usual and not others:
            given = dict(zip((value.name for value in model.graph.input), inputs, strict=True))
            context = Context(Tensors(__file__), model.opset_import[0].version, "float32", None)
            node = Node(proto, list(map(given.get, proto.input)), context)
            answer = constants.evaluate(node)
            assert (answer.shape, answer.dtype) == (wanted.shape, wanted.dtype), name
            assert np.allclose(answer, wanted, equal_nan=True), name
            passed.add(proto.op_type)
    assert passed >= constants.OPERATORS.keys() - {
        "Cast",
        "CastLike",
    }  # whose examples are not arrays


def test_the_manual_names_every_operator():
    manual = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text("utf-8")
    supported = {*OPERATORS, *constants.OPERATORS} - {NORMALISE}
    assert supported <= set(re.findall(r"\w+", manual))
