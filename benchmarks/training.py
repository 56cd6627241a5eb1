"""A training step of the seven standard networks, against the fastest tuned peer."""

import argparse

from harness.cases import STANDARD
from harness.contest import contest, machine_peak
from harness.timing import duration, in_process, print_table


def chart(ratios, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 2.9), layout="tight")
    bars = axes.barh(list(ratios), list(ratios.values()), color="#0072b2")
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="#555555", linestyle=":")
    axes.set_xlabel("training speed, as a multiple of the fastest tuned peer's")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STANDARD))
    parser.add_argument("--seconds", type=float, default=1.0, help="for each contender")
    parser.add_argument("--quick", action="store_true", help="leave out torch.compile")
    parser.add_argument("--chart", help="a picture to write")
    options = parser.parse_args()
    ratios = {}

    def row(name):
        result = contest(STANDARD[name], options.seconds, not options.quick)
        untuned = in_process("with_torch", "train_untuned", STANDARD[name], options.seconds)
        result.peers["PyTorch, untuned"] = untuned
        ratios[name] = result.ratio
        peer = f"{duration(result.peers[result.fastest])} ({result.fastest})"
        return [
            name, duration(result.step), peer, f"{result.ratio:.1f}×", duration(untuned),
            f"{result.share_of_peak:.0%}", f"{result.compile:.2f} s",
        ]  # fmt: skip

    print(f"Measured peak: {machine_peak('float32') / 1e9:.0f} GFLOP/s\n")
    header = [
        "Network",
        "chainrule",
        "Fastest peer",
        "Ratio",
        "PyTorch untuned",
        "Of peak",
        "Compiling",
    ]
    print_table(header, map(row, options.names))
    if options.chart:
        chart(ratios, options.chart)


if __name__ == "__main__":
    main()
