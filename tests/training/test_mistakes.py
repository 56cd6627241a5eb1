"""A mistake gets an error that names its cause, before anything is changed."""

import math
import re

import numpy as np
import pytest
from support.small import assert_same_state, blobs, classifier, linear, linear_data

import chainrule as cr

X, Y = blobs()


def with_value(array, place, value):
    changed = array.astype(type(value))
    changed[place] = value
    return changed


def refused(words):
    return pytest.raises((ValueError, TypeError, IndexError), match=re.escape(words))


FITS = {
    "sample 7 is not finite: x[7, 2] is nan": {"x": with_value(X, (7, 2), math.nan)},
    "sample 95 is not finite: x[95, 0] is -inf": {"x": with_value(X, (95, 0), -math.inf)},
    "sample 4 is not finite: y[4] is nan": {"y": with_value(Y, 4, math.nan)},
    "sample 5 is not a class from 0 to 2: y[5] is 3": {"y": with_value(Y, 5, 3)},
    "y[5] is -1": {"y": with_value(Y, 5, -1)},
    "y[5] is 0.5": {"y": with_value(Y, 5, 0.5)},
    "y must hold real numbers": {"y": Y.astype(str)},
    "x must hold real numbers": {"x": X.astype(complex)},
    "x is not an array of numbers": {"x": [[1, 2], [3]]},
    "x has masked values": {"x": np.ma.masked_less(X, 0)},
    "x has no samples": {"x": X[:0], "y": Y[:0]},
    "x has shape (4, 96) but the network takes (samples, 4)": {"x": X.T},
    "pass x[None]": {"x": X[0]},
    "x has 96 samples but y has shape (95,)": {"y": Y[1:]},
    "y has shape (96, 2) but the network gives (samples, 3)": {"y": X[:, :2]},
    "do not add up to 1": {"y": np.ones((96, 3))},
    "y is missing": {"y": None},
    "validation: sample 0 is not finite": {"validation": (X * math.nan, Y)},
    "between 0 and 1, not 20": {"validation": 20},
    "validation must be (x, y)": {"validation": X},
    "sample 0 is negative": {"sample_weight": -np.ones(96)},
    "sample_weight has shape (3,)": {"sample_weight": [1, 2, 3]},
    "class_weight names 3": {"class_weight": {3: 1}},
    "there are 3 classes": {"class_weight": [1, 2]},
    "rows must be some numbers from 0 to 95": {"rows": [3, 96]},
    "or a mask": {"rows": [True, False]},
    "epochs must be a whole number": {"epochs": 1.5},
    "batch_size must be a whole number": {"batch_size": 0},
    "threads must be a whole number": {"threads": -1},
    "optimizer must be one such as Adam(1e-3)": {"optimizer": "adam"},
    "clip_norm must be above 0": {"clip_norm": 0},
    "label_smoothing must be at least 0 and below 1": {"label_smoothing": 1},
    "cannot freeze 'K*'; the parameters are W1, b1, W2, b2": {"frozen": "K*"},
    "nothing to train": {"frozen": "*"},
    "augment is for images": {"augment": cr.Augment(flip=True)},
    "early stopping needs data": {"early_stopping": 3},
    "cannot stop on 'f1'; there is loss, accuracy": {"early_stopping": cr.EarlyStopping(1, "f1")},
    "callback must be a function": {"callback": 3},
    "pass checkpoint=PATH": {"resume": True},
}


@pytest.mark.parametrize("words", FITS)
def test_in_fit(words):
    net = classifier()
    with refused(words):
        net.fit(**{"x": X, "y": Y} | FITS[words])
    assert_same_state(net, classifier())


def own(forward):
    kind = type("Own", (cr.Layer,), {"forward": lambda self, x, scope: forward(x, scope)})
    return lambda: cr.Network([cr.Dense(4), kind()], 4)


def updated(new):
    return own(lambda x, scope: scope.update(scope.statistic("s", 4), new(x, scope)))


def half_a_backward(x, scope):
    a = scope.parameter("a", 4, 1.0)
    y = scope.define("Y", 4, lambda i: a[i] * x[i])
    with scope.backward(y) as dy:
        scope.gradient(x, lambda i: a[i] * dy[i])
    return y


