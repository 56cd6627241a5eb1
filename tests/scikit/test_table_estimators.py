import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support.own_files import HEADER, orchard

from chainrule.sklearn import TableClassifier, TableRegressor

QUICK = {"epochs": 60, "weight_decay": 0.1}
OLD, NEW = (pd.DataFrame(orchard(240, seed), columns=HEADER) for seed in (0, 1))
INPUTS = ["city", "height", "mass"]  # text, numbers, and numbers with gaps


def test_a_classifier_takes_a_raw_frame_and_keeps_the_order_of_many_labels():
    def labels(frame):
        return 100 * (frame.height // 3).astype(int) - frame.city.str.len() - (frame.height % 3 > 2)

    model = clone(TableClassifier(**QUICK)).fit(OLD[INPUTS], labels(OLD))
    assert model.model_.record.samples == len(OLD)
    assert len(model.classes_) > 10 and list(model.feature_names_in_) == INPUTS
    assert pickle.loads(pickle.dumps(model)).score(NEW[INPUTS], labels(NEW)) > 0.85
    with pytest.raises(ValueError, match="feature names"):
        model.predict(NEW[INPUTS[:2]])


def test_a_regressor_takes_an_array_and_several_targets():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = np.c_[x.prod(axis=1), 1000 + x[:, 0]]
    assert TableRegressor(**QUICK).fit(x[:300], y[:300]).score(x[300:], y[300:]) > 0.9
