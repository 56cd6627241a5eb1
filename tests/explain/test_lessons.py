import re

import numpy as np
import pytest
from support.pages import cells, chosen, click_cell, number

from chainrule.explain import LESSONS, lesson_html


def answers(html):
    return [float(found) for found in re.findall(r'data-answer="(.*?)"', html)]


@pytest.mark.parametrize("name", LESSONS)
def test_the_seed_decides_the_exercise(name):
    first = lesson_html(name, 1)
    assert first == lesson_html(name, 1)
    assert answers(first) != answers(lesson_html(name, 2))


def test_an_unknown_lesson_lists_the_others():
    with pytest.raises(
        ValueError, match="chain-rule, backprop, matrices, convolution, cnn-backprop"
    ):
        lesson_html("chain rule")


@pytest.mark.parametrize("name", LESSONS)
def test_every_lesson_works_on_a_phone(visit, name):
    html = lesson_html(name, 3)
    page = visit(html, width=360)
    page.click("summary")
    assert not re.search(r"[${}«]|NaN|undefined", page.inner_text("main"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.evaluate(
        "document.querySelectorAll('[data-show], [data-action=step]').forEach((b) => b.click())"
    )
    question, answer = page.locator('[data-figure="question"]').last, answers(html)[-1]
    for given, verdict in [(f"{answer:.4g}", "✓"), (answer * 1.05, "✗"), ("", "Type")]:
        question.locator("input").fill(str(given))
        question.locator("input").press("Enter")
        assert question.locator("output").text_content().startswith(verdict)


def test_the_three_layer_example(visit):
    """Hung-yi Lee's slides give these activations, to two places."""
    page = visit(lesson_html("chain-rule"))
    for name, expected in {"A1": [0.98, 0.12], "A2": [0.86, 0.11]}.items():
        shown = cells(page.locator(f'#layers .neurons[data-tensor="{name}"]'))
        assert shown == pytest.approx(expected, abs=0.005)


def test_an_exercise_can_be_solved_from_what_it_shows(visit):
    html = lesson_html("backprop", 5)
    text = visit(html).inner_text(".exercise .display")
    x, t, w1, b1, w2, b2 = map(number, re.findall(r"= (−?[\d.]+)", text)[:6])
    a = 1 / (1 + np.exp(-(w1 * x + b1)))
    y = 1 / (1 + np.exp(-(w2 * a + b2)))
    blame = (y - t) * y * (1 - y)
    expected = [y, blame * a, blame * w2 * a * (1 - a) * x, w2 - 0.5 * blame * a]
    assert answers(html) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["backprop", "matrices"])
def test_training_ends_with_the_task_learned(visit, name):
    page = visit(lesson_html(name))
    page.get_by_role("button", name="Train").click()
    page.wait_for_selector(".learned")
    rows = np.reshape(page.locator(".outputs td").all_text_contents(), (4, 3))
    for _, target, output in rows:
        assert [round(number(n)) for n in output.split(",")] == list(map(int, target.split(",")))


def test_a_click_changes_a_pixel_or_a_filter_entry(visit):
    figure = visit(lesson_html("convolution")).locator(".explorer").first
    feature_map = figure.locator('.plane[data-tensor="Z1"]')
    assert cells(feature_map) == [4, 3, 3, 3, 3, 2, 4, 2, 1]  # by scipy.signal.correlate2d
    click_cell(figure.locator('.plane[data-tensor="X"]'), 0, 1, 5, 5)
    assert cells(feature_map) == [5, 4, 3, 3, 3, 2, 4, 2, 1]
    click_cell(figure.locator('.plane[data-tensor="K1"]'), 1, 0, 3, 3)
    assert cells(feature_map) == [6, 5, 3, 4, 4, 2, 4, 3, 1]
    assert chosen(figure) == ("Z1", (0, 0, 0), 6)


def test_a_colour_cell_lists_27_products(visit):
    figure = visit(lesson_html("convolution")).locator('[data-trace="colour"]')
    assert len(terms := figure.locator(".terms .term").all_text_contents()) == 27
    assert sum(map(number, terms)) == chosen(figure)[2]
