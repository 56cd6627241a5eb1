"""How good predictions are, beside what always giving the same answer would score."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.reading import Array
from .targets import Classes, Quantities, Target

_TINY = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Outcome:
    """A model's answers for some samples. ``rows`` are their places in ``x`` and in the data."""

    target: Target
    x: Array
    rows: Array
    truth: Array  # class indices, or a row of numbers for each sample
    answers: Array  # probabilities, or numbers in the target's units

    @cached_property
    def errors(self) -> Array:
        """For each sample: its cross-entropy, or its mean squared error."""
        if isinstance(self.target, Quantities):
            return np.asarray(np.square(self.answers - self.truth).mean(axis=1))
        chance = self.answers[np.arange(len(self.truth)), np.maximum(self.truth, 0)].astype(float)
        return np.asarray(-np.log(np.clip(chance * (self.truth >= 0), _TINY, 1)))

    @cached_property
    def predicted(self) -> Array:
        return np.asarray(self.answers.argmax(axis=1))

    def by_class(self) -> tuple[Array, Array, Array]:
        """For each class: its samples, the times it was predicted, and the times that was right."""
        right = self.truth[self.truth == self.predicted]
        samples, said, hits = (
            np.bincount(part, minlength=self.answers.shape[1])
            for part in (self.truth[self.truth >= 0], self.predicted, right)
        )
        return samples, said, hits

    def scores(self) -> dict[str, float]:
        scores = {"samples": len(self.truth), "loss": float(self.errors.mean())}
        if isinstance(self.target, Classes):
            samples, _, hits = self.by_class()
            usual = samples.argmax() if self.target.commonest is None else self.target.commonest
            return scores | {
                "accuracy": float(hits.sum() / len(self.truth)),
                "balanced_accuracy": float(np.mean(hits[samples > 0] / samples[samples > 0])),
                "baseline": float(samples[usual] / len(self.truth)),
            }
        return scores | {
            "r2": self._r2(self.answers),
            "rmse": math.sqrt(scores["loss"]),
            "mae": float(abs(self.answers - self.truth).mean()),
            "baseline": self._r2(np.array(self.target.centre)),
        }

    def _r2(self, answers: Array) -> float:
        """The mean over the targets. As in scikit-learn, one that never varies scores 0 or 1."""
        left, spread = np.square(answers - self.truth).mean(axis=0), self.truth.var(axis=0)
        return float(1 - np.divide(left, spread, out=1.0 * (left > 0), where=spread > 0).mean())


def accuracy_interval(accuracy: float, samples: float) -> tuple[float, float]:
    """Wilson's 95% interval."""
    pull = 1.959964**2 / samples
    half = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4)
    return (accuracy + pull / 2 - half) / (1 + pull), (accuracy + pull / 2 + half) / (1 + pull)


def verdict(scores: dict[str, float], target: Target, what: str) -> list[str]:
    """The score and its baseline, a sentence each."""
    where = f"on {scores['samples']:,} {what}"
    if isinstance(target, Quantities):
        errors = f"mean error {scores['mae']:.4g}, RMSE {scores['rmse']:.4g}"
        return [
            f"R² {scores['r2']:.3f} {where} ({errors})",
            f"Always answering the training mean scores R² {scores['baseline']:z.3f}",
        ]
    low, high = accuracy_interval(scores["accuracy"], scores["samples"])
    return [
        f"Accuracy {scores['accuracy']:.1%} {where} (95% interval: {low:.1%} to {high:.1%})",
        f"Always answering the commonest class scores {scores['baseline']:.1%}",
    ]
