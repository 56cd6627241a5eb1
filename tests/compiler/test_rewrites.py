"""Each rewrite alone: the evaluator gives the same values and gradients before and after it."""

import numpy as np
import pytest
from support.truth import evaluated_gradients, evaluated_output, relative_error

import chainrule as cr
from chainrule.compiler.rewrites import winograd
from chainrule.compiler.rewrites.cropping import crop_unread
from chainrule.compiler.rewrites.rectify_late import rectify_after_maximum
from chainrule.equations import backward, gradient_of
from chainrule.network.graph import Objective
from chainrule.network.reference import evaluate_batch


def rewritten(rewrite, layers, shape):
    """The equations before and after, once they are found to agree."""
    net, rng = cr.Network(layers, shape, "mse", dtype="float64"), np.random.default_rng(0)
    graph = net.architecture.graph(Objective(), training=True)
    data = [rng.normal(size=(3, *tensor.shape)) for tensor in graph.given]
    loss, wanted = graph.metrics["loss"], [graph.output, *map(gradient_of, graph.parameters)]

    def values(forward):
        both = [*forward, *backward(forward, loss, graph.parameters)]
        found = evaluate_batch(graph, both, net.store, data, 0)
        return {tensor.name: found[tensor.name] for tensor in wanted}

    after = rewrite(graph.equations, {graph.output, loss})
    assert relative_error(values(after), values(graph.equations)) < 1e-12
    return graph.equations, after


def multiply_adds(equations):
    with_table = {e.target for e in equations if any(tensor.table for tensor in e.inputs)}
    return sum(t.multiply_adds for e in equations if e.target not in with_table for t in e.terms)


@pytest.mark.parametrize(
    ("side", "pool", "kept"), [(13, 2, 10), (12, 2, 10), (13, 3, 9), (6, 3, 3)]
)
def test_cropping_computes_only_what_pooling_reads(side, pool, kept):
    layers = [cr.Conv2D(2, 3), cr.Tanh(), cr.MaxPool2D(pool)]
    _, after = rewritten(crop_unread, layers, (side, side, 1))
    assert multiply_adds(after) == kept * kept * 2 * 9


@pytest.mark.parametrize("pooling", [cr.MaxPool2D(2), cr.MaxPool2D(3, 2, "same")])
def test_rectifying_late_rectifies_fewer_values(pooling):
    layers = [cr.Conv2D(2, 3), cr.ReLU(), pooling]
    before, after = rewritten(rectify_after_maximum, layers, (8, 8, 1))
    assert sum(e.target.size for e in after) == sum(e.target.size for e in before) - 72 + 18


def test_a_rectified_value_that_is_used_twice_stays():
    layers = [cr.Conv2D(2, 3), cr.ReLU(), cr.Residual([cr.MaxPool2D(2, 1, "same")])]
    before, after = rewritten(rectify_after_maximum, layers, (6, 6, 1))
    assert list(before) == after


TILES = [(3, (m,)) for m in range(2, 8)] + [(3, (m, n)) for m in (2, 4, 5) for n in (3, 4, 5)]
TILES += [(2, (4, 4)), (4, (3, 3)), (5, (2, 3)), (5, (5,)), (7, (3,))]


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("size", "tile"), TILES)
def test_winograd_with_each_tile(size, tile, padding, monkeypatch):
    monkeypatch.setattr(winograd._Filtering, "cost", lambda _, t, *rest: 0 if t == tile else 1e99)
    layers = [cr.Conv2D(3, 1), cr.Conv2D(4, size, padding=padding)]
    before, after = rewritten(lambda e, _: winograd.use_winograd(e, 8, True), layers, (23, 21, 2))
    assert multiply_adds(after) < multiply_adds(before)


@pytest.mark.parametrize(
    "layer", [cr.Conv2D(32, 3, 2), cr.Conv2D(32, 3, dilation=2), cr.Conv2D(32, 3, groups=2)]
)
def test_winograd_leaves_other_sums_alone(layer):
    before, after = rewritten(lambda e, _: winograd.use_winograd(e, 64, True), [layer], (9, 9, 32))
    assert list(before) == after


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ([cr.Conv2D(32, 3, padding="same"), cr.Tanh()] * 3, (10, 10, 32)),
        ([cr.Conv2D(48, 3), cr.Tanh(), cr.Conv2D(64, 3)], (16, 12, 24)),
        ([cr.Conv2D(16, 5), cr.Tanh(), cr.Conv2D(16, 5)], (18, 18, 8)),
        ([cr.Conv1D(24, 7, padding="same"), cr.Tanh(), cr.Conv1D(24, 3)], (41, 24)),
    ],
)
@pytest.mark.parametrize("batch", [3, 32])
def test_compiled_winograd_stays_close_in_float32(layers, shape, batch):
    net, rng = cr.Network(layers, shape, "mse"), np.random.default_rng(0)
    equations = net.architecture.forward.equations
    assert len(winograd.use_winograd(equations, batch, False)) > len(equations)
    x, y = (rng.normal(size=(batch, *s)).astype("f4") for s in (shape, net.output_shape))
    assert relative_error(net.predict(x), evaluated_output(net, x)) < 1e-4
    assert relative_error(net.gradients(x, y)[1], evaluated_gradients(net, x, y)[1]) < 1e-5
