"""Small ONNX files written operator by operator, and ONNX Runtime's answers."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import chainrule as cr
from chainrule.equations import evaluate
from chainrule.equations.equation import needed_for
from support.networks import pick, unsettle


def run_all(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, {v.name: x for v, x in zip(session.get_inputs(), inputs, strict=True)})


def run(path, x):
    return run_all(path, [x])[0]


def evaluated_outputs(net, inputs):
    graph = net.architecture.forward
    given = {tensor.name: x for tensor, x in zip(graph.inputs, inputs, strict=True)}
    values = evaluate(needed_for(graph.outputs, graph.equations), net.weights.arrays | given)
    return [values[y.name] for y in graph.outputs]


def random_graph(seed):
    """A network over words, measurements and an image, and a batch for it.

    With an odd seed the sequences are padded: at the start, in the middle, at the end and wholly.
    """
    rng, padded = np.random.default_rng(seed), seed % 2 == 1
    steps, width = int(rng.integers(3, 7)), 6
    words, signal, image = cr.Input(steps), cr.Input((steps, 2)), cr.Input((3, 4, 2))
    real = rng.random((4, steps)) < 0.7 if padded else np.ones((4, steps), bool)
    real[0] &= not padded
    numbers = rng.integers(1, 9, real.shape), rng.normal(size=(4, steps, 2))
    x = [numbers[0] * real, numbers[1] * real[..., None], rng.normal(size=(4, 3, 4, 2))]

    def grown(symbols, layers):
        shared = cr.Shared(cr.Dense(symbols[0].shape[-1]))
        for _ in range(rng.integers(2, 5)):
            a, b = pick(rng, symbols), pick(rng, symbols)
            joins = [a + b, a - b, a * cr.Sigmoid()(b), shared(cr.Tanh()(shared(a))) + shared(b)]
            joins.append(cr.Dense(a.shape[-1])(cr.concat([a, b])))
            symbols.append(pick(rng, joins if rng.random() < 0.4 else layers(a, b)))
        return symbols[-1]

    def along_steps(a, b):
        heads, causal = pick(rng, [1, 2, 3]), bool(rng.integers(2))
        layers = [kind(width, sequence=True) for kind in (cr.RNN, cr.LSTM, cr.GRU)]
        layers += [cr.PositionEmbedding(), cr.Attention(heads, causal), cr.TransformerBlock(heads)]
        return [cr.Attention(heads, causal)([a, b]), *(layer(a) for layer in layers)]

    def across_pixels(a, b):
        means = cr.GlobalAvgPool()(b)
        stacked = cr.concat([a, b], axis=0)
        return [cr.Conv2D(2, 3, padding="same")(a), a * means, cr.MaxPool2D((2, 1))(stacked)]

    embedded = cr.Embedding(9, width, padding=0 if padded else None)(words)
    measured = cr.Dense(width)(cr.Masking()(signal) if padded else signal)
    sequence = grown([embedded, measured], along_steps)
    last = pick(rng, [cr.RNN(3), cr.LSTM(3), cr.GRU(3), cr.GlobalAvgPool()])(sequence)
    window = pick(rng, [2, 3, (1, 4)]), pick(rng, [1, 2, (3, 2)])
    larger = cr.ConvTranspose2D(3, *window, pick(rng, ["valid", "same", (0, 1)]))
    picture = larger(grown([image], across_pixels))
    both = cr.Dense(2)(cr.concat([last, cr.Flatten()(picture)]))
    outputs = [cr.Softmax()(both), sequence, picture]
    net = cr.Network.from_graph([words, signal, image], outputs, seed=seed)
    unsettle(net, rng)
    return net, [part.astype(np.float32) for part in x]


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