BUILDS = {
    "layer 2, Attention(3), on input of shape (6, 6, 2): it needs shape (steps, width)": lambda: (
        cr.Network([cr.Conv2D(2, 3), cr.Attention(3)], (8, 8, 1))
    ),
    "window of shape (9, 9) does not fit": lambda: cr.Network([cr.Conv2D(2, 9)], (8, 8, 1)),
    "it needs shape (height, width, channels)": lambda: cr.Network([cr.Conv2D(2, 3)], 8),
    "3 channels do not divide into 2": lambda: cr.Network([cr.Conv1D(2, 1, groups=2)], (8, 3)),
    "pass a shortcut that matches": lambda: cr.Network([cr.Residual([cr.Dense(3)])], 4),
    "layer 1.2, Reshape": lambda: cr.Network([cr.Residual([cr.ReLU(), cr.Reshape((3, -1))])], 4),
    "write ReLU()": lambda: cr.Network([cr.ReLU], 4),
    "layer 1.1 is <class": lambda: cr.Network([cr.Residual(cr.ReLU)], 4),
    "at least one layer": lambda: cr.Network([], 4),
    "a size in input_shape": lambda: cr.Network([cr.ReLU()], (None, 4)),
    "add Softmax() as the last layer": lambda: cr.Network([cr.Dense(3)], 4, "cross_entropy"),
    "add Sigmoid() as the last": lambda: cr.Network([cr.Dense(1)], 4, "binary_cross_entropy"),
    "for one, use Sigmoid()": lambda: cr.Network([cr.Dense(1), cr.Softmax()], 4),
    "unknown loss 'l2'; choose from": lambda: cr.Network([cr.Dense(1)], 4, "l2"),
    "dtype must be": lambda: cr.Network([cr.Dense(1)], 4, dtype="float16"),
    "at most 2,147,483,647 parameters": lambda: cr.Network([cr.Dense(40_000)] * 2, 40_000),
    "one sample would take": lambda: cr.Network([cr.Upsample2D(5000)], (8, 8, 1)),
    "the limits are": lambda: cr.Network([cr.MaxPool2D(20_000, 1, "same")], (99, 99, 1)),
    "at most 2,000 layers": lambda: cr.Network([cr.Flatten()] * 2001, 4),
    "Dense units must be a whole number": lambda: cr.Dense(2.5),
    "an activation is a layer of its own": lambda: cr.Dense(2, "relu"),
    'padding must be "valid", "same"': lambda: cr.Conv2D(2, 3, padding="full"),
    "size must be a number or 2 of them": lambda: cr.Conv2D(2, (3, 3, 3)),
    "padding must be smaller than its window": lambda: cr.MaxPool2D(2, padding=2),
    "Dropout rate must be at least 0 and below 1": lambda: cr.Dropout(50),
    "momentum must be from 0 to 1": lambda: cr.BatchNorm(1.5),
    "the learning rate must be at least 0": lambda: cr.Adam(-1),
    "a learning rate that changes is a Schedule": lambda: cr.Adam(lambda epoch: 0.1),
    "betas must be two numbers": lambda: cr.Adam(betas=0.9),
    "has indices 0 to 3 but is read from 1 to 4": own(
        lambda x, scope: scope.define("A", 4, lambda i: x[i + 1])
    ),
    "use where(condition, a, b)": own(
        lambda x, scope: scope.define("A", 4, lambda i: max(x[i], 0))
    ),
    "layer 2, Own(): must be real number, not Read. A formula is": own(
        lambda x, scope: scope.define("A", 4, lambda i: math.exp(x[i]))
    ),
    "must return a tensor made from its input": own(lambda x, scope: x[0]),
    "no space, slash or bracket": own(lambda x, scope: scope.parameter("checkpoint/a", 4)),
    "a2 has shape (4,), but its first values have (3,)": own(
        lambda x, scope: scope.parameter("a", 4, np.ones(3)) and x
    ),
    "first values of a2 must be finite": own(
        lambda x, scope: scope.parameter("a", 4, math.nan) and x
    ),
    "s2 must have shape (4,)": updated(lambda x, scope: scope.define("n", 400, lambda i: 1)),
    "one for the whole batch": updated(lambda x, scope: x),
    "only a tensor from scope.statistic": own(lambda x, scope: scope.update(x, x)),
    "belongs inside `with scope.backward": own(lambda x, scope: scope.gradient(x, lambda i: 1)),
    "gives no gradient for a2": own(half_a_backward),
}


@pytest.mark.parametrize("words", BUILDS)
def test_in_building(words):
    with refused(words):
        BUILDS[words]()


def test_one_output_takes_targets_with_or_without_their_axis_and_nothing_is_broadcast():
    (x, y), nets = linear_data(), [cr.Network([cr.Dense(1)], 3) for _ in range(2)]
    assert nets[0].fit(x, y[:, 0]) == nets[1].fit(x, y[:, :1])
    assert_same_state(*nets)
    for narrow in (y[:, 0], y[:, :1], y[:1], y[:, None]):
        with refused("y has shape"):
            linear().fit(x, narrow)


@pytest.mark.parametrize("rows", [1, 20])
def test_a_nan_is_not_swallowed_by_relu_or_pooling_in_prediction(rows):
    x = with_value(np.ones((rows, 4, 1)), (rows - 1, 1, 0), math.nan)
    with refused(f"sample {rows - 1} is not finite"):
        cr.Network([cr.ReLU(), cr.MaxPool1D(2)], (4, 1)).predict(x)


def test_an_edit_of_a_parameter_takes_effect_or_raises():
    net = linear()
    with pytest.raises(ValueError, match="read-only"):
        net.parameters["W1"][0, 0] = 1
    with refused("W1 has shape (2, 3), not (3, 2)"):
        net.parameters["W1"] = np.ones((3, 2))
    with refused("not all finite"):
        net.parameters["b1"] = [0, math.inf]
    with pytest.raises(KeyError, match="the names are W1, b1"):
        net.parameters["W2"]
    assert_same_state(net, linear())
