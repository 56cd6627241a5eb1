"""What happened in each epoch."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class History(dict[str, list[float]]):
    """A value an epoch for ``"loss"``, any ``"accuracy"``, and their ``"val_"`` forms.

    Training values are means over the epoch, taken while the weights were changing.
    """

    best_epoch: int | None = None  # with early stopping: the one whose weights were kept, from 1

    @property
    def epochs(self) -> int:
        return len(self.get("loss", ()))

    def latest(self) -> dict[str, float]:
        return {name: values[-1] for name, values in self.items() if values}

    def __repr__(self) -> str:
        """One line, as a notebook shows what ``fit`` returns. ``dict(history)`` shows it all."""
        epoch = self.best_epoch or self.epochs
        if not epoch:
            return "<History of 0 epochs>"
        values = (f"{name} {past[:epoch][-1]:.4g}" for name, past in self.items() if past)
        which = f"kept epoch {epoch}" if self.best_epoch else "last"
        epochs = f"{self.epochs} epoch{'s' * (self.epochs > 1)}"
        return f"<History of {epochs}; {which}: {', '.join(values)}>"

    def add(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.setdefault(name, []).append(value)

    def plot(self) -> Figure:
        """Learning curves, a panel for each metric. Needs matplotlib."""
        try:
            from matplotlib import pyplot
            from matplotlib.ticker import MaxNLocator
        except ImportError as error:
            raise ImportError(
                'plotting needs matplotlib: pip install ".[plot]" in chainrule\'s folder'
            ) from error
        names = [name for name in self if not name.startswith("val_")]
        size = 4.5 * len(names), 3.4
        figure, panels = pyplot.subplots(1, len(names), figsize=size, squeeze=False, layout="tight")
        for name, panel in zip(names, panels[0], strict=True):
            for key, label in ((name, "training"), (f"val_{name}", "validation")):
                if key in self:
                    panel.plot(range(1, self.epochs + 1), self[key], ".-", label=label)
            if self.best_epoch:
                panel.axvline(self.best_epoch, color="grey", linestyle=":", label="kept")
            panel.set(xlabel="epoch", ylabel=name)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            panel.legend()
        if "inline" in pyplot.get_backend():
            vars(figure)["_repr_mimebundle_"] = partial(_close_when_shown, figure)
        return figure


def _close_when_shown(figure: Figure, **_: object) -> None:
    """A notebook shows a cell's value and then every open figure, which would be this one twice."""
    from matplotlib import pyplot

    pyplot.close(figure)
