"""scikit-learn's multilayer perceptrons, as skl2onnx exports them."""

import numpy as np
import onnx
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.truth import evaluated_output, relative_error

import chainrule as cr
from chainrule.onnx import read_classes

skl2onnx = pytest.importorskip("skl2onnx")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(2, 3, (24, 3)).astype(np.float32)
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 2, "random_state": 0}


def imported(estimator, folder, **options):
    onnx.save(skl2onnx.to_onnx(estimator, X, **options), path := folder / "mlp.onnx")
    return cr.from_onnx(path), read_classes(path)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [["cat", "dog", "naïve"], [3, 5, 8, 9], ["no", "yes"]])
def test_a_classifier_gives_its_probabilities_and_labels(labels, zipmap, tmp_path):
    mlp = MLPClassifier(**SMALL).fit(X, np.resize(labels, len(X)))
    net, classes = imported(mlp, tmp_path, options={"zipmap": zipmap})
    wanted = mlp.predict_proba(X)[:, len(labels) == 2 :]
    assert classes == labels
    assert net.layers[-1] == (cr.Sigmoid() if len(labels) == 2 else cr.Softmax())
    assert relative_error(evaluated_output(net, X), wanted) < 1e-5


@pytest.mark.parametrize("targets", [X[:, 0], X[:, :2]])
def test_a_regressor_after_a_scaler(targets, tmp_path):
    both = make_pipeline(StandardScaler(), MLPRegressor(activation="tanh", **SMALL)).fit(X, targets)
    net, classes = imported(both, tmp_path)
    assert classes is None
    assert relative_error(evaluated_output(net, X), both.predict(X).reshape(len(X), -1)) < 1e-5
