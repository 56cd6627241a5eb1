"""The report as a whole: the score first, then its sections."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from ...data.encoding.targets import Classes
from ...io import atomic_write
from ...io.disk import FilePath
from ..model import Model
from ..scores import Headline, Outcome
from ..splits.leaks import leak_warning
from ..splits.preparing import Part
from ..verdict import not_scored
from . import sections
from .markup import Markup, scrolling, section, tag

_OFFLINE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(
    path: FilePath,
    model: Model,
    part: Part,
    outcome: Outcome | None,
    held_out: bool,
    whole: Part | None = None,
) -> None:
    """``outcome`` is of ``part``. Mistakes are sought in the ``whole``, scored or not."""
    target, data = model.target, Path(part.name).name or part.name
    columns = " and ".join(target.columns)
    title = f"Predicting {columns} in {data}" if columns else f"A model on {data}"
    lead = f"Measured on {len(part.rows):,} samples"
    lead += " that played no part in training or in choosing the weights." if held_out else "."
    warnings = not_scored(part.trained_on) + leak_warning(model.record.leaks)
    if (flattery := [] if held_out else model.flattery(part)) or not outcome:
        warnings += flattery + model.own_score()
    details = []
    if outcome:
        warnings += Headline.of(outcome.scores()).doubt()
        details = (
            [sections.confusion(outcome), sections.by_class(outcome)]
            if isinstance(target, Classes)
            else [sections.residuals(outcome)]
        )
    every = model.outcome(whole or part) if not outcome or (whole and part.trained_on) else outcome
    body = tag(
        "main",
        tag("h1", title),
        tag("p", lead, class_="lead"),
        *(tag("p", f"{warning}.", class_="warning") for warning in warnings),
        _cards(outcome) if outcome else None,
        sections.learning(model),
        *details,
        sections.mistakes(model, part, every),
        sections.reliance(model, every if sections.has_images(model) else outcome or every),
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


def _cards(outcome: Outcome) -> Markup:
    scores = outcome.scores()
    top, target = Headline.of(scores), outcome.target
    trivial = "commonest class" if isinstance(target, Classes) else "mean"
    cards = [
        (top.name, f"{top.value:{top.form}}", top.margin()),
        ("Baseline", f"{top.baseline:{top.form}}", f"always answering the {trivial}"),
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
