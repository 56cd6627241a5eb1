"""The report as a whole: the score first, then its sections."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from ...network.files import atomic_write
from ...network.files.disk import FilePath
from ..model import Model
from ..preparing import Part
from ..scores import Outcome, accuracy_interval
from ..targets import Classes
from . import sections
from .markup import Markup, scrolling, section, tag

_OFFLINE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(
    path: FilePath, model: Model, part: Part, outcome: Outcome, held_out: bool
) -> None:
    target, data = model.target, Path(part.name).name or part.name
    title = f"Predicting {target.column} in {data}" if target.column else f"A model on {data}"
    lead = f"Measured on {len(outcome.rows):,} samples"
    lead += " that played no part in training or in choosing the weights." if held_out else "."
    if isinstance(target, Classes):
        details = (
            sections.confusion(outcome, target.labels),
            sections.by_class(outcome, target.labels),
        )
    familiar = not held_out and model.was_trained_on(part)
    body = tag(
        "main",
        tag("h1", title),
        tag("p", lead, class_="lead"),
        tag("p", model.flattery(), class_="warning") if familiar else None,
        _cards(outcome),
        sections.learning(model),
        *(details if isinstance(target, Classes) else [sections.residuals(outcome)]),
        sections.mistakes(model, part, outcome),
        sections.reliance(model, outcome),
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
    if "accuracy" in scores:
        low, high = accuracy_interval(scores["accuracy"], scores["samples"])
        cards = [
            ("Accuracy", f"{scores['accuracy']:.1%}", f"95% interval: {low:.1%} to {high:.1%}"),
            ("Baseline", f"{scores['baseline']:.1%}", "always answering the commonest class"),
            ("Balanced accuracy", f"{scores['balanced_accuracy']:.1%}", "each class counts alike"),
            ("Loss", f"{scores['loss']:.3g}", "cross-entropy"),
        ]
    else:
        cards = [
            ("R²", f"{scores['r2']:.3f}", "the share of the variance that is explained"),
            ("Baseline", f"{scores['baseline']:z.3f}", "always answering the training mean"),
            ("Mean error", f"{scores['mae']:,.4g}", "in the target's units"),
            ("RMSE", f"{scores['rmse']:,.4g}", "large errors count more"),
        ]
    drawn = (
        tag("div", tag("dt", name), tag("dd", tag("b", value), tag("small", note)))
        for name, value, note in cards
    )
    return tag("dl", *drawn, class_="cards")
