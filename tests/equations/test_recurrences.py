"""Recurrences: backpropagation through time, compiled as a loop, and padded sequences."""

import numpy as np
import pytest
from support import truth
from support.programs import run_compiled, training_plan

import chainrule as cr
from chainrule.compiler.emit import emit_module
from chainrule.equations import (
    Sheet,
    Tensor,
    backward,
    equation_text,
    evaluate,
    gradient_of,
    needed_for,
)


class Formula(cr.Layer):
    def __init__(self, write):
        self.write = write

    def forward(self, x, scope):
        with scope.recurrence(x.shape[0]):
            H = scope.state("H", x.shape)
            self.write(x, H, scope)
        return H


def test_every_derivative_of_a_recurrence_is_a_recurrence():
    w, sheet = Tensor("w", (), batched=True), Sheet()
    with sheet.recurrence(5):
        H = sheet.state("H", 5)
        sheet.define_state(H, lambda t: w[()] * H.padded(t - 1) + 1)
    result = sheet.define("L", (), lambda: H[4])  # 1 + w + w² + w³ + w⁴
    equations = sheet.equations
    through_time = next(e for e in backward(equations, result, [w]) if e.recurrence)
    assert equation_text(through_time).endswith("∂L/∂H[t] += ∂L/∂H[t + 1] · w")
    for expected in (49, 62, 54):
        equations += backward(equations, result, [w])
        result = gradient_of(w, result.name)
        assert evaluate(equations, {"w": [2]})[result.name] == [expected]
        assert run_compiled(needed_for([result], equations), w, [2], "float64") == [expected]


def sums_inside(x, H, scope):
    W, U = scope.weights("W", (3, 3)), scope.weights("U", (3, 3))

    def state(t, j):
        recalled = cr.total(3, lambda k: U[j, k] * H.padded(t - 2, k))
        return cr.tanh(recalled + cr.total(3, lambda i: W[j, i] * x[t, i]))

    scope.define_state(H, state)


def long_memory(x, H, scope):
    K = scope.weights("K", 4)
    Z = scope.define(
        "Z", x.shape, lambda t, j: cr.total(4, lambda u: K[u] * H.padded(t - 1 - u, j))
    )
    scope.define_state(H, lambda t, j: cr.sin(Z[t, j]) + x[t, j] + Z.padded(t - 1, j) / 4)


def best_path(x, H, scope):
    A = scope.weights("A", (3, 3))
    before = scope.define("B", x.shape, lambda t, j: H.padded(t - 1, j))
    scope.define_state(H, lambda t, j: x[t, j] + cr.largest(3, lambda k: before[t, k] + A[k, j]))


def steep_past_the_end(x, H, scope):
    w = scope.weights("w", 3)
    scope.define_state(H, lambda t, j: w[j] + cr.tanh(H.padded(t - 1, j)) * cr.log(abs(x[t, j])))


def own_choices(x, H, scope):
    E = scope.weights("E", (3, 3))
    best = scope.define(
        "best", x.shape[0], lambda t: cr.position_of_largest(3, lambda k: H.padded(t - 1, k))
    )
    scope.define_state(H, lambda t, j: E[best[t], j] * H.padded(t - 1, j) + x[t, j])


def strided(x, H, scope):
    K = scope.weights("K", 2)
    Z = scope.define(
        "Z", (x.shape[0], 2), lambda t, i: cr.total(2, lambda u: K[u] * H.padded(t - 1, 2 * i + u))
    )
    N = scope.apply([cr.LayerNorm(0.1)], Z)
    scope.define_state(H, lambda t, j: N.padded(t, j) + x[t, j])


CASES = {
    "sums inside": ([Formula(sums_inside)], 6, 5, 1),
    "long memory": ([Formula(long_memory)], 6, 32, 2),
    "best path": ([Formula(best_path)], 5, 8, 1),
    "steep past the end": ([Formula(steep_past_the_end)], 4, 2, 1),
    "own choices": ([Formula(own_choices)], 5, 16, 2),
    "strided": ([Formula(strided)], 4, 3, 1),
    "one step": ([cr.GRU(3, sequence=True)], 1, 4, 1),
    "threads share each step": ([cr.RNN(200)], 3, 8, 3),
    "stacked": ([cr.RNN(4, sequence=True), cr.BatchNorm(), cr.RNN(2)], 4, 40, 2),
}


