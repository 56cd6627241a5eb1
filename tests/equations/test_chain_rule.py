"""The derived backward equations, against finite differences. No compiler is involved."""

import numpy as np
import pytest
from support.networks import random_case
from support.truth import evaluated_gradients, slope_along

import chainrule as cr
from chainrule.equations import Sheet, Tensor, backward, derivative, evaluate, gradient_of
from chainrule.equations.expressions import apply
from chainrule.equations.functions import COMPARISONS, FUNCTIONS

pytestmark = pytest.mark.sampled(every=4)


@pytest.mark.parametrize("seed", range(300))
def test_gradients_of_a_random_network_are_its_slopes(seed):
    case, rng = random_case(seed, "float64"), np.random.default_rng(seed)
    _, gradients = evaluated_gradients(case.net, case.x, case.y)
    for name, gradient in gradients.items():
        direction = rng.normal(size=gradient.shape)
        slope = slope_along(case.net, case.x, case.y, name, direction, step=1e-7)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-5, abs=2e-7), name


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - COMPARISONS - {"noise", "where"}))
def test_each_function_has_the_right_slopes(name):
    count = FUNCTIONS[name].slopes.__code__.co_argcount
    inputs = [Tensor(letter, (4,)) for letter in "ab"[: 1 if name == "power" else count]]
    points = {"a": np.array([0.3, 0.9, 1.7, 2.5]), "b": np.array([1.1, 0.4, 2.2, 0.6])}
    if name not in ("log", "sqrt", "power"):
        points["a"][::2] *= -1

    def values(formula, at):
        sheet = Sheet()
        sheet.define("y", 4, formula)
        return evaluate(sheet.equations, at)["y"]

    def function(i):
        return apply(name, *(x[i] for x in inputs), *[2.5] * (name == "power"))

    for x in inputs:
        high, low = (values(function, points | {x.name: points[x.name] + h}) for h in (1e-6, -1e-6))
        slopes = values(lambda i, x=x: derivative(function(i), x[i]), points)
        np.testing.assert_allclose(slopes, (high - low) / 2e-6, atol=1e-7)


def test_a_gradient_is_summed_over_every_path():
    x, sheet = Tensor("x", ()), Sheet()
    square = sheet.define("square", (), lambda: x[()] ** 2)
    sine = sheet.define("sine", (), lambda: cr.sin(x[()]))
    loss = sheet.define("L", (), lambda: square[()] * sine[()] + x[()])
    found = evaluate(sheet.equations + backward(sheet.equations, loss, [x]), {"x": 2.0})
    assert found[gradient_of(x).name] == pytest.approx(4 * np.sin(2) + 4 * np.cos(2) + 1)


def test_a_tensor_with_no_path_to_the_loss_has_a_gradient_of_zero():
    x, unused, sheet = Tensor("x", ()), Tensor("unused", (2,)), Sheet()
    loss = sheet.define("L", (), lambda: 3 * x[()])
    found = evaluate(backward(sheet.equations, loss, [x, unused]), {"x": 1.0})
    assert found[gradient_of(x).name] == 3
    assert found[gradient_of(unused).name].tolist() == [0, 0]


def test_the_branch_not_taken_does_no_harm():
    x, sheet = Tensor("x", (2,)), Sheet()
    y = sheet.define("y", 2, lambda i: cr.where(x[i] > 0, cr.sqrt(x[i]), x[i]))
    loss = sheet.define("L", (), lambda: cr.total(2, lambda i: y[i]))
    found = evaluate(sheet.equations + backward(sheet.equations, loss, [x]), {"x": [-4.0, 4.0]})
    assert found[gradient_of(x).name].tolist() == [1, 0.25]
