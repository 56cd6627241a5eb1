"""The parts of the report."""

from __future__ import annotations

import os

import numpy as np

from ...arrays import Array
from ...data.encoding.table_inputs import takes_images
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, Quantities
from ...data.wording import listed
from ..analysis.findings import Predictor
from ..analysis.importance import grad_cams, occlusion_map, suits_grad_cam
from ..metrics.scores import Evaluation
from ..photos import SMALL, photo, stretched
from ..splits.part import Part
from . import charts
from .markup import Markup, figure, scrolling, section, table, tag

LARGEST_MATRIX = 30
MOST_ROWS = 100
WORST, MOST_BARS = 12, 20
PHOTO_SIDE = 640  # pixels
_IMPORTANCE = "Feature importance: what the model relies on"
MOST_TARGETS = 4
HEAT = np.array([0.9, 0.37, 0.0])


def learning(model: Predictor) -> Markup | None:
    history, panels = model.record.history(), []
    for name in ("loss", "accuracy"):
        keys = {"training": name, "validation": f"val_{name}"}
        if series := {label: history[key] for label, key in keys.items() if history.get(key)}:
            legend = (tag("span", label, class_=f"key {label}") for label in series)
            scaled = " (of the standardised target)" * isinstance(model.target, Quantities)
            panels.append(figure(charts.curves(name + scaled, series, history.best_epoch), *legend))
    lead = "A validation loss that rises while the training loss falls is a sign of overfitting."
    if model.record.rehearsed:
        lead += " These curves are of one fold of the cross-validation."
    elif history.best_epoch:
        lead += f" The weights of epoch {history.best_epoch} were kept."
    elif "val_loss" not in history:
        lead = "All training samples were trained on, so there is no validation curve."
    return section("Learning", lead, tag("div", *panels, class_="pair")) if panels else None


def confusion(evaluation: Evaluation) -> Markup:
    labels, known = evaluation.named[0], evaluation.answers.shape[1]
    pairs, (samples, _, hits) = evaluation.confusions(), evaluation.by_class()
    if len(labels) > LARGEST_MATRIX:
        rows = ((labels[a], labels[b], n) for (a, b), n in pairs.most_common(MOST_BARS))
        return section(
            "Confusions", "The commonest.", table(["true", "predicted", "samples"], rows)
        )

    def cell(true: int, said: int) -> Markup:
        count = hits[true] if true == said else pairs[true, said]
        share, kind = count / max(1, samples[true]), "right" if true == said else "wrong"
        style = f"--share: {0.12 + 0.5 * share**0.5:.2f}" if count else None
        return tag("td", f"{count:,}" if count else "·", class_=kind, style=style)

    places = range(known)
    upright = "upright" if max(map(len, labels)) > 3 and len(labels) > 3 else None
    names = (tag("th", tag("span", label, class_=upright), scope="col") for label in labels[:known])
    body = (
        tag("tr", tag("th", labels[true], scope="row"), *(cell(true, said) for said in places))
        for true in range(len(labels))
    )
    matrix = tag("table", tag("tr", tag("td"), *names), *body, class_="matrix")
    lead = "A row for each true class, and a column for each predicted one."
    if len(labels) > known:
        lead += f" The model has no class {listed(labels[known:])}, so never predicts it."
    return section("Confusion matrix", lead, scrolling(matrix))


def by_class(evaluation: Evaluation) -> Markup:
    labels, (samples, said, hits) = evaluation.named[0], evaluation.by_class()

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else "–"

    places = np.arange(len(labels))
    lead = "Recall: how many of a class were found. Precision: how often that answer was right."
    if len(labels) > MOST_ROWS:
        recall = np.where(samples > 0, hits / np.maximum(samples, 1), 2)
        places, lead = np.argsort(recall)[:MOST_ROWS], f"{lead} The {MOST_ROWS} weakest are shown."
    rows = (
        (labels[n], f"{samples[n]:,}", share(hits[n], samples[n]), share(hits[n], said[n]),
         share(2 * hits[n], samples[n] + said[n]))
        for n in places
    )  # fmt: skip
    return section("By class", lead, table(["class", "samples", "recall", "precision", "F1"], rows))


def residuals(evaluation: Evaluation) -> Markup:
    """Columns of a table may differ in their units, so each gets charts of its own."""
    names, truth, answers = evaluation.target.columns, evaluation.truth, evaluation.answers
    cases = {"": (truth.ravel(), answers.ravel())}
    if len(names) > 1:
        cases = {
            f"{name}: R² {r2:z.3f}. ": (truth[:, n], answers[:, n])
            for n, (name, r2) in enumerate(zip(names[:MOST_TARGETS], evaluation.r2(), strict=False))
        }
    panels: list[Markup] = []
    for which, (true, said) in cases.items():
        fit = charts.scatter(true, said, "true", "predicted", 1)
        left = charts.scatter(said, true - said, "predicted", "true − predicted", 0)
        panels += figure(fit, which, "Perfect answers lie on the line."), figure(left, "Residuals.")
    lead = "A curve or a funnel in the residuals shows where the model is systematically off."
    return section("Errors", lead, tag("div", *panels, class_="pair"))


