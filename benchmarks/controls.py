"""What each option of ``fit`` costs: the time of a fit with it, over the time of one without."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness.cases import STANDARD
from harness.timing import best_in_turn, print_table
from harness.with_chainrule import build

import chainrule as cr

STEPS = {"tabular": 3000, "mlp": 100, "lenet": 60}


def controls(case, x, y, folder):
    np.save(folder / f"{case.name}.npy", x)
    batches = [(x[n : n + case.batch], y[n : n + case.batch]) for n in range(0, len(x), case.batch)]
    return {
        "AdamW with OneCycle": {"optimizer": cr.AdamW(cr.OneCycle(1e-3))},
        "`clip_norm`": {"clip_norm": 1.0},
        "class and sample weights, smoothing": {
            "class_weight": "balanced",
            "sample_weight": np.ones(len(x)),
            "label_smoothing": 0.1,
        },
        "`augment`": {"augment": cr.Augment(True, 2)} if x.ndim == 4 else None,
        "`validation=0.1`, `early_stopping`": {"validation": 0.1, "early_stopping": 3},
        "`checkpoint`": {"checkpoint": folder / "run.safetensors"},
        "memory-mapped `x`": {"x": np.load(folder / f"{case.name}.npy", mmap_mode="r")},
        "a list of batches": {"x": batches, "y": None},
    }


def ratios(case, seconds):
    x, y = case.data(STEPS[case.name] * case.batch)
    plain = partial(build(case).fit, x=x, y=y, epochs=2, batch_size=case.batch, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        for name, options in controls(case, x, y, Path(folder)).items():
            times = options and best_in_turn([partial(plain, **options), plain], seconds)
            yield name, f"{times[0] / times[1]:.2f}" if times else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.8, help="for each figure")
    seconds = parser.parse_args().seconds
    columns = [dict(ratios(STANDARD[name], seconds)) for name in STEPS]
    print_table(["Option", *STEPS], ([name, *(c[name] for c in columns)] for name in columns[0]))
