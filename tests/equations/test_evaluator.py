"""The evaluator is the oracle for everything else, so it is held to plain loops and to SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import correlate
from support.truth import evaluated_output

import chainrule as cr
from chainrule.equations import Index, Sheet, Tensor, Var, evaluate
from chainrule.equations.indices import covers, is_one_to_one


@pytest.mark.parametrize("seed", range(20))
def test_convolution_is_scipys_correlation(seed):
    rng = np.random.default_rng(seed)
    size, stride, dilation, padding, channels = (int(n) for n in rng.integers(1, 4, 5))
    layer = cr.Conv2D(2, size, stride, padding, dilation)
    net = cr.Network([layer], (8, 9, channels), dtype="float64")
    x = rng.normal(size=(1, 8, 9, channels))
    padded = np.pad(x[0], [(padding, padding)] * 2 + [(0, 0)])
    for found, kernel in zip(evaluated_output(net, x)[0].T, net.parameters["K1"], strict=True):
        spread = np.zeros((dilation * (size - 1) + 1,) * 2 + (channels,))
        spread[::dilation, ::dilation] = kernel
        expected = correlate(padded, spread, "valid", "direct")[::stride, ::stride, 0]
        np.testing.assert_allclose(found.T, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_any_affine_indices_mean_what_the_loops_mean(seed):
    rng = np.random.default_rng(seed)
    (a, b), (c, d, shift) = rng.integers(1, 4, 2).tolist(), rng.integers(-2, 3, 3).tolist()
    x, sheet, values = Tensor("x", (6,)), Sheet(), rng.normal(size=6)
    size = 3 * a + 2 * b + 1
    sheet.scatter(
        "y", size, (4, 3), lambda i, u: ([a * i + b * u], x.padded(c * i + d * u + shift))
    )
    expected = np.zeros(size)
    for i, u in product(range(4), range(3)):
        if 0 <= (place := c * i + d * u + shift) < 6:
            expected[a * i + b * u] += values[place]
    np.testing.assert_allclose(evaluate(sheet.equations, {"x": values})["y"], expected, atol=1e-14)


def test_what_is_claimed_of_an_index_holds_at_every_point():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(500):
        variables = [Var(name, int(rng.integers(1, 5))) for name in "ijk"]
        steps = rng.choice([-4, -1, 1, 2, 3, 4, 12], 3).tolist()
        index = Index.combine(zip(map(Index.of, variables), steps, strict=True))
        points = product(*(range(var.size) for var in variables))
        places = [index.value(dict(zip(variables, point, strict=True))) for point in points]
        assert (index.lowest, index.highest) == (min(places), max(places))
        if is_one_to_one([index]):
            claims += 1
            assert len(set(places)) == len(places)
        assert covers([index], [len(places)]) == (sorted(places) == list(range(len(places))))
    assert claims > 50


def test_an_index_can_be_used_as_a_number():
    x, sheet = Tensor("x", (3,)), Sheet()
    sheet.define("y", 3, lambda i: i * x[i] + (i - x[i]) + cr.position(i) / 2 + 2 ** x[i])
    found = evaluate(sheet.equations, {"x": [1, 2, 3]})["y"]
    np.testing.assert_allclose(found, [0 - 1 + 0 + 2, 2 - 1 + 0.5 + 4, 6 - 1 + 1 + 8])


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (lambda x, i: x[i + 1], IndexError, "indices 0 to 2 but is read from 1 to 3"),
        (lambda x, i: x[i, i], IndexError, "takes 1 indices"),
        (lambda x, i: x[i * i], TypeError, "not by another index"),
        (lambda x, i: x[0.5], TypeError, "whole numbers"),
        (lambda x, i: max(x[i], 0), TypeError, "maximum"),
        (lambda x, i: x[i] ** x[i], TypeError, "exponent"),
        (lambda x, i: x, TypeError, "whole tensor"),
        (lambda x, i: sum(x[i] for _ in range(500)), ValueError, "nested"),
        (lambda x, i: x.padded(i * 2**40), ValueError, "padding"),
    ],
)
def test_a_mistake_in_a_formula_is_named(formula, error, message):
    with pytest.raises(error, match=message):
        Sheet().define("y", 3, lambda i: formula(Tensor("x", (3,)), i))
