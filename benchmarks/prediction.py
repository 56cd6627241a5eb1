"""``predict`` against ONNX Runtime, on the same network."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.cases import STANDARD
from harness.timing import duration, in_process, print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STANDARD))
    parser.add_argument("--samples", type=int, nargs="+", default=[1, 1024])
    parser.add_argument("--seconds", type=float, default=0.5, help="for each contender")
    options = parser.parse_args()

    def row(name):
        with TemporaryDirectory() as folder:
            job = STANDARD[name], str(Path(folder, "net.onnx")), options.samples, options.seconds
            times = [
                in_process(f"with_{who}", "predict", *job) for who in ("chainrule", "onnxruntime")
            ]
        pairs = zip(*times, strict=True)
        return [name, *(f"{duration(a)} against {duration(b)}: {b / a:.1f}×" for a, b in pairs)]

    header = ["Network", *(f"{size:,} sample{'s' * (size > 1)}" for size in options.samples)]
    print_table(header, map(row, options.names))


if __name__ == "__main__":
    main()
