"""The vector versions of exp, log and the rest, against NumPy's and SciPy's."""

import numpy as np
import pytest
from scipy import special
from support.programs import run_compiled

import chainrule as cr
from chainrule.equations import Sheet, Tensor, evaluate
from chainrule.equations.functions import noise

pytestmark = pytest.mark.processor

FUNCTIONS = {
    "exp": (cr.exp, np.exp),
    "log": (cr.log, np.log),
    "tanh": (cr.tanh, np.tanh),
    "sigmoid": (cr.sigmoid, special.expit),
    "softplus": (cr.softplus, lambda x: np.logaddexp(0, x)),
    "sqrt": (cr.sqrt, np.sqrt),
    "erf": (cr.erf, special.erf),
    "sin": (cr.sin, np.sin),
    "cos": (cr.cos, np.cos),
    "relu": (cr.relu, lambda x: np.maximum(x, 0)),
    "abs": (abs, abs),
    "maximum": (lambda x: cr.maximum(x, 1), lambda x: np.maximum(x, 1)),
    "minimum": (lambda x: cr.minimum(1, x), lambda x: np.minimum(1, x)),
    "divide": (lambda x: 3 / x,) * 2,
    **{f"x^{n}": (lambda x, n=n: x**n,) * 2 for n in (2, 3, -1, -2, -3, -0.5)},
}
dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def applied(function, values, dtype):
    x, sheet = Tensor("x", (len(values),), batched=True), Sheet()
    sheet.define("y", x.shape, lambda i: function(x[i]))
    return run_compiled(sheet.equations, x, [values], dtype)[0], sheet


def whole_range(dtype):
    """Every exponent, and closely: the usual sizes, where exp ends, and the zeros of the sines."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    anywhere = np.ldexp(rng.uniform(1, 2, 8000), rng.integers(info.minexp, info.maxexp, 8000))
    ends = np.log([float(info.tiny), float(info.max)])[:, None] + np.linspace(-1, 1, 200)
    roots = float(info.max) ** np.c_[[1 / 2, 1 / 3, -1 / 2, -1 / 3]] * np.linspace(0.5, 2, 50)
    zeros = np.round(np.geomspace(1, 1e12, 1000)) * np.pi / 2
    usual = np.geomspace(1e-3, 1e3, 3000)
    sizes = np.r_[anywhere, ends.ravel(), roots.ravel(), zeros, usual, info.tiny, info.max, 1.7e9]
    return rng.permutation(np.r_[-sizes, 0, sizes]).astype(dtype).astype(float)


def assert_close(found, true, dtype, last_bits, absolute=0):
    """Results within twice the smallest normal number may be flushed to zero."""
    info = np.finfo(dtype)
    with np.errstate(all="ignore"):
        same = (found == true.astype(dtype)) | (np.isnan(found) & np.isnan(true))
        allowed = float(info.eps) * (last_bits * abs(true) + absolute) + 2 * float(info.tiny)
        wrong = ~same & ~((abs(found - true) <= allowed) & np.isfinite(true))
    assert not wrong.any(), (found[wrong], true[wrong])


@dtypes
@pytest.mark.parametrize("name", FUNCTIONS)
def test_right_to_the_last_few_bits_over_the_whole_range(name, dtype):
    (ours, theirs), values = FUNCTIONS[name], whole_range(dtype)
    with np.errstate(all="ignore"):
        true = theirs(values)
    # The quick reduction of an angle leaves this much, which shows only beside a zero.
    absolute = np.where(abs(values) <= 2**26, abs(values) * 1e-7, 0) * (name in ("sin", "cos"))
    last_bits = 20 if name == "erf" else 6  # its series is fitted, with the system's own rounding
    assert_close(applied(ours, values, dtype)[0], true, dtype, last_bits, np.minimum(absolute, 1))


@dtypes
@pytest.mark.parametrize("exponent", [0.25, 1.5, -2.5])
def test_a_fractional_power_is_as_right_as_its_logarithm(exponent, dtype):
    values = whole_range(dtype)
    with np.errstate(all="ignore"):
        true = values**exponent
        last_bits = 6 + 2 * np.nan_to_num(abs(np.log(true)), posinf=0)
    assert_close(applied(lambda x: x**exponent, values, dtype)[0], true, dtype, last_bits)


def test_the_sines_of_the_float_nearest_to_a_multiple_of_a_right_angle():
    angle = np.array([6381956970095103 * 2.0**797])  # from Muller's Elementary Functions
    assert applied(cr.cos, angle, "float64")[0] == pytest.approx(-4.687165924254628e-19, 1e-14, 0)


@dtypes
@pytest.mark.parametrize(
    "name", ["exp", "log", "tanh", "sigmoid", "softplus", "erf", "sqrt", "cos"]
)
def test_the_ends_of_the_range(name, dtype):
    ours, theirs = FUNCTIONS[name]
    values = np.array([-np.inf, -1e30, -1e4, 0, 1e4, 1e30, np.inf, np.nan], dtype).astype(float)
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
