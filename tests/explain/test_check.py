from dataclasses import dataclass

import numpy as np
import pytest
from support import glass_cases

import chainrule as cr
from chainrule.runtime.inference import Inference


@dataclass(frozen=True)
class Cube(cr.Layer):
    """Its backward is written by hand, and is wrong by these factors."""

    by_input: float = 1.0
    by_weight: float = 1.0

    def forward(self, x, scope):
        a = scope.parameter("a", x.shape, 0.7)
        y = scope.define("Y", x.shape, lambda *k: a[k] * x[k] ** 3 + x[k])
        with scope.backward(y) as dy:
            scope.gradient(x, lambda *k: self.by_input * dy[k] * (3 * a[k] * x[k] ** 2 + 1))
            scope.gradient(a, lambda *k: self.by_weight * dy[k] * x[k] ** 3)
        return y


@dataclass(frozen=True)
class Rectifier(cr.Layer):
    """Its slope at exactly 0 is 1, which is as good as 0."""

    factor: float = 1.0

    def forward(self, x, scope):
        y = scope.define("A", x.shape, lambda *k: cr.maximum(0, x[k]))
        with scope.backward(y) as dy:
            scope.gradient(x, lambda *k: self.factor * dy[k] * (x[k] >= 0))
        return y


class OffLoss(cr.Loss):
    def forward(self, y, t, scope):
        loss = scope.define("ℓ", (), lambda: cr.total(y.size, lambda k: (y[k] - t[k]) ** 2))
        with scope.backward(loss) as arriving:
            scope.gradient(y, lambda k: 2.002 * arriving[()] * (y[k] - t[k]))
        return loss


@pytest.mark.parametrize(
    ("layers", "culprit"),
    [
        ([cr.Dense(4), Cube(by_input=1.001), cr.Tanh(), cr.Dense(2)], "layer 2, Cube"),
        ([cr.Dense(4), Cube(by_weight=0.999), Cube(), cr.Dense(2)], "layer 2, Cube"),
        ([Rectifier(1.001), cr.Dense(2)], "layer 1, Rectifier"),
        ([cr.Dense(4), cr.Residual([Rectifier(1.001), cr.Dense(4)])], "layer 2.1, Rectifier"),
        ([cr.Dense(4), Rectifier(1.001), Rectifier(1.001), cr.Dense(2)], "layer 3, Rectifier"),
    ],
)
def test_a_backward_that_is_wrong_by_a_thousandth_is_rejected(layers, culprit):
    result = cr.check_gradients(cr.Network(layers, 3))
    assert not result.ok and result.first_wrong.startswith(culprit)
    assert f"The first fault is in {culprit}" in str(result)


def test_a_wrong_loss_is_named():
    assert (
        cr.check_gradients(cr.Network([cr.Dense(2)], 3, OffLoss())).first_wrong
        == "the loss, OffLoss()"
    )


def test_wrong_compiled_code_is_caught(monkeypatch):
    true = Inference.gradients

    def off(*arguments):
        loss, gradients = true(*arguments)
        return loss, gradients | {"b1": 1.001 * gradients["b1"]}

    monkeypatch.setattr(Inference, "gradients", off)
    assert cr.check_gradients(cr.Network([cr.Dense(2)], 3)).first_wrong == "layer 1, Dense(2)"


def test_exact_zeros_neither_hide_a_fault_nor_make_one():
    x, y = np.zeros((2, 3)), np.ones((2, 2))
    for factor in (1, 1.001):
        net = cr.Network([cr.Dense(4), Rectifier(factor), cr.Dense(2)], 3)
        assert cr.check_gradients(net, x, y).ok == (factor == 1)


