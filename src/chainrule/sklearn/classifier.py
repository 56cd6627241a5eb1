"""Classes as targets: two, many, or several labels at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from ..arrays import Array
from ..network import Network
from ..nn.layers import Sigmoid, Softmax
from ..runtime.samples import Samples
from .estimator import Estimator, Given, Head


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: Mapping[Any, float] | str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(Estimator._takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One more epoch, on these samples. The first call must name all of the ``classes``."""
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot tell from one batch what class_weight='balanced' comes to; "
                "pass a dict, made with sklearn.utils.class_weight.compute_class_weight"
            )
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_ = unique_labels(classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as before: {self.classes_!r}")
        return self._partial_fit((X, y, sample_weight))

    def predict(self, X: Any) -> Any:
        """A label for each sample or, for multilabel targets, a row of 0s and 1s."""
        choices = self._choose(self._outputs(X))
        if self._multilabel:
            return csr_matrix(choices) if self._sparse_labels else choices
        return self.classes_[np.minimum(choices, len(self.classes_) - 1)]

    def predict_proba(self, X: Any) -> Array:
        """A column for each of ``classes_``."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        return np.asarray(np.log(self.predict_proba(X)))

    def _checked(self, given: Given, reset: bool) -> tuple[Any, Any, Array | None]:
        x, y, weights = super()._checked(given, reset)
        return x, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y, weights

    def _head(self, y: Any) -> Head:
        kind = type_of_target(y, input_name="y", raise_unknown=True)
        if kind not in ("binary", "multiclass", "multilabel-indicator"):
            raise ValueError(
                f"Unknown label type: {kind}. A classifier takes one class for each sample, or a "
                "matrix of 0s and 1s."
            )
        self._multilabel, self._sparse_labels = y.ndim == 2, issparse(y)
        if self._multilabel:
            self.classes_ = np.arange(y.shape[1])
        elif "classes_" not in vars(self):  # partial_fit is told them
            self.classes_ = np.unique(y)
        count = len(self.classes_)
        if count > 2 and not self._multilabel:
            return Head(count, (Softmax(),), "cross_entropy")
        return Head(count if self._multilabel else 1, (Sigmoid(),), "binary_cross_entropy")

    def _check_continues(self, y: Any, incremental: bool) -> None:
        if not incremental and y.ndim == 1 and set(y.tolist()) != set(self.classes_.tolist()):
            raise ValueError(
                "warm_start can only be used where y has the same classes as in the last fit: "
                f"{self.classes_}, not {np.unique(y)}"
            )

    def _encode(
        self, y: Any, weights: Array | None, network: Network
    ) -> tuple[Array, Array | None]:
        classes = self.classes_
        if y.shape[1:] != ((len(classes),) if self._multilabel else ()):
            wanted = f"{len(classes)} labels" if self._multilabel else "one class"
            raise ValueError(f"y has shape {y.shape}, but the model takes {wanted} for each sample")
        if self._multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one class for each sample; use sample_weight")
            return (y.toarray() if issparse(y) else y) > 0, weights
        labels, places = np.unique(y, return_inverse=True)
        numbers = {label: number for number, label in enumerate(classes.tolist())}
        if unknown := [label for label in labels.tolist() if label not in numbers]:
            raise ValueError(f"y has classes not in classes_: {unknown}, where it has {classes}")
        indices = np.array([numbers[label] for label in labels.tolist()])[places]
        if self.class_weight == "balanced":
            factors = compute_class_weight("balanced", classes=labels, y=y, sample_weight=weights)
            by_class = np.nan_to_num(factors, posinf=0)[places]  # a class may weigh nothing
        elif self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=y)[indices]
        if self.class_weight is not None:
            if not np.all((by_class >= 0) & (by_class < np.inf)):
                raise ValueError(
                    f"class_weight must be finite and not negative: {self.class_weight}"
                )
            weights = by_class if weights is None else by_class * weights
        return indices if network.loss.targets == "classes" else indices[:, None], weights

    def _strata(self, samples: Samples) -> Array | None:
        # As in scikit-learn, whose split this must be, only two classes are stratified.
        if len(self.classes_) > 2 or self._multilabel:
            return None
        return np.asarray(self.classes_[samples.y.reshape(-1).astype(np.intp)])

    def _choose(self, outputs: Array) -> Array:
        if self._multilabel:
            return (outputs > 0.5).astype(int)
        return np.asarray(
            outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0.5, int
        )

    def _score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        choices = self._choose(outputs)
        right = choices == targets.reshape(choices.shape)
        return float(np.average(right.all(axis=1) if self._multilabel else right, weights=weights))
