"""The page, used as a person would. It may log no error, and ask no other site for anything."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.pages import as_shown, chosen, number

import chainrule as cr

pytestmark = pytest.mark.sampled(every=4)

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

IRIS = Path(__file__).parents[1] / "data" / "iris.csv"
STEP = ".fact.step b"


@pytest.fixture
def open_tab(browser, server):
    context, trouble = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: trouble.append(error.error.stack))
    context.on("console", lambda said: "status of 400" in said.text or trouble.append(said.text))
    ours = server.address, "file:", "blob:"
    context.on("request", lambda sent: sent.url.startswith(ours) or trouble.append(sent.url))

    def opened(address=server.address):
        page = context.new_page()
        page.goto(address)
        page.wait_for_selector(STEP)
        return page

    yield opened
    context.close()
    assert trouble == []


def train_a_while(page):
    """Returns the step at which it is paused."""
    page.click("#play")
    expect(page.locator(STEP)).to_have_text(re.compile(r"\d{3}"))
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")
    return page.inner_text(STEP)


def download(page, button, folder):
    with page.expect_download() as started:
        page.click(button)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_layers_are_built_by_clicking_and_in_words(open_tab):
    page = open_tab()
    shapes = page.locator("#layers .shape")
    page.get_by_role("button", name="remove").nth(3).click()
    page.click("#add >> text=tanh")
    page.get_by_role("button", name="fewer units").nth(1).click()
    expect(shapes).to_have_text(["2", "16", "16", "7", "7", "1", "1"])
    expect(page.locator("#python")).to_contain_text("cr.Dense(7),\n    cr.Tanh(),")

    page.click("summary")
    page.fill("#words", "dense 3, <b>relu</b>")
    page.keyboard.press("Enter")
    wrong = page.locator("#layers li:has([aria-invalid=true])")
    expect(wrong).to_contain_text("there is no layer '<b>relu</b>'")
    expect(page.locator("#play")).to_be_disabled()
    wrong.locator("input").fill("relu")
    page.keyboard.press("Enter")
    page.fill("#lr", "0.25")
    page.keyboard.press("Enter")
    expect(page.locator("#python")).to_contain_text("cr.Adam(lr=0.25)")
    expect(shapes).to_have_text(["2", "3", "3", "1", "1"])
    expect(page.locator("#play")).to_be_enabled()


def test_an_earlier_moment_shows_the_numbers_of_its_saved_models_trace(open_tab, server, tmp_path):
    page = open_tab()
    page.keyboard.press(".")
    expect(page.locator(STEP)).to_have_text("1")
    train_a_while(page)
    page.locator("#moment").fill("1")
    expect(page.locator(STEP)).to_have_text("1")
    page.fill("#number", "12")
    expect(page.locator("#sample h2")).to_have_text("Sample 12, trained on")

    net, data = cr.load(download(page, "#save-model", tmp_path)), server.playground.problem.examples
    assert net.steps_trained == 1
    trace, held = net.trace(data.x[12], data.y[12]), data.held_out
    batch = data.training[np.linspace(0, len(data.training) - 1, 32).astype(int)]
    gradient = net.trace(data.x[batch], data.y[batch]).gradients["W1"]
    blue = trace.values["A3"].item()
    for selector, value, tolerance in [
        (".fact.val_loss b", net.trace(data.x[held], data.y[held]).loss, 5e-3),
        ("#answers .number >> nth=0", max(blue, 1 - blue), 2e-3),
        ("#gradients .key span >> nth=0", np.sqrt(np.mean(gradient**2)), 5e-2),
    ]:
        assert number(page.inner_text(selector).split()[-1]) == pytest.approx(value, rel=tolerance)

    page.click("#ask")
    explorer = page.frame_locator("#why iframe")
    explorer.get_by_role("button", name="Backward").click()
    expect(explorer.locator(".worked .element")).to_have_attribute("data-tensor", "∂L/∂Z1")
    _, at, value = chosen(explorer)
    assert value == as_shown(trace.gradients["Z1"][0, at[-1]])
    page.click("#why button")
    page.fill("#number", "14")
    page.click("#ask")
    expect(explorer.locator("h1")).to_have_text("Sample 14, held out")
    page.keyboard.press("Escape")
    page.click("#restart")
    expect(page.locator("#losses .key")).to_contain_text("the run before")


def test_two_tabs_a_reload_and_a_saved_page_that_outlives_the_server(open_tab, server, tmp_path):
    page = open_tab()
    step = train_a_while(page)
    other = open_tab()
    expect(other.locator(STEP)).to_have_text(step)
    other.click("#step")
    expect(page.locator(STEP)).to_have_text(step := f"{int(step.replace(',', '')) + 1:,}")
    other.close()
    page.reload()
    expect(page.locator(STEP)).to_have_text(step)
    facts, path = page.text_content("#facts"), download(page, "#save-page", tmp_path)

    server.end()
    expect(page.locator("#message")).to_contain_text("The server has gone")
    saved = open_tab(path.as_uri())
    saved.emulate_media(color_scheme="dark")
    assert saved.text_content("#facts") == facts
    saved.locator("#moment").press("Home")
    expect(saved.locator(STEP)).to_have_text("0")
    saved.click("#ask")
    worked = saved.frame_locator("#why iframe").locator(".worked .element")
    expect(worked).to_have_css("color", "rgb(233, 236, 242)")  # light on dark


def test_a_diverged_run_says_so_and_can_be_gone_back_in_and_mended(open_tab):
    page = open_tab()
    page.select_option("#experiment", "rate")
    expect(page.locator("#story")).to_contain_text("overshoots")
    page.select_option("#speed", "")
    expect(page.locator("#message")).to_contain_text("It diverged at step")
    expect(page.locator("#play")).to_be_disabled()
    page.locator("#moment").press("Home")
    expect(page.locator(STEP)).to_have_text("0")
    page.click("#story button")
    expect(page.locator("#message")).to_be_hidden()
    expect(page.locator(STEP)).to_have_text(re.compile(r"\d,\d{3}"))


def test_dots_a_row_and_an_image_of_ones_own(open_tab, server):
    page = open_tab()
    page.select_option("#data", "drawn")
    page.click("#pens >> text=blue")
    page.locator("#stage .surface").press("Enter")
    expect(page.locator("#number")).to_have_attribute("max", "2")
    dots = server.playground.problem.examples
    assert (dots.x[2].tolist(), dots.y[2]) == ([0, 0], 1)

    table = IRIS.read_bytes().replace(b"setosa", b"<img src=x>")
    page.set_input_files("#file", {"name": "iris.csv", "mimeType": "text/csv", "buffer": table})
    answers = page.locator("#answers .bars")
    expect(answers).to_contain_text("<img src=x>")
    before = answers.text_content()
    page.locator("#fields input").first.fill("9.5")
    expect(page.locator("#sample h2")).to_have_text("Your own")
    assert answers.text_content() != before

    page.select_option("#data", "fashion")
    page.click("#wipe")
    expect(page.locator("#sample h2")).to_have_text("Your drawing")
    before = answers.text_content()
    page.click("#sample .surface")
    expect(answers).not_to_have_text(before)
    drawing = server.playground.sample.x[..., 0]
    assert drawing[13:15, 13:15].min() > 200 and not drawing[:10].any()
