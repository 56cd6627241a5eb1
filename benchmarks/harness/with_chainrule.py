"""chainrule, through its public calls and with its defaults."""

from functools import partial
from time import perf_counter

import numpy as np

import chainrule as cr
from chainrule.equations import backward, gradient_of
from chainrule.runtime.reference import evaluate_batch
from chainrule.runtime.samples import as_samples

from .timing import best_seconds, call_seconds, steps_for

_PLAIN = {
    "relu": cr.ReLU, "tanh": cr.Tanh, "gelu": cr.GELU, "silu": cr.SiLU, "sigmoid": cr.Sigmoid,
    "flatten": cr.Flatten, "globalpool": cr.GlobalAvgPool, "batchnorm": cr.BatchNorm,
    "dropout": cr.Dropout, "dense": cr.Dense,
}  # fmt: skip


def build(case):
    flat = len(case.shape) == 2

    def layer(kind, *arguments):
        if kind == "conv":
            filters, size, stride, padding, groups = arguments
            return (cr.Conv1D if flat else cr.Conv2D)(filters, size, stride, padding, groups=groups)
        if kind == "maxpool":
            return (cr.MaxPool1D if flat else cr.MaxPool2D)(2)
        if kind == "avgpool":
            return (cr.AvgPool1D if flat else cr.AvgPool2D)(2)
        if kind == "residual":
            return cr.Residual([layer(*inner) for inner in arguments[0]])
        return _PLAIN[kind](*arguments)

    last = {"cross_entropy": [cr.Softmax()], "binary_cross_entropy": [cr.Sigmoid()]}
    layers = [layer(*spec) for spec in case.layers] + last.get(case.loss, [])
    return cr.Network(layers, case.shape, case.loss, dtype=case.dtype)


def fit(net, case, x, y, epochs=1):
    optimizer = cr.Adam(1e-3) if case.optimizer == "adam" else cr.SGD(1e-3)
    return net.fit(x, y, epochs=epochs, batch_size=case.batch, optimizer=optimizer, progress=False)


def trainer(case, steps):
    """A function that trains for one epoch of ``steps`` batches."""
    return partial(fit, build(case), case, *case.data(steps * case.batch))


def check(case):
    """Hold the compiled gradients to the NumPy evaluator's, on as much of a batch as is quick."""
    net = build(case)
    x, y = case.data(max(1, min(case.batch, int(2e8 / multiply_adds(net)[0]))))
    samples = as_samples(net.architecture, x, y)
    graph = net.architecture.graph(samples.objective, training=True)
    both = [*graph.equations, *backward(graph.equations, graph.metrics["loss"], graph.parameters)]
    truth = evaluate_batch(graph, both, net.weights, [samples.x, samples.y], net.weights.next_seed)
    loss, found = net.gradients(x, y)
    ours = np.concatenate([found[t.name].ravel() for t in graph.parameters])
    true = np.concatenate([truth[gradient_of(t).name].ravel() for t in graph.parameters])
    # Among millions of ReLUs, rounding puts a few on the other side of the kink.
    error = np.linalg.norm(ours - true) / max(np.linalg.norm(true), 1e-30)
    if not (error < 2e-2 and np.isclose(loss, truth["L"], rtol=1e-4)):
        raise AssertionError(f"wrong result: gradient error {error:.2g}, loss {loss}")


def multiply_adds(net):
    """For one sample, by the direct method: in the forward pass, and in a training step."""
    counts = [t.multiply_adds for e in net.architecture.forward.equations for t in e.terms]
    counts = [count for count in counts if count] or [1]
    return sum(counts), 3 * sum(counts) - counts[0]  # the first layer's input needs no gradient


def train(case, seconds):
    """Each timed call is a whole ``fit``, with its checks, shuffling and set-up."""
    (x, y), began = case.data(2 * case.batch), perf_counter()
    net = build(case)
    fit(net, case, x, y)
    first = perf_counter() - began
    rough = best_seconds(lambda: fit(net, case, x, y), 0, least=1) / 2
    steps = steps_for(max(rough - 2e-4, rough / 100), case)
    x, y = case.data(steps * case.batch)
    epoch = best_seconds(lambda: fit(net, case, x, y), 0, least=1)
    epochs = max(1, min(10, round(seconds / 3 / epoch)))
    step = best_seconds(lambda: fit(net, case, x, y, epochs), seconds) / steps / epochs
    check(case)
    return {
        "step": step,
        "compile": first - 2 * step,
        "flops": 2 * case.batch * multiply_adds(net)[1],
    }


def predict(case, path, sizes, seconds):
    """The time of a call, for each number of samples. It also writes the peer's file."""
    net = build(case)
    net.to_onnx(path)
    batches = [case.data(size)[0] for size in sizes]
    times = [call_seconds(partial(net.predict, x), seconds) for x in batches]
    from onnxruntime import InferenceSession  # only now, as its idle threads spin

    session = InferenceSession(path)
    for x in batches:
        (expected,) = session.run(None, {session.get_inputs()[0].name: x})
        np.testing.assert_allclose(net.predict(x), expected, atol=1e-4)
    return times
