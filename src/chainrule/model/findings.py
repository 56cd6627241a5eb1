"""The report's short form, for a terminal."""

from __future__ import annotations

from collections import Counter

from .scores import Outcome, verdict
from .targets import Classes

SHOWN = 3


def findings(outcome: Outcome, what: str) -> list[str]:
    lines = verdict(outcome.scores(), outcome.target, what)
    if isinstance(outcome.target, Classes) and (pairs := confusions(outcome)):
        labels = outcome.target.labels
        worst = (f"{labels[a]} as {labels[b]} ({n:,})" for (a, b), n in pairs.most_common(SHOWN))
        lines.append(f"Most often mistaken: {', '.join(worst)}")
    return lines


def confusions(outcome: Outcome) -> Counter[tuple[int, int]]:
    """How often each true class was taken for each other one."""
    wrong = (outcome.truth != outcome.predicted) & (outcome.truth >= 0)
    return Counter(
        zip(outcome.truth[wrong].tolist(), outcome.predicted[wrong].tolist(), strict=True)
    )
