"""What one sample's numbers mean in its user's terms, for the page."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Cell:
    """One of the sample's values as it was given, before it was encoded."""

    column: str
    text: str
    inputs: int  # how many of the network's inputs it became; the cells are in their order


@dataclass(frozen=True)
class Annotation:
    """A model's own answer for a trace of one sample, and how to read the network's numbers."""

    prediction: tuple[float, ...]  # a probability for each class, or quantities in their units
    target: str | tuple[float, ...] | None  # a label or quantities, if the sample has any
    stand_in: str | None = None  # what the loss is measured against, if the sample has no target
    cells: tuple[Cell, ...] = ()
    chosen: int | None = None  # the predicted class
    threshold: tuple[int, float] | None = None  # a class, and the probability that decides for it
    photo: str | None = None  # an image's own file, as a data address
    # For quantities: each is max(output · scale + centre, lowest).
    names: tuple[str, ...] = ()
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    lowest: tuple[float, ...] = ()
