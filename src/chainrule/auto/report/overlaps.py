"""The report's parts for masks and tags."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...data.encoding.masks import Masks
from ...data.encoding.tags import Tags
from ...data.masks.files import resized
from ...data.masks.survey import zoomed
from ..analysis.findings import Predictor
from ..metrics.scores import Evaluation
from ..photos import SMALL, stretched
from ..segmentation.tiles import likeliest, probabilities
from ..splits.part import Part
from . import charts
from .markup import Markup, figure, section, table, tag
from .sections import MOST_ROWS

SHOWN, SIDE = 6, 384  # images, and pixels
# Okabe and Ito's palette, which the colour-blind can tell apart. The last is for mistakes.
*COLOURS, WRONG = np.array([
    (0, 114, 178), (240, 228, 66), (0, 158, 115), (204, 121, 167), (86, 180, 233), (230, 159, 0),
    (213, 60, 0),
]) / 255  # fmt: skip


def by_class(evaluation: Evaluation) -> Markup:
    target, overlap = evaluation.target, evaluation.overlap
    assert isinstance(target, Masks | Tags)
    true, said, hits = (each.sum(axis=0) for each in (overlap.true, overlap.said, overlap.hits))
    dice, iou, of_pixels = overlap.by_class(), overlap.iou(), isinstance(target, Masks)

    def share(part: float, whole: float) -> str:
        return f"{part / whole:.1%}" if whole else "–"

    rows = (
        (target.labels[n], f"{true[n]:,.0f}", share(hits[n], true[n]), share(hits[n], said[n]),
         f"{dice[n]:.3f}", *[f"{iou[n]:.3f}"] * of_pixels)
        for n in np.argsort(dice)[:MOST_ROWS] if dice[n] >= 0
    )  # fmt: skip
    lead = "Weakest first. Recall: how much of it was found. Precision: how often that was right."
    if of_pixels:
        return section(
            "By class", lead, table(["class", "pixels", "recall", "precision", "Dice", "IoU"], rows)
        )
    return section("By tag", lead, table(["tag", "samples", "recall", "precision", "F1"], rows))


def overlays(model: Predictor, part: Part, evaluation: Evaluation) -> Markup:
    """Images from the worst to the best, each with its true and predicted masks."""
    target, dice = model.target, evaluation.overlap.by_sample()
    assert isinstance(target, Masks) and part.files
    ranks = np.unique(np.rint((len(dice) - 1) * np.linspace(0, 1, SHOWN) ** 2).astype(int))
    # The commonest class is left clear, and the others take the colours in turn.
    _, *tinted = np.argsort(-evaluation.overlap.true.sum(axis=0), kind="stable")
    colours = np.full((target.size, 3), np.nan)
    colours[tinted] = np.resize(COLOURS, (len(tinted), 3))
    rows = []
    for n in np.argsort(dice, kind="stable")[ranks]:
        image, name = part.x[evaluation.rows[n]], part.files[evaluation.rows[n]]
        true = target.load(evaluation.truth[n])
        size = zoomed(true.shape, min(1, SIDE / max(true.shape)))
        true, said = resized(true, size), likeliest(probabilities(model.network, image), size)
        grey = stretched(image.mean(axis=-1), size)[..., None]
        grey = (grey - grey.min()) / (np.ptp(grey) or 1)
        panels = {
            f"{name}: Dice {dice[n]:.3f}": grey,
            "true": _tinted(grey, colours[true]),
            "predicted": _tinted(grey, colours[said]),
            "mistakes": _tinted(grey, np.where((true != said)[..., None], WRONG, np.nan)),
        }
        figures = (
            figure(charts.picture(p, text, min(size) > SMALL), text) for text, p in panels.items()
        )
        rows.append(tag("div", *figures, class_="gallery overlays"))
    keys = (
        tag("span", target.labels[n], class_="key", style=f"--series: {_css(colours[n])}")
        for n in tinted[: len(COLOURS)]
    )
    lead = "From the worst image to the best. Wrong masks often show up first."
    return section("Masks", lead, tag("p", "Classes:", *keys), *rows)


def _tinted(grey: Array, colours: Array) -> Array:
    return np.where(np.isnan(colours), grey, 0.35 * grey + 0.65 * colours)


def _css(colour: Array) -> str:
    return "rgb({:.0f} {:.0f} {:.0f})".format(*255 * colour)
