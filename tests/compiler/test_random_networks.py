"""Compiled code against the evaluator, over random networks, shapes and batch sizes.

The seeds take turns at each precision, instruction set and number of threads.
"""

from dataclasses import replace

import numpy as np
import pytest
from support.networks import random_case
from support.programs import training_plan
from support.truth import TOLERANCE, evaluated_gradients, evaluated_output, relative_error

import chainrule as cr
from chainrule.compiler import executable
from chainrule.compiler.emit import emit_module
from chainrule.compiler.jit import assemble
from chainrule.compiler.target import TARGET_VARIABLE, can_run, target

TARGETS = ["native", *(name for name in ("avx2", "sse2") if can_run(target(name)))]


@pytest.fixture
def case(seed, monkeypatch):
    monkeypatch.setenv(TARGET_VARIABLE, TARGETS[seed // 2 % len(TARGETS)])
    return random_case(seed, ("float32", "float64")[seed % 2])


def threads(seed):
    return (1, 2, 1, 3, 2)[seed % 5]


def seeds(*bounds):
    """The first ten, which take in each precision and number of threads, run on every platform."""
    every = range(*bounds)
    return [*(pytest.param(seed, marks=pytest.mark.platform) for seed in every[:10]), *every[10:]]


@pytest.mark.parametrize("seed", seeds(240))
def test_gradients(case, seed):
    loss, gradients = case.net.gradients(case.x, case.y, threads=threads(seed))
    true_loss, true_gradients = evaluated_gradients(case.net, case.x, case.y)
    assert loss == pytest.approx(true_loss, rel=TOLERANCE[case.net.dtype])
    assert relative_error(gradients, true_gradients) < TOLERANCE[case.net.dtype]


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
    monkeypatch.setattr(executable, "target", lambda: like)
    case = random_case(seed, ("float32", "float64")[seed % 2])
    net, tolerance = case.net, TOLERANCE[case.net.dtype]
    _, gradients = net.gradients(case.x, case.y, threads=(1, 2, 4, 8, 16)[seed % 5])
    assert relative_error(gradients, evaluated_gradients(net, case.x, case.y)[1]) < tolerance
    assert relative_error(net.predict(case.x), evaluated_output(net, case.x)) < tolerance
