"""How long a page takes to write, to open and to answer, and how long the gradient check takes.

    python benchmarks/explain.py [NETWORK ...]

It needs playwright, and chromium on PATH.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from harness.cases import STANDARD
from harness.with_chainrule import build
from playwright.sync_api import sync_playwright

import chainrule as cr

# Each action is timed until the browser has painted its result.
TIMED = """async ([action, times]) => {
  const start = performance.now();
  for (let n = 0; n < times; n++) {
    document.querySelector(`[data-action="${action}"]`).click();
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    while (document.querySelector("[aria-busy=true]")) await painted();
    await painted();
  }
  return (performance.now() - start) / times / 1000;
}"""


def seconds(action, *arguments):
    start = perf_counter()
    action(*arguments)
    return perf_counter() - start


def measure(case, page, path):
    net, (x, y) = build(case), case.data(1)
    written = seconds(lambda: net.trace(x, y).save_html(path))
    opened = seconds(page.goto, path.as_uri())
    frame, step = page.evaluate(TIMED, ["step", 10]), page.evaluate(TIMED, ["descend", 1])
    checked = seconds(cr.check_gradients, net)
    times = " | ".join(f"{t:.2f} s" for t in (written, opened, frame, step, checked))
    return f"| {case.name} | {path.stat().st_size / 1e6:.1f} MB | {times} |"


def main():
    print("| Network | Page | Write | Open | One frame | Descent step | Gradient check |")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in sys.argv[1:] or ["tabular", "mlp", "lenet", "vgg"]:
            print(measure(STANDARD[name], page, Path(folder, f"{name}.html")), flush=True)


if __name__ == "__main__":
    main()
