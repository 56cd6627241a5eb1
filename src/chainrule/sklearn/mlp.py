"""Stand-ins for ``sklearn.neural_network.MLPClassifier`` and ``MLPRegressor``."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..arrays import Array
from ..network import Network
from ..nn.graphs.architecture import Architecture
from ..nn.layer import Layer
from ..nn.layers import Dense, Dropout, ReLU, Sigmoid, Softmax, Tanh
from ..runtime.weights import Weights
from .classifier import Classifier
from .estimator import Estimator, Head
from .formulas import Exp
from .regressor import Regressor

ACTIVATIONS: dict[str, tuple[Layer, ...]] = {
    "identity": (),
    "logistic": (Sigmoid(),),
    "tanh": (Tanh(),),
    "relu": (ReLU(),),
    "softmax": (Softmax(),),
    "exp": (Exp(),),
}


@lru_cache(64)
def _architecture(
    inputs: int, hidden: tuple[int, ...], activation: str, dropout: float, head: Head, dtype: str
) -> Architecture:
    """Remembered, because writing the equations out takes as long as a small fit."""
    after = (*ACTIVATIONS[activation], *([Dropout(dropout)] if dropout else []))
    layers = [layer for units in hidden for layer in (Dense(units), *after)]
    return Architecture([*layers, Dense(head.outputs), *head.activation], inputs, head.loss, dtype)


@dataclass(repr=False, eq=False)
class MLP(Estimator):
    """After a fit, ``coefs_`` and ``intercepts_`` are views of the network's weights.

    Once one is replaced, all of them are the user's, and are copied to a new network at each use.
    """

    hidden_layer_sizes: int | Iterable[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    dropout: float = 0.0

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Estimator._parameter_constraints | {
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "loss": [StrOptions({"squared_error", "poisson"})],
    }

    @property
    def network_(self) -> Network:
        """The fitted ``chainrule.Network``: the way to ``trace``, ``save`` and ``to_onnx``."""
        check_is_fitted(self)
        network, given = self._network, self._given_weights()
        architecture = self._fitted_architecture()
        # Whoever replaced a view may still hold it, so its memory is left as it is.
        replaced = self._views and list(map(id, given)) != list(map(id, self._views))
        if replaced or architecture.layers != network.layers:
            network = Network.of(Weights(architecture, network.seed, network.steps_trained))
        elif self._views:
            network.weights.edit()  # an edit in place leaves no sign
            return network
        _set_weights(network, given)
        self._network = network
        self._views: tuple[Array, ...] = ()
        return network

    def _given_weights(self) -> list[Array]:
        return [*self.coefs_, *getattr(self, "intercepts_", ())]

    def _fitted_architecture(self) -> Architecture:
        """As in scikit-learn, the sizes are those of ``coefs_`` and the activations are as set."""
        old, hidden = self._network, tuple(len(W) for W in self.coefs_[1:])
        head, ending = self._fitted_head_, ACTIVATIONS[self.out_activation_]
        if ending != head.activation:  # which the loss may have needed
            head = Head(head.outputs, ending, "half_squared_error")
        inputs, dropout = old.input_shape[0], float(self.dropout)
        return _architecture(inputs, hidden, self.activation, dropout, head, old.dtype)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            state["_network"] = self.network_
            del state["coefs_"], state["intercepts_"], state["_views"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._adopt(copy(self._network))  # a shallow copy must not share the weights

    def _input_checks(self) -> dict[str, Any]:
        return {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}

    def _new_network(self, x: Any, head: Head, random: np.random.RandomState) -> Network:
        """Glorot's uniform weights and biases, drawn as scikit-learn draws them, or the user's."""
        architecture = self._architecture(x.shape[1], head, np.dtype(self.dtype or x.dtype).name)
        network = Network.of(Weights(architecture))
        if "coefs_" in vars(self):
            _set_weights(network, self._given_weights())
        else:
            spread = 2.0 if self.activation == "logistic" else 6.0
            for W, b in zip(*_weights_and_biases(network), strict=True):
                limit = np.sqrt(spread / sum(W.shape))
                W[...] = random.uniform(-limit, limit, W.shape)
                b[...] = random.uniform(-limit, limit, b.shape)
        if self.dropout:
            network.weights.seed = int(random.randint(2**31 - 1))
        return network

    def _network_to_continue(self) -> Network:
        old = self.network_
        head = Head(self.n_outputs_, ACTIVATIONS[self.out_activation_], self._fitted_head_.loss)
        if self._architecture(old.input_shape[0], head, old.dtype).layers != old.layers:
            raise ValueError("hidden_layer_sizes cannot change while training goes on")
        # scikit-learn's other solvers train in place, but this one leaves the old arrays alone.
        return copy(old) if self.solver == "lbfgs" else old

    def _architecture(self, inputs: int, head: Head, dtype: str) -> Architecture:
        sizes = self.hidden_layer_sizes
        hidden = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)
        if not all(isinstance(units, Integral) and units > 0 for units in hidden):
            raise ValueError(f"hidden_layer_sizes must be > 0 and whole, got {list(hidden)}")
        hidden = tuple(map(int, hidden))
        return _architecture(inputs, hidden, self.activation, float(self.dropout), head, dtype)

    def _adopt(self, network: Network) -> None:
        super()._adopt(network)
        self.coefs_, self.intercepts_ = _weights_and_biases(network)
        self._views = (*self.coefs_, *self.intercepts_)
        self.n_layers_ = len(self.coefs_) + 1
        ending = () if isinstance(network.layers[-1], Dense) else network.layers[-1:]
        self.out_activation_ = next(name for name, it in ACTIVATIONS.items() if it == ending)
        head = Head(self.n_outputs_, tuple(ending), network.loss)
        self._fitted_head_: Head = vars(self).get("_fitted_head_", head)


def _set_weights(network: Network, given: Sequence[Array]) -> None:
    weights, biases = _weights_and_biases(network)
    views = [*weights, *biases]
    if [np.shape(array) for array in given] != [view.shape for view in views]:
        shapes = ", ".join(str(view.shape) for view in views)
        raise ValueError(f"coefs_ and then intercepts_ must have the shapes {shapes}")
    for view, array in zip(views, given, strict=True):
        view[...] = array


def _weights_and_biases(network: Network) -> tuple[list[Any], list[Any]]:
    """Views, with a row of each matrix for each input, as scikit-learn has it."""
    arrays = list(network.weights.split(network.weights.edit()).values())
    return [W.T for W in arrays[::2]], arrays[1::2]


@dataclass(repr=False, eq=False)
class MLPClassifier(Classifier, MLP):
    """scikit-learn's ``MLPClassifier``, compiled: the same parameters, attributes and results.

    Args:
        dropout: the share of each hidden layer's outputs to zero in training.
        class_weight: a dict of factors by label, or ``"balanced"``.
        dtype: ``"float32"`` or ``"float64"`` to compute in; by default, that of ``X``.
        threads: by default, as many of the allowed cores as the work can use.

    Attributes:
        network_: the fitted ``chainrule.Network``.
        validation_loss_curve_: the loss on the held-out samples after each epoch, or None.
    """

    loss: ClassVar[str] = "log_loss"

    @property
    def _label_binarizer(self) -> Any:
        """scikit-learn's own attribute, from which skl2onnx reads the kind of target."""
        labels = np.eye(len(self.classes_)) if self._multilabel else self.classes_
        return LabelBinarizer().fit(labels)


@dataclass(repr=False, eq=False)
class MLPRegressor(MLP, Regressor):
    """scikit-learn's ``MLPRegressor``, compiled: the same parameters, attributes and results.

    Args:
        dropout: the share of each hidden layer's outputs to zero in training.
        dtype: ``"float32"`` or ``"float64"`` to compute in; by default, that of ``X``.
        threads: by default, as many of the allowed cores as the work can use.

    Attributes:
        network_: the fitted ``chainrule.Network``.
        validation_loss_curve_: the loss on the held-out samples after each epoch, or None.
    """
