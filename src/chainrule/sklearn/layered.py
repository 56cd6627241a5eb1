"""Estimators that take any list of layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from math import prod
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ..equations import Shape, Tensor
from ..equations.notation import as_shape
from ..network import Network
from ..nn.heads import missing_head
from ..nn.layer import Layer, Scope, ShapeError
from ..nn.layers import Dense, ReLU, Softmax
from ..nn.losses import Loss
from .classifier import Classifier
from .estimator import Estimator, Head
from .regressor import Regressor

USUAL_LAYERS = (Dense(100), ReLU())


@dataclass(repr=False, eq=False)
class Layered(Estimator):
    layers: Sequence[Layer] | None = None
    _: KW_ONLY
    input_shape: int | Sequence[int] | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Estimator._parameter_constraints | {
        "layers": [list, tuple, None],
        "input_shape": [list, tuple, Integral, None],
        "loss": [StrOptions({"squared_error", "poisson", "mse", "mae", "huber"}), Loss],
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _input_checks(self) -> dict[str, Any]:
        return {"accept_sparse": "csr", "allow_nd": True, "order": "C"}

    def _new_network(self, x: Any, head: Head, random: np.random.RandomState) -> Network:
        layers = USUAL_LAYERS if self.layers is None else tuple(self.layers)
        shape = x.shape[1:] if self.input_shape is None else as_shape(self.input_shape)
        if prod(shape) != prod(x.shape[1:]):
            raise ValueError(f"samples of shape {x.shape[1:]} do not fill input_shape={shape}")
        try:
            output = _output_shape(layers, shape)
        except ShapeError as error:
            try:  # one channel may go without saying
                shape = (*shape, 1)
                output = _output_shape(layers, shape)
            except ShapeError:
                raise error from None
        layers, loss = self._completed(layers, output, head)
        dtype = self.dtype or ("float64" if x.dtype == np.float64 else "float32")
        return Network(layers, shape, loss, seed=int(random.randint(2**31 - 1)), dtype=dtype)

    def _completed(
        self, layers: tuple[Layer, ...], output: Shape, head: Head
    ) -> tuple[tuple[Layer, ...], Loss | str]:
        """The layers with whatever they lack of an output for the targets, and the loss."""
        activation = head.activation[0] if head.activation else None
        return (*layers, *missing_head(layers, activation, head.outputs, output)), head.loss


def _output_shape(layers: Sequence[Layer], shape: Shape) -> Shape:
    x = Tensor("X", shape, batched=True)
    return Scope(x, training=False).apply(layers, x).shape


@dataclass(repr=False, eq=False)
class NetworkClassifier(Classifier, Layered):
    """A classifier made of any layers. Training is set up as for ``MLPClassifier``.

    Args:
        layers: unless they end in an output that suits the classes, one is added.
        input_shape: of one sample, if each row of ``X`` is to be folded into it. ``X`` may also
            have more than two axes.
        dtype: by default ``"float64"`` for such data, and ``"float32"`` for any other.
    """

    def _completed(
        self, layers: tuple[Layer, ...], output: Shape, head: Head
    ) -> tuple[tuple[Layer, ...], Loss | str]:
        count, last = len(self.classes_), layers[-1] if layers else None
        one_each = output == (count,) and count > 1 and not self._multilabel
        if one_each and isinstance(last, Dense | Softmax):  # two classes may have two outputs
            head = Head(count, (Softmax(),), "cross_entropy")
        elif isinstance(last, Softmax):
            wanted = "is multilabel" if self._multilabel else f"has {count} classes"
            raise ValueError(f"the layers end in a softmax of shape {output}, but y {wanted}")
        return super()._completed(layers, output, head)


@dataclass(repr=False, eq=False)
class NetworkRegressor(Regressor, Layered):
    """A regressor made of any layers. Training is set up as for ``MLPRegressor``.

    Args:
        layers: unless they end in a ``Dense`` with a unit for each target, one is added.
        loss: also ``"mse"``, ``"mae"``, ``"huber"`` or any ``chainrule.Loss``.
        input_shape: of one sample, if each row of ``X`` is to be folded into it. ``X`` may also
            have more than two axes.
        dtype: by default ``"float64"`` for such data, and ``"float32"`` for any other.
    """
