"""Compiled code against the evaluator, over random networks, shapes and batch sizes.

The seeds take turns at each precision, instruction set and number of threads.
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support.networks import random_case
from support.programs import training_plan, uses_winograd
from support.truth import (
    TOLERANCE,
    assert_gradients_agree,
    evaluated_gradients,
    evaluated_output,
    relative_error,
    slope_along,
)

import chainrule as cr
from chainrule.compiler.emit import emit_module
from chainrule.compiler.jit import assemble
from chainrule.compiler.target import TARGET_VARIABLE, can_run, target
from chainrule.runtime import cache

pytestmark = pytest.mark.sampled(every=5)

TARGETS = ["native", *(name for name in ("avx2", "sse2") if can_run(target(name)))]
WIDE = [*range(210, 240), *range(1078, 1090)]


@pytest.fixture
def case(seed, monkeypatch):
    monkeypatch.setenv(TARGET_VARIABLE, TARGETS[seed // 2 % len(TARGETS)])
    return random_case(seed, ("float32", "float64")[seed % 2], wide=seed in WIDE)


def threads(seed):
    return (1, 2, 1, 3, 2)[seed % 5]


def seeds(*bounds):
    """The first ten, which take in each precision and number of threads, run on every platform."""
    every = range(*bounds)
    return [*(pytest.param(seed, marks=pytest.mark.processor) for seed in every[:10]), *every[10:]]


@pytest.mark.parametrize("seed", seeds(240))
def test_gradients(case, seed):
    loss, gradients = case.net.gradients(case.x, case.y, threads=threads(seed))
    true_loss, true_gradients = evaluated_gradients(case.net, case.x, case.y)
    assert loss == pytest.approx(true_loss, rel=TOLERANCE[case.net.dtype])
    assert_gradients_agree(gradients, true_gradients, case.net.dtype)


def test_the_wide_networks_reach_winograd():
    cases = {seed: random_case(seed, wide=True) for seed in WIDE}
    assert sum(uses_winograd(c.net, len(c.x), seed < 1000) for seed, c in cases.items()) >= 36


def test_an_error_in_a_small_gradient_is_not_lost_beside_a_large_one():
    true = {"W": np.array([1e3, 2.0]), "b": np.array([1e-4])}
    with pytest.raises(AssertionError):
        assert_gradients_agree(true | {"b": 1.01 * true["b"]}, true, "float32")


@dataclass(frozen=True)
class Tied(cr.Layer):
    """Encodes with a matrix, twice, and decodes with its transpose."""

    def forward(self, x, scope):
        (n,), W = x.shape, scope.weights("W", (5, *x.shape))
        for _ in range(2):
            z = scope.define("Z", 5, lambda o, x=x: cr.total(n, lambda i: W[o, i] * x[i]))
            x = scope.define("A", n, lambda i, z=z: cr.total(5, lambda o: W[o, i] * cr.tanh(z[o])))
        return x


@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (40, 1), (300, 2)])
def test_a_tied_weight_gets_the_gradient_of_every_use(batch, threads):
    net, rng = cr.Network([Tied()], 7, "mse", dtype="float64"), np.random.default_rng(0)
    x, y = rng.normal(size=(2, batch, 7))
    slopes = [slope_along(net, x, y, "W1", one.reshape(5, 7)) for one in np.eye(35)]
    gradient, start = net.gradients(x, y, threads=threads)[1]["W1"], net.parameters["W1"]
    assert relative_error(gradient.ravel(), slopes) < 1e-7
    net.fit(x, y, batch_size=batch, optimizer=cr.SGD(0.5), threads=threads)
    assert relative_error(start - net.parameters["W1"], 0.5 * gradient) < 1e-12


@pytest.mark.parametrize("seed", seeds(1000, 1090))
def test_predictions(case, seed):
    found = case.net.predict(case.x, threads=(None, threads(seed))[seed % 7 > 2])
    assert relative_error(found, evaluated_output(case.net, case.x)) < TOLERANCE[case.net.dtype]


@pytest.mark.parametrize("seed", seeds(2001, 2080, 2))
def test_an_epoch_with_a_short_last_batch(case, seed):
    """The native loop against gradient descent written out here."""
    rng, size = np.random.default_rng(seed), len(case.x)
    layers = [layer for layer in case.net.layers if not isinstance(layer, cr.Dropout)]
    net, twin = (
        cr.Network(layers, case.net.input_shape, case.net.loss, dtype="float64") for _ in "ab"
    )
    rows = rng.integers(size, size=size + rng.integers((size + 1) // 2, size + 1))
    x, y = rng.normal(size=(len(rows), *net.input_shape)), case.y[rows]
    options = {"batch_size": size, "shuffle": False, "threads": threads(seed)}
    (loss,) = net.fit(x, y, optimizer=cr.SGD(0.01), **options)["loss"]
    total = 0
    for part in (slice(size), slice(size, None)):
        mean, gradients = evaluated_gradients(twin, x[part], y[part])
        total += mean * len(x[part])
        for name, gradient in gradients.items():
            twin.parameters[name] = twin.parameters[name] - 0.01 * gradient
    assert loss == pytest.approx(total / len(x), rel=1e-11)
    assert relative_error(dict(net.parameters), dict(twin.parameters)) < 1e-11


@pytest.mark.parametrize("seed", range(3000, 3006))
@pytest.mark.parametrize(("name", "instruction"), [("neon", b"fmla\tv"), ("avx512", b"%zmm")])
def test_code_assembles_for_other_processors(case, seed, name, instruction):
    plan = training_plan(case.net, case.x, case.y, 32, threads(seed), target(name))
    assert instruction in assemble(emit_module(plan), plan.target, as_text=True)
    assert assemble(emit_module(plan), plan.target)


@pytest.mark.parametrize("seed", range(4000, 4040))
def test_plans_for_other_processors_are_right_on_this_one(seed, monkeypatch):
    """LLVM splits a vector that is too wide, and spills the registers that are too many."""
    other = target(("avx512", "avx512", "neon")[seed % 3])
    like = replace(target(), vector_bytes=other.vector_bytes, registers=other.registers)
    monkeypatch.setattr(cache, "target", lambda: like)
    case = random_case(seed, ("float32", "float64")[seed % 2])
    net, tolerance = case.net, TOLERANCE[case.net.dtype]
    _, gradients = net.gradients(case.x, case.y, threads=(1, 2, 4, 8, 16)[seed % 5])
    assert_gradients_agree(gradients, evaluated_gradients(net, case.x, case.y)[1], net.dtype)
    assert relative_error(net.predict(case.x), evaluated_output(net, case.x)) < tolerance
