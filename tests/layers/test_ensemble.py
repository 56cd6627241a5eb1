"""An ensemble is its members, each as if it were alone."""

import numpy as np
import onnxruntime
import pytest
from support import own_layers as own

import chainrule as cr

X = np.random.default_rng(0).normal(size=(12, 4))
LABELS = np.arange(12) % 3
BODY = [cr.Dense(5), cr.BatchNorm(), own.PReLU()]


@pytest.mark.parametrize(
    ("head", "loss", "y"),
    [
        ([cr.Dense(3), cr.Softmax()], None, LABELS),
        ([cr.Dense(1), cr.Sigmoid()], None, LABELS == 0),
        ([cr.Dense(4)], own.CosineDistance(), X[::-1]),
    ],
)
def test_each_member_learns_from_its_own_loss_and_the_answers_are_averaged(head, loss, y, tmp_path):
    whole = cr.Network([cr.Ensemble(BODY + head, 2)], 4, loss, dtype="float64")
    members = [cr.Network(BODY + head, 4, loss, dtype="float64") for _ in range(2)]
    for m, member in enumerate(members):
        member.parameters.update({name: w[m] for name, w in whole.parameters.items()})
    assert (whole.parameters["W1"][0] != whole.parameters["W1"][1]).all()

    whole.save(tmp_path / "net.safetensors")
    whole = cr.load(tmp_path / "net.safetensors")
    whole.fit(X, y, epochs=3, optimizer=cr.SGD(0.2))  # the loss is the mean of two
    for member in members:
        member.fit(X, y, epochs=3, optimizer=cr.SGD(0.1))
    np.testing.assert_allclose(whole.predict(X), np.mean([m.predict(X) for m in members], axis=0))


def test_members_drop_different_units():
    net = cr.Network([cr.Ensemble([cr.Dense(64), cr.Dropout(0.5)], 2)], 4)
    first, second = net.trace(X[0], np.zeros(64)).values["mask1"][0]
    assert 0.25 < np.mean(first != second) < 0.75


def test_its_loss_after_training_is_that_of_the_mean_and_onnx_agrees(tmp_path):
    net = cr.Network([cr.Ensemble([cr.GatedDense(5), cr.Dense(3), cr.Softmax()], 3)], 4)
    net.to_onnx(path := tmp_path / "net.onnx")
    (chances,) = onnxruntime.InferenceSession(path).run(None, {"input": X.astype("f")})
    np.testing.assert_allclose(net.predict(X), chances, rtol=1e-5)
    np.testing.assert_array_equal(cr.from_onnx(path).predict(X), net.predict(X))
    loss = -np.log(chances[np.arange(12), LABELS]).mean()
    assert net.evaluate(X, LABELS)["loss"] == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (cr.Ensemble([cr.ReLU()]), "members need parameters"),
        (cr.Ensemble([cr.GRU(2)]), "cannot hold a recurrence"),
        (cr.Ensemble([cr.Dense(100)], 10**7), "past the limit"),
        (cr.Shared(cr.Ensemble([cr.Dense(2)])), "neither be shared"),
    ],
)
def test_what_cannot_be_an_ensemble_is_refused(layer, cause):
    with pytest.raises(ValueError, match=cause):
        cr.Network([layer], (3, 4))
