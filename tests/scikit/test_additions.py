"""What scikit-learn's MLPs lack: dropout, class weights, validation curves and any layers."""

import gc
import itertools
import pickle
import signal
import weakref

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.utils.class_weight import compute_sample_weight

import chainrule as cr
from chainrule.runtime.workspace import Workspace
from chainrule.sklearn import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(1)
X = rng.normal(size=(120, 6))
NUMBER = X[:, 0] - X[:, 1] ** 2
LABEL = np.array(["low", "mid", "high"])[np.digitize(NUMBER, [-2, 0.5])]
USUAL = {"batch_size": 20, "max_iter": 12, "random_state": 0, "learning_rate_init": 0.01}


@pytest.mark.parametrize("class_weight", ["balanced", {"low": 5, "high": 0.5}], ids=str)
def test_class_weights_are_the_sample_weights_that_scikit_learn_derives(class_weight):
    own = rng.uniform(1, 2, len(X)) if class_weight != "balanced" else np.ones(len(X))
    ours = MLPClassifier(7, class_weight=class_weight, **USUAL).fit(X, LABEL, own)
    weights = own * compute_sample_weight(class_weight, LABEL)
    theirs = neural_network.MLPClassifier(7, **USUAL).fit(X, LABEL, weights)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, 1e-9)


def test_dropout_is_seeded_and_applies_only_in_training():
    first, again, without = (
        MLPClassifier(7, dropout=rate, **USUAL).fit(X, LABEL) for rate in (0.5, 0.5, 0)
    )
    assert first.loss_curve_ == again.loss_curve_
    assert first.loss_ > without.loss_
    without.coefs_, without.intercepts_ = first.coefs_, first.intercepts_
    np.testing.assert_allclose(first.predict_proba(X), without.predict_proba(X), 1e-12)


def test_the_validation_curve_is_the_loss_on_the_given_samples():
    held = {"X_val": X[90:], "y_val": LABEL[90:]}
    model = MLPClassifier(7, **USUAL).fit(X[:90], LABEL[:90], **held)
    assert len(model.validation_loss_curve_) == len(model.loss_curve_) == 12
    truth = log_loss(LABEL[90:], model.predict_proba(X[90:]))
    assert model.validation_loss_curve_[-1] == pytest.approx(truth)
    assert model.validation_scores_[-1] == model.score(X[90:], LABEL[90:])


def test_early_stopping_goes_by_the_given_samples_and_keeps_the_best_epoch():
    y, weights = np.c_[NUMBER, X[:, 2]], rng.uniform(0, 2, 30)
    model = MLPRegressor(hidden_layer_sizes=7, early_stopping=True, n_iter_no_change=2, **USUAL)
    model.fit(X[:90], y[:90], X_val=X[90:], y_val=-y[90:], sample_weight_val=weights)
    best = np.argmax(model.validation_scores_)
    assert best < model.n_iter_ - 1 < 11
    error = mean_squared_error(-y[90:], model.predict(X[90:]), sample_weight=weights)
    assert model.validation_loss_curve_[best] == pytest.approx(error / 2)
    assert model.t_ == 90 * model.n_iter_


def test_weights_that_are_set_before_the_first_fit_are_its_start():
    theirs = neural_network.MLPClassifier(7, warm_start=True, **USUAL).fit(X, LABEL)
    ours = MLPClassifier(7, warm_start=True, **USUAL)
    ours.coefs_, ours.intercepts_ = theirs.coefs_, theirs.intercepts_
    ours.fit(X, LABEL)
    np.testing.assert_allclose(ours.loss_curve_, theirs.fit(X, LABEL).loss_curve_[12:], 1e-9)


def test_divergence_is_an_error_unless_early_stopping_has_an_epoch_to_go_back_to():
    options = USUAL | {
        "solver": "sgd",
        "learning_rate_init": 5,
        "batch_size": "auto",
        "max_iter": 99,
    }
    model = MLPRegressor(hidden_layer_sizes=7, activation="identity", **options)
    with pytest.raises(ValueError, match=r"non-finite.*Lower the learning rate"):
        model.fit(X, NUMBER)
    with pytest.warns(ConvergenceWarning, match="best epoch"):
        model.set_params(early_stopping=True).fit(X, NUMBER)
    assert np.isnan(model.validation_scores_[-1])
    assert np.isfinite(model.predict(X)).all()


def test_ctrl_c_ends_the_fit_with_a_warning_and_a_model_that_can_go_on(monkeypatch):
    run, calls = Workspace.run, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return run(*arguments)

    monkeypatch.setattr(Workspace, "run", interrupted)
    model = MLPClassifier(7, **USUAL | {"max_iter": 10**6, "tol": 0})
    with pytest.warns(UserWarning, match="interrupted"):
        model.fit(X, LABEL)
    assert 0 < model.n_iter_ == len(model.loss_curve_) < 10**5
    assert model.partial_fit(X, LABEL).loss_ < model.loss_curve_[0] / 2


