"""Random chains and graphs: ONNX Runtime on the exported file, and that file imported."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.networks import random_case
from support.onnx_graphs import random_graph, run, run_all
from support.truth import relative_error

import chainrule as cr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="of chains of layers")
    parser.add_argument("--graphs", type=int, default=20, help="with sequences and branches")
    parser.add_argument("--seed", type=int, default=1000, help="of the first network")
    options = parser.parse_args()
    runtime, back = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.count):
            case = random_case(seed)
            case.net.to_onnx(path := Path(folder, "net.onnx"))
            ours = case.net.predict(case.x)
            runtime.append(relative_error(run(path, case.x), ours))
            back.append(relative_error(cr.from_onnx(path).predict(case.x), ours))
        for seed in range(options.seed, options.seed + options.graphs):
            net, x = random_graph(seed)
            net.to_onnx(path := Path(folder, "net.onnx"))
            ours = net.predict(x)
            runtime.append(max(map(relative_error, run_all(path, x), ours)))
            back.append(max(map(relative_error, cr.from_onnx(path).predict(x), ours)))
    print(f"Largest difference from predict, over its largest output, in {len(back)} networks:")
    for name, errors in (("ONNX Runtime", runtime), ("Imported again", back)):
        print(f"{name}: {max(errors):.1e} ({errors.count(0)} identical)")


if __name__ == "__main__":
    main()
