"""How well predicted masks agree with the true ones, at the true ones' own size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...caching import cached_property
from ...data.encoding.masks import Masks
from ...data.masks.files import resized
from ...network import Network
from ..metrics.overlap import Overlap
from ..metrics.scores import Evaluation
from ..splits.part import Part
from .tiles import likeliest, probabilities


@dataclass(frozen=True)
class MaskEvaluation(Evaluation):
    """``truth`` has the masks' paths. Only sums over each image's pixels are kept.

    So ``answers`` has, for each image and class: the pixels that are true, predicted and both, and
    the cross-entropy of the true ones.
    """

    @staticmethod
    def of(network: Network, target: Masks, part: Part) -> MaskEvaluation:
        sums = []
        for image, path in zip(part.x[part.rows], part.truth[part.rows], strict=True):
            chances, true = probabilities(network, image), target.load(path)
            said, small = likeliest(chances, true.shape), resized(true, image.shape[:2])
            own = np.take_along_axis(chances, small[..., None], -1).clip(1e-30).ravel()
            loss = np.bincount(small.ravel(), -np.log(own) * true.size / small.size, target.size)
            counted = (true.ravel(), said.ravel(), true[true == said])
            sums.append([*(np.bincount(each, minlength=target.size) for each in counted), loss])
        return MaskEvaluation(target, part.x, part.rows, part.truth[part.rows], np.array(sums))

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.answers[:, 0], self.answers[:, 1], self.answers[:, 2])

    @cached_property
    def errors(self) -> Array:
        return np.asarray(self.answers[:, 3].sum(axis=1) / self.overlap.true.sum(axis=1))

    def scores(self) -> dict[str, float]:
        overlap, pixels = self.overlap, self.overlap.true.sum()
        always = overlap.if_always_said(pixels)
        return {
            "samples": len(self.rows),
            "loss": float(self.answers[:, 3].sum() / pixels),
            **overlap.scores("dice"),
            "iou": float(np.nanmean(overlap.iou())),
            "accuracy": float(overlap.hits.sum() / pixels),
            "baseline": float(always.max() / np.count_nonzero(overlap.true.sum(axis=0))),
        }
