"""``fit(record=…)``: the run as one offline page, with a slider."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from ..io.disk import FilePath, atomic_write, check_writable
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from ..training.state import TrainState
from .examples import MOST_HELD_OUT, MOST_TRAINING, Examples, Sample, spread
from .frames import scene
from .monitor import Monitor
from .page import SAVED_MOMENTS, saved_page
from .timeline import Timeline

GROWTH = 1.05  # of the step from one moment to the next, at least


class Recorder:
    """It only looks, so the run takes the same steps. One that is cut short has its page too."""

    def __init__(
        self, path: FilePath, weights: Weights, samples: Samples | None, held_out: Samples | None
    ) -> None:
        if not samples or len(samples.inputs) + len(samples.targets) > 2:
            raise ValueError("record needs x and y as arrays, and one input and one output")
        check_writable(path)
        self._path, self._weights = path, weights
        self._sizes = len(samples), len(held_out or ())
        self._monitor = Monitor(weights, _examples(samples, held_out, weights))
        self._timeline: Timeline | None = None

    def look(self, state: TrainState, steps_per_epoch: float, last: bool) -> float:
        if not self._timeline:
            self._scene = scene(self._monitor, steps_per_epoch) | {"sizes": self._sizes}
            self._timeline = Timeline(
                self._monitor.moment(state.step, self._weights), SAVED_MOMENTS
            )
        elif last or state.step >= self._due(self._timeline):
            self._timeline.add(self._monitor.moment(state.step, self._weights))
        if last:
            self._write(self._timeline, state.history.best_epoch)
        return self._due(self._timeline) - state.step

    @staticmethod
    def _due(timeline: Timeline) -> int:
        return math.floor(GROWTH * timeline.latest.step) + 1

    def _write(self, timeline: Timeline, best_epoch: int | None) -> None:
        examples = self._monitor.examples
        row, part = (examples.held_out[0], "held-out") if self._sizes[1] else (0, "training")
        sample = Sample(f"A {part} sample", examples.x[row], examples.y[row])
        text = f"Early stopping kept the weights of epoch {best_epoch}." if best_epoch else ""
        page = saved_page(Path(self._path).stem, text, self._scene, self._monitor, timeline, sample)
        atomic_write(self._path, page.encode(errors="replace"))


def _examples(samples: Samples, held_out: Samples | None, weights: Weights) -> Examples:
    """A copy of just the samples that are scored."""
    parts = [(samples, MOST_TRAINING), *([(held_out, MOST_HELD_OUT)] if held_out else [])]
    if held_out and held_out.y.shape[1:] != samples.y.shape[1:]:
        raise ValueError("record needs the validation targets in the same form as y")
    xs, ys = [], []
    for part, most in parts:
        rows = spread(np.arange(len(part)) if part.rows is None else part.rows, most)
        xs.append(part.x[rows])
        ys.append(part.y[rows])
    x, rows = np.concatenate(xs), np.arange(sum(map(len, xs)))
    x = x.astype(weights.dtype)  # whole numbers, too, can lie in a plane
    return Examples(x, np.concatenate(ys), rows[: len(xs[0])], rows[len(xs[0]) :])
