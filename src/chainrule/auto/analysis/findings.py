"""How a model does on some data, for the terminal and the report alike."""

from __future__ import annotations

from itertools import compress
from typing import Protocol

import numpy as np

from ...arrays import Array
from ...data.encoding.masks import Masks
from ...data.encoding.table_inputs import Inputs
from ...data.encoding.tags import Tags
from ...data.encoding.targets import UNKNOWN, Classes, TargetEncoding
from ...data.wording import counted, listed
from ...network import Network
from ...training.fingerprint import fingerprint
from ..metrics.scores import Evaluation
from ..metrics.verdict import verdict
from ..record import Record
from ..segmentation.scores import MaskEvaluation
from ..splits.part import Part

CONFUSIONS_SHOWN = 3


class Predictor(Protocol):
    """What scoring and the report need of a ``Model``, which is built on them."""

    network: Network
    inputs: Inputs
    target: TargetEncoding
    record: Record

    @property
    def scores(self) -> dict[str, float]: ...
    def answers(self, x: Array) -> Array: ...
    def summary(self) -> str: ...


def evaluate(model: Predictor, part: Part) -> Evaluation:
    if isinstance(model.target, Masks):
        return MaskEvaluation.of(model.network, model.target, part)
    x = part.x if len(part.rows) == len(part.x) else part.x[part.rows]  # all of it: no copy
    scored = np.isin(np.flatnonzero(part.truth == UNKNOWN), part.rows) if part.unknown else ()
    truth, unknown = part.truth[part.rows], tuple(compress(part.unknown, scored))
    return Evaluation(model.target, part.x, part.rows, truth, model.answers(x), unknown)


class Findings:
    """``part`` is what is scored of the ``whole``: by default, what the model was not trained on.

    ``held_out`` data is known to be new to the model, so all of it is scored. If the model was then
    trained on it, the answers of the models that were not are given as ``scored``.
    """

    def __init__(
        self,
        model: Predictor,
        whole: Part,
        include_trained: bool = False,
        held_out: bool = False,
        scored: Evaluation | None = None,
    ) -> None:
        self.origin: dict[str, float] = {}  # the scores that tell of folds and a refit
        self.fold_scores: list[dict[str, float]] = []
        self.witness: Findings | None = None  # of a model that has not seen its samples
        self.model, self.whole, self.part, self.held_out = model, whole, whole, held_out
        if held_out:
            self.leaked = False
        elif trained := model.record.trained:
            unseen = whole.without(trained.among(whole.x))
            self.part = whole if include_trained else unseen
            self.leaked = len(unseen.rows) < len(self.part.rows)
        else:  # a checkpoint, or a file of the first release, knows only the whole of its data
            self.leaked = model.record.seen == fingerprint(whole.x)
        self.evaluation = scored or (evaluate(model, self.part) if len(self.part.rows) else None)

    def scores(self) -> dict[str, float]:
        """With a count of the samples that were left out for having been trained on."""
        scores: dict[str, float] = self.evaluation.scores() if self.evaluation else {"samples": 0}
        scores |= self.origin
        return scores | ({"not_scored": self.part.trained_on} if self.part.trained_on else {})

    def lines(self) -> list[str]:
        if not (evaluation := self.evaluation):
            return []
        what = "held-out samples" if self.held_out else "samples"
        lines = verdict(self.scores(), evaluation.target, what)
        if isinstance(evaluation.target, Classes) and (pairs := evaluation.confusions()):
            labels, worst = evaluation.named[0], pairs.most_common(CONFUSIONS_SHOWN)
            mistakes = (f"{labels[true]} as {labels[said]} ({n:,})" for (true, said), n in worst)
            lines.append(f"Most often mistaken: {', '.join(mistakes)}")
        elif isinstance(evaluation.target, Masks | Tags):
            each = zip(evaluation.overlap.by_class(), evaluation.target.labels, strict=True)
            weakest = (
                f"{label} ({dice:.3f})" for dice, label in sorted(p for p in each if p[0] >= 0)
            )
            lines.append(f"Each, weakest first: {listed(weakest, 6)}")
        return lines

    def leakage_warning(self) -> list[str]:
        """Lines about training samples in the data; none if there are none."""
        lines, model = [], self.model
        if count := self.part.trained_on:
            lines.append(f"Not scored: {counted(count, 'sample')} that the model was trained on")
        if self.leaked:
            lines.append("The model was trained on this data, which flatters it")
        if (self.leaked or not self.evaluation) and (own := model.scores):
            lines.append(f"Its honest score: {verdict(own, model.target, 'held-out samples')[0]}")
        return lines
