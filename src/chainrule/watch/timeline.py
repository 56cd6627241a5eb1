"""The moments of a run. However long it goes on, they take a bounded amount of memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from .monitor import Moment

MOST_MOMENTS = 150
MOST_BYTES = 256 << 20  # of weights


class Timeline:
    def __init__(self, first: Moment, most: int = MOST_MOMENTS) -> None:
        self.moments = [first]
        self._most = max(3, min(most, MOST_BYTES // max(1, first.weights.flat.nbytes)))

    @property
    def latest(self) -> Moment:
        return self.moments[-1]

    def add(self, moment: Moment) -> None:
        """It replaces any that are not earlier, as a run may step back."""
        kept = [earlier for earlier in self.moments if earlier.step < moment.step]
        self.moments = thinned([*kept, moment], self._most)

    def nearest(self, step: int) -> Moment:
        return min(self.moments, key=lambda moment: abs(moment.step - step))

    def curves(self) -> dict[str, Any]:
        """For the page: the steps, and a list as long for each metric and each gradient."""
        moments, latest = self.moments, self.latest
        return {
            "steps": [moment.step for moment in moments],
            "metrics": {name: [m.metrics[name] for m in moments] for name in latest.metrics},
            "gradients": {name: [m.gradients[name] for m in moments] for name in latest.gradients},
        }


def thinned(moments: list[Moment], most: int) -> list[Moment]:
    """Keeps the first and the last. Early ones stay closer together, since most happens then."""
    moments = list(moments)
    while len(moments) > most:
        places = np.sqrt([moment.step for moment in moments])
        del moments[1 + int(np.argmin(places[2:] - places[:-2]))]
    return moments
