"""Each rewrite alone: the evaluator gives the same values and gradients before and after it."""

import numpy as np
import pytest
from support.programs import uses_winograd
from support.truth import evaluated_gradients, evaluated_output, relative_error

import chainrule as cr
from chainrule.compiler.rewrites import winograd
from chainrule.compiler.rewrites.cropping import crop_unread
from chainrule.compiler.rewrites.rectify_late import rectify_after_maximum
from chainrule.equations import backward, gradient_of
from chainrule.nn.graphs.graph import Objective
from chainrule.runtime.reference import evaluate_batch


def rewritten(rewrite, layers, shape):
    """The equations before and after, once they are found to agree."""
    net, rng = cr.Network(layers, shape, "mse", dtype="float64"), np.random.default_rng(0)
    graph = net.architecture.graph(Objective(), training=True)
    data = [rng.normal(size=(3, *tensor.shape)) for tensor in graph.given]
    loss, wanted = graph.metrics["loss"], [graph.output, *map(gradient_of, graph.parameters)]

    def values(forward):
        both = [*forward, *backward(forward, loss, graph.parameters)]
        found = evaluate_batch(graph, both, net.weights, data, 0)
        return {tensor.name: found[tensor.name] for tensor in wanted}

    after = rewrite(graph.equations, {graph.output, loss})
    assert relative_error(values(after), values(graph.equations)) < 1e-12
    return graph.equations, after


def with_winograd(equations, _):
    return winograd.use_winograd(equations, winograd.safe_convolutions(equations), 64, True)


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
    monkeypatch.setattr(winograd._Convolution, "cost", lambda _, t, *rest: 0 if t == tile else 1e99)
    layers = [cr.Conv2D(3, 1), cr.Conv2D(4, size, padding=padding if size > 2 else "valid")]
    before, after = rewritten(with_winograd, layers, (23, 21, 2))
    assert multiply_adds(after) < multiply_adds(before)


@pytest.mark.parametrize(
    "layer", [cr.Conv2D(32, 3, 2), cr.Conv2D(32, 3, dilation=2), cr.Conv2D(32, 3, groups=2)]
)
def test_winograd_leaves_other_sums_alone(layer):
    before, after = rewritten(with_winograd, [cr.Conv2D(32, 1), layer], (9, 9, 2))
    assert list(before) == after


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ([cr.Conv2D(32, 3, padding="same"), cr.Tanh()] * 3, (10, 10, 32)),
        ([cr.Conv2D(48, 3), cr.Tanh(), cr.Conv2D(64, 3)], (16, 12, 24)),
        ([cr.Conv2D(16, 5), cr.Tanh(), cr.Conv2D(16, 5)], (18, 18, 8)),
        ([cr.Conv1D(24, 3), cr.Tanh(), cr.Conv1D(24, 7, padding="same")], (41, 24)),
    ],
)
@pytest.mark.parametrize("batch", [3, 32])
def test_compiled_winograd_stays_close_in_float32(layers, shape, batch):
    net, rng = cr.Network(layers, shape, "mse"), np.random.default_rng(0)
    assert uses_winograd(net, batch, training=False)
    x, y = (rng.normal(size=(batch, *s)).astype("f4") for s in (shape, net.output_shape))
    assert relative_error(net.predict(x), evaluated_output(net, x)) < 1e-4
    assert relative_error(net.gradients(x, y)[1], evaluated_gradients(net, x, y)[1]) < 1e-5


@pytest.mark.parametrize(
    ("layers", "before", "after"),
    [
        ([cr.Conv1D(32, 3, padding=((2, 0),))], 0, 2),
        ([cr.Conv1D(32, 1), cr.Conv1D(32, 3, padding=((2, 0),))], 0, 2),
        ([cr.Conv1D(32, 1), cr.Conv1D(32, 5, padding=((0, 4),))], 4, 0),
        ([cr.Conv1D(32, 1), cr.Conv1D(32, 3, padding=((1, 0),))], 1, 1),
        ([cr.Conv1D(32, 1), cr.Conv1D(32, 3, padding=2)], 0, 2),  # causal, once its end is cut off
        ([cr.Conv1D(32, 3, padding="same")], 1, 1),
        ([cr.Rescale(2), cr.ReLU(), cr.Dropout(0.1), cr.Conv1D(32, 3)], 2, 0),
        ([cr.Residual([cr.Conv1D(32, 1), cr.Tanh()]), cr.Conv1D(32, 3, padding=1)], 1, 1),
    ],
)
def test_a_huge_value_moves_only_the_outputs_whose_window_holds_it(layers, before, after):
    net, x = cr.Network(layers, (64, 32)), np.random.default_rng(0).normal(size=(32, 64, 32))
    calm = net.predict(x)
    x[:, 33] = 1e9
    moved = np.flatnonzero((net.predict(x) != calm).any(axis=(0, 2)))
    assert moved.tolist() == list(range(33 - before, 34 + after))


@pytest.mark.parametrize("scaling", [cr.Conv2D(32, 1), cr.BatchNorm(), cr.LayerNorm()])
def test_scaled_input_gets_winograd_even_where_pooling_crops_its_padding(scaling):
    layers = [scaling, cr.Conv2D(32, 3, padding="same"), cr.MaxPool2D(2)]
    assert uses_winograd(cr.Network(layers, (13, 13, 32), "mse"), 32, training=False)
