"""The vector versions of exp, log and the rest, against NumPy's and SciPy's."""

import numpy as np
import pytest
from scipy import special
from support.programs import run_compiled

import chainrule as cr
from chainrule.equations import Sheet, Tensor, evaluate
from chainrule.equations.functions import noise

pytestmark = pytest.mark.platform

SIZES = np.geomspace(1e-20, 80, 1500)
EITHER_SIGN, POSITIVE = np.r_[-SIZES, 0, SIZES], np.geomspace(1e-30, 1e30, 3001)
FUNCTIONS = {
    "exp": (cr.exp, np.exp, EITHER_SIGN),
    "log": (cr.log, np.log, np.r_[POSITIVE, 1 + SIZES[1000:]]),
    "tanh": (cr.tanh, np.tanh, EITHER_SIGN),
    "sigmoid": (cr.sigmoid, special.expit, EITHER_SIGN),
    "softplus": (cr.softplus, lambda x: np.logaddexp(0, x), EITHER_SIGN),
    "sqrt": (cr.sqrt, np.sqrt, POSITIVE),
    "cube": (lambda x: x**3, lambda x: x**3, EITHER_SIGN[abs(EITHER_SIGN) > 1e-9]),
    "erf": (cr.erf, special.erf, EITHER_SIGN),
    "sin": (cr.sin, np.sin, EITHER_SIGN),
    "cos": (cr.cos, np.cos, EITHER_SIGN),
}
ABSOLUTE = {"erf": 10, "sin": 1, "cos": 1}  # accurate beside 1, not beside their own value
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def applied(function, values, dtype):
    x, sheet = Tensor("x", (len(values),), batched=True), Sheet()
    sheet.define("y", x.shape, lambda i: function(x[i]))
    return run_compiled(sheet.equations, x, [values], dtype)[0], sheet


@dtypes
@pytest.mark.parametrize("name", FUNCTIONS)
def test_right_to_the_last_few_bits(name, dtype):
    ours, theirs, values = FUNCTIONS[name]
    values, error = values.astype(dtype).astype(float), 6 * np.finfo(dtype).eps
    found, _ = applied(ours, values, dtype)
    np.testing.assert_allclose(
        found, theirs(values), rtol=error, atol=error * ABSOLUTE.get(name, 0)
    )


@dtypes
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sigmoid", "softplus", "erf", "sqrt"])
def test_the_ends_of_the_range(name, dtype):
    ours, theirs, _ = FUNCTIONS[name]
    values = np.array([-np.inf, -1e30, -1e4, 0, 1e4, 1e30, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = theirs(values)
    np.testing.assert_allclose(applied(ours, values, dtype)[0], expected, rtol=1e-6, atol=2e-14)


@pytest.mark.parametrize(
    "function", [cr.relu, lambda x: cr.maximum(x, 1), lambda x: cr.minimum(1, x), cr.sin]
)
def test_nan_is_never_swallowed(function):
    assert np.isnan(applied(function, [np.nan, 0.5], "float32")[0]).tolist() == [True, False]


@dtypes
def test_noise_is_even_and_is_the_evaluators(dtype):
    counts = np.arange(20_000.0)
    found, sheet = applied(lambda count: noise(0.375, count), counts, dtype)
    np.testing.assert_array_equal(found, evaluate(sheet.equations, {"x": [counts]})["y"][0])
    assert abs(np.histogram(found, 10, (0, 1))[0] - 2000).max() < 200
    assert abs(np.corrcoef(found[1:], found[:-1])[0, 1]) < 0.03
