"""Indices that come from the data: their gradient, and every check on them."""

import numpy as np
import pytest
from support import truth
from support.programs import compiled_results

import chainrule as cr
from chainrule.equations import Sheet, Tensor, backward, equation_text, evaluate
from chainrule.sklearn import NetworkRegressor


class Formula(cr.Layer):
    def __init__(self, write):
        self.write = write

    def forward(self, x, scope):
        return self.write(x, scope)


def shifted(by):
    return Formula(lambda x, scope: scope.define("S", x.shape, lambda t: x[t] - by))


def test_the_gradient_of_a_lookup_is_a_scatter():
    x, E, sheet = Tensor("x", (3,)), Tensor("E", (4,)), Sheet()
    L = sheet.define("L", (), lambda: cr.total(3, lambda t: E[x[t]] ** 2))
    (gradient,) = backward(sheet.equations, L, [E])
    assert equation_text(gradient) == "∂L/∂E[x[t]] += 2 · E[x[t]]"
    values = evaluate([gradient], {"x": [3, 1, 3], "E": [5, 6, 7, 8]})
    assert values["∂L/∂E"].tolist() == [0, 12, 0, 32]
    with pytest.raises(IndexError, match="x holds -1, which is not a whole number from 0 to 3"):
        evaluate([gradient], {"x": [3, -1, 3], "E": [5, 6, 7, 8]})


def histogram(x, scope):
    w = scope.weights("w", x.size)
    return scope.scatter("C", 4, x.size, lambda t: ([x[t]], w[t] * x[t]))


def pairs(x, scope):
    W = scope.weights("W", (4, 4, 20))
    return scope.define("B", 20, lambda j: cr.total(5, lambda t: W[x[t], x.padded(t + 1), j]))


def best_row(x, scope):
    E = scope.weights("E", (4, 3))
    return scope.define("M", 3, lambda j: cr.largest(5, lambda t: E[x[t], j]))


def own_step(x, scope):
    Z = scope.apply([cr.Embedding(4, 3), cr.Tanh()], x)
    return scope.define("Y", 3, lambda j: Z[x[0], j] * Z[4, j])


@pytest.mark.parametrize(
    ("write", "samples", "threads"),
    [(histogram, 9, 1), (pairs, 48, 2), (best_row, 3, 2), (own_step, 16, 1)],
)
def test_lookups_of_every_form_have_true_gradients(write, samples, threads):
    net, rng = cr.Network([Formula(write)], 5, dtype="float64"), np.random.default_rng(0)
    x, y = rng.integers(4, size=(samples, 5)), rng.normal(size=(samples, *net.output_shape))
    _, gradients = net.gradients(x, y, threads=threads)
    assert truth.relative_error(gradients, truth.evaluated_gradients(net, x, y)[1]) < 1e-12
    for name, gradient in gradients.items():
        direction = rng.normal(size=gradient.shape)
        slope = truth.slope_along(net, x, y, name, direction)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(("batch", "threads"), [(3, 1), (64, 2)])
def test_no_step_sees_the_gradient_of_an_earlier_one(batch, threads):
    net, twin = (cr.Network([cr.Embedding(900, 4)], 3, dtype="float64") for _ in "ab")
    rng = np.random.default_rng(0)
    x, y = rng.integers(900, size=(2 * batch + 1, 3)), rng.normal(size=(2 * batch + 1, 3, 4))
    net.fit(x, y, epochs=2, batch_size=batch, shuffle=False, optimizer=cr.SGD(1.0), threads=threads)
    for start in [0, batch, 2 * batch] * 2:
        part = slice(start, start + batch)
        gradient = truth.evaluated_gradients(twin, x[part], y[part])[1]["E1"]
        twin.parameters["E1"] = twin.parameters["E1"] - gradient
    assert truth.relative_error(net.parameters["E1"], twin.parameters["E1"]) < 1e-12


@pytest.mark.parametrize("wrong", [-1, 6, 2.5, 3 + 1e-12, 2**40])
def test_a_number_that_is_no_index_is_refused_with_its_sample(wrong):
    net, x = cr.Network([cr.Embedding(6, 2)], 3), np.ones((5, 3))
    x[4, 1] = wrong
    message = r"sample 4 has an index that is not a whole number from 0 to 5: X\[4, 1\] is"
    for call in (net.fit, net.evaluate, net.gradients, lambda x, y: net.predict(x)):
        with pytest.raises(ValueError, match=message):
            call(x, np.zeros((5, 3, 2)))


def test_an_index_that_is_computed_from_the_data_is_checked_too():
    net = cr.Network([shifted(1), cr.Embedding(6, 2)], 2)
    assert (net.predict([[1, 6]])[0] == net.parameters["E1"][[0, 5]]).all()
    with pytest.raises(ValueError, match=r"sample 1 .* S0\[1, 0\] is -1"):
        net.predict([[1, 6], [0, 6]])


def test_float32_spoils_no_index_silently():
    with pytest.raises(ValueError, match="float32 tells only 16,777,216 whole numbers apart"):
        cr.Network([cr.Embedding(2**24 + 1, 1)], 2)
    layers, x = [shifted(10**9), cr.Embedding(6, 2)], [[10**9 + 3]]
    with pytest.raises(ValueError, match=r"sample 0 .* too large for float32"):
        cr.Network(layers, 1).predict(x)
    exact = cr.Network(layers, 1, dtype="float64")
    assert (exact.predict(x)[0, 0] == exact.parameters["E1"][3]).all()


def test_an_index_that_cannot_be_checked_is_refused():
    with pytest.raises(cr.ShapeError, match=r"layer 2.* uses Z1 as an index"):
        cr.Network([cr.Dense(3), cr.Embedding(6, 2)], 3)
    with pytest.raises(TypeError, match="define this formula as a tensor of its own"):
        cr.Network([Formula(lambda x, scope: scope.define("A", 3, lambda t: x[x[t] - 1]))], 3)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_native_code_stays_in_bounds_even_without_the_checks(dtype):
    x, E, sheet = Tensor("x", (6,), batched=True), Tensor("E", (3,)), Sheet()
    Z = sheet.define("Z", 6, lambda t: E[x[t]])
    C = sheet.scatter("C", 3, 6, lambda t: ([x[t]], 1))
    wild = [[-1e30, -1, np.nan, 3, 1e30, np.inf]]
    read, counted = compiled_results(sheet.equations, [Z, C], x, wild, dtype, {E: [5, 6, 7]})
    assert (read.tolist(), counted.tolist()) == ([[5, 5, 5, 7, 7, 7]], [[3, 0, 3]])


def test_an_estimator_checks_its_indices_too():
    model = NetworkRegressor(layers=[cr.Embedding(6, 2), cr.GlobalAvgPool()])
    with pytest.raises(ValueError, match="sample 1 has an index that is not a whole number"):
        model.fit([[1, 2], [3, 6]], [0, 1])
