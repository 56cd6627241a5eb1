import json
import re

import numpy as np
import pytest

import chainrule as cr

X = np.random.default_rng(0).normal(size=(80, 2)).astype(np.float32)
Y = (X[:, 0] * X[:, 1] > 0).astype(np.int32)


def network():
    return cr.Network([cr.Dense(4), cr.Tanh(), cr.Dense(1), cr.Sigmoid()], 2)


def recorded(path):
    return json.loads(re.search(r'id="run">(.*?)</script>', path.read_text("utf-8"), re.S)[1])


def test_a_recorded_run_takes_the_same_steps_and_its_page_ends_at_its_scores(tmp_path):
    plain, net, options = network(), network(), {"epochs": 40, "validation": (X[60:], Y[60:])}
    plain.fit(X[:60], Y[:60], **options)
    history = net.fit(X[:60], Y[:60], record=tmp_path / "run.html", **options)
    assert np.array_equal(plain.weights.flat, net.weights.flat)
    first, *others, last = recorded(tmp_path / "run.html")["frames"]
    assert (first["step"], last["step"]) == (0, 80) and len(others) > 20
    assert first["metrics"]["loss"] == pytest.approx(network().evaluate(X[:60], Y[:60])["loss"])
    assert last["metrics"]["val_loss"] == pytest.approx(history["val_loss"][-1])


def test_a_run_that_diverges_still_leaves_its_page(tmp_path):
    net = cr.Network([cr.Dense(1)], 2)
    with pytest.raises(cr.Diverged):
        net.fit(X, X[:, :1], epochs=100, optimizer=cr.SGD(10), record=tmp_path / "run.html")
    losses = recorded(tmp_path / "run.html")["curves"]["metrics"]["loss"]
    assert losses[5] > 1000 * losses[0]


def test_what_cannot_be_recorded_is_refused_before_any_step(tmp_path):
    net = network()
    with pytest.raises(ValueError, match="as arrays"):
        net.fit([(X, Y)], record=tmp_path / "run.html")
    with pytest.raises(FileNotFoundError):
        net.fit(X, Y, record=tmp_path / "absent" / "run.html")
    assert net.steps_trained == 0
