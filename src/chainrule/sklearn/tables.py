"""The learner of ``chainrule.train`` as estimators, which take a DataFrame as it is."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array
from ..auto.defaults.ensemble import NAME
from ..auto.options import TrainOptions
from ..auto.splits.preparing import LEAST_SAMPLES
from ..auto.training import train_on_all
from ..data import read


@dataclass(repr=False, eq=False)
class TableEstimator(BaseEstimator):  # type: ignore[misc]
    _: KW_ONLY
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    weight_decay: float | None = None
    categorical: Any = ()
    threads: int | None = None
    random_state: Any = 0

    def _fit(self, x: Any, y: Array, task: str) -> Self:
        """``y`` has a column for each target."""
        x = self._checked(x, reset=True)
        check_consistent_length(x, y)
        options = self.get_params()
        state = options.pop("random_state")
        seed = int(
            state if isinstance(state, Integral) else check_random_state(state).randint(2**30)
        )
        data: Any = x, y[:, 0] if y.shape[1] == 1 else y
        if hasattr(x, "columns"):
            prefix = "_" * max(map(len, x.columns))  # longer than any column's name
            options["target"] = names = [f"{prefix}target{n}" for n in range(y.shape[1])]
            data = x.assign(**dict(zip(names, y.T, strict=True)))
        self.model_ = train_on_all(data, TrainOptions(layers=NAME, task=task, seed=seed, **options))
        return self

    def _answers(self, x: Any) -> Array:
        check_is_fitted(self)
        return self.model_.answers_to(read(self._checked(x, reset=False))).astype(float)

    def _checked(self, x: Any, reset: bool) -> Any:
        """A pandas DataFrame if the estimator is fitted to one, and otherwise numbers."""
        if reset:
            self._columns = list(map(str, x.columns)) if hasattr(x, "columns") else None
        if self._columns is None or not hasattr(x, "columns"):
            x = validate_data(
                self, x, reset=reset, ensure_min_samples=LEAST_SAMPLES if reset else 1
            )
            if self._columns is None:
                return x
            from pandas import DataFrame

            return DataFrame(x, columns=self._columns)
        validate_data(self, x, reset=reset, skip_check_array=True)
        frame = x.to_pandas() if hasattr(x, "to_pandas") else x
        return frame.set_axis(self._columns, axis=1)


@dataclass(repr=False, eq=False)
class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """The default ensemble for tables. A DataFrame may hold text, dates and missing cells.

    Args:
        epochs, batch_size, lr, weight_decay: as for ``train``; None follows from the data.
        categorical: names of columns of numbers that are codes.

    ``model_`` is the fitted ``chainrule.Model``. Its classes are places in ``classes_``.
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = column_or_1d(validate_data(self, y=y, multi_output=True), warn=True)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class")
        return self._fit(X, places[:, None], "classification")

    def predict_proba(self, X: Any) -> Array:
        chances = self._answers(X)[:, np.argsort(np.asarray(self.model_.classes, int))]
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[places])


@dataclass(repr=False, eq=False)
class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """The default ensemble for tables, for one or several quantities. See ``TableClassifier``."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        y = check_array(validate_data(self, y=y, multi_output=True), ensure_2d=False, dtype=float)
        self._target_shape = y.shape[1:]
        return self._fit(X, y.reshape(len(y), -1), "regression")

    def predict(self, X: Any) -> Array:
        return self._answers(X).reshape(-1, *self._target_shape)
