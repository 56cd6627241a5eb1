"""The progress bar, on standard error."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping

from .live_curve import in_notebook


class Progress:
    """``show=None`` shows it on a terminal or in a notebook."""

    def __init__(self, show: bool | None, epochs: int, steps: float, done: int) -> None:
        if show is None:
            show = in_notebook() or bool(sys.stderr and sys.stderr.isatty())
        self._epochs, self._bar = epochs, None
        if show:
            from tqdm import tqdm  # only now, since importing it takes longer than a small fit

            total = int(steps) if math.isfinite(steps) else None
            form = "{desc} {bar} {remaining} left{postfix}" if total else "{desc} step {n}{postfix}"
            self._bar = tqdm(total=total, initial=done, bar_format=form, dynamic_ncols=True)

    @property
    def shown(self) -> bool:
        return self._bar is not None

    def update(self, step: int, epoch: int, values: Mapping[str, float]) -> None:
        if self._bar is not None:
            self._bar.set_description_str(f"epoch {epoch}/{self._epochs}", refresh=False)
            shown = ", ".join(f"{name} {value:.4g}" for name, value in values.items())
            self._bar.set_postfix_str(shown, refresh=False)
            self._bar.update(step - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