IMAGE, SIGNAL = (6, 6, 2), (8, 2)
BUILT_IN = [
    (
        [
            cr.Conv2D(4, 3, padding="same"),
            cr.ReLU(),
            cr.MaxPool2D(2),
            cr.Upsample2D(),
            cr.MaxPool2D(3, 1),
        ],
        IMAGE,
        "mae",
    ),
    (
        [cr.Conv2D(4, 2, groups=2), cr.BatchNorm(), cr.ReLU(), cr.AvgPool2D(2, padding="same")],
        IMAGE,
        "huber",
    ),
    (
        [cr.Rescale(2), cr.Residual([cr.Conv2D(2, 1), cr.LeakyReLU()]), cr.GlobalAvgPool()],
        IMAGE,
        "mse",
    ),
    (
        [cr.MaxPool1D(2), cr.Conv1D(5, 2), cr.LayerNorm(), cr.GELU(), cr.AvgPool1D(2)],
        SIGNAL,
        "half_squared_error",
    ),
    (
        [cr.Reshape((-1,)), cr.Dense(6), cr.Dropout(0.3), cr.SiLU(), cr.Dense(3), cr.Softmax()],
        SIGNAL,
        None,
    ),
    ([cr.Flatten(), cr.Dense(6), cr.Tanh(), cr.Softmax(), cr.Dense(2), cr.Sigmoid()], SIGNAL, None),
    ([cr.Masking(), cr.PositionEmbedding(), cr.Attention(1), cr.GRU(2)], SIGNAL, None),
    ([cr.Ensemble([cr.TableEmbedding(2, 3, 1, ((2, 4),)), cr.GatedDense(3)], 2)], (4,), None),
]


@pytest.mark.parametrize(("layers", "shape", "loss"), BUILT_IN)
def test_built_in_layers_pass_on_flat_images_and_exact_zeros(layers, shape, loss):
    net = cr.Network(layers, shape, loss)
    weights = dict(net.parameters)
    y = np.zeros(3 if isinstance(layers[-1], cr.Softmax) else (3, *net.output_shape))
    for x in (np.zeros((3, *shape)), np.full((3, *shape), 0.6), np.full((3, *shape), 255)):
        result = cr.check_gradients(net, x, y)
        assert result.ok, result
    assert all((net.parameters[name] == weights[name]).all() for name in weights)


def test_the_cases_cover_every_built_in_layer():
    def kinds(layers):
        for layer in layers:
            yield type(layer)
            yield from kinds(getattr(layer, "layers", ()))

    public = (getattr(cr, name) for name in cr.__all__ if name[0].isupper() and name != "Model")
    layers = {c for c in public if isinstance(c, type) and issubclass(c, cr.Layer)}
    graphs = (make().layers for make in glass_cases.NETWORKS.values())  # checked in test_graphs
    cases = [*(case[0] for case in BUILT_IN), *graphs]
    assert layers - {cr.Layer, cr.Activation} <= {kind for case in cases for kind in kinds(case)}


def test_gradients_worked_out_in_numpy():
    net = cr.Network([cr.Dense(2), cr.ReLU()], 3, "half_squared_error")
    x, y = np.array([1.0, -2.0, 0.5]), np.array([3.0, 4.0])
    net.parameters["W1"] = [[1, 0, 1], [2, 1, 0]]  # the second neuron is exactly on its kink
    z = net.parameters["W1"] @ x
    dW = np.outer((np.maximum(z, 0) - y) * (z > 0), x)
    assert cr.check_gradients(net, x, y, gradients={"W1": dW}).ok
    for wrong in (dW * 1.001, dW[::-1], 0 * dW, dW * np.nan):
        assert not cr.check_gradients(net, x, y, gradients={"W1": wrong}).ok
    with pytest.raises(ValueError, match=r"has shape \(2, 3\), not \(3, 2\)"):
        cr.check_gradients(net, x, y, gradients={"W1": dW.T})


def test_a_gradient_that_is_not_finite_at_the_given_point_is_reported():
    class Root(cr.Activation):
        def function(self, z):
            return cr.sqrt(z)

    net = cr.Network([Root(), cr.Dense(1)], 2)
    assert "is not finite" in str(cr.check_gradients(net, [[0.0, 1.0]], [1.0]))
    with pytest.raises(ValueError, match="the loss is nan"):
        cr.check_gradients(net, [[-1.0, 1.0]], [1.0])


@pytest.mark.parametrize(("last", "y"), [(cr.Softmax(), [0]), (cr.Sigmoid(), [[1, 0]])])
def test_a_saturated_output_is_no_fault(last, y):
    net = cr.Network([cr.Dense(2), last], 1, None if y == [0] else "mse")
    net.parameters["W1"] = [[1], [-1]]
    result = cr.check_gradients(net, [[150]], y)
    assert result.ok and "too close to 0 to tell" in str(result)


def test_cross_entropys_gradient_is_put_down_to_the_loss():
    first = cr.check_gradients(cr.Network([cr.Dense(2), cr.Softmax()], 3)).comparisons[0]
    assert (first.layer, first.name) == ("the loss, CrossEntropy()", "Z1")