def mistakes(model: Predictor, part: Part, evaluation: Evaluation) -> Markup:
    order, target = np.argsort(-evaluation.errors, kind="stable"), model.target
    if isinstance(target, Classes):
        order = order[(evaluation.truth != evaluation.predicted)[order]]
    elif isinstance(target, Tags):
        order = order[(evaluation.truth != target.decide(evaluation.answers)).any(axis=1)[order]]

    def told(n: int) -> tuple[str, str, str]:
        row = evaluation.rows[n]
        name = f"row {row + 1}" if model.inputs.features() else ""
        name = part.files[row] if part.files else name
        name = f"{name} (sample {row})" if name else f"sample {row}"
        if isinstance(target, Classes):
            (labels, truth), said = evaluation.named, evaluation.predicted[n]
            sure = f"{target.labels[said]} ({evaluation.answers[n, said]:.0%})"
            return name, labels[truth[n]], sure
        if isinstance(target, Tags):
            true_tags, said_tags = evaluation.truth[n], target.decide(evaluation.answers[n])
            return name, target.told(true_tags), target.told(said_tags)
        true_text, said_text = (
            ", ".join(f"{value:,.6g}" for value in values[n, :4])
            for values in (evaluation.truth, evaluation.answers)
        )
        return name, true_text, said_text

    if not len(order):
        return section("The worst mistakes", "There were none.")
    lead = "Wrong labels often show up here. chainrule explain takes a sample's number."
    if not has_images(model):
        return section(
            "The worst mistakes", lead, table(["", "true", "predicted"], map(told, order[:WORST]))
        )
    images, figures = _shown(evaluation.x[evaluation.rows[order[:WORST]]]), []
    for image, (name, true, said) in zip(images, map(told, order[:WORST]), strict=True):
        lines = tag("b", f"true: {true}"), tag("span", f"said: {said}"), tag("small", name)
        figures.append(figure(charts.picture(image, name), *lines))
    return section("The worst mistakes", lead, tag("div", *figures, class_="gallery"))


def heat_maps(model: Predictor, part: Part, evaluation: Evaluation) -> Markup:
    lead = "Covering the orange areas changes the answer most."
    if suits_grad_cam(model):
        lead = "The orange areas speak most for the answer, by Grad-CAM."
    gallery = tag("div", *_heat_maps(model, part, evaluation), class_="gallery")
    return section(_IMPORTANCE, f"{lead} They should lie on the subject.", gallery)


def importance(model: Predictor, every: dict[str, float]) -> Markup:
    rises = list(every.items())[:MOST_BARS]
    greatest = max(rises[0][1], 1e-30)
    bars = (
        tag(
            "li",
            tag("span", name),
            tag("span", tag("i", style=f"width: {max(0, rise) / greatest:.1%}")),
            tag("span", "+" * (rise >= 0) + amount(rise, 3)),
        )
        for name, rise in rises
    )
    error = "the loss" if isinstance(model.target, Classes) else "the RMSE, in the target's units,"
    lead = (
        f"How much {error} rises when one column is shuffled among the samples. Columns that say "
        "the same thing share the credit."
    )
    if len(every) > len(rises):
        lead += f" Of {len(every):,} columns, the {len(rises)} that matter most are shown."
    return section(_IMPORTANCE, lead, tag("ol", *bars, class_="bars"))


def amount(value: float, digits: int) -> str:
    """With no exponent for prices and populations."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def _heat_maps(model: Predictor, part: Part, evaluation: Evaluation) -> list[Markup]:
    if isinstance(model.target, Classes):
        labels = model.target.labels
        chosen = np.unique(evaluation.predicted, return_index=True)[1][:WORST]
        names = [f"said: {labels[said]}" for said in evaluation.predicted[chosen]]
    elif isinstance(model.target, Tags):
        chosen = np.unique(evaluation.answers.argmax(axis=0))[:WORST]
        names = [
            f"likeliest: {model.target.labels[n]}" for n in evaluation.answers[chosen].argmax(1)
        ]
    else:
        chosen = np.arange(min(WORST, len(evaluation.rows)))
        names = [f"said: {value:,.6g}" for value in evaluation.answers[chosen, 0]]
    rows, figures = evaluation.rows[chosen], []
    x = evaluation.x[rows]
    maps = grad_cams(model, x) if suits_grad_cam(model) else [occlusion_map(model, i) for i in x]
    for row, image, found, name in zip(rows, _shown(x), maps, names, strict=True):
        own = photo(os.path.join(part.root, part.files[row]), PHOTO_SIDE) if part.files else None
        image = image if own is None else own / 255
        heat = 0.8 * stretched(found, image.shape[:2])[..., None] ** 2
        blend = image.mean(axis=-1, keepdims=True) * (1 - heat) + heat * HEAT
        figures.append(figure(charts.picture(blend, name, min(blend.shape[:2]) > SMALL), name))
    return figures


def has_images(model: Predictor) -> bool:
    return takes_images(model.inputs)


def _shown(x: Array) -> Array:
    low, high = (0, 255) if x.dtype == np.uint8 else (float(x.min()), float(x.max()))
    return np.asarray((x.astype(float) - low) / (high - low or 1))
