"""Worked sums, held to the compiled gradients and to published numbers."""

import math
import re

import numpy as np
import pytest
from support import glass_cases, own_layers
from support.networks import random_case, unsettle

import chainrule as cr
from chainrule.equations import evaluate
from chainrule.equations.display.tidying import tidied

pytestmark = pytest.mark.sampled(every=3)


def assert_adds_up(step, expected, scale):
    assert step.value == pytest.approx(expected, abs=1e-10 * scale)
    assert step.terms.values.sum() == pytest.approx(expected, abs=1e-10 * scale)
    for term in step.terms[:: 1 + len(step.terms) // 5]:
        assert math.prod(factor.value for factor in term.factors) == pytest.approx(term.value)


def assert_all_add_up(net, x, y):
    trace, rng = net.trace(x, y), np.random.default_rng(0)
    loss, compiled = net.gradients(x, y)
    assert trace.loss == pytest.approx(loss, rel=1e-10)
    scale = max(1, *(np.abs(g).max() for g in trace.gradients.values()))
    for name, gradient in (trace.gradients | compiled).items():
        for index in (tuple(rng.integers(gradient.shape)), None):
            step = trace.explain(name, index)
            assert_adds_up(step, gradient[index] if index else step.value, scale)
        assert step.latex().count("{") == step.latex().count("}")
    for equation in trace.forward:
        values = trace.values[equation.target.name]
        index = tuple(rng.integers(values.shape)) if values.ndim else ()
        step = trace.explain_value(equation.target.name, index)
        assert_adds_up(step, values[index], max(1, np.abs(values).max()))
        assert str(step).endswith(f"{step.value + 0.0:.4g}".replace("-", "−"))


@pytest.mark.parametrize("seed", range(16))
def test_terms_add_up_to_the_compiled_gradient(seed):
    case = random_case(seed, "float64", batch=1 + seed % 3)
    assert_all_add_up(case.net, case.x, case.y)


@pytest.mark.parametrize("name", glass_cases.NETWORKS)
def test_terms_add_up_in_graphs_recurrences_and_attention(name):
    assert_all_add_up(*glass_cases.case(name))


@pytest.mark.parametrize("seed", [1, 2])
def test_terms_add_up_in_random_graphs(seed):
    assert_all_add_up(*glass_cases.with_data(glass_cases.random_graph(seed), samples=seed))


def test_a_row_of_a_table_gets_the_gradient_of_each_step_that_selected_it():
    trace = cr.Network([cr.Embedding(4, 1)], 3).trace([2, 0, 2], [0, 0, 0])
    step = trace.explain("E1", (2, 0))
    assert [term.symbol for term in step.terms] == ["∂L/∂Z1[0, 0]", "∂L/∂Z1[2, 0]"]
    assert "Σ(t: X[t] = 2) ∂L/∂Z1[t, 0]" in str(step)
    assert not trace.explain("E1", (1, 0)).terms
    assert trace.explain_value("Z1", (2, 0)).terms[0].symbol == "E1[2, 0]"
    with pytest.raises(KeyError, match="an index"):
        trace.explain("X")


def test_a_gradient_is_followed_through_time_to_the_loss():
    trace = cr.Network([cr.RNN(1)], (3, 1)).trace([1, 0, 0], [1])
    steps = [(step.name, step.index[0]) for step in trace.explain("Z1", (0, 0)).to_loss()[:5]]
    assert steps == [("∂L/∂Z1", 0), ("∂L/∂H1", 0), ("∂L/∂Z1", 1), ("∂L/∂H1", 1), ("∂L/∂Z1", 2)]


def test_a_users_layers_are_explained_with_no_extra_code():
    own = own_layers
    layers = [own.CausalMean(), cr.Flatten(), own.Maxout(4), own.Mish(), own.Gated(), own.Cube()]
    net = cr.Network([*layers, own.Centre()], (4, 2), own.CosineDistance(), dtype="float64")
    rng = np.random.default_rng(0)
    unsettle(net, rng)
    assert_all_add_up(net, rng.normal(size=(5, 4, 2)), rng.normal(size=(5, 4)))


@pytest.mark.parametrize("seed", range(30, 45))
def test_tidying_changes_no_value(seed):
    case = random_case(seed, "float64", batch=2)
    trace = case.net.trace(case.x, case.y)
    given = trace.arrays
    for equation in trace.forward + trace.backward:
        name = equation.target.name
        np.testing.assert_allclose(
            evaluate([tidied(equation)], given)[name], given[name], atol=1e-11
        )


@pytest.fixture(scope="module")
def mazur():
    """Matt Mazur, A Step by Step Backpropagation Example (2015)."""
    layers = [cr.Dense(2), cr.Sigmoid(), cr.Dense(2), cr.Sigmoid()]
    net = cr.Network(layers, 2, "half_squared_error", dtype="float64")
    net.parameters.update({"W1": [[0.15, 0.2], [0.25, 0.3]], "b1": [0.35, 0.35]})
    net.parameters.update({"W2": [[0.4, 0.45], [0.5, 0.55]], "b2": [0.6, 0.6]})
    return net.trace([0.05, 0.1], [0.01, 0.99], lr=0.5)


def test_the_published_numbers(mazur):
    assert mazur.loss == pytest.approx(0.298371109, abs=1e-8)
    assert mazur.explain_value("Z1", 0).value == pytest.approx(0.3775)
    assert mazur.explain("W2", (0, 0)).value == pytest.approx(0.082167041, abs=1e-8)
    assert mazur.explain_update("W1", (1, 1)).value == pytest.approx(0.29950229, abs=1e-8)


def test_symbols_come_first_and_then_numbers(mazur):
    assert str(mazur.explain("W2", (0, 0))).splitlines() == [
        "∂L/∂W2[0, 0]",
        "  = ∂L/∂Z2[0] · ∂Z2[0]/∂W2[0, 0]",
        "  = ∂L/∂Z2[0] · A1[0]",
        "  = 0.1385 · 0.5933",
        "  = 0.08217",
    ]
    assert str(mazur.explain_update("W2", (0, 0))).splitlines()[1:] == [
        "  = W2[0, 0] − α · ∂L/∂W2[0, 0]",
        "  = 0.4 − 0.5 · 0.08217",
        "  = 0.3589",
    ]
    latex = mazur.explain("W2", (0, 0))._repr_latex_()
    assert r"\frac{\partial L}{\partial Z^{(2)}_{0}} \cdot A^{(1)}_{0}" in latex
    assert r"&= 0.1385 \cdot 0.5933" in latex


def test_any_factor_leads_on(mazur):
    arriving, value = mazur.explain("W2", (0, 1)).terms[0].factors
    assert arriving.explain().value == arriving.value == mazur.gradients["Z2"][0, 0]
    assert value.explain().terms[0].factors[0].explain().value == pytest.approx(0.3925)
    names = [step.name.removeprefix("∂L/∂") for step in mazur.explain("W1", (0, 0)).to_loss()]
    assert names == ["W1", "Z1", "A1", "Z2", "A2", "ℓ"]


def test_a_long_sum_shows_its_largest_terms_and_the_total_of_the_rest():
    net = cr.Network([cr.Conv2D(1, 3)], (12, 12, 1))
    rng = np.random.default_rng(0)
    trace = net.trace(rng.normal(size=(12, 12)), rng.normal(size=(10, 10)))
    step = trace.explain("K1", (0, 1, 2, 0))
    products = trace.gradients["Z1"][0, ..., 0] * trace.values["X"][0, 1:11, 2:12, 0]
    ordered = sorted(products.ravel(), key=abs, reverse=True)
    rows = step.text(shown=3, digits=8).replace("−", "-").splitlines()[3:-1]
    shown = [float(row.rsplit("=", 1)[1]) for row in rows]
    assert shown == pytest.approx([*ordered[:3], sum(ordered[3:])])
    assert "the other 97 terms" in rows[-1]


def test_a_tie_goes_to_the_first_and_overlapping_windows_add():
    net = cr.Network([cr.MaxPool1D(3, 2)], (5, 1), "half_squared_error")
    trace = net.trace([1, 1, 5, 5, 0], [4, 3])
    assert [term.value for term in trace.explain("X", (2, 0)).terms] == [1, 2]
    assert "Σ(i, u: 2i + u = 2)" in str(trace.explain("X", (2, 0)))
    assert trace.explain("X", (3, 0)).value == 0
    (winner,) = trace.explain_value("P0", (1, 0)).terms
    assert winner.factors[0].symbol == "X[2, 0]"


def test_a_trace_keeps_its_own_weights_and_data():
    net, x = cr.Network([cr.Dense(1)], 2, dtype="float64"), np.ones((1, 2))
    trace, before = net.trace(x, [3.0]), net.parameters["W1"]
    after = trace.loss_after_step(0.1)
    net.fit(x, [3.0], optimizer=cr.SGD(0.1))
    assert net.evaluate(x, [3.0])["loss"] == pytest.approx(after)
    x[:] = 7
    assert (trace.values["W1"] == before).all() and (trace.values["X"] == 1).all()
    with pytest.raises(ValueError, match="read-only"):
        trace.values["X"][0] = 2


def test_the_default_rate_goes_downhill():
    trace = cr.Network([cr.Dense(1)], 2).trace([300.0, 200.0], [1.0])
    assert trace.loss_after_step() < trace.loss < trace.loss_after_step(0.1)


def test_without_training_it_traces_the_prediction():
    net = cr.Network([cr.Dense(6), cr.BatchNorm(), cr.Dropout(0.5), cr.Dense(2)], 3)
    x = np.ones((1, 3))
    trace = net.trace(x, [[0, 1]], training=False)
    np.testing.assert_allclose(trace.values["Z3"], net.predict(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda t: t.explain("W9"), KeyError, "the names are X, W1"),
        (lambda t: t.explain("A1"), KeyError, "the loss is not computed from A1"),
        (lambda t: t.explain("W1", (2, 0)), IndexError, "shape (2, 3)"),
        (lambda t: t.explain("Z1", 0), IndexError, "shape (4, 2)"),
        (lambda t: t.explain("W1", (0.5, 0)), TypeError, "whole numbers"),
        (lambda t: t.explain_update("Z1"), KeyError, "not a parameter"),
        (lambda t: t.loss_after_step(-1), ValueError, "lr"),
    ],
)
def test_a_wrong_question_names_its_cause(ask, error, message):
    trace = cr.Network([cr.Dense(2), cr.Softmax()], 3).trace(np.ones((4, 3)), [0, 1, 0, 1])
    with pytest.raises(error, match=re.escape(message)):
        ask(trace)
