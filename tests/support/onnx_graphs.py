"""Small ONNX files written operator by operator, and ONNX Runtime's answers."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def run(path, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


class Sketch:
    """``g = Sketch(3, 8, 8); g.Relu(g.Conv(g.x, g.random(4, 3, 2, 2)))``. The last node ends it.

    An input that is not a name becomes a constant: int64 if it is whole, else of the input's type.
    """

    x = "x"

    def __init__(self, *shape, opset=18, batch="batch", dtype=np.float32, seed=0):
        self.shape, self.opset, self.batch, self.dtype = shape, opset, batch, np.dtype(dtype)
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def random(self, *shape):
        return self.rng.uniform(-1, 1, shape)

    def __getattr__(self, operator):
        def node(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}" + "'" * n for n in range(outputs)]
            inputs = [self.name(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return node

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(self.floats) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    @property
    def floats(self):
        return self.dtype if self.dtype.kind == "f" else np.dtype(np.float32)

    def model(self):
        given, made = map(helper.np_dtype_to_tensor_dtype, (self.dtype, self.floats))
        x = helper.make_tensor_value_info("x", given, [self.batch, *self.shape])
        y = helper.make_tensor_value_info(self.nodes[-1].output[0], made, None)
        graph = helper.make_graph(self.nodes, "sketch", [x], [y], self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def save(self, folder):
        onnx.save(self.model(), path := folder / "sketch.onnx")
        return path
