"""The score of a model that was trained on all samples: that of its like, trained on folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.encoding.targets import Classes
from ..metrics.scores import Evaluation
from ..splits.part import Part
from .findings import Findings, Predictor

# The scores whose mean and standard deviation over the folds are given.
SPREAD = (
    "loss", "accuracy", "balanced_accuracy", "auc", "average_precision", "brier",
    "calibration_error", "recall", "precision", "r2", "rmse", "mae", "dice", "iou", "f1",
)  # fmt: skip


def findings_by_folds(
    model: Predictor, train: Part, test: Part, folds: Iterable[Findings]
) -> Findings:
    """The ``test`` part gives the score if it has samples, and else all folds together do."""
    scored, witness = [], None
    for fold in folds:  # only the first fold's model and encoded samples are kept
        assert fold.evaluation
        witness = witness or fold
        scored.append(_as_of(model, train, fold.evaluation))
    if len(test.rows):
        findings = Findings(model, test, held_out=True)
    else:
        pooled = _pooled(scored)
        findings = Findings(model, replace(train, rows=pooled.rows), held_out=True, scored=pooled)
        findings.witness, findings.origin = witness, {"refitted": 1}
    if len(scored) > 1:
        findings.fold_scores = each = [evaluation.scores() for evaluation in scored]
        findings.origin["folds"] = len(each)
        for name in SPREAD:
            if len(values := [scores[name] for scores in each if name in scores]) > 1:
                findings.origin[f"{name}_mean"] = float(np.mean(values))
                findings.origin[f"{name}_std"] = float(np.std(values, ddof=1))
    return findings


def _as_of(model: Predictor, train: Part, fold: Evaluation) -> Evaluation:
    """In the terms of ``model``, but with the classes that the fold's own threshold gave."""
    decided = fold.predicted if isinstance(fold.target, Classes) else None
    return replace(fold, target=model.target, x=train.x, decided=decided)


def _pooled(folds: list[Evaluation]) -> Evaluation:
    order = np.argsort(np.concatenate([fold.rows for fold in folds]))
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(fold, name) for fold in folds])[order]
        for name in ("rows", "truth", "answers", "decided")
        if getattr(folds[0], name) is not None
    }
    if len(folds) > 1:
        joined["folds"] = np.repeat(np.arange(len(folds)) + 1, [len(f.rows) for f in folds])[order]
    return replace(folds[0], **joined)
