"""Numbers as targets: one or several for each sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if

from ..arrays import Array
from ..network import Network
from ..nn.losses import Loss
from .estimator import Estimator, Head
from .formulas import Exp, Poisson


@dataclass(repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    loss: str | Loss = "squared_error"

    @available_if(Estimator._takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more epoch, on these samples."""
        return self._partial_fit((X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        """A number for each sample or, for several targets, a row."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _head(self, y: Any) -> Head:
        outputs = y.shape[1] if y.ndim == 2 else 1
        if self.loss == "poisson":
            return Head(outputs, (Exp(),), Poisson())
        return Head(
            outputs, (), "half_squared_error" if self.loss == "squared_error" else self.loss
        )

    def _encode(
        self, y: Any, weights: Array | None, network: Network
    ) -> tuple[Array, Array | None]:
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if not isinstance(y, np.ndarray) or y.dtype.kind not in "biuf":
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        targets = y.reshape(len(y), -1)
        if targets.shape[1:] != network.output_shape:
            raise ValueError(
                f"y has {targets.shape[1]} columns, but the model has {network.output_shape[0]}"
            )
        if isinstance(network.loss, Poisson) and targets.min() < 0:
            raise ValueError(f"loss='poisson' is for counts, but y holds {targets.min()}")
        return targets, weights

    def _score(self, outputs: Array, targets: Array, weights: Array | None) -> float:
        """R², averaged over the targets. One that never varies scores 1 if met exactly, else 0."""
        shares = np.ones(len(targets)) if weights is None else weights.astype(np.float64)
        errors = shares @ (targets - outputs) ** 2
        spreads = shares @ (targets - shares @ targets / shares.sum()) ** 2
        ratios = np.divide(errors, spreads, out=np.sign(errors), where=spreads != 0)
        return float(1 - ratios.mean())
