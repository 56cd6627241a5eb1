"""The page in a real browser. ``visit`` fails on any console message or network request."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from support import glass_cases, own_layers
from support.networks import random_case
from support.pages import as_shown, cells, chosen, click_cell, number

import chainrule as cr
from chainrule.equations import functions
from chainrule.explain import page as pages

pytestmark = pytest.mark.sampled(every=4)


@pytest.fixture(scope="module")
def trace():
    layers = [cr.Conv2D(2, 3), cr.ReLU(), cr.AvgPool2D(2), cr.Conv2D(2, 2), cr.MaxPool2D(2)]
    net = cr.Network([*layers, cr.Flatten(), cr.Dense(3), cr.Softmax()], (12, 12, 1))
    return net.trace(np.random.default_rng(0).normal(size=(12, 12)), 1, classes=list("abc"))


def assert_shows(page, step):
    assert chosen(page) == (step.name, step.index, as_shown(step.value))
    shown = [number(text) for text in page.locator(".terms .term").all_text_contents()]
    if len(step.terms) > 1:
        assert sum(shown) == pytest.approx(step.value, abs=1e-3 * np.abs(shown).sum())
        values = step.terms.values
        if len(values) > 9:  # a long sum is cut to its largest terms
            values = sorted(values, key=abs, reverse=True)[: len(shown) - 1]
        assert sorted(shown[: len(values)]) == as_shown(sorted(values))


def test_clicking_a_cell_a_neuron_and_a_weight(visit, trace):
    page = visit(trace.html())
    click_cell(page.locator('.strip [data-tensor="Z1"]').nth(1), 3, 7, 10, 10)
    assert_shows(page, trace.explain_value("Z1", (3, 7, 1)))
    holes = page.locator('.strip [data-tensor="X"] .veil').get_attribute("d")
    lit = {(int(r), int(c)) for c, r in re.findall(r"M(\d+) (\d+)h", holes)}
    assert lit == {(r, c) for r in (3, 4, 5) for c in (7, 8, 9)}

    page.click('.neurons[data-tensor="Z3"] [data-at="2"]')
    assert_shows(page, trace.explain_value("Z3", 2))
    assert page.locator('.neurons[data-tensor="F2"] .lit').count() == 8

    page.get_by_role("button", name="Backward").click()
    assert_shows(page, trace.explain("Z3", 2))
    page.locator('.edge[data-tensor="∂L/∂W3"][data-at="1,4"]').dispatch_event("click")
    assert_shows(page, trace.explain("W3", (1, 4)))
    page.get_by_role("button", name="its update").click()
    assert_shows(page, trace.explain_update("W3", (1, 4)))


def test_factors_lead_from_the_first_filter_to_the_loss(visit, trace):
    page = visit(trace.html())
    page.keyboard.press("b")
    click_cell(page.locator('.strip [data-tensor="∂L/∂K1"]').first, 1, 2, 3, 3)
    assert_shows(page, trace.explain("K1", (0, 1, 2, 0)))
    while (onward := page.locator(".derivation .factor.gradient")).count():
        onward.first.click()
        name, index, _ = chosen(page)
        assert_shows(page, trace.explain(name, index))
    assert name == "∂L/∂ℓ"


def test_the_filter_slides_and_pauses(visit, trace):
    page = visit(trace.html())
    page.clock.install()
    click_cell(page.locator('.strip [data-tensor="Z1"]').first, 0, 8, 10, 10)
    for index in [(0, 9, 0), (1, 0, 0)]:
        page.get_by_role("button", name="step", exact=True).click()
        assert_shows(page, trace.explain_value("Z1", index))
    assert page.locator('.sources [data-tensor="Z1"] text').count() == 11  # the rest is to come
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(1500)
    page.get_by_role("button", name="Pause").click()
    _, index, _ = chosen(page)
    page.clock.run_for(5000)
    assert index > (1, 1, 0)
    assert_shows(page, trace.explain_value("Z1", index))


def test_pooling_routes_or_shares_a_window_at_a_time(visit, trace):
    page = visit(trace.html())
    page.keyboard.press("b")
    click_cell(page.locator('.strip [data-tensor="∂L/∂Z2"]').first, 0, 0, 4, 4)
    page.keyboard.press(".")
    row, column = np.unravel_index(trace.values["Z2"][0, :2, 2:, 0].argmax(), (2, 2))
    assert chosen(page) == (
        "∂L/∂Z2",
        (row, 2 + column, 0),
        as_shown(trace.gradients["P2"][0, 0, 1, 0]),
    )
    assert page.locator('.sources [data-tensor="Z2"] .chosen').count() == 1  # the winner
    click_cell(page.locator('.strip [data-tensor="∂L/∂A1"]').first, 1, 1, 10, 10)
    page.keyboard.press(".")
    assert chosen(page) == ("∂L/∂A1", (0, 2, 0), as_shown(trace.gradients["P1"][0, 0, 1, 0] / 4))
    assert page.locator('.sources [data-tensor="∂L/∂A1"] text').count() == 8


def test_the_inputs_gradient_shows_the_filter_turned_round(visit):
    net = cr.Network([cr.Conv2D(1, 2)], (3, 3, 1), "half_squared_error")
    net.parameters["K1"] = np.reshape([1, 2, 3, 4], (1, 2, 2, 1))
    page = visit(net.trace(np.zeros((3, 3)), [[-5, -6], [-7, -8]]).html())
    page.keyboard.press("b")
    page.select_option(".stops select", "∂L/∂X")
    assert cells(page.locator('.sources [data-tensor="K1"]')) == [4, 3, 2, 1]
    padded = np.pad([[5, 6], [7, 8]], 1).ravel().tolist()
    assert cells(page.locator('.sources [data-tensor="∂L/∂Z1"]')) == padded
    assert cells(page.locator('.sources [data-tensor="∂L/∂X"]'))[4] == 5 * 4 + 6 * 3 + 7 * 2 + 8


def test_the_keyboard_alone(visit, trace):
    page = visit(trace.html())
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.dataset.tensor") == "A1":
            break
    for key in ["PageDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    assert_shows(page, trace.explain_value("A1", (1, 2, 1)))
    for key in ["ArrowDown", "Enter", "b"]:  # the focus has outlived the redrawing
        page.keyboard.press(key)
    assert_shows(page, trace.explain("A1", (2, 2, 1)))


VISIT_EVERY_STOP = """() => {
  const press = (key) =>
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  return ["f", "b"].flatMap((key) => {
    press(key);
    return [...document.querySelector(".stops select").options].map(({ value }) => {
      const stops = document.querySelector(".stops select");
      stops.value = value;
      stops.dispatchEvent(new Event("change"));
      press(".");
      const { tensor, at } = document.querySelector(".element").dataset;
      const texts = (which) => [...document.querySelectorAll(which)].map((e) => e.textContent);
      return [tensor, at, texts(".element .result")[0], texts(".terms .term")];
    });
  });
}"""


def own_case():
    own, rng = own_layers, np.random.default_rng(0)
    layers = [own.CausalMean(), cr.Flatten(), own.Maxout(4), own.Jitter(), own.PReLU(), own.Cube()]
    net = cr.Network(layers, (4, 2), own.LogCosh(), dtype="float64")
    return net, rng.normal(size=(2, 4, 2)), rng.normal(size=(2, 4))


@pytest.mark.parametrize("seed", [0, 1, 4, None, "twins", "transformer", "own", "curvature"])
def test_after_a_step_in_the_page_every_tensor_is_as_in_python(visit, seed):
    if isinstance(seed, int):
        case = random_case(seed, "float64", batch=1 + seed % 2)
        net, x, y = case.net, case.x, case.y
    else:
        net, x, y = glass_cases.case(seed) if seed else own_case()
    before = net.trace(x, y)
    page = visit(before.html())
    assert number(page.text_content(".losses .after")) == as_shown(before.loss_after_step())
    page.get_by_role("button", name="Take the step").click()
    for name, weights in net.parameters.items():
        net.parameters[name] = weights - before.lr * before.gradients[name]
    after = net.trace(x, y)
    assert number(page.text_content(".losses .after")) == as_shown(after.loss_after_step(before.lr))
    stops = page.evaluate(VISIT_EVERY_STOP)
    assert len(stops) > len(after.forward)
    for name, at, value, terms in stops:
        array, kind = after.tape.arrays[name], after.tape.equations[name].kind
        expected = array[tuple(int(n) for n in at.split(",") if n)]
        assert number(value) == pytest.approx(expected, rel=6e-4, abs=1e-9), name
        if (terms := [number(term) for term in terms]) and kind == "sum":
            assert sum(terms) == pytest.approx(expected, abs=1e-9 + 1e-3 * np.abs(terms).sum()), (
                name
            )


def test_the_script_reads_infinite_constants_and_positions(visit):
    class Ramp(cr.Layer):
        def forward(self, x, scope):
            def ramp(i):
                return cr.maximum(x[i], -np.inf) + cr.minimum(cr.position(i), np.inf)

            return scope.define("R", x.shape, ramp)

    trace = cr.Network([cr.Dense(3), Ramp()], 2).trace([1, 2], [0, 0, 0])
    page = visit(trace.html())
    page.get_by_role("button", name="Take the step").click()
    assert number(page.text_content(".fact.loss b")) == as_shown(trace.loss_after_step())


def test_the_script_knows_every_elementary_function(visit):
    script = (files(pages) / "assets" / "functions.js").read_text(encoding="utf-8")
    noise = {
        "bits": functions.NOISE_BITS,
        "spread": functions.NOISE_SPREAD,
        "rounds": functions.NOISE_ROUNDS,
    }
    points = np.array(
        [[0.25, 3, 1], [0.5, 0.5, 2], [0, 7, -1], [-2.5, 2, 0], [5.5, -1, 3], [-40, 1, 1]]
    )
    found = visit("<title>blank</title>").evaluate(
        f"""(points) => {{ {script}
          const all = Object.entries(elementaryFunctions({json.dumps(noise)}));
          const values = (f) => points.map((point) => f(...point.slice(0, f.length)));
          return Object.fromEntries(all.map(([name, f]) => [name, values(f)]));
        }}""",
        points.tolist(),
    )
    for name, function in functions.FUNCTIONS.items():
        rows = 3 if name == "noise" else None  # its key is from 0 to 1
        with np.errstate(all="ignore"):
            expected = function.value(*points[:rows].T[: function.slopes.__code__.co_argcount])
        np.testing.assert_allclose(found[name][:rows], expected, rtol=1e-13, err_msg=name)


def test_names_full_of_html_stay_text(visit):
    nasty = '</script><img src=x onerror=alert(1)><!-- "$body" %s \'{{x}}'

    class Named(cr.Layer):
        def forward(self, x, scope):
            w = scope.parameter("<img><!--", x.shape, 2.0)
            return scope.define("<b>", x.shape, lambda i: w[i] * x[i])

    Named.__name__ = nasty
    net = cr.Network([Named(), cr.Softmax()], 2)
    trace = net.trace([3, 1], 0, classes=[nasty, "<i>"], features=[nasty, "&amp;"], title=nasty)
    page = visit(trace.html())
    assert page.title() == page.text_content("h1") == nasty
    assert page.text_content(".fact.target b") == nasty
    assert page.locator(".contributions .label").all_text_contents() == [nasty, "&amp;"]
    assert "<img><!--1" in page.text_content(".sheet")
    page.evaluate(VISIT_EVERY_STOP)
    assert page.locator("img, .sheet b").count() == 0
    notebook = visit(f'<meta charset="utf-8">{trace._repr_html_()}').frame_locator("iframe")
    assert notebook.locator(".fact.target b").text_content() == nasty


def test_why_and_health_are_drawn_and_fit_a_phone(visit, trace):
    page = visit(trace.html(), width=360)
    assert page.locator("figcaption").all_text_contents() == ["input", "saliency", "Grad-CAM"]
    sizes = page.locator('[data-figure="health"] .number').all_text_contents()
    assert number(sizes[1]) == pytest.approx(trace.health()[0].sizes["K1"], rel=6e-3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_network_that_has_blown_up_still_draws(visit):
    net = cr.Network([cr.Dense(2), cr.Dense(1)], 2, dtype="float64")
    net.parameters.update({"W1": np.full((2, 2), 1e200), "W2": [[1e200, 1e200]]})
    page = visit(net.trace([1, 1], [0]).html())
    page.evaluate(VISIT_EVERY_STOP)
    assert page.text_content(".fact.loss b") == "∞"


def test_lenets_page_is_small(tmp_path):
    layers = [
        cr.Conv2D(6, 5, padding="same"),
        cr.ReLU(),
        cr.MaxPool2D(2),
        cr.Conv2D(16, 5),
        cr.ReLU(),
    ]
    layers += [cr.MaxPool2D(2), cr.Flatten(), cr.Dense(120), cr.ReLU(), cr.Dense(84), cr.ReLU()]
    net = cr.Network([*layers, cr.Dense(10), cr.Softmax()], (28, 28, 1))
    net.trace(np.random.default_rng(0).random((28, 28)), 3).save_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 3e6


def test_too_large_a_trace_gets_an_overview(visit, trace, monkeypatch):
    monkeypatch.setattr(pages, "MAX_NUMBERS", 100)
    monkeypatch.setattr(pages, "MAX_INLINE_NUMBERS", 100)
    page = visit(trace.html())
    assert page.locator("figcaption").all_text_contents() == ["input", "saliency", "Grad-CAM"]
    assert number(page.locator(".fact.loss b").text_content()) == as_shown(trace.loss)
    assert "K1" in page.locator('[data-figure="health"]').text_content()
    assert not page.locator(".explorer").count()
    assert trace._repr_html_() is None
