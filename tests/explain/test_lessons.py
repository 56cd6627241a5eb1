import re

import numpy as np
import pytest
from support.pages import cells, chosen, click_cell, number

import chainrule as cr
from chainrule.explain import LESSONS, lesson_html

pytestmark = pytest.mark.sampled(every=4)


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
        assert verdict_on(question, given).startswith(verdict)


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


def verdict_on(question, given):
    question.locator("input").fill(str(given))
    question.locator("input").press("Enter")
    return question.locator("output").text_content()


def test_a_step_is_marked_by_its_own_length(visit):
    html = lesson_html("backprop", 15)
    _, gradient, _, after = answers(html)
    before, question = after + 0.5 * gradient, visit(html).locator('[data-figure="question"]').last
    assert abs(gradient) < 0.01 * abs(after)
    assert verdict_on(question, f"{after:.4g}") == "✓ Right."
    assert verdict_on(question, before) == "✗ Not yet."
    assert verdict_on(question, before - gradient) == "✗ Not yet."
    assert verdict_on(question, before + 0.5 * gradient) == "✗ Check the sign."
    question.locator("input").press("1")
    assert question.locator("output").text_content() == ""


def test_an_answer_may_be_written_in_any_usual_way(visit):
    html = re.sub(r'data-answer=".*?"', 'data-answer="-1250"', lesson_html("matrices"))
    question = visit(html).locator('[data-figure="question"]').first
    for given in ["-5000/4", "− 2500 / 2", "-1,250", "-1250,0", "-1.25e3", "−1.25 × 10^3"]:
        assert verdict_on(question, given) == "✓ Right.", given
    assert verdict_on(question, -1251) == "✗ Not yet."
    for given in ["1/0", "/4", "1/2/3", "x"]:
        assert verdict_on(question, given) == "Type a number.", given


def test_a_long_step_that_saturates_the_sigmoid_has_a_loss_near_0(visit):
    page = visit(lesson_html("cnn-backprop"))
    page.get_by_label("rate α").fill("20")
    page.get_by_label("rate α").blur()
    assert 0 <= number(page.text_content(".losses .after")) < 1e-9
    page.get_by_role("button", name="Take the step").click()
    assert not re.search("NaN|uphill", page.inner_text(".descent"))


def test_no_step_is_taken_without_a_rate_or_into_overflow(visit):
    page = visit(cr.Network([cr.Dense(1)], 1, "mse").trace([1.0], [5.0]).html())
    for rate, words in [("1e300", "overflow"), ("-1", "above 0"), ("", "above 0")]:
        page.get_by_label("rate α").fill(rate)
        assert words in page.inner_text(".losses")
        assert page.get_by_role("button", name="Take the step").is_disabled()


def train_at(page, rate):
    """The sentence that training ends with."""
    page.get_by_role("button", name="Start again").click()
    page.get_by_label("rate α").fill(str(rate))
    page.get_by_role("button", name="Train").click()
    return page.wait_for_selector(".learned, .stalled", timeout=60_000).text_content()


def steps_in(sentence):
    return int(re.search(r"learned, in ([\d,]+) steps", sentence)[1].replace(",", ""))


def test_a_small_rate_trains_to_the_end_and_the_count_then_stands(visit):
    page = visit(lesson_html("backprop"))
    assert steps_in(ending := train_at(page, 0.2)) > 20_000
    page.get_by_role("button", name="Take the step").click()
    assert page.text_content(".learned") == ending


def test_the_rates_that_the_text_suggests_do_what_it_says(visit):
    page = visit(lesson_html("backprop"))
    suggested = page.locator("p", has_text="overshoots").inner_text()
    assert re.search(r"(?s)α = 50 .*soonest.*α = 500 .*never learns", suggested)
    assert steps_in(train_at(page, 50)) < 200  # in NumPy it takes 115, and the usual rate 833
    assert "training has stopped" in train_at(page, 500)


def test_the_backward_figure_shows_true_values(visit):
    page = visit(lesson_html("backprop"))
    page.get_by_role("button", name="Backward").click()
    for name in ("∂L/∂X", "∂L/∂Z1", "∂L/∂A1", "∂L/∂Z2"):
        column = page.locator(f'#net .neurons[data-tensor="{name}"]')
        exact = [
            number(text.split(" = ")[1]) for text in column.locator("title").all_text_contents()
        ]
        assert 0 < max(map(abs, exact)) < 0.1
        assert cells(column) == pytest.approx(exact, rel=0.05)


def test_each_example_of_the_chain_rule_states_its_cost(visit):
    text = visit(lesson_html("chain-rule")).locator("main > .display").all_inner_texts()
    costs = [found for block in text for found in re.findall(r"C = ½[^C]*= ([\d.]+)$", block)]
    # The last is from the outputs on Hung-yi Lee's slides, which have two places.
    expected = [(1 - 4) ** 2 / 2, (4 - 2) ** 2 / 2, ((1 - 0.62) ** 2 + 0.83**2) / 2]
    assert list(map(float, costs)) == pytest.approx(expected, abs=0.005)


