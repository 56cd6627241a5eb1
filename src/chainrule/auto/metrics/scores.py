"""How good predictions are, beside what always giving the same answer would score."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...caching import cached_property
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, Quantities, TargetEncoding
from .curves import average_precision, calibration_error
from .overlap import Overlap, Z, student

_TINY = float(np.finfo(np.float32).tiny)
DOMINANT = 0.85  # the share of one class from which accuracy says little


@dataclass(frozen=True)
class Evaluation:
    """A model's answers for some samples. ``rows`` are their places in ``x`` and in the data."""

    target: TargetEncoding
    x: Array
    rows: Array
    truth: Array  # class indices, or a row of numbers for each sample
    answers: Array  # probabilities, or numbers in the target's units
    unknown: tuple[str, ...] = ()  # the label of each sample whose class the model lacks
    folds: Array | None = None  # in cross-validation, the one that held each sample out
    decided: Array | None = None  # the classes predicted, if not by the threshold of ``target``

    @cached_property
    def errors(self) -> Array:
        """For each sample: its cross-entropy, or its mean squared error."""
        if isinstance(self.target, Quantities):
            return np.asarray(np.square(self.answers - self.truth).mean(axis=1))
        if isinstance(self.target, Tags):
            chances = np.where(self.truth == 1, self.answers, 1 - self.answers.astype(float))
            return np.asarray(-np.log(chances.clip(1e-7)).mean(axis=1))
        chance = self.answers[np.arange(len(self.truth)), np.maximum(self.truth, 0)].astype(float)
        return np.asarray(-np.log(np.clip(chance * (self.truth >= 0), _TINY, 1)))

    @cached_property
    def overlap(self) -> Overlap:
        assert isinstance(self.target, Tags)
        true, said = self.truth == 1, self.target.decide(self.answers)
        return Overlap(*(marks.astype(int) for marks in (true, said, true & said)))

    @cached_property
    def predicted(self) -> Array:
        assert isinstance(self.target, Classes)
        return self.target.decide(self.answers) if self.decided is None else self.decided

    @cached_property
    def named(self) -> tuple[tuple[str, ...], Array]:
        """The model's labels and then those that it lacks, and each sample's place among them."""
        assert isinstance(self.target, Classes)
        others, which = np.unique(np.array(self.unknown, object), return_inverse=True)
        places = self.truth.copy()
        places[places < 0] = len(self.target.labels) + which
        return (*self.target.labels, *others), places

    def by_class(self) -> tuple[Array, Array, Array]:
        """For each class: its samples, the times it was predicted, and the times that was right."""
        labels, truth = self.named
        samples, said, hits = (
            np.bincount(part, minlength=len(labels))
            for part in (truth, self.predicted, truth[truth == self.predicted])
        )
        return samples, said, hits

    def confusions(self) -> Counter[tuple[int, int]]:
        """How often each true class was taken for each other one."""
        pairs = zip(self.named[1].tolist(), self.predicted.tolist(), strict=True)
        return Counter((true, said) for true, said in pairs if true != said)

    def scores(self) -> dict[str, float]:
        """The baseline is the best that one answer for all of these samples could score."""
        scores = {"samples": len(self.truth), "loss": float(self.errors.mean())}
        if isinstance(self.target, Classes):
            return scores | self._class_scores(self.target)
        if isinstance(self.target, Tags):
            return scores | self._tag_scores()
        r2 = float(self.r2().mean())
        scores |= {"r2": r2, **self._r2_interval(r2), "rmse": math.sqrt(scores["loss"])}
        return scores | {"mae": float(abs(self.answers - self.truth).mean()), "baseline": 0.0}

    def _class_scores(self, target: Classes) -> dict[str, float]:
        samples, said, hits = self.by_class()
        scores = {
            "accuracy": float(hits.sum() / len(self.truth)),
            "balanced_accuracy": float(np.mean(hits[samples > 0] / samples[samples > 0])),
            "baseline": float(samples.max() / len(self.truth)),
        }
        present = np.flatnonzero(samples[: len(target.labels)])
        if np.count_nonzero(samples) > 1 and len(present):  # each class against the rest
            areas = [auc(self.answers[:, n], self.truth == n) for n in present]
            scores["auc"] = float(np.mean(areas))
            sought = [average_precision(self.answers[:, n], self.truth == n) for n in self.sought()]
            scores["average_precision"] = float(np.mean(sought))
        scores |= {"brier": self._brier(), "calibration_error": calibration_error(*self.claims())}
        if target.threshold is not None:
            scores["threshold"] = target.threshold
            for name, whole in (("recall", samples), ("precision", said)):
                scores[name] = float(hits[target.rare] / max(1, whole[target.rare]))
        return scores

    def _tag_scores(self) -> dict[str, float]:
        overlap, true = self.overlap, self.truth == 1
        always = overlap.if_always_said(len(true))
        scores = overlap.scores("f1") | {
            "accuracy": float((overlap.true == overlap.said).all(axis=1).mean()),
            "baseline": float(always.mean()) if len(always) else 1.0,
        }
        # Leaving a sample out shows no spread in a tag that is always right, or never.
        low, high = accuracy_interval(scores["f1"], len(true))
        scores["f1_low"] = min(low, scores.get("f1_low", low))
        scores["f1_high"] = min(1.0, max(high, scores.get("f1_high", high)))
        if len(varied := np.flatnonzero(true.any(axis=0) & ~true.all(axis=0))):
            scores["auc"] = float(np.mean([auc(self.answers[:, n], true[:, n]) for n in varied]))
        return scores

    def sought(self) -> list[int]:
        """The classes that occur, each to be told from the rest. Of two, only the rarer."""
        assert isinstance(self.target, Classes)
        present: list[int] = np.unique(self.truth[self.truth >= 0]).tolist()
        return [self.target.rare] if self.target.size == len(present) == 2 else present

    def claims(self) -> tuple[Array, Array]:
        """A probability for each sample, and whether it came true.

        It is that of the rarer of two classes, or of the likeliest of more.
        """
        assert isinstance(self.target, Classes)
        if self.target.size == 2:
            return self.answers[:, self.target.rare], self.truth == self.target.rare
        return self.answers.max(axis=1), self.truth == self.answers.argmax(axis=1)

    def _brier(self) -> float:
        """The squared error of the probabilities. As in scikit-learn, two classes count once."""
        squares = np.einsum("nk,nk->n", self.answers, self.answers, dtype=float)
        total = max(0.0, float(np.mean(squares - 2 * np.exp(-self.errors) + 1)))
        return total / 2 if self.answers.shape[1] == 2 else total

    def _r2_interval(self, r2: float) -> dict[str, float]:
        """95%, by the delta method on the logarithm of 1 − R², a ratio of two means."""
        left = np.square(self.answers - self.truth)
        spread = np.square(self.truth - self.truth.mean(axis=0))
        variance, count = spread.mean(axis=0), len(left)
        if r2 == 1 or count < 3 or not variance.all():
            return {}
        influence = ((left - spread * left.mean(axis=0) / variance) / variance).mean(axis=1)
        factor = math.exp(student(count - 1) * influence.std(ddof=1) / (1 - r2) / math.sqrt(count))
        return {"r2_low": 1 - (1 - r2) * factor, "r2_high": 1 - (1 - r2) / factor}

    def r2(self) -> Array:
        """Of each target. As in scikit-learn, one that never varies scores 0 or 1."""
        left, spread = np.square(self.answers - self.truth).mean(axis=0), self.truth.var(axis=0)
        return np.asarray(1 - np.divide(left, spread, out=1.0 * (left > 0), where=spread > 0))


def accuracy_interval(accuracy: float, samples: float) -> tuple[float, float]:
    """Wilson's 95% interval."""
    pull = Z**2 / samples
    half = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4)
    return (accuracy + pull / 2 - half) / (1 + pull), (accuracy + pull / 2 + half) / (1 + pull)


def auc(chances: Array, positive: Array) -> float:
    """How often a positive sample is ranked above a negative one. Ties count half."""
    negatives, positives = np.sort(chances[~positive]), chances[positive]
    below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return float(below.mean() / 2 / len(negatives))


def auc_interval(area: float, positives: float, negatives: float) -> tuple[float, float]:
    """Wilson's interval, for as many samples as would give Hanley and McNeil's variance."""
    shared = (positives - 1) * (1 - area) / (2 - area) + (negatives - 1) * area / (1 + area)
    return accuracy_interval(area, positives * negatives / (1 + shared))
