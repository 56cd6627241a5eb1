"""Independent answers: the NumPy evaluator on the equations as written, and finite differences."""

from dataclasses import dataclass

import numpy as np

import chainrule as cr
from chainrule.equations import backward, gradient_of, needed_for
from chainrule.runtime.reference import evaluate_batch
from chainrule.runtime.samples import as_inputs, as_samples

TOLERANCE = {"float32": 1e-5, "float64": 1e-12}
EACH_TENSOR = {"float32": 3e-3, "float64": 1e-10}  # a small gradient is what is left of large terms


def evaluated_gradients(net, x, y):
    samples = as_samples(net.architecture, x, y)
    graph = net.architecture.graph(samples.objective, training=True)
    loss = graph.metrics["loss"]
    equations = [*graph.equations, *backward(graph.equations, loss, graph.parameters)]
    values = evaluate_batch(graph, equations, net.weights, samples.arrays(), net.weights.next_seed)
    return float(values[loss.name]), {t.name: values[gradient_of(t).name] for t in graph.parameters}


def evaluated_loss(net, x, y, training=True):
    samples = as_samples(net.architecture, x, y)
    graph = net.architecture.graph(samples.objective, training)
    values = evaluate_batch(
        graph, graph.equations, net.weights, samples.arrays(), net.weights.next_seed
    )
    return float(values[graph.metrics["loss"].name])


def evaluated_output(net, x):
    graph = net.architecture.forward
    equations = needed_for([graph.output], graph.equations)
    x = as_inputs(net.architecture, x)
    return evaluate_batch(graph, equations, net.weights, [x], 0)[graph.output.name]


def slope_along(net, x, y, name, direction, step=1e-6):
    """A central difference of the evaluator's loss, for a float64 network."""
    start, losses = net.parameters[name], []
    for sign in (1, -1):
        net.parameters[name] = start + sign * step * direction
        losses.append(evaluated_loss(net, x, y))
    net.parameters[name] = start
    return (losses[0] - losses[1]) / (2 * step)


def relative_error(actual, expected):
    """The largest error over the largest true value. In a dictionary, that of the worst tensor.

    A tensor that is truly zero, as the gradient of a bias before batch norm is, has no size of its
    own, and is measured beside the largest. None counts as smaller than the largest's rounding.
    """
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        assert all(actual[name].shape == expected[name].shape for name in expected)
        sizes = {name: np.abs(true).max() for name, true in expected.items()}
        largest = max(*sizes.values(), 1e-300)
        errors = []
        for name, size in sizes.items():
            rounding = 30 * np.finfo(actual[name].dtype).eps * largest
            scale = max(size, rounding) if size > 1e-12 * largest else largest
            errors.append(np.abs(actual[name] - expected[name]).max() / scale)
        return np.max(errors)
    assert np.shape(actual) == np.shape(expected)
    return np.abs(np.subtract(actual, expected)).max() / max(np.abs(expected).max(), 1e-300)


def assert_gradients_agree(actual, expected, dtype):
    """Closely beside the largest of all, and each tensor beside its own size."""
    assert relative_error(actual, expected) < EACH_TENSOR[dtype]
    pooled = (np.concatenate([v[name].ravel() for name in expected]) for v in (actual, expected))
    assert relative_error(*pooled) < TOLERANCE[dtype]


@dataclass(frozen=True)
class _Offset(cr.Layer):
    """Adds a parameter of zeros to every value, so that its gradient is the input's."""

    def forward(self, x, scope):
        offset = scope.parameter("offset", x.shape)
        return scope.define("A", x.shape, lambda *at: x[at] + offset[at])


class _Projection(cr.Loss):
    """A loss whose gradient by the output is the target."""

    def forward(self, y, t, scope):
        return scope.define("ℓ", (), lambda: cr.total(y.shape, lambda *k: y[k] * t[k]))


def input_gradient(layers, sample, arriving=1):
    """What the compiled backward pass sends to the input, which the evaluator must agree with."""
    net = cr.Network([_Offset(), *layers], np.shape(sample), _Projection(), dtype="float64")
    x, y = np.array([sample], float), np.broadcast_to(arriving, (1, *net.output_shape))
    compiled, evaluated = (how(net, x, y)[1] for how in (cr.Network.gradients, evaluated_gradients))
    assert relative_error(compiled, evaluated) < TOLERANCE["float64"]
    return compiled["offset1"]
