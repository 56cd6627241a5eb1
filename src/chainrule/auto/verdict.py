"""The report's short form, for a terminal."""

from __future__ import annotations

from collections import Counter

from ..data.encoding.targets import Classes
from ..data.reading import counted
from .scores import Outcome, verdict

SHOWN = 3


def findings(outcome: Outcome, what: str) -> list[str]:
    lines = verdict(outcome.scores(), outcome.target, what)
    if isinstance(outcome.target, Classes) and (pairs := confusions(outcome)):
        labels = outcome.named[0]
        worst = (f"{labels[a]} as {labels[b]} ({n:,})" for (a, b), n in pairs.most_common(SHOWN))
        lines.append(f"Most often mistaken: {', '.join(worst)}")
    return lines


def confusions(outcome: Outcome) -> Counter[tuple[int, int]]:
    """How often each true class was taken for each other one."""
    truth, said = outcome.named[1], outcome.predicted
    return Counter(zip(truth[truth != said].tolist(), said[truth != said].tolist(), strict=True))


def not_scored(trained_on: int) -> list[str]:
    line = f"Not scored: {counted(trained_on, 'sample')} that the model was trained on"
    return [line] if trained_on else []
