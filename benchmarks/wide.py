"""Networks drawn at random, against the fastest tuned peer, worst first."""

import argparse
import sys
from statistics import geometric_mean

from harness.cases import outline, random_case
from harness.contest import contest
from harness.timing import duration, print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each contender")
    parser.add_argument("--compile", action="store_true", help="try torch.compile too (slow)")
    options = parser.parse_args()
    results = []
    for number in range(options.count):
        case = random_case(options.seed, number)
        results.append((case, contest(case, options.seconds, options.compile)))
        print(f"{case.name} {outline(case)}: {results[-1][1]}", file=sys.stderr)
    results.sort(key=lambda pair: pair[1].ratio)
    rows = (
        [outline(case), duration(r.step), r.fastest, f"{r.ratio:.1f}×", f"{r.share_of_peak:.0%}"]
        for case, r in results
    )
    print_table(["Network", "Step", "Fastest peer", "Ratio", "Of peak"], rows)
    good = sum(r.ratio >= 2 or r.share_of_peak >= 0.7 for _, r in results)
    print(f"\nGeometric mean {geometric_mean(r.ratio for _, r in results):.2f}×;", end=" ")
    print(f"{good} of {len(results)} at 2× or at 70% of peak.")


if __name__ == "__main__":
    main()