def test_a_click_changes_a_pixel_or_a_filter_entry(visit):
    figure = visit(lesson_html("convolution")).locator(".explorer").first
    feature_map = figure.locator('.plane[data-tensor="Z1"]')
    assert cells(feature_map) == [4, 3, 3, 3, 3, 2, 4, 2, 1]  # by scipy.signal.correlate2d
    click_cell(figure.locator('.plane[data-tensor="X"]'), 0, 1, 5, 5)
    assert cells(feature_map) == [5, 4, 3, 3, 3, 2, 4, 2, 1]
    click_cell(figure.locator('.plane[data-tensor="K1"]'), 1, 0, 3, 3)
    assert cells(feature_map) == [6, 5, 3, 4, 4, 2, 4, 3, 1]
    assert chosen(figure) == ("Z1", (0, 0, 0), 6)
    resets = figure.page.get_by_role("button", name="Undo my changes")
    assert resets.count() == figure.page.locator("[data-edit]").count()
    resets.first.click()
    assert cells(feature_map) == [4, 3, 3, 3, 3, 2, 4, 2, 1]


def shown_numbers(page):
    text = page.inner_text(".exercise .display").partition("target")
    given = re.sub(r"x\d", "x", text[0]) + text[2].partition("L")[0].partition("h")[0]
    return list(map(number, re.findall(r"−?[\d.]+", given)))


def slope(function, at):
    return (function(at + 1e-6) - function(at - 1e-6)) / 2e-6


def test_the_recurrent_exercise_can_be_solved_from_what_it_shows(visit):
    page = visit(html := lesson_html("recurrent", 4))
    *x, w, u, target = shown_numbers(page)

    def last(u=u, nudge=0):
        h = np.tanh(w * x[1] + u * np.tanh(w * x[0])) + nudge
        return np.tanh(w * x[2] + u * h)

    asked = page.locator('[data-figure="question"]').last.inner_text()
    factor, steps = map(float, re.search(r"u = ([\d.]+),.* in (\d+) steps", asked).groups())
    by_state = slope(lambda nudge: (target - last(nudge=nudge)) ** 2 / 2, 0)
    by_weight = slope(lambda u: (target - last(u)) ** 2 / 2, u)
    assert answers(html) == pytest.approx([last(), by_state, by_weight, factor**steps])


def test_the_attention_exercise_can_be_solved_from_what_it_shows(visit):
    html = lesson_html("attention", 4)
    q, keys, values, (target,) = np.split(shown_numbers(visit(html)), [2, 8, 11])
    scores = keys.reshape(3, 2) @ q / np.sqrt(2)

    def shares(first):
        return np.exp([first, *scores[1:]]) / np.exp([first, *scores[1:]]).sum()

    by_score = slope(lambda first: (target - shares(first) @ values) ** 2 / 2, scores[0])
    found = shares(scores[0])
    assert answers(html) == pytest.approx([scores[0], found[0], found @ values, by_score])


def test_the_knobs_make_the_gradient_vanish_and_explode_as_the_text_says(visit):
    page = visit(lesson_html("recurrent"))

    def reaching(figure, *settings):
        for knob, value in zip(page.locator(f"{figure} input").all(), settings, strict=True):
            knob.fill(str(value))
        first, *_, last = page.locator(f"{figure} .bars .number").all_text_contents()
        return number(first) / number(last)

    at_half, at_one, at_two = (reaching("#fading", u, 1) for u in (0.5, 1, 2))
    assert at_two < at_half < 0.5**11 < at_one / 100
    assert reaching("#fading", 2, 0) == pytest.approx(2048, rel=2e-3)
    assert reaching("#gate", 0) == pytest.approx(0.5**11, rel=1e-2)
    assert 0.9 < reaching("#gate", 5) < 1


def test_attention_follows_the_words_but_not_their_order_and_sharpens_in_training(visit):
    page = visit(lesson_html("attention"))

    def answer_after(*clicks):
        for word in clicks:
            page.locator(f'#edited .neurons[data-tensor="X"] [data-at="{word}"]').click()
        return cells(page.locator('#edited .neurons[data-tensor="Y2"]'))

    water, money = answer_after()
    assert water > 5 * money
    assert answer_after(1) == [money, water]
    assert answer_after(1, 1, 0) == [water, money]
    share = page.locator('#training [data-figure="sums"] .result')
    before = number(share.text_content())
    page.get_by_role("button", name="Train").click()
    page.wait_for_selector(".learned")
    assert number(share.text_content()) > before + 0.02


def test_a_colour_cell_lists_27_products(visit):
    figure = visit(lesson_html("convolution")).locator('[data-trace="colour"]')
    assert len(terms := figure.locator(".terms .term").all_text_contents()) == 27
    assert sum(map(number, terms)) == chosen(figure)[2]
