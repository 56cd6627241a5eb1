"""The scores in words."""

from __future__ import annotations

from dataclasses import dataclass

from ...data.encoding.masks import Masks
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, Quantities, TargetEncoding
from .scores import DOMINANT, accuracy_interval, auc_interval


@dataclass(frozen=True)
class Headline:
    """The one score that says most about a model, and what a trivial answer scores in it."""

    name: str
    value: float
    interval: tuple[float, float] | None
    baseline: float
    form: str

    @staticmethod
    def of(scores: dict[str, float]) -> Headline:
        count, baseline = scores["samples"], scores["baseline"]
        for key, name in (("r2", "R²"), ("dice", "Dice"), ("f1", "F1")):
            if key in scores:
                low, high = scores.get(f"{key}_low"), scores.get(f"{key}_high")
                ends = None if low is None or high is None else (low, high)
                return Headline(name, scores[key], ends, baseline, "z.3f")
        if "auc" in scores and (baseline >= DOMINANT or "threshold" in scores):
            ends = auc_interval(scores["auc"], count * (1 - baseline), count * baseline)
            return Headline("AUC", scores["auc"], ends, 0.5, ".3f")
        accuracy = scores["accuracy"]
        return Headline("Accuracy", accuracy, accuracy_interval(accuracy, count), baseline, ".1%")

    def margin(self) -> str:
        if self.interval is None:
            return "no interval"
        return "95% interval: {:{form}} to {:{form}}".format(*self.interval, form=self.form)

    def doubt(self) -> list[str]:
        if self.value <= self.baseline:
            return ["The model is no better than the baseline"]
        if self.interval and self.interval[0] <= self.baseline:
            return ["The model is no better than the baseline, within the margin of error"]
        return []


def verdict(scores: dict[str, float], target: TargetEncoding, what: str) -> list[str]:
    """The score and its baseline, a sentence each, and then what qualifies them."""
    top = Headline.of(scores)
    score = f"{top.name} {top.value:{top.form}} on {scores['samples']:,} {what} ({top.margin()}"
    if isinstance(target, Quantities):
        lines = [
            f"{score}; mean error {scores['mae']:.4g}, RMSE {scores['rmse']:.4g})",
            f"Always answering the mean scores R² {top.baseline:z.3f}",
        ]
    elif isinstance(target, Masks):
        lines = [
            f"{score}; the mean over the classes; IoU {scores['iou']:.3f})",
            f"Always answering the commonest class scores Dice {top.baseline:.3f}",
        ]
    elif isinstance(target, Tags):
        lines = [
            f"{score}; the mean over the tags)",
            f"Always answering every tag scores F1 {top.baseline:.3f}",
            f"All of a sample's tags are right {scores['accuracy']:.1%} of the time",
        ]
    elif top.name == "AUC":
        lines = [
            f"{score})",
            "Always answering the commonest class scores AUC 0.500, and is right "
            f"{scores['baseline']:.1%} of the time",
            f"The model is right {scores['accuracy']:.1%} of the time, and "
            f"{scores['balanced_accuracy']:.1%} if each class counts alike",
        ]
    else:
        lines = [f"{score})", f"Always answering the commonest class scores {top.baseline:.1%}"]
    if isinstance(target, Classes) and "threshold" in scores:
        lines.append(
            f"{decision_rule(target)}: recall {scores['recall']:.1%}, "
            f"precision {scores['precision']:.1%}"
        )
    return lines + top.doubt() + origin(scores)


def origin(scores: dict[str, float]) -> list[str]:
    """The spread over the folds, and whose score it is if not that of the model's own weights."""
    lines, folds, top = [], scores.get("folds"), Headline.of(scores)
    key = top.name.lower().replace("²", "2")
    if f"{key}_std" in scores:
        where = "" if "refitted" in scores else " of the training samples"
        lines.append(
            f"Over {folds:,} folds{where}: {top.name} {scores[f'{key}_mean']:{top.form}} ± "
            f"{scores[f'{key}_std']:{top.form}} (mean and standard deviation)"
        )
    if "refitted" in scores:
        whose = f"{folds:,} models, each" if folds else "a model that was"
        lines.append(
            f"The score is of {whose} trained without the samples that it was scored on; this one "
            "was trained the same way on all samples"
        )
    return lines


def decision_rule(target: Classes) -> str:
    return (
        f"The class {target.labels[target.rare]!r} is predicted from a probability of "
        f"{target.threshold:.3g}, a threshold chosen on validation data"
    )
