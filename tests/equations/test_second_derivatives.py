"""The chain rule applied to its own result, and to a weight with very many paths."""

import numpy as np
import pytest
from support import own_layers as own
from support.programs import run_compiled

import chainrule as cr
from chainrule.equations import Sheet, Tensor, backward, evaluate, gradient_of, needed_for
from chainrule.equations.batch import FRACTION
from chainrule.nn.layer import Scope
from chainrule.nn.losses import CrossEntropy


def test_the_second_and_third_derivatives_of_a_formula():
    x, sheet = Tensor("x", ()), Sheet()
    h = sheet.define("h", (), lambda: x[()] ** 2)
    result, equations = sheet.define("L", (), lambda: cr.sin(h[()])), sheet.equations
    sin, cos = np.sin(0.49), np.cos(0.49)
    for expected in (1.4 * cos, 2 * cos - 1.96 * sin, -8.4 * sin - 2.744 * cos):
        equations += backward(equations, result, [x])
        result = gradient_of(x, result.name)
        assert evaluate(equations, {"x": 0.7})[result.name] == pytest.approx(expected)


NETWORKS = {
    "stated": ((3,), [cr.Dense(4), own.Cube(), cr.BatchNorm(), cr.Dense(3), cr.Softmax()]),
    "max and padding": (
        (5, 2),
        [cr.Conv1D(2, 3, 2, "same"), cr.Tanh(), cr.MaxPool1D(2, 1, "same"), cr.Softmax()],
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_penalty_on_gradients_has_the_right_slopes_evaluated_and_compiled(name):
    (shape, layers), rng = NETWORKS[name], np.random.default_rng(0)
    x = Tensor("X", shape, batched=True)
    scope = Scope(x, training=True)
    y = scope.apply(layers, x)
    target = scope.define("T", y.shape, lambda *k: cr.equal(k[-1], 0) + 0 * y[k])
    each = CrossEntropy().forward(y, target, scope)
    loss, W = scope.batch_mean("loss", (), lambda: each[()]), next(iter(scope.parameters))
    first = backward(scope.equations, loss, [x, W], "L")
    dx, dW, sheet = gradient_of(x), gradient_of(W), Sheet()
    of_inputs = sheet.define("Q", (), lambda: cr.total(shape, lambda *k: dx[k] ** 2), batched=False)
    P = sheet.define("P", (), lambda: of_inputs[()] + cr.total(W.shape, lambda *k: dW[k] ** 2))
    forward = needed_for([P], [*scope.equations, *first, *sheet.equations])
    both = forward + backward(forward, P, [x, *scope.parameters])

    weights = {tensor: rng.normal(size=tensor.shape) for tensor in scope.parameters}
    given = {tensor.name: values for tensor, values in weights.items()}
    given |= {"X": rng.normal(size=(5, *shape)), FRACTION.name: np.full(5, 0.2)}
    found = evaluate(both, given)
    for tensor in (x, *weights):
        step = 1e-6 * rng.normal(size=given[tensor.name].shape)
        high, low = (
            evaluate(forward, given | {tensor.name: given[tensor.name] + h})["P"]
            for h in (step, -step)
        )
        change = np.vdot(found[gradient_of(tensor, "P").name], step)
        assert change == pytest.approx((high - low) / 2, rel=1e-5, abs=1e-13), tensor.name

    for result in (gradient_of(x, "P"), gradient_of(W, "P")):
        rows = sheet.define("rows", result.shape, lambda *k, g=result: g[k], batched=True)
        needed = needed_for([rows], [*both, sheet.equations[-1]])
        compiled = run_compiled(needed, x, given["X"], "float64", weights)
        assert abs(compiled - found[result.name]).max() < 1e-9 * abs(found[result.name]).max()


def test_a_tensor_defined_twice_is_an_error():
    x, sheet = Tensor("x", ()), Sheet()
    loss = sheet.define("L", (), lambda: x[()] ** 3)
    both = sheet.equations + backward(sheet.equations, loss, [x])
    with pytest.raises(ValueError, match="∂L/∂x is defined twice"):
        backward(both, gradient_of(x), [x], "L")
    with pytest.raises(ValueError, match="L is defined twice"):
        evaluate(2 * sheet.equations, {"x": 1.0})


def test_one_weight_may_be_used_very_many_times():
    class Repeated(cr.Layer):
        def forward(self, x, scope):
            w = scope.parameter("w", x.shape, 1.001)
            for _ in range(128):
                x = scope.define("H", x.shape, lambda i, x=x: w[i] * x[i])
            return x

    net = cr.Network([Repeated()], 1, "mae", dtype="float64")
    _, gradients = net.gradients([[1.0]], [[0.0]])
    assert gradients["w1"] == pytest.approx(128 * 1.001**127)
