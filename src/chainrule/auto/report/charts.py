"""Line and scatter charts as inline SVG, and inline images."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...arrays import Array
from ..photos import data_address
from .markup import Markup, tag

WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 62, 362, 24, 208
NAMES_LEFT = 118
MOST_POINTS = 1500
THUMBNAIL = 128


class Axis:
    def __init__(
        self, values: Array, start: int, end: int, whole: bool = False, ticks: int = 5
    ) -> None:
        low, high = float(values.min()), float(values.max())
        margin = 0.04 * (high - low) or 0.05 * abs(high) or 1
        self.low, self.high, self.start, self.end = low - margin, high + margin, start, end
        rough = max((self.high - self.low) / ticks, whole)
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * float(value - self.low) / (
            self.high - self.low
        )

    def ticks(self) -> list[tuple[float, str]]:
        counts = range(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1)
        form = ",.7g" if max(-self.low, self.high) >= 10_000 else ".7g"  # a year has no comma
        return [(self(n * self.step), f"{n * self.step:{form}}") for n in counts]


class LogAxis(Axis):
    def __init__(self, values: Array, start: int, end: int) -> None:
        super().__init__(np.log10(values), start, end)

    def __call__(self, value: float) -> float:
        return super().__call__(math.log10(value))

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(math.floor(self.low), math.ceil(self.high), math.ceil(self.step))
        values = (n * 10.0**p for p in powers for n in ((1, 2, 5) if self.step < 1 else (1,)))
        return [(self(v), f"{v:g}") for v in values if self.low <= math.log10(v) <= self.high]


def short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


class NamesAxis(Axis):
    def __init__(self, names: Sequence[str], start: int, end: int) -> None:
        super().__init__(np.array([-0.4, len(names) - 0.6]), start, end)
        self.names = names

    def ticks(self) -> list[tuple[float, str]]:
        return [(self(n), short(name, 16)) for n, name in enumerate(self.names)]


def _chart(x: Axis, y: Axis, x_name: str, y_name: str, *marks: Markup) -> Markup:
    frame = [
        tag("text", x_name, x=(x.start + RIGHT) / 2, y=HEIGHT - 5, text_anchor="middle"),
        tag("text", y_name, x=2, y=13),
    ]
    left = x.start
    for at, text in y.ticks():
        frame.append(tag("line", x1=left, x2=RIGHT, y1=at, y2=at, class_="grid"))
        frame.append(tag("text", text, x=left - 6, y=at + 4, text_anchor="end"))
    frame += (
        tag("text", text, x=at, y=BOTTOM + 17, text_anchor="middle") for at, text in x.ticks()
    )
    label = f"{y_name} against {x_name}"
    return tag("svg", *frame, *marks, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)


def _line(x: Axis, y: Axis, places: Iterable[tuple[float, float]], style: str) -> Markup:
    return tag(
        "polyline", points=" ".join(f"{x(a):.1f},{y(b):.1f}" for a, b in places), class_=style
    )


def curves(name: str, series: Mapping[str, Sequence[float]], kept: int | None) -> Markup:
    """A line for each of ``series``, whose keys are also classes of the style sheet."""
    epochs = max(map(len, series.values()))
    x = Axis(np.array([1, epochs]), LEFT, RIGHT, whole=True)
    every = np.concatenate(list(series.values()))
    y = (LogAxis if every.max() > 10 * every.min() > 0 else Axis)(every, BOTTOM, TOP)
    marks = [tag("line", x1=x(kept), x2=x(kept), y1=TOP, y2=BOTTOM, class_="guide")] if kept else []
    for key, values in series.items():
        places = list(enumerate(values, 1))[:: 1 + epochs // MOST_POINTS]
        marks.append(_line(x, y, places, key))
        marks.append(tag("circle", cx=x(len(values)), cy=y(values[-1]), r=3, class_=key))
    return _chart(x, y, "epoch", name, *marks)


def scatter(xs: Array, ys: Array, x_name: str, y_name: str, slope: int) -> Markup:
    """With the line through the origin on which perfect predictions would lie."""
    xs, ys = (values[:: 1 + len(values) // MOST_POINTS] for values in (xs, ys))
    ends = np.array([xs.min(), xs.max()])
    x, y = Axis(xs, LEFT, RIGHT), Axis(np.concatenate([ys, slope * ends]), BOTTOM, TOP)
    (x1, x2), (y1, y2) = map(x, ends), map(y, slope * ends)
    dots = (
        tag("circle", cx=x(a), cy=y(b), r=2.5, class_="dot") for a, b in zip(xs, ys, strict=True)
    )
    return _chart(
        x, y, x_name, y_name, tag("line", x1=x1, x2=x2, y1=y1, y2=y2, class_="guide"), *dots
    )


def _unit_square() -> tuple[Axis, Axis]:
    ends = np.array([0, 1])
    return Axis(ends, LEFT, RIGHT, ticks=6), Axis(ends, BOTTOM, TOP, ticks=6)


def shares(
    series: Sequence[tuple[Array, Array]], x_name: str, y_name: str, chance: Sequence[float] | None
) -> Markup:
    """Curves from 0 to 1. ``chance`` is the height of a guide at either end."""
    x, y = _unit_square()
    marks = [_line(x, y, enumerate(chance), "guide")] if chance else []
    for n, (xs, ys) in enumerate(series):
        kept = np.unique(np.linspace(0, len(xs) - 1, MOST_POINTS).astype(int))
        marks.append(_line(x, y, zip(xs[kept], ys[kept], strict=True), f"series{n}"))
    return _chart(x, y, x_name, y_name, *marks)


def reliability(
    said: Array, found: Array, ends: Sequence[tuple[float, float]], name: str
) -> Markup:
    x, y = _unit_square()
    marks = [_line(x, y, enumerate((0, 1)), "guide")]
    for at, share, (low, high) in zip(said, found, ends, strict=True):
        marks.append(_line(x, y, ((at, low), (at, high)), "series0 faint"))
        marks.append(tag("circle", cx=x(at), cy=y(share), r=3.5, class_="series0"))
    return _chart(x, y, name, "how often it is true", *marks)


def lines(values: Array | list[str], ys: Array, reach: Array, name: str, y_name: str) -> Markup:
    """A line for each column of ``ys``, on an axis that holds ``reach``. Names get rows of dots."""
    if isinstance(values, list):
        x, names = Axis(reach, NAMES_LEFT, RIGHT, ticks=4), NamesAxis(values, TOP, BOTTOM)
        dots = (
            tag("circle", cx=x(value), cy=names(row), r=4.5, class_=f"series{n}")
            for (row, n), value in np.ndenumerate(ys)
        )
        return _chart(x, names, y_name, name, *dots)
    x, y, marks = Axis(values, LEFT, RIGHT), Axis(reach, BOTTOM, TOP), []
    for n, series in enumerate(ys.T):
        places = list(zip(values, series, strict=True))
        marks.append(_line(x, y, places, f"series{n}"))
        marks += (tag("circle", cx=x(a), cy=y(b), r=2, class_=f"series{n}") for a, b in places)
    return _chart(x, y, name, y_name, *marks)


def picture(pixels: Array, description: str, is_photo: bool = False) -> Markup:
    """``pixels`` are ``(height, width, 1 or 3)``, from 0 to 1. Only a photo keeps its size."""
    from PIL import Image

    values = np.rint(255 * np.clip(pixels, 0, 1)).astype(np.uint8)
    image = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    if not is_photo:
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    source = data_address(np.asarray(image), "JPEG" if is_photo else "PNG")
    return tag("img", src=source, alt=description, class_="photo" if is_photo else None)
