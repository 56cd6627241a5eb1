"""Timing on a noisy machine, and running each contender in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from time import perf_counter
from timeit import timeit

from .cases import Case

ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "4000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


def best_seconds(call, seconds, least=3):
    """The quickest of many calls, after one to warm up: noise only ever adds time."""
    call()
    times, end = [], perf_counter() + seconds
    while len(times) < least or perf_counter() < end:
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return min(times)


def call_seconds(call, seconds):
    """Like ``best_seconds``, for calls that may be too short to time one by one."""
    count = max(1, int(5e-3 / best_seconds(call, 0)))
    return best_seconds(lambda: timeit(call, number=count), seconds) / count


def best_in_turn(calls, seconds):
    """The quickest time of each. They take turns, so that a slow spell hits them all."""
    rounds, end = [], None
    while len(rounds) < 3 or perf_counter() < end:
        rounds.append([best_seconds(call, 0, least=1) for call in calls])
        end = end or perf_counter() + seconds  # the first round also compiles
    return list(map(min, zip(*rounds, strict=True)))


def steps_for(step_seconds, case):
    """Steps in an epoch: about a tenth of a second's worth, in at most 200 MB of samples."""
    sample_bytes = case.data(1)[0].nbytes
    return max(2, min(int(0.1 / step_seconds), int(2e8 / sample_bytes / case.batch), 100_000))


def in_process(module, function, case, *arguments, environment=None):
    """``harness.module.function(case, *arguments)`` in a new Python, so peers never share one."""
    request = json.dumps([module, function, asdict(case), arguments])
    clean = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    done = subprocess.run(
        [sys.executable, "-m", "harness.timing", request],
        cwd=Path(__file__).parents[1],
        env=clean | (environment or {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{module}.{function} failed on {case}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}"
    raise AssertionError


def print_table(header, rows):
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    from importlib import import_module

    module, function, fields, arguments = json.loads(sys.argv[1])
    case = Case(**fields | {"shape": tuple(fields["shape"])})
    print(json.dumps(getattr(import_module(f"harness.{module}"), function)(case, *arguments)))
