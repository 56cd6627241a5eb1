"""Line and scatter charts as inline SVG, and inline images."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...arrays import Array
from ..photos import data_address
from .markup import Markup, tag

WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 62, 362, 24, 208
MOST_POINTS = 1500
THUMBNAIL = 128


class Axis:
    def __init__(self, values: Array, start: int, end: int, whole: bool = False) -> None:
        low, high = float(values.min()), float(values.max())
        margin = 0.04 * (high - low) or 0.05 * abs(high) or 1
        self.low, self.high, self.start, self.end = low - margin, high + margin, start, end
        rough = max((self.high - self.low) / 5, whole)
        power = 10.0 ** math.floor(math.log10(rough))
        self.step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * float(value - self.low) / (
            self.high - self.low
        )

    def ticks(self) -> list[tuple[float, str]]:
        counts = range(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1)
        return [(self(n * self.step), f"{n * self.step:,.7g}") for n in counts]


class LogAxis(Axis):
    def __init__(self, values: Array, start: int, end: int) -> None:
        super().__init__(np.log10(values), start, end)

    def __call__(self, value: float) -> float:
        return super().__call__(math.log10(value))

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(math.floor(self.low), math.ceil(self.high), math.ceil(self.step))
        values = (n * 10.0**p for p in powers for n in ((1, 2, 5) if self.step < 1 else (1,)))
        return [(self(v), f"{v:g}") for v in values if self.low <= math.log10(v) <= self.high]


def _chart(x: Axis, y: Axis, x_name: str, y_name: str, *marks: Markup) -> Markup:
    frame = [
        tag("text", x_name, x=(LEFT + RIGHT) / 2, y=HEIGHT - 5, text_anchor="middle"),
        tag("text", y_name, x=2, y=13),
    ]
    for at, text in y.ticks():
        frame.append(tag("line", x1=LEFT, x2=RIGHT, y1=at, y2=at, class_="grid"))
        frame.append(tag("text", text, x=LEFT - 6, y=at + 4, text_anchor="end"))
    frame += (
        tag("text", text, x=at, y=BOTTOM + 17, text_anchor="middle") for at, text in x.ticks()
    )
    label = f"{y_name} against {x_name}"
    return tag("svg", *frame, *marks, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)


def curves(name: str, series: Mapping[str, Sequence[float]], kept: int | None) -> Markup:
    """A line for each of ``series``, whose keys are also classes of the style sheet."""
    epochs = max(map(len, series.values()))
    x = Axis(np.array([1, epochs]), LEFT, RIGHT, whole=True)
    every = np.concatenate(list(series.values()))
    y = (LogAxis if every.max() > 10 * every.min() > 0 else Axis)(every, BOTTOM, TOP)
    marks = [tag("line", x1=x(kept), x2=x(kept), y1=TOP, y2=BOTTOM, class_="guide")] if kept else []
    for key, values in series.items():
        places = list(enumerate(values, 1))[:: 1 + epochs // MOST_POINTS]
        points = " ".join(f"{x(epoch):.1f},{y(value):.1f}" for epoch, value in places)
        marks.append(tag("polyline", points=points, class_=key))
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


def picture(pixels: Array, description: str, is_photo: bool = False) -> Markup:
    """``pixels`` are ``(height, width, 1 or 3)``, from 0 to 1. Only a photo keeps its size."""
    from PIL import Image

    values = np.rint(255 * np.clip(pixels, 0, 1)).astype(np.uint8)
    image = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    if not is_photo:
        image.thumbnail((THUMBNAIL, THUMBNAIL))
    source = data_address(np.asarray(image), "JPEG" if is_photo else "PNG")
    return tag("img", src=source, alt=description, class_="photo" if is_photo else None)
