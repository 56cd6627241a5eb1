"""Training over MPI: two one-thread ranks against one, and what the sums over ranks cost."""

import argparse
import json
import math
import subprocess
import sys
import sysconfig
from pathlib import Path
from time import perf_counter

import numpy as np
from harness.cases import STANDARD
from harness.timing import duration, print_table, steps_for
from harness.with_chainrule import build

import chainrule as cr
from chainrule.training.distributed import Ranks, world

# For the projection: (seconds of latency, bytes a second).
LINKS = {"1 Gb/s": (50e-6, 1e9 / 8), "10 Gb/s": (20e-6, 10e9 / 8), "100 Gb/s": (2e-6, 100e9 / 8)}
WORTHWHILE = 1.25  # the least gain for which doubling the machines is said to pay
LEAST_SHARE = 8  # samples for a rank; fewer leave SIMD lanes idle


def on_each_rank(name, seconds):
    """Prints the quickest of many fits: seconds for a step, and what its sums came to."""
    case, sums, add_up = STANDARD[name], [], Ranks.add_up

    def timed_add_up(ranks, arrays):
        began = perf_counter()
        add_up(ranks, arrays)
        sums.append((perf_counter() - began, sum(array.nbytes for array in arrays)))

    Ranks.add_up = timed_add_up
    with world() as comm:
        net, results = build(case), []

        def fit(steps, epochs):
            (x, y), optimizer = case.data(steps * case.batch), cr.Adam(1e-4)
            sums.clear()
            comm.Barrier()
            began = perf_counter()
            net.fit(
                x, y, epochs=epochs, batch_size=case.batch, optimizer=optimizer, threads=1,
                progress=False, comm=comm,
            )  # fmt: skip
            return comm.bcast((perf_counter() - began) / steps / epochs)

        fit(2, 1)
        steps = steps_for(fit(2, 2), case)
        while sum(step for step, *_ in results) * steps * 5 < seconds:
            step = fit(steps, 5)
            times, sizes = np.reshape(sums, (-1, 2)).T
            # The rank that arrives last does not wait, so it sees the cost of the sum alone.
            summing = np.min(comm.allgather(times), axis=0).sum()
            results.append(
                (step, *(total / steps / 5 for total in (summing, sizes.sum(), len(sums))))
            )
        if not comm.Get_rank():
            print(json.dumps(min(results)))


def launch(ranks, name, seconds):
    mpiexec = Path(sysconfig.get_path("scripts")) / "mpiexec"
    command = [mpiexec, "-n", ranks, sys.executable, __file__, name, "--seconds", seconds, "--rank"]
    return json.loads(subprocess.check_output(list(map(str, command))))


def projected(alone, size, exchanges, batch, link):
    """The most ranks that pay and their speed-up, if all of a step's work is shared evenly.

    An allreduce by halving and doubling has 2·log₂(p) rounds, and moves 2(p − 1)/p of the bytes.
    """
    latency, bandwidth = link

    def step(p):
        return (
            alone / p + 2 * exchanges * math.log2(p) * latency + 2 * (p - 1) / p * size / bandwidth
        )

    ranks = 1
    while 2 * ranks * LEAST_SHARE <= batch and step(ranks) >= WORTHWHILE * step(2 * ranks):
        ranks *= 2
    return f"{ranks} ({alone / step(ranks):.1f}×)" if ranks > 1 else "1"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["tabular", "mlp", "lenet", "convnet", "vgg"])
    parser.add_argument("--seconds", type=float, default=2.0, help="for each job")
    parser.add_argument("--rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rank:
        on_each_rank(*options.names, options.seconds)
        return
    projections = []

    def row(name):
        (alone, *_), (both, summing, size, exchanges) = (
            launch(ranks, name, options.seconds) for ranks in (1, 2)
        )
        batch = STANDARD[name].batch
        cells = (projected(alone, size, exchanges, batch, link) for link in LINKS.values())
        projections.append([name, batch, *cells])
        return [
            name, duration(alone), duration(both), f"{alone / both:.2f}×", round(exchanges),
            f"{size / 1000:,.0f} kB", duration(summing),
        ]  # fmt: skip

    header = ["Network", "One rank", "Two ranks", "Speed-up", "Sums", "Their size", "Their time"]
    print_table(header, map(row, options.names))
    print("\nA projection: the most ranks that pay, and their speed-up\n")
    print_table(["Network", "Batch", *LINKS], projections)


if __name__ == "__main__":
    main()
