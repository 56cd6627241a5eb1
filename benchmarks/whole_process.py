"""Starting up, sharing the cores, memory, and growth with the data: each in a new process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from harness.timing import duration, print_table

TRAIN = """
import json, resource, time
from harness import {module} as library
from harness.cases import STANDARD
epoch = library.trainer(STANDARD["{name}"], {steps}{options})
times = []
for _ in range({epochs}):
    began = time.perf_counter()
    epoch()
    times.append(time.perf_counter() - began)
print(json.dumps([min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
"""


def start(module, name, steps, epochs, options=""):
    command = [sys.executable, "-c", TRAIN.format(**locals())]
    return subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE)


def run(*job, copies=1):
    """Seconds for the whole process and for its quickest epoch, and its peak megabytes."""
    began = perf_counter()
    outputs = [process.communicate()[0] for process in [start(*job) for _ in range(copies)]]
    return perf_counter() - began, *json.loads(outputs[0])


def rows():
    ours = min(run("with_chainrule", "lenet", 1, 1)[0] for _ in range(3))
    # A fused optimizer and another memory format would only add to PyTorch's start.
    theirs = min(run("with_torch", "lenet", 1, 1, ", tuned=False")[0] for _ in range(3))
    yield (
        "New process to its end after one step, lenet",
        duration(ours),
        duration(theirs),
        ours / theirs,
    )

    ours = run("with_chainrule", "vgg", 5, 2)[2]
    theirs = min(run("with_torch", "vgg", 5, 2, f", channels_last={last}")[2] for last in (0, 1))
    yield "Peak memory, training vgg", f"{ours:.0f} MB", f"{theirs:.0f} MB", ours / theirs

    for name, steps, epochs in (("lenet", 500, 12), ("vgg", 20, 5)):
        job = "with_chainrule", name, steps, epochs
        together, apart = run(*job, copies=2)[0], run(*job)[0] + run(*job)[0]
        title = f"Two {name} trainings at once, against one after the other"
        yield title, duration(together), duration(apart), together / apart

    small, large = (run("with_chainrule", "lenet", steps, 3) for steps in (400, 4000))
    yield (
        "An epoch of 256,000 images, against 25,600",
        duration(large[1]),
        duration(small[1]),
        large[1] / small[1],
    )
    grown, data = large[2] - small[2], 3600 * 64 * (28 * 28 * 4 + 8) / 2**20
    yield (
        "The memory that this adds, against the data's",
        f"{grown:.0f} MB",
        f"{data:.0f} MB",
        grown / data,
    )


if __name__ == "__main__":
    print(f"On {len(os.sched_getaffinity(0))} cores\n")
    lines = ([*cells, f"{ratio:.2f}"] for *cells, ratio in rows())
    print_table(["Work", "chainrule", "Compared with", "Ratio"], lines)
