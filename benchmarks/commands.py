"""`chainrule train` as a whole process: its time, peak memory and score, from start to exit.

fashion FOLDER                 LeNet and the default network, against a PyTorch script
table FILE TARGET [FILE ...]   against a scikit-learn script, with every fifth row held out
rows [N ...]                   made-up tables of so many rows
images [N ...]                 made-up folders of so many JPEG files
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

SCRIPTS = Path(__file__).parent / "scripts"


def measure(*arguments, environment=None):
    """Seconds, peak megabytes, and the score that a new Python prints.

    A child's peak starts from its parent's size, so this process imports and holds nothing large.
    """
    clean = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    began = perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={"CHAINRULE_CACHE": ""} | clean | (environment or {}),  # each is a first run
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    seconds = perf_counter() - began
    if status:
        raise RuntimeError(f"{arguments} failed:\n{output[-2000:]}")
    scores = next((json.loads(line) for line in output.splitlines() if line[:1] == "{"), {})
    return seconds, usage.ru_maxrss / 1024, scores.get("accuracy", scores.get("r2"))


def train(data, *options):
    return measure("-m", "chainrule", "train", data, *options, "--json", "--out", "m.safetensors")


def predict(data):
    return measure("-m", "chainrule", "predict", "m.safetensors", data, "--out", "answers.csv")


def row(name, seconds, megabytes, score):
    score = "" if score is None else f"{score:.3f}"
    print(f"| {name} | {seconds:.2f} s | {megabytes:,.0f} MB | {score} |", flush=True)


def fashion(folder):
    row("chainrule, lenet for 10 epochs", *train(folder, "--layers", "lenet", "--epochs", 10))
    row("chainrule, no options", *train(folder))
    allocator = {"MALLOC_MMAP_THRESHOLD_": "4000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
    peer = measure(SCRIPTS / "torch_lenet.py", folder, environment=allocator)
    row("PyTorch, lenet for 10 epochs", *peer)


def table(*pairs):
    for path, target in zip(pairs[::2], pairs[1::2], strict=True):
        header, *lines = Path(path).read_text().splitlines(keepends=True)
        Path("test.csv").write_text(header + "".join(lines[4::5]))
        del lines[4::5]
        Path("train.csv").write_text(header + "".join(lines))
        peer = (
            SCRIPTS / "sklearn_table.py",
            "train.csv",
            "test.csv",
            target,
            max(",;", key=header.count),
        )
        runs = [
            (train("train.csv", "--test", "test.csv", "--target", target), measure(*peer))
            for _ in range(3)
        ]
        for name, results in zip(
            ("chainrule", "scikit-learn"), zip(*runs, strict=True), strict=True
        ):
            row(f"{name}, {Path(path).name}", *min(results))


def rows(*counts):
    for count in map(int, counts or (100_000, 1_000_000)):
        measure(SCRIPTS / "make_data.py", "table", count, "table.csv")
        row(f"train, {count:,} rows", *train("table.csv", "--target", "y"))
        row(f"predict, {count:,} rows", *predict("table.csv"))


def images(*counts):
    for count in map(int, counts or (6000, 60_000)):
        measure(SCRIPTS / "make_data.py", "images", count, f"images{count}")
        row(
            f"train for 1 epoch, {count:,} files",
            *train(f"images{count}", "--epochs", 1, "--layers", "cnn"),
        )
        row(f"predict, {count:,} files", *predict(f"images{count}"))


def main():
    jobs = {job.__name__: job for job in (fashion, table, rows, images)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("operands", nargs="*")
    options = parser.parse_args()
    operands = [os.path.abspath(one) if os.path.exists(one) else one for one in options.operands]
    print("| Run | Time | Peak memory | Score |\n| --- | --- | --- | --- |")
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        jobs[options.job](*operands)


if __name__ == "__main__":
    main()