def test_sparse_input_gives_the_weights_of_dense_input_under_any_later_layers():
    x = sparse.hstack([X, sparse.random_array((120, 2000), density=0.002, rng=0)], format="csr")
    layers = [cr.Dense(6, bias=False), cr.BatchNorm(), cr.GELU(), cr.Dropout(0.3)]
    fits = [
        NetworkClassifier(layers, solver=cr.SGD(cr.Cosine(0.1)), **USUAL).fit(data, LABEL)
        for data in (x, x.toarray())
    ]
    np.testing.assert_allclose(fits[0].loss_curve_, fits[1].loss_curve_, 1e-9)
    np.testing.assert_allclose(fits[0].predict_proba(x), fits[1].predict_proba(x.toarray()), 1e-7)


def test_a_huge_sparse_matrix_is_refused_where_it_would_have_to_be_made_dense():
    x = sparse.csr_array((3000, 100_000))
    with pytest.raises(ValueError, match="first layer must be Dense"):
        NetworkRegressor([cr.Dropout(0.1), cr.Dense(1)]).fit(x, np.zeros(3000))


def test_a_convolutional_classifier_takes_images_or_flat_rows():
    x, y = load_digits(return_X_y=True)
    x = (x / 16).astype(np.float32)
    layers = [cr.Conv2D(8, 3), cr.ReLU(), cr.MaxPool2D(2)]
    flat = NetworkClassifier(layers, input_shape=(8, 8), **USUAL).fit(x[:1400], y[:1400])
    images = NetworkClassifier(layers, **USUAL).fit(x[:1400].reshape(-1, 8, 8), y[:1400])
    assert flat.network_.layers == (*layers, cr.Flatten(), cr.Dense(10), cr.Softmax())
    assert flat.loss_curve_ == images.loss_curve_
    assert flat.score(x[1400:], y[1400:]) > 0.85


@pytest.mark.parametrize(
    ("model", "y", "ending"),
    [
        (NetworkClassifier([cr.Dense(3)]), LABEL, (cr.Softmax(),)),
        (NetworkClassifier([cr.Dense(2), cr.Softmax()]), NUMBER > 0, ()),
        (NetworkClassifier([cr.Dense(3), cr.Tanh()]), NUMBER > 0, (cr.Dense(1), cr.Sigmoid())),
        (NetworkRegressor(layers=[cr.Dense(1)], loss="huber"), NUMBER, ()),
        (NetworkRegressor([cr.Dense(3), cr.Tanh()]), NUMBER, (cr.Dense(1),)),
    ],
)
def test_only_what_is_missing_of_an_output_is_added(model, y, ending):
    model.set_params(**USUAL).fit(X, y)
    assert model.network_.layers == (*model.layers, *ending)
    assert model.predict(X).shape == y.shape
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (MLPClassifier(7, **USUAL), LABEL),
        (MLPRegressor("poisson", 7, **USUAL), np.exp(X[:, 0])),
    ],
    ids=["classes", "counts"],
)
def test_the_network_can_be_traced_saved_and_exported(model, y, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    network = model.fit(X, y).network_
    expected = getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)
    targets = np.searchsorted(model.classes_, y) if hasattr(model, "classes_") else y
    step = network.trace(X[:4], targets[:4]).explain("W1", (0, 1))
    assert step.value == pytest.approx(network.gradients(X[:4], targets[:4])[1]["W1"][0, 1])
    network.save(tmp_path / "net.safetensors")
    np.testing.assert_allclose(cr.load(tmp_path / "net.safetensors").predict(X), expected, 1e-12)
    network.to_onnx(tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (given,) = session.get_inputs()
    x = X if "double" in given.type else X.astype(np.float32)
    np.testing.assert_allclose(session.run(None, {given.name: x})[0], expected, 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("change", "x", "y", "cause"),
    [
        ({}, X * np.nan, LABEL, "NaN"),
        ({}, X, NUMBER, "Unknown label type"),
        ({"dtype": "float32"}, X * 1e100, LABEL, "too large for float32"),
        ({"class_weight": {"low": -1}}, X, LABEL, "not negative"),
        ({"hidden_layer_sizes": (3, 0)}, X, LABEL, "hidden_layer_sizes"),
        ({"solver": "lbfgs", "dropout": 0.1}, X, LABEL, "rules out dropout"),
        ({"warm_start": True}, X, NUMBER > 0, "same classes"),
        ({"warm_start": True, "hidden_layer_sizes": 8}, X, LABEL, "cannot change"),
    ],
)
def test_refused_input_leaves_the_last_model_whole(change, x, y, cause):
    model = MLPClassifier(7, **USUAL).fit(X, LABEL)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**change).fit(x, y)
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_a_model_holds_on_to_no_data_and_leaves_none_to_the_garbage_collector(options):
    x = X.copy()
    alive, model = weakref.ref(x), MLPClassifier(7, **USUAL | options)
    gc.disable()
    try:
        model.fit(x, LABEL).predict(x)
        if not options:
            model.partial_fit(x, LABEL)
        del x
        assert alive() is None
    finally:
        gc.enable()
    assert len(pickle.dumps(model)) < X.nbytes
