"""MLPClassifier against scikit-learn's: single fits, and a search of 200 small ones."""

import argparse
import multiprocessing
import os
import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from time import perf_counter

import numpy as np
from harness.timing import duration, print_table
from scipy import sparse
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import scale

from chainrule.data import read_parts

LIBRARIES = ("chainrule.sklearn", "sklearn.neural_network")
TABULAR = {"hidden_layer_sizes": (64, 64), "batch_size": 32}
FITS = {
    "tabular": [
        ("iris", {}),
        ("cancer", {}),
        ("cancer", TABULAR),
        ("digits", {"max_iter": 50}),
        ("5,000 × 30", {"max_iter": 50}),
        ("5,000 × 30", TABULAR | {"max_iter": 20}),
    ],
    "fashion": [
        ("Fashion-MNIST", {"max_iter": 2}),
        ("Fashion-MNIST", {"hidden_layer_sizes": (256, 128), "batch_size": 128, "max_iter": 2}),
    ],
    "others": [
        ("digits", {"solver": "lbfgs", "max_iter": 50}),
        ("digits", {"early_stopping": True}),
        ("sparse 4,000 × 20,000", {"max_iter": 2}),
    ],
}
GRID = {
    "hidden_layer_sizes": [(16,), (32,), (64,), (32, 32)],
    "alpha": [1e-4, 1e-3, 1e-2, 1e-1, 1],
    "learning_rate_init": [1e-3, 3e-3],
}
SEARCHES = [("wine", {}), ("cancer", {}), ("wine", {"batch_size": 32})]


def load(name, fashion):
    """Inputs to train on and to test on, then their labels."""
    if name == "Fashion-MNIST":
        train, test = (read_parts(fashion)[part]() for part in ("train", "test"))
        return train.x.reshape(-1, 784) / 255, test.x.reshape(-1, 784) / 255, train.y, test.y
    if name.startswith("sparse"):
        x = sparse.random_array((5000, 20_000), density=0.004, format="csr", rng=0)
        y = (x @ np.random.default_rng(0).normal(size=(20_000, 4))).argmax(axis=1)
    elif name == "5,000 × 30":
        x, y = datasets.make_classification(6250, 30, n_informative=15, random_state=0)
    else:
        x, y = getattr(datasets, "load_" + name.replace("cancer", "breast_cancer"))(return_X_y=True)
        x = scale(x)
    return train_test_split(x, y, test_size=0.2, random_state=0)


def fit(library, name, options, dtype, fashion):
    """Seconds for the first fit and for a later one, and the accuracy."""
    x, x_test, y, y_test = load(name, fashion)
    model, x = import_module(library).MLPClassifier(random_state=0, **options), x.astype(dtype)
    times, end = [], perf_counter() + 1
    while len(times) < 1 + (library == LIBRARIES[0]) or perf_counter() < end:
        began = perf_counter()
        model.fit(x, y)
        times.append(perf_counter() - began)
    return times[0], min(times), model.score(x_test.astype(dtype), y_test)


def search(library, name, options, repeats):
    """Seconds for the first search, its best score, and the peak memory in MB after each."""
    x, _, y, _ = load(name, None)
    model, found = import_module(library).MLPClassifier(random_state=0, **options), []
    for _ in range(repeats):
        began = perf_counter()
        score = GridSearchCV(model, GRID, cv=5, refit=False).fit(x, y).best_score_
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        found.append((perf_counter() - began, score, peak))
    return *found[0][:2], [peak for *_, peak in found]


def apart(function, *arguments):
    """In a new process, so that nothing has been compiled and no other library's threads spin."""
    quiet = partial(warnings.simplefilter, "ignore")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), quiet) as pool:
        return pool.submit(function, *arguments).result()


def written(options):
    return ", ".join(f"{name}={value!r}" for name, value in options.items()) or "the defaults"


def fit_row(name, options, dtype, fashion):
    (first, ours, score), (_, theirs, their_score) = (
        apart(fit, library, name, options, dtype, fashion) for library in LIBRARIES
    )
    return [
        name, written(options), dtype, duration(ours), duration(theirs), f"{theirs / ours:.1f}×",
        duration(first), f"{score:.3f}, {their_score:.3f}",
    ]  # fmt: skip


def search_row(name, options):
    ours, score, peaks = apart(search, LIBRARIES[0], name, options, 3)
    theirs, their_score, _ = apart(search, LIBRARIES[1], name, options, 1)
    return [
        name, written(options), duration(ours), duration(theirs), f"{theirs / ours:.1f}×",
        f"{score:.3f}, {their_score:.3f}", ", ".join(map(str, peaks)),
    ]  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*FITS, "search"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--fashion", default="/usr/share/datasets/fashion-mnist")
    arguments = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    both = ["chainrule", "scikit-learn", "Ratio"]
    if fits := [case for part in arguments.parts for case in FITS.get(part, [])]:
        rows = (fit_row(*case, t, arguments.fashion) for case in fits for t in arguments.dtypes)
        print_table(["Data", "Options", "Type", *both, "First fit", "Accuracies"], rows)
    if "search" in arguments.parts:
        header = ["Data", "Options", *both, "Best scores", "MB after 200, 400, 600 fits"]
        print()
        print_table(header, (search_row(*case) for case in SEARCHES))


if __name__ == "__main__":
    main()
