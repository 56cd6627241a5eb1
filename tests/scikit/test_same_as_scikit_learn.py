"""With the same parameters and ``random_state``, every fitted attribute is scikit-learn's."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from chainrule.sklearn import MLPClassifier, MLPRegressor
from chainrule.sklearn.rows import readable

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.sampled(every=2),
]

rng = np.random.default_rng(0)
X = rng.normal(size=(107, 6))
SIGNAL = X @ rng.normal(size=(6, 3)) + 0.3 * rng.normal(size=(107, 3))
WEIGHTS = rng.uniform(0, 3, len(X))
WIDE = sparse.hstack([X, sparse.random_array((len(X), 3000), density=0.002, rng=0)], format="csr")
TARGETS = {
    "binary": (MLPClassifier, np.where(SIGNAL[:, 0] > 0.5, "yes", "no")),
    "multiclass": (MLPClassifier, SIGNAL.argmax(axis=1) * 10 - 5),
    "multilabel": (MLPClassifier, (SIGNAL > 0).astype(int)),
    "number": (MLPRegressor, SIGNAL[:, 0]),
    "numbers": (MLPRegressor, SIGNAL),
    "counts": (MLPRegressor, rng.poisson(np.exp(SIGNAL / 4))),
}
USUAL = {"hidden_layer_sizes": (7,), "batch_size": 20, "max_iter": 30, "alpha": 0.3}
SGD = {"solver": "sgd", "learning_rate_init": 0.02}


def pair(kind, **options):
    ours, y = TARGETS[kind]
    options = USUAL | {"random_state": 1} | options
    options |= {"loss": "poisson"} if kind == "counts" else {}
    return ours(**options), getattr(neural_network, ours.__name__)(**options), y


def assert_same(ours, theirs, x=X, tolerance=1e-9):
    for name, expected in vars(theirs).items():
        if name in ("coefs_", "intercepts_"):
            for mine, array in zip(getattr(ours, name), expected, strict=True):
                assert mine.dtype == array.dtype
                np.testing.assert_allclose(mine, array, atol=tolerance)
        elif name.endswith("_") and np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(getattr(ours, name), expected, tolerance, err_msg=name)
        elif name.endswith("_"):
            np.testing.assert_array_equal(getattr(ours, name), expected, err_msg=name)
    for method in ("predict", "predict_proba", "predict_log_proba"):
        if hasattr(theirs, method):
            mine, expected = getattr(ours, method)(x), getattr(theirs, method)(x)
            assert (mine.shape, mine.dtype) == (expected.shape, expected.dtype)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(mine, expected, 10 * tolerance, 10 * tolerance)
            else:
                np.testing.assert_array_equal(mine, expected)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("kind", TARGETS)
def test_each_kind_of_target(kind, early_stopping, weights):
    ours, theirs, y = pair(kind, early_stopping=early_stopping, learning_rate_init=0.01)
    assert_same(ours.fit(X, y, weights), theirs.fit(X, y, weights))


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh", "hidden_layer_sizes": [5, 4]},
        {"activation": "logistic"},
        {"activation": "identity"},
        {"hidden_layer_sizes": ()},
        {"batch_size": "auto"},
        {"batch_size": 1, "max_iter": 3},
        {"shuffle": False},
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01},
        {"tol": 0.01, "n_iter_no_change": 3, "learning_rate_init": 0.02},
        {"tol": 10, "n_iter_no_change": np.inf},
        SGD,
        SGD | {"nesterovs_momentum": False},
        SGD | {"momentum": 0},
        SGD | {"learning_rate": "invscaling", "power_t": 0.2},
        SGD | {"learning_rate": "adaptive", "max_iter": 200, "tol": 0.01, "n_iter_no_change": 2},
        SGD | {"learning_rate": "adaptive", "early_stopping": True, "n_iter_no_change": 1},
    ],
    ids=str,
)
def test_each_option(options):
    ours, theirs, y = pair("multiclass", **options)
    assert_same(ours.fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.filterwarnings("ignore:.*clipped")
def test_random_data_and_options(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    ours, theirs, y = pair(
        pick(*TARGETS),
        hidden_layer_sizes=random.integers(1, 40, random.integers(3)).tolist(),
        activation=pick("relu", "tanh", "logistic", "identity"),
        solver=pick("adam", "sgd"),
        learning_rate=pick("constant", "invscaling", "adaptive"),
        batch_size=pick("auto", int(random.integers(2, 120))),
        early_stopping=pick(False, True),
        validation_fraction=0.3,
        n_iter_no_change=pick(1, 4),
        tol=pick(1e-4, 0.03),
        shuffle=pick(True, False),
        max_iter=12,
        random_state=seed,
    )
    rows = random.integers(40, len(X))
    x, weights = pick(X[:, :1], X, np.asfortranarray(X), WIDE)[:rows], pick(None, WEIGHTS[:rows])
    assert_same(ours.fit(x, y[:rows], weights), theirs.fit(x, y[:rows], weights), x, 1e-7)


def test_epochs_that_ran_past_the_stop_are_undone(monkeypatch):
    monkeypatch.setattr("chainrule.sklearn.convergence.Convergence.epochs_ahead", lambda *_: 1000)
    ours, theirs, y = pair("multiclass", tol=0.01, n_iter_no_change=2, learning_rate_init=0.02)
    assert_same(ours.fit(X, y), theirs.fit(X, y))
    assert ours.network_.steps_trained == 6 * ours.n_iter_ < 6 * ours.max_iter
    assert_same(ours.partial_fit(X, y), theirs.partial_fit(X, y))


def test_the_defaults():
    x, y = np.tile(X, (5, 1)), np.tile(TARGETS["multiclass"][1], 5)
    ours, theirs = MLPClassifier(random_state=0), neural_network.MLPClassifier(random_state=0)
    assert_same(ours.fit(x, y), theirs.fit(x, y))


def test_float32_stays_float32_and_integers_become_float64():
    ours, theirs, y = pair("multiclass")
    for x, tolerance in [(X.astype(np.float32), 1e-5), ((X * 2).astype(int), 1e-9)]:
        assert_same(ours.fit(x, y), theirs.fit(x, y), x, tolerance)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", ["binary", "multilabel", "number", "numbers", "counts"])
def test_lbfgs(kind, weights):
    ours, theirs, y = pair(kind, solver="lbfgs", max_iter=15)
    assert_same(ours.fit(X, y, weights), theirs.fit(X, y, weights), tolerance=1e-7)
    assert len(ours.loss_curve_) == ours.n_iter_


def test_lbfgs_in_several_batches_one_of_which_weighs_nothing(monkeypatch):
    monkeypatch.setattr("chainrule.sklearn.lbfgs.LARGEST_BATCH", 32)
    weights = np.where(np.arange(len(X)) < 40, 0, WEIGHTS)
    ours, theirs, y = pair("multiclass", solver="lbfgs", max_iter=15)
    assert_same(ours.fit(X, y, weights), theirs.fit(X, y, weights), tolerance=1e-7)


@pytest.mark.parametrize(
    ("kind", "form", "options"),
    [
        ("multiclass", sparse.csr_array, {}),
        ("multiclass", sparse.csc_matrix, {"early_stopping": True}),
        ("multiclass", sparse.coo_array, {"solver": "lbfgs"}),
        ("multilabel", sparse.csr_matrix, SGD | {"learning_rate": "invscaling"}),
        ("numbers", sparse.csr_array, {"hidden_layer_sizes": ()}),
    ],
)
def test_wide_sparse_input_is_never_made_dense(monkeypatch, kind, form, options):
    monkeypatch.setattr("chainrule.sklearn.lbfgs.LARGEST_BATCH", 48)
    ours, theirs, y = pair(kind, max_iter=6, **options)
    x = form(WIDE)
    assert_same(ours.fit(x, y, WEIGHTS), theirs.fit(x, y, WEIGHTS), x, 1e-7)
    assert sparse.issparse(readable(WIDE, ours.network_.architecture))


def test_sparse_and_dense_pieces_share_one_optimizer():
    ours, theirs, y = pair("number")
    nothing = sparse.csr_array(WIDE.shape)
    for number, x in enumerate([WIDE, WIDE.toarray(), nothing, WIDE, WIDE]):
        for model in (ours, theirs):
            model.partial_fit(x, y)
        ours = pickle.loads(pickle.dumps(ours)) if number == 3 else ours
    assert_same(ours, theirs, WIDE)


def test_sparse_labels_give_sparse_predictions():
    ours, theirs, y = pair("multilabel")
    mine, expected = (m.fit(X, sparse.csr_matrix(y)).predict(X) for m in (ours, theirs))
    np.testing.assert_array_equal(mine.toarray(), expected.toarray())


@pytest.mark.parametrize("options", [{}, SGD | {"learning_rate": "invscaling"}], ids=str)
@pytest.mark.parametrize("kind", ["multiclass", "multilabel", "numbers"])
@pytest.mark.filterwarnings("ignore:.*clipped")
def test_partial_fit_on_uneven_pieces_and_through_pickling(kind, options):
    ours, theirs, y = pair(kind, **options)
    classes = {"multiclass": [-5, 5, 15], "multilabel": [0, 1, 2]}
    first = {"classes": classes[kind]} if kind in classes else {}
    for number, rows in enumerate(np.split(np.arange(len(X)), [30, 31, 80, 85])):
        for model in (ours, theirs):
            model.partial_fit(X[rows], y[rows], **first)
        ours = pickle.loads(pickle.dumps(ours)) if number == 2 else ours
    assert_same(ours, theirs)


@pytest.mark.parametrize("options", [{}, SGD], ids=str)
def test_warm_start_then_partial_fit(options):
    ours, theirs, y = pair("multiclass", warm_start=True, max_iter=7, **options)
    for model in (ours, theirs):
        model.fit(X, y).set_params(alpha=0.01).fit(X[::-1], y[::-1])
        model.partial_fit(X, y)
    assert_same(ours, theirs)


def test_weights_that_are_assigned_or_edited_take_effect():
    ours, theirs, y = pair("multiclass", warm_start=True)
    for model in (ours, theirs):
        model.fit(X, y).predict(X)
        model.coefs_[0][2] *= -1
    assert_same(ours, theirs)
    for model in (ours, theirs):
        model.coefs_[1] = np.full((7, 3), 0.1) + np.eye(7, 3)
        model.intercepts_ = [np.ones(7), np.zeros(3)]
    assert_same(ours, theirs)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs)
    assert_same(ours.fit(X, y), theirs.fit(X, y))


def test_weights_that_are_replaced_can_be_put_back():
    ours, theirs, y = pair("multiclass")
    for model in (ours, theirs):
        W, b = model.fit(X, y).coefs_[0], model.intercepts_[0]
        for factor in (0, 2):
            model.coefs_[0] = W * factor
            model.predict(X)
        model.coefs_[0] = W
        b += 1  # it is still the model's own
    assert_same(ours, theirs)


def test_weights_that_are_given_to_a_shallow_copy_leave_the_original_alone():
    ours, theirs, y = pair("multiclass")
    for model in (ours, theirs):
        other = copy.copy(model.fit(X, y))
        other.coefs_ = [W * 0 for W in model.coefs_]
        other.predict(X)
    assert_same(ours, theirs)


def test_a_warm_start_of_lbfgs_leaves_the_old_arrays_alone():
    ours, theirs, y = pair("number", solver="lbfgs", max_iter=5, warm_start=True)
    mine, expected = (model.fit(X, y).coefs_[0] for model in (ours, theirs))
    assert_same(ours.fit(X, y), theirs.fit(X, y), tolerance=1e-7)
    np.testing.assert_allclose(mine, expected, atol=1e-7)


def test_weights_that_are_set_through_the_network_show_in_the_estimator():
    ours, _, y = pair("number")
    before, bias = ours.fit(X, y).predict(X), ours.intercepts_[1].copy()
    ours.network_.parameters["b2"] = bias + 5
    np.testing.assert_allclose(ours.predict(X), before + 5)
    assert ours.intercepts_[1] == bias + 5


def pruned(model):
    (W1, W2), (b1, b2) = model.coefs_, model.intercepts_
    return {"coefs_": [W1[:, :5], W2[:5]], "intercepts_": [b1[:5], b2]}


@pytest.mark.parametrize(
    "change",
    [
        lambda _: {"activation": "tanh"},
        lambda _: {"out_activation_": "identity"},
        lambda _: {"hidden_layer_sizes": (3, 3)},
        pruned,
    ],
    ids=["activation", "logits", "sizes", "pruned"],
)
def test_predictions_follow_what_is_changed_after_a_fit(change):
    ours, theirs, y = pair("multiclass")
    before = [dict(vars(model.fit(X, y))) for model in (ours, theirs)]
    for model in (ours, theirs):
        vars(model).update(change(model))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    for model, old in zip((ours, theirs), before, strict=True):
        vars(model).update({name: old[name] for name in change(model)})
    assert_same(ours.partial_fit(X, y), theirs.partial_fit(X, y))


@pytest.mark.parametrize(("kind", "epochs"), [("multiclass", 1), ("binary", 3), ("number", 1)])
def test_warm_starts_with_early_stopping_go_on_through_a_plateau(kind, epochs):
    ours, theirs, y = pair(kind, warm_start=True, early_stopping=True, max_iter=epochs)
    for _ in range(15):
        ours.fit(X, y), theirs.fit(X, y)
    assert_same(ours, theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": "auto"},
        {"tol": 0.01, "n_iter_no_change": 2, "learning_rate_init": 0.02},
        {"early_stopping": True},
        {"shuffle": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("own", [False, True], ids=["global", "instance"])
def test_a_shared_generator_is_left_as_scikit_learn_leaves_it(monkeypatch, own, options):
    if "tol" in options:  # epochs run past the stop
        monkeypatch.setattr(
            "chainrule.sklearn.convergence.Convergence.epochs_ahead", lambda *_: 1000
        )
    ours, theirs, y = pair("multiclass", **options)
    for model in (ours, theirs):
        np.random.seed(3)
        model.set_params(random_state=np.random.RandomState(3) if own else None)
        model.fit(X, y).fit(X, y)
    assert_same(ours, theirs)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "multilabel", "number", "numbers"])
def test_skl2onnx_converts_a_pipeline_to_the_same_results(kind):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    *models, y = pair(kind)
    x, results = X.astype(np.float32), []
    for model in models:
        pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
        options = {id(model): {"zipmap": False}} if kind.startswith("multi") else None
        converted = skl2onnx.to_onnx(pipeline, x[:1], options=options).SerializeToString()
        results.append(onnxruntime.InferenceSession(converted).run(None, {"X": x}))
    for mine, expected in zip(*results, strict=True):
        assert list(mine) == [pytest.approx(row, abs=1e-6) for row in expected]


def test_one_class():
    ours, theirs, _ = pair("binary")
    assert_same(ours.fit(X, np.full(len(X), 3)), theirs.fit(X, np.full(len(X), 3)))
