"""How quickly the playground opens, answers an edit, draws and trains, as seen in a browser.

    python benchmarks/playground.py

It needs playwright, and chromium on PATH. No compiled code is kept from an earlier run.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from statistics import median
from time import perf_counter

from playwright.sync_api import sync_playwright

os.environ["CHAINRULE_CACHE"] = ""

from chainrule import Network
from chainrule.play.commands import UseData
from chainrule.play.design import optimizer_of
from chainrule.play.playground import Playground

EDITS = ["dense 6, tanh", "dense 8, relu, dense 4, relu", "dense 12, tanh, dense 12, tanh"]
SECONDS = 3  # for which a speed is measured

# Acts, and then notes each picture of a new run until `limit` or until the accuracy is reached.
WATCH = """([action, limit, accuracy]) => new Promise((done) => {
  const $ = (selector) => document.querySelector(selector);
  const read = (name) => parseFloat($(`.fact.${name} b`).textContent.replaceAll(",", ""));
  const [start, seen] = [performance.now(), []];
  let last = read("step"), fresh = last === 0;
  const observer = new MutationObserver(() => {
    const [step, time] = [read("step"), (performance.now() - start) / 1000];
    fresh ||= step < last;
    if (fresh && step && step !== last) seen.push([time, step, read("val_accuracy")]);
    last = step;
    if (!seen.length || (time < limit && seen.at(-1)[2] <= accuracy)) return;
    observer.disconnect();
    done(seen);
  });
  observer.observe($("#facts"), { childList: true });
  eval(action);
})"""
PLAY = '$("#play").click()'


def report(what, figure, aim):
    print(f"{what:64} {figure:>20}   aim: {aim}", flush=True)


@contextmanager
def opened(browser):
    page = browser.new_page(viewport={"width": 1366, "height": 768}, bypass_csp=True)
    began, words = perf_counter(), [sys.executable, "-m", "chainrule", "play", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            page.goto(server.stdout.readline().decode().strip())
            page.wait_for_selector(".fact.step")
            report("From the command to the drawn page", f"{perf_counter() - began:.2f} s", "2 s")
            yield page
        finally:
            page.close()
            server.terminate()


def pause_and_restart(page):
    page.click("#play")
    page.wait_for_selector("#play:text-is('Play')")
    page.click("#restart")
    page.wait_for_selector(".fact.step b:text-is('0')")


def fit_speed(data):
    """Steps a second of ``fit``, on the same network and samples, once it is compiled."""
    with Playground() as playground:
        playground.obey(UseData(data))
        examples, design = playground.problem.examples, playground.design
        net = Network.of(playground.moment.weights.copy())
    options = {"rows": examples.training, "optimizer": optimizer_of(design), "progress": False}
    epochs, seconds = 1, 0
    net.fit(examples.x, examples.y, batch_size=design.batch_size, **options)
    while seconds < SECONDS / 4:
        epochs, first, began = 3 * epochs, net.steps_trained, perf_counter()
        net.fit(examples.x, examples.y, epochs=epochs, batch_size=design.batch_size, **options)
        seconds = perf_counter() - began
    return (net.steps_trained - first) / seconds


def undrawn_speed(page):
    """All frames are made and sent, but a browser with no GPU does not take a core to draw them."""
    page.evaluate("document.body.hidden = true")
    seen = page.evaluate(WATCH, [PLAY, SECONDS / 2, 101])
    page.evaluate("document.body.hidden = false")
    pause_and_restart(page)
    return (seen[-1][1] - seen[0][1]) / (seen[-1][0] - seen[0][0])


def flat_out(page, data, accuracy, aim):
    seen = page.evaluate(WATCH, [PLAY, 12, accuracy])
    time, _, reached = seen[-1]
    what = f"{data}: from Play to over {accuracy}% on held-out samples"
    report(what, f"{time:.2f} s ({reached}%)", aim)
    pause_and_restart(page)
    seen = page.evaluate(WATCH, [PLAY, SECONDS, 101])
    pause_and_restart(page)
    seconds, steps = (seen[-1][n] - seen[0][n] for n in (0, 1))
    report(f"{data}: pictures a second, flat out", f"{(len(seen) - 1) / seconds:.1f}", "15")
    speeds, whole = {"": steps / seconds, ", with no drawing": undrawn_speed(page)}, fit_speed(data)
    for how, speed in speeds.items():
        report(f"{data}: share of fit's speed{how}", f"{speed / whole:.0%} ({speed:,.0f}/s)", "70%")


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with opened(browser) as page:
            seen = page.evaluate(WATCH, [PLAY, 2, 101])
            pictures = (len(seen) - 1) / (seen[-1][0] - seen[0][0])
            report("spirals: pictures a second, at the first speed", f"{pictures:.1f}", "15")
            pause_and_restart(page)
            page.select_option("#speed", "")
            flat_out(page, "spirals", 97, "about 1 s")

            page.evaluate(WATCH, [PLAY, 1, 101])
            times = []
            for words in EDITS:
                edit = f'$("#words").onchange({{target: {{value: "{words}"}}}})'
                times.append(page.evaluate(WATCH, [edit, 1.5, 101])[0][0])
            figure = f"{median(times):.2f} s, {max(times):.2f} s"
            report("From an edit to a picture of new steps: median, longest", figure, "0.5 s")
            pause_and_restart(page)

            began = perf_counter()
            page.select_option("#data", "fashion")
            page.wait_for_selector("#wipe")
            figure = f"{perf_counter() - began:.2f} s"
            report("fashion: from choosing it to its first picture", figure, "none")
            flat_out(page, "fashion", 85, "10 s")
        browser.close()


if __name__ == "__main__":
    main()
