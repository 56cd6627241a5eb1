"""scikit-learn's own checks, with none excused, and life inside its meta-estimators."""

import subprocess
import sys
from inspect import signature

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn import neural_network
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import chainrule as cr
from chainrule.sklearn import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.sampled(every=4),
]

ESTIMATORS = [MLPClassifier(), MLPRegressor(), NetworkClassifier(), NetworkRegressor()]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_remembered(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("ours", [MLPClassifier, MLPRegressor])
def test_every_parameter_has_its_place_and_default(ours):
    theirs = signature(getattr(neural_network, ours.__name__)).parameters
    mine = signature(ours).parameters
    assert {name: (mine[name].default, mine[name].kind) for name in theirs} == {
        name: (parameter.default, parameter.kind) for name, parameter in theirs.items()
    }
    positional = [name for name in theirs if theirs[name].kind.name != "KEYWORD_ONLY"]
    assert list(mine)[: len(positional)] == positional


@pytest.mark.parametrize(
    "estimator",
    [
        MLPClassifier(8),
        MLPRegressor(hidden_layer_sizes=8),
        NetworkClassifier([cr.Dense(8), cr.Tanh()]),
        NetworkRegressor(layers=[cr.Dense(8), cr.Tanh()]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_search_on_two_processes_scores_as_it_does_on_one(estimator):
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    pipeline = make_pipeline(
        StandardScaler(), estimator.set_params(random_state=0, learning_rate_init=0.03)
    )
    grid = {f"{pipeline.steps[-1][0]}__alpha": [1e-3, 300.0]}
    two, one = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs, error_score="raise").fit(X[order], y[order])
        for jobs in (2, 1)
    )
    assert list(two.best_params_.values()) == [1e-3]
    assert two.best_score_ > 0.8
    np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in (two, one)))


def test_fits_on_several_threads_of_one_process_do_not_disturb_each_other():
    X, y = load_iris(return_X_y=True)

    def curve(seed):
        model = MLPClassifier(9 + seed % 2, dropout=0.1, alpha=seed / 10, random_state=seed)
        return model.fit(X, y).loss_curve_

    together = Parallel(4, backend="threading")(delayed(curve)(seed) for seed in range(8))
    assert together == [curve(seed) for seed in range(8)]


def test_a_missing_scikit_learn_gives_the_install_command():
    script = "import sys; sys.modules['sklearn'] = None; import chainrule; import chainrule.sklearn"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in result.stderr.splitlines()[-1]
