"""The parts of the report that a paper needs: folds, curves and partial dependence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ...data.encoding.columns import Column, Date, Number
from ...data.encoding.table_inputs import TableInputs
from ...data.encoding.targets import Classes, Quantities
from ...data.tables.units import CLOCKS
from ..analysis.dependence import partial_dependence
from ..analysis.findings import Findings, Predictor
from ..metrics import curves
from ..metrics.scores import Evaluation, accuracy_interval, auc
from . import charts
from .markup import Markup, figure, section, table, tag
from .sections import MOST_ROWS, amount

MOST_SERIES, MOST_PANELS = 6, 6
_BY_FOLD = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced", "auc": "AUC",
    "average_precision": "average precision", "brier": "Brier", "r2": "R²", "rmse": "RMSE",
    "mae": "mean error",
}  # fmt: skip


def folds(findings: Findings) -> Markup | None:
    each, spread = findings.fold_scores, findings.origin
    if not (names := [name for name in _BY_FOLD if f"{name}_std" in spread]):
        return None

    def row(
        title: object, samples: str, scores: dict[str, float], suffix: str = ""
    ) -> list[object]:
        found = ((name, scores.get(name + suffix)) for name in names)
        return [title, samples, *(_score(name, value) for name, value in found)]

    rows = [row(n, f"{fold['samples']:,}", fold) for n, fold in enumerate(each[:MOST_ROWS], 1)]
    rows += [row("mean", "", spread, "_mean"), row("standard deviation", "", spread, "_std")]
    lead = "Each fold is scored by a model whose encoding, options and weights come from the rest."
    return section("Folds", lead, table(["fold", "samples", *map(_BY_FOLD.get, names)], rows))


def _score(name: str, value: float | None) -> str:
    if value is None:
        return "–"
    return amount(value, 4) if name in ("rmse", "mae") else f"{value:z.3f}"


def _legend(names: Iterable[str]) -> list[Markup]:
    return [tag("span", name, class_=f"key series{n}") for n, name in enumerate(names)]


def probabilities(evaluation: Evaluation) -> Markup | None:
    target, scores = evaluation.target, evaluation.scores()
    if not isinstance(target, Classes) or "auc" not in scores:
        return None
    cases = {
        target.labels[n]: (evaluation.answers[:, n], evaluation.truth == n)
        for n in evaluation.sought()
    }
    lead = "Each class against the rest, at every threshold."
    if len(cases) > MOST_SERIES:
        weakest = sorted(cases, key=lambda label: auc(*cases[label]))[:MOST_SERIES]
        cases = {label: cases[label] for label in weakest}
        lead += f" The {MOST_SERIES} weakest are shown."
    rocs, steps = [curves.roc(*case) for case in cases.values()], []
    for precision, recall in (curves.precision_recall(*case) for case in cases.values()):
        steps.append((np.r_[0, recall].repeat(2)[1:-1], precision.repeat(2)))
    (_, positive), *others = cases.values()
    chance = None if others else (float(positive.mean()),) * 2

    said, found, counts = curves.calibration(*evaluation.claims())
    ends = [accuracy_interval(*pair) for pair in zip(found, counts, strict=True)]
    of = target.labels[target.rare] if target.size == 2 else "the likeliest class"
    panels = (
        figure(
            charts.shares(rocs, "false positive rate", "true positive rate", (0, 1)),
            tag("b", "ROC curve, with AUC"),
            *_legend(f"{label} {auc(*case):.3f}" for label, case in cases.items()),
        ),
        figure(
            charts.shares(steps, "recall", "precision", chance),
            tag("b", "Precision-recall curve, with average precision"),
            *_legend(f"{k} {curves.average_precision(*case):.3f}" for k, case in cases.items()),
        ),
        figure(
            charts.reliability(said, found, ends, f"probability of {charts.short(of, 30)}"),
            tag("b", "Calibration, with 95% intervals"),
            f"Calibration error {scores['calibration_error']:.3f}, Brier score "
            f"{scores['brier']:.3f}. True probabilities lie on the line.",
        ),
    )
    return section("The probabilities", lead, tag("div", *panels, class_="pair"))


def dependence(model: Predictor, evaluation: Evaluation, important: Sequence[str]) -> Markup | None:
    inputs, target = model.inputs, model.target
    if not (isinstance(inputs, TableInputs) and isinstance(target, Classes | Quantities)):
        return None
    # Each column gets a chart for each of these: its title, and the outputs that it draws.
    if isinstance(target, Classes):
        drawn = [target.rare] if target.size == 2 else evaluation.sought()[:MOST_SERIES]
        views, legend = {"probability": drawn}, _legend(target.labels[n] for n in drawn)
    else:
        views, legend = {name: [n] for n, name in enumerate(target.columns[:MOST_PANELS])}, []
    columns, blocks = {column.name: column for column in inputs.columns}, inputs.blocks()
    found = {
        name: one
        for name in important[: MOST_PANELS // len(views)]
        if (
            one := partial_dependence(
                model, evaluation.x, evaluation.rows, columns[name], blocks[name]
            )
        )
    }
    if not found:
        return None
    every, panels = np.concatenate([one.answers for one in found.values()]), []
    for name, one in found.items():
        for title, outputs in views.items():
            names = _with_unit(columns[name]), title
            chart = charts.lines(one.values, one.answers[:, outputs], every[:, outputs], *names)
            panels.append(figure(chart, *legend))
    lead = (
        "The mean prediction when one column is set to each value, and all others stay (partial "
        "dependence). It shows what the model does, not what causes what."
    )
    return section("How the prediction changes", lead, tag("div", *panels, class_="pair"))


def _with_unit(column: Column) -> str:
    unit = column.spelling.unit if isinstance(column, Number) else ""
    unit = "year" if isinstance(column, Date) else "seconds" if unit in CLOCKS else unit
    return charts.short(column.name, 40) + f" ({unit})" * bool(unit)