@pytest.mark.parametrize(("layers", "steps", "samples", "threads"), CASES.values(), ids=CASES)
def test_recurrences_of_every_form_have_true_gradients(layers, steps, samples, threads):
    net, rng = cr.Network(layers, (steps, 3), dtype="float64"), np.random.default_rng(0)
    x, y = rng.normal(size=(samples, steps, 3)), rng.normal(size=(samples, *net.output_shape))
    _, gradients = net.gradients(x, y, threads=threads)
    assert truth.relative_error(gradients, truth.evaluated_gradients(net, x, y)[1]) < 1e-12
    name = next(iter(gradients))
    direction = rng.normal(size=gradients[name].shape)
    slope = truth.slope_along(net, x, y, name, direction)
    assert np.vdot(gradients[name], direction) == pytest.approx(slope, rel=1e-6)


def test_the_code_does_not_grow_with_the_number_of_steps():
    def lines(steps):
        net, x, y = cr.Network([cr.RNN(8)], (steps, 2)), np.ones((1, steps, 2)), np.ones((1, 8))
        return emit_module(training_plan(net, x, y, 16)).count("\n")

    assert lines(10_000) < 1.5 * lines(100)


MISTAKES = {
    "reads a step of H0 that is not worked out yet": lambda x, H, scope: scope.define_state(
        H, lambda t, j: H[t, j] + x[t, j]
    ),
    r"the step before is H0.padded\(t - 1, ...\)": lambda x, H, scope: scope.define_state(
        H, lambda t, j: H.padded(t + 1, j)
    ),
    "the state H0 has no formula": lambda x, H, scope: None,
    "with the 4 steps on axis 0": lambda x, H, scope: scope.define("Y", 3, lambda j: H[0, j]),
    "inside another": lambda x, H, scope: scope.apply([cr.RNN(2)], x),
    "a derivative cannot be taken inside": lambda x, H, scope: scope.derivative(H, x),
    "a backward cannot be stated inside": lambda x, H, scope: scope.apply([cr.Softmax()], x),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_a_recurrence_is_named(message):
    with pytest.raises(cr.ShapeError, match=message):
        cr.Network([Formula(MISTAKES[message])], (4, 3))


PADDED = {
    "lstm": [cr.Embedding(6, 3, padding=0), cr.LSTM(2)],
    "pooled": [cr.Masking(), cr.Residual([cr.GRU(1, sequence=True)]), cr.GlobalAvgPool()],
    "a class for each step": [cr.Embedding(6, 3, 0), cr.RNN(2, True), cr.LayerNorm(), cr.Softmax()],
}


@pytest.mark.parametrize("layers", PADDED.values(), ids=PADDED)
def test_a_padded_sequence_gives_the_loss_and_gradients_of_the_unpadded_one(layers):
    short, long = (cr.Network(layers, steps, dtype="float64") for steps in (3, 6))
    words, x = [[4, 1, 5]], np.array([[4, 1, 5, 0, 0, 0], [0, 0, 0, 4, 1, 5], [0, 4, 0, 1, 5, 0]])
    each_step = len(long.output_shape) == 2
    y = np.mod(words, 2) if each_step else np.ones((1, *short.output_shape))
    long_y = x % 2 if each_step else y.repeat(3, 0)
    loss, gradients = truth.evaluated_gradients(short, words, y)
    found, long_gradients = long.gradients(x, long_y)
    assert found == pytest.approx(loss, 1e-12)
    assert truth.relative_error(long_gradients, gradients) < 1e-12
    if each_step:
        right = (truth.evaluated_output(short, words).argmax(-1) == y).mean()
        assert long.evaluate(x, long_y)["accuracy"] == pytest.approx(right)


@pytest.mark.parametrize("layer", [cr.Flatten(), cr.Conv1D(2, 2), Formula(sums_inside)])
def test_a_layer_that_would_count_the_padding_is_refused(layer):
    with pytest.raises(cr.ShapeError, match=r"layer 3.* would count the padding"):
        cr.Network([cr.Embedding(6, 3, padding=0), cr.Tanh(), layer], 5)
