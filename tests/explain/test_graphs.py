"""The check, attribution and the drawing, on graphs and sequences."""

import numpy as np
import pytest
from support import glass_cases
from support.pages import as_shown, cells, chosen, number

import chainrule as cr

pytestmark = pytest.mark.sampled(every=2)


@pytest.mark.parametrize("name", glass_cases.NETWORKS)
def test_the_check_passes_on_data_that_it_draws_itself(name):
    net = glass_cases.NETWORKS[name]()
    result = cr.check_gradients(net)
    assert result.ok, result
    assert {row.name for row in result.comparisons} >= set(net.parameters)


def test_the_check_finds_a_wrong_backward_in_one_branch_before_a_recurrence():
    class Wrong(cr.Layer):
        def forward(self, x, scope):
            y = scope.define("C", x.shape, lambda t, j: x[t, j] ** 3)
            with scope.backward(y) as dy:
                scope.gradient(x, lambda t, j: dy[t, j] * 2 * x[t, j] ** 2)
            return y

    words, other = cr.Input(4), cr.Input((4, 2))
    joined = other + Wrong()(cr.Embedding(5, 2)(words))
    result = cr.check_gradients(cr.Network.from_graph([words, other], cr.RNN(2, True)(joined)))
    assert result.first_wrong == "layer 2, Wrong()"


@pytest.mark.parametrize(("name", "output"), [("twins", 1), ("lstm", 0), ("random", 1)])
def test_all_inputs_contributions_add_up_to_the_score(name, output):
    net, x, y = glass_cases.case(name)
    found = net.trace(x, y).attribution(output)
    several = isinstance(x, list)
    shares = list(found.contributions.values()) if several else [found.contributions]
    assert sorted(s.shape for s in shares) == sorted(a.shape for a in (x if several else [x]))
    added = sum(share.reshape(len(share), -1).sum(axis=1) for share in shares)
    np.testing.assert_allclose(added, found.score - found.baseline, atol=1e-3)
    assert np.abs(added).max() > 0.01


def test_padding_contributes_nothing():
    trace = glass_cases.NETWORKS["lstm"]().trace([3, 1, 4, 0, 0, 0], [1])
    assert list(trace.attribution().contributions[0] != 0) == [True] * 3 + [False] * 3


def wires(page):
    ends = "all => all.map(({ dataset }) => [dataset.from, dataset.to])"
    return {tuple(pair) for pair in page.locator(".wire").evaluate_all(ends)}


def test_branches_are_drawn_as_wires(visit):
    net, x, y = glass_cases.case("unet")
    assert wires(visit(net.trace(x, y).html())) == {("A1", "C3")}
    net, x, y = glass_cases.case("twins")
    page = visit(net.trace(x, y, classes=list("abc")).html(), width=360)
    assert ("A1", "R1") in wires(page)
    assert page.locator('.edge[data-tensor="W1"][data-at="0,0"]').count() == 2
    assert page.locator(".fact.target b").all_text_contents()[1] == "abc"[y[1][0]]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_long_recurrence_is_shown_and_played_a_few_steps_at_a_time(visit):
    x = np.random.default_rng(0).normal(size=(60, 1))
    trace = cr.Network([cr.RNN(2)], (60, 1)).trace(x, [1, 0])
    page = visit(trace.html())
    assert ("H1", "Z1") in wires(page)
    page.select_option(".stops select", "Z1")
    page.get_by_label("step of the sequence").fill("30")
    states = page.locator('.sources [data-tensor="H1"]')
    assert cells(states) == pytest.approx(trace.values["H1"][0, 25:35].ravel(), abs=0.006)
    page.locator('.derivation .factor[data-at="29,1"]').first.click()
    assert chosen(page) == ("H1", (29, 1), as_shown(trace.values["H1"][0, 29, 1]))
    for key, expected in [(".", ("Z1", (30, 0))), (",", ("H1", (29, 1)))]:
        page.keyboard.press(key)
        assert chosen(page)[:2] == expected
    for key in "b...":  # the backward pass goes to earlier steps
        page.keyboard.press(key)
    assert chosen(page)[:2] == ("∂L/∂H1", (28, 0))
    last = page.locator('[data-figure="steps"] .number').last.text_content()
    assert number(last) == pytest.approx(np.linalg.norm(trace.gradients["H1"][0, -1]), rel=6e-3)
