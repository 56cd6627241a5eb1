"""The learning curve that a notebook shows while ``fit`` runs."""

from __future__ import annotations

import math
import sys
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

from ..runtime.inference import means
from .state import TrainState

REDRAW_SECONDS = 0.25
MOST_POINTS = 300
LEFT, RIGHT, TOP, BOTTOM = 60, 470, 26, 170
LINES = {"loss": ("training loss", "#2a78c2"), "val_loss": ("validation loss", "#d96d0d")}


def in_notebook() -> bool:
    return "ipykernel" in sys.modules and import_module("IPython").get_ipython() is not None


class LiveCurve:
    """A point for each epoch. Before the first ends, it follows the mean loss so far."""

    def __init__(self, epochs: int) -> None:
        self._epochs, self._drawn = epochs, -math.inf
        self._early: list[tuple[float, float]] = []
        self._output: Any = None

    def look(self, state: TrainState, steps_per_epoch: float, last: bool) -> float:
        if last or perf_counter() - self._drawn > REDRAW_SECONDS:
            if state.totals and not state.history.epochs:
                self._early.append((state.batches / steps_per_epoch, means(state.totals)["loss"]))
            lines = {name: list(enumerate(state.history.get(name, ()), 1)) for name in LINES}
            if points := [*self._early, *lines["loss"]]:
                self._show(_svg({**lines, "loss": points}, self._epochs))
        return math.inf

    def _show(self, svg: str) -> None:
        display = import_module("IPython.display").display
        bundle = {"image/svg+xml": svg}
        if self._output:
            self._output.update(bundle, raw=True)
        else:
            self._output = display(bundle, raw=True, display_id=True)
        self._drawn = perf_counter()


def _svg(lines: dict[str, Any], epochs: int) -> str:
    arrays = {name: np.array(line) for name, line in lines.items() if line}
    finite = {name: a[np.isfinite(a[:, 1])] for name, a in arrays.items()}
    losses = np.concatenate([points[:, 1] for points in finite.values()])
    low, high = losses.min(initial=0), losses.max(initial=0)
    parts = [
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="grey"/>',
        f'<text x="{LEFT - 6}" y="{TOP + 4}">{high:.3g}</text>',
        f'<text x="{LEFT - 6}" y="{BOTTOM}">{low:.3g}</text>',
        f'<text x="{RIGHT}" y="{BOTTOM + 16}">epoch {epochs}</text>',
    ]
    for place, (name, points) in enumerate(finite.items()):
        (label, ink), step = LINES[name], 1 + len(points) // MOST_POINTS
        across = LEFT + (RIGHT - LEFT) * points[::step, 0] / epochs
        down = TOP + (BOTTOM - TOP) * (high - points[::step, 1]) / (high - low or 1)
        path = "L".join(f"{x:.1f} {y:.1f}" for x, y in zip(across, down, strict=True))
        parts += [
            f'<path d="M{path}h0" fill="none" stroke="{ink}" stroke-width="2.5"/>',
            f'<text x="{260 + 210 * place}" y="14" fill="{ink}">{label} {arrays[name][-1, 1]:.4g}'
            "</text>",
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="480" height="192" font-family="sans-serif" '
        f'font-size="13" fill="grey" text-anchor="end" stroke-linecap="round">'
        f"{''.join(parts)}</svg>"
    )
