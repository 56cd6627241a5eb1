"""The report as a whole: the score first, then its sections."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ...data.encoding.masks import Masks
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, Quantities
from ...io import atomic_write
from ...io.disk import FilePath
from ..analysis.findings import Findings, evaluate
from ..analysis.importance import permutation_importance
from ..metrics.scores import Evaluation
from ..metrics.verdict import Headline, origin
from ..splits.leaks import describe_leaks
from . import figures, overlaps, sections
from .markup import Markup, scrolling, section, tag

_OFFLINE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(path: FilePath, findings: Findings) -> None:
    model, part, evaluation = findings.model, findings.part, findings.evaluation
    target, data = model.target, Path(part.name).name or part.name
    columns = " and ".join(target.columns)
    title = f"Predicting {columns} in {data}" if columns else f"A model on {data}"
    lead = f"Measured on {len(part.rows):,} samples"
    unused = " that played no part in training or in choosing the weights"
    lead += f"{unused}." if findings.held_out and not findings.witness else "."
    if findings.origin:
        lead += "".join(f" {line}." for line in origin(findings.scores()))
    warnings = findings.leakage_warning() + describe_leaks(model.record.leaks)
    details: Sequence[Markup | None] = []
    if evaluation:
        warnings += Headline.of(evaluation.scores()).doubt()
        details = _details(evaluation)
    # Mistakes are sought among all samples, scored or not, since they may be wrong labels.
    all_scored = len(part.rows) == len(findings.whole.rows)
    every = evaluation if evaluation and all_scored else evaluate(model, findings.whole)
    if isinstance(target, Masks):
        samples: Sequence[Markup | None] = [overlaps.overlays(model, part, every)]
    else:
        samples = [sections.mistakes(model, part, every), *_reliance(findings, every)]
    body = tag(
        "main",
        tag("h1", title),
        tag("p", lead, class_="lead"),
        *(tag("p", f"{warning}.", class_="warning") for warning in warnings),
        _cards(evaluation) if evaluation else None,
        figures.folds(findings),
        sections.learning(model),
        *details,
        *samples,
        section(
            "The model", "As chainrule summary shows it.", scrolling(tag("pre", model.summary()))
        ),
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_OFFLINE),
        tag("title", title),
        tag("style", Markup(files(__package__).joinpath("report.css").read_text("utf-8"))),
    )
    page = f"<!doctype html>\n{tag('html', head, tag('body', body), lang='en')}\n"
    atomic_write(path, page.encode(errors="replace"))


def _reliance(findings: Findings, every: Evaluation) -> list[Markup | None]:
    """What a model relies on shows best on samples that it has not seen."""
    model, evaluation, note = findings.model, findings.evaluation or every, None
    if (witness := findings.witness) and witness.evaluation:
        model, evaluation, every = witness.model, witness.evaluation, witness.evaluation
        which = "the first fold's model" if findings.fold_scores else "the model that was scored"
        note = tag("p", f"Shown for {which}, on the samples held out from it.", class_="lead")
    if sections.has_images(model):
        return [sections.heat_maps(model, findings.part, every), note]
    rises = permutation_importance(model, evaluation)
    important = [name for name, rise in rises.items() if rise > 0]
    return [
        sections.importance(model, rises),
        figures.dependence(model, evaluation, important),
        note,
    ]


def _details(evaluation: Evaluation) -> Sequence[Markup | None]:
    if isinstance(evaluation.target, Masks | Tags):
        return [overlaps.by_class(evaluation)]
    if isinstance(evaluation.target, Quantities):
        return [sections.residuals(evaluation)]
    parts = sections.confusion, sections.by_class, figures.probabilities
    return [part(evaluation) for part in parts]


def _cards(evaluation: Evaluation) -> Markup:
    scores = evaluation.scores()
    top, target = Headline.of(scores), evaluation.target
    trivial = {Quantities: "the mean", Tags: "every tag"}.get(type(target), "the commonest class")
    cards = [
        (top.name, f"{top.value:{top.form}}", top.margin()),
        ("Baseline", f"{top.baseline:{top.form}}", f"always answering {trivial}"),
    ]
    if isinstance(target, Classes):
        balanced = f"{scores['balanced_accuracy']:.1%}"
        cards.append(("Balanced accuracy", balanced, "each class counts alike"))
        if top.name == "AUC":
            usual = f"the commonest class is {scores['baseline']:.1%}"
            cards.append(("Accuracy", f"{scores['accuracy']:.1%}", usual))
        elif "auc" in scores:
            cards.append(("AUC", f"{scores['auc']:.3f}", "guessing scores 0.5"))
        if target.threshold is None:
            cards.append(("Loss", f"{scores['loss']:.3g}", "cross-entropy"))
        else:
            use = f"for {target.labels[target.rare]}, chosen on validation data"
            cards.append(("Threshold", f"{target.threshold:.3g}", use))
    elif isinstance(target, Masks):
        cards.append(("IoU", f"{scores['iou']:.3f}", "the mean over the classes"))
        cards.append(("Accuracy", f"{scores['accuracy']:.1%}", "of the pixels"))
    elif isinstance(target, Tags):
        cards.append(("Accuracy", f"{scores['accuracy']:.1%}", "of samples have all tags right"))
    else:
        cards += [
            ("Mean error", sections.amount(scores["mae"], 4), "in the target's units"),
            ("RMSE", sections.amount(scores["rmse"], 4), "large errors count more"),
        ]
    drawn = (
        tag("div", tag("dt", name), tag("dd", tag("b", value), tag("small", note)))
        for name, value, note in cards
    )
    return tag("dl", *drawn, class_="cards")
