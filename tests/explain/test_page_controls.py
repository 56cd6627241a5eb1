"""Finding one's way on the page: its heading, the step, a phone and the keyboard."""

from importlib import import_module

import numpy as np
import pytest
from support.pages import as_shown, chosen, click_cell, number

import chainrule as cr

pytestmark = pytest.mark.sampled(every=3)


@pytest.fixture(scope="module")
def net():
    layers = [cr.Rescale(0.5), cr.Conv2D(16, 3), cr.ReLU(), cr.Flatten(), cr.Dense(25)]
    net = cr.Network([*layers, cr.Softmax()], (8, 8, 1))
    net.parameters["b2"] = 4 * np.eye(25)[21]
    return net


@pytest.fixture(scope="module")
def trace(net):
    return net.trace(np.random.default_rng(0).normal(0, 3, (8, 8)), 7)


@pytest.fixture(scope="module")
def html(trace):
    return trace.html()


def settled(page, selector):
    page.wait_for_selector("[aria-busy=true]", state="detached")
    return page.text_content(selector)


def test_the_default_step_is_modest(trace):
    assert 0.8 * trace.loss <= trace.loss_after_step() < 0.98 * trace.loss


def test_a_typed_rate_is_previewed_before_the_click_and_the_step_keeps_its_promise(
    visit, trace, html
):
    page = visit(html)
    rows = "rows => rows.map(row => [row.dataset.tensor, row.dataset.at])"
    weights = page.locator(".weights tr[data-at]").evaluate_all(rows)
    field = page.get_by_label("rate α")
    field.clear()
    field.press_sequentially("0.004")
    assert number(settled(page, ".losses .after")) == as_shown(trace.loss_after_step(0.004))
    page.get_by_role("button", name="Take the step").click()
    assert number(settled(page, ".fact.loss b")) == as_shown(trace.loss_after_step(0.004))
    assert page.locator(".weights tr[data-at]").evaluate_all(rows) == weights
    assert "learned" not in page.inner_text("main")


def test_a_large_page_shows_its_rate_as_given_and_a_busy_sign_during_a_step(visit, monkeypatch):
    monkeypatch.setattr(import_module("chainrule.explain.page.payload"), "EXACT_NUMBERS", 100)
    net = cr.Network([cr.Conv2D(16, 5), cr.Conv2D(8, 5), cr.GlobalAvgPool()], (28, 28, 1))
    trace = net.trace(np.ones((28, 28)), np.ones(8))
    page = visit(trace.html())
    assert float(page.get_by_label("rate α").input_value()) == trace.lr
    sign = page.evaluate("""() => {
      document.querySelector('[data-action="descend"]').click();
      return document.querySelector("[aria-busy=true] [role=status]").textContent;
    }""")
    assert sign == "Working…"
    assert number(settled(page, ".fact.loss b")) == as_shown(trace.loss_after_step())


def test_the_winner_of_25_classes_is_in_view(visit, trace, html):
    page, share = visit(html), trace.values["A2"][0, 21]
    assert page.text_content(".fact.prediction b") == f"class 21 ({share:.3f})"
    assert page.locator('.neurons[data-tensor="A2"] [data-at="21"]').is_visible()


@pytest.mark.parametrize(
    ("last", "x", "classes", "heading"),
    [
        (cr.Softmax(), [[0, 3], [3, 0], [1, 2]], "ab", "3 positions: b, a, b"),
        (cr.Sigmoid(), [[[1], [-1]], [[2], [3]]], "ny", "2×2 positions: y at 3, n at 1"),
        (cr.Sigmoid(), [9, -9, 0.0], "abc", "a (1.000) + c (0.500)"),
        (cr.ReLU(), np.arange(12).reshape(6, 2), "", "6×2 numbers, from 0 to 11"),
    ],
)
def test_the_heading_says_what_many_outputs_are(visit, last, x, classes, heading):
    net = cr.Network([last], np.shape(x))
    page = visit(net.trace([x], net.predict([x]), classes=list(classes) or None).html())
    assert page.text_content(".fact.prediction b") == heading


def test_in_the_backward_pass_a_click_on_a_weight_gives_its_gradient(visit, trace, html):
    page = visit(html)
    page.keyboard.press("b")
    page.select_option(".stops select", "∂L/∂A0")  # which lights up the filters themselves
    click_cell(page.locator('.strip [data-tensor="K1"]').first, 1, 2, 3, 3)
    name, index, value = chosen(page)
    assert (name, index[1:]) == ("∂L/∂K1", (1, 2, 0))
    assert value == as_shown(trace.gradients["K1"][index])


def test_on_a_phone_the_sum_stays_in_view_and_in_place(visit, html):
    page = visit(html, width=390, height=700)
    page.keyboard.press("b")
    weights = page.locator('.strip [data-tensor="∂L/∂K1"]').first
    assert weights.bounding_box()["width"] / 3 >= 24
    click_cell(weights, 0, 0, 3, 3)
    box, taps = page.locator(".worked").bounding_box(), 0
    assert 0 <= box["y"] <= 701 - box["height"]
    while (onward := page.locator(".derivation .factor.gradient")).count():
        factor, taps = onward.first.bounding_box(), taps + 1
        page.mouse.click(factor["x"] + factor["width"] / 2, factor["y"] + factor["height"] / 2)
        assert page.locator(".worked").bounding_box() == box and taps < 10
    assert chosen(page)[0] == "∂L/∂ℓ"


def test_keys_reach_every_channel_and_neuron_and_the_sum(visit, html):
    page = visit(html)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.locator('.strip [data-tensor="Z1"]').first.focus()
    press(*["PageUp"] * (chosen(page)[1][2] + 1), "Enter")
    assert chosen(page)[1][2] == 0
    press(*["PageDown"] * 15, "Enter")
    assert chosen(page)[1][2] == 15
    press("s")
    assert page.locator(".worked .factor:focus").count() == 1
    press("s")
    assert page.locator('.strip [data-tensor="Z1"]:focus').count() == 1
    page.locator('.neurons[data-tensor="Z2"]').focus()
    press("PageUp", "PageUp", "Enter")
    assert chosen(page)[:2] == ("Z2", (0,))


def test_p_plays_only_a_figure_that_is_in_view(visit, html):
    page = visit(html, width=700, height=500)
    page.locator(".strip .plane").first.focus()
    page.locator(".sheet").scroll_into_view_if_needed()
    page.keyboard.press("p")
    assert page.text_content('[data-action="play"]') == "Play"
    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("p")
    assert page.text_content('[data-action="play"]') == "Pause"
    assert page.locator(".sources").bounding_box()["y"] < 400
