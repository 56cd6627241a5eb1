"""The default for tables against gradient-boosted trees, each at its defaults.

    pip install catboost lightgbm pandas
    python benchmarks/tables.py FOLDER [--learners chainrule catboost lightgbm] [--only NAME ...]

Each CSV file in the folder is a table whose last column is the target: classes if it holds text,
and otherwise a quantity. Every fifth row is held out. The error is the root mean square of
prediction less truth, for classes of the probabilities less the one-hot truth. The time is CPU
seconds on all threads, to fit and predict. Set CHAINRULE_CACHE to nothing to count compiling too.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd


def chainrule(x, y, new, classifies):
    from chainrule.sklearn import TableClassifier, TableRegressor

    return answers((TableClassifier if classifies else TableRegressor)().fit(x, y), new, classifies)


def catboost(x, y, new, classifies):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if classifies else CatBoostRegressor
    model = kind(
        cat_features=list(x.select_dtypes("category")), verbose=0, allow_writing_files=False
    )
    return answers(model.fit(x, y), new, classifies)


def lightgbm(x, y, new, classifies):
    from lightgbm import LGBMClassifier, LGBMRegressor

    model = (LGBMClassifier if classifies else LGBMRegressor)(verbose=-1)
    return answers(model.fit(x, y), new, classifies)


LEARNERS = {learner.__name__: learner for learner in (chainrule, catboost, lightgbm)}


def answers(model, new, classifies):
    """A column for each class, by its label, or one for the quantity."""
    if classifies:
        return pd.DataFrame(model.predict_proba(new), columns=model.classes_)
    return pd.DataFrame({0: model.predict(new)})


def score(learner, table):
    x, y = table.iloc[:, :-1].copy(), table.iloc[:, -1].to_numpy()
    held, classifies = np.arange(len(table)) % 5 == 4, y.dtype.kind not in "if"
    if learner != "chainrule":  # the trees want text as categories, with no cell missing
        for name in x.select_dtypes(exclude="number"):
            x[name] = x[name].fillna("missing").astype("category")
    began = time.process_time()
    got = LEARNERS[learner](x[~held], y[~held], x[held], classifies)
    seconds = time.process_time() - began
    truth = pd.get_dummies(y[held], dtype=float) if classifies else pd.DataFrame({0: y[held]})
    return np.sqrt(np.square(got.sub(truth, fill_value=0)).to_numpy().sum() / held.sum()), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    rows = []
    for path in sorted([*arguments.folder.glob("*.csv"), *arguments.folder.glob("*.csv.gz")]):
        name = path.name.split(".")[0]
        for learner in arguments.learners if name in (arguments.only or [name]) else ():
            error, seconds = score(learner, pd.read_csv(path))
            rows.append({"table": name, "learner": learner, "error": error, "seconds": seconds})
            print(f"{name:16} {learner:10} {error:10.5g} {seconds:6.1f} s", flush=True)
    if not rows:
        parser.error(f"there is no such table in {arguments.folder}")
    results = pd.DataFrame(rows).pivot(index="table", columns="learner")
    reference = "catboost" if "catboost" in arguments.learners else arguments.learners[0]
    ratios = results["error"].div(results["error"][reference], axis=0)
    summary = {
        "geometric mean": np.exp(np.log(ratios).mean()),
        "worst": ratios.max(),
        "tables won": (ratios < 1).sum(),
        "CPU seconds": results["seconds"].sum(),
    }
    print(f"\nError against {reference}:")
    print(pd.concat([ratios, pd.DataFrame(summary).T]).round(3).to_string())


if __name__ == "__main__":
    main()
