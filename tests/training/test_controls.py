"""The options of ``fit``."""

import numpy as np
import pytest
from support.small import assert_same_state, blobs, classifier, linear, linear_data, state

import chainrule as cr
from chainrule.training.splits import split_rows

STILL = cr.SGD(0.0)


def test_a_seed_fixes_the_run_and_each_fit_shuffles_afresh():
    (x, y), nets = blobs(), [classifier(), classifier(), classifier(), classifier(seed=1)]
    nets[3].parameters.update(nets[0].parameters)
    for net in (nets[0], nets[1], nets[3]):
        net.fit(x, y, optimizer=cr.SGD(0.1))
    assert_same_state(nets[0], nets[1])
    assert not np.array_equal(nets[0].parameters["W1"], nets[3].parameters["W1"])
    nets[1].parameters.update(nets[2].parameters)
    nets[1].fit(x, y, optimizer=cr.SGD(0.1))
    assert not np.array_equal(nets[0].parameters["W1"], nets[1].parameters["W1"])


def test_every_sample_counts_once_in_an_epochs_metrics():
    net, (x, y) = classifier(), blobs(97)
    p = net.predict(x)
    history = net.fit(x, y, epochs=2, optimizer=STILL)
    assert history["loss"] == pytest.approx([-np.log(p[range(97), y]).mean()] * 2, 1e-12)
    assert history["accuracy"] == [np.mean(p.argmax(1) == y)] * 2


def test_validation_scores_each_epochs_weights_and_leaves_the_training_alone():
    net, alone, held, scores = classifier(), classifier(), blobs(40, 1), []
    history = net.fit(
        *blobs(), epochs=3, validation=held, callback=lambda *_: scores.append(net.evaluate(*held))
    )
    assert history["val_loss"] == [score["loss"] for score in scores]
    assert history["val_accuracy"] == [score["accuracy"] for score in scores]
    alone.fit(*blobs(), epochs=3, validation=0)
    assert_same_state(net, alone)


def test_a_held_out_fraction_is_stratified_and_never_trained_on():
    x, y = blobs(120)
    x, y = x[np.argsort(y)], np.sort(y)
    kept, held = split_rows(120, 0.2, 0, y)
    net, by_hand = classifier(), classifier()
    history = net.fit(x, y, epochs=2, validation=0.2)
    assert history == by_hand.fit(x[kept], y[kept], epochs=2, validation=(x[held], y[held]))
    assert_same_state(net, by_hand)


@pytest.mark.parametrize("rows", [np.arange(90, 10, -2), np.arange(96) % 3 > 0])
def test_training_on_some_rows_is_training_on_a_copy_of_them(rows):
    (x, y), weights, net, on_copy = blobs(), np.linspace(0, 2, 96), classifier(), classifier()
    options = {"epochs": 2, "validation": 0.2, "class_weight": "balanced"}
    history = net.fit(x, y, rows=rows, sample_weight=weights, **options)
    assert history == on_copy.fit(x[rows], y[rows], sample_weight=weights[rows], **options)
    assert_same_state(net, on_copy)


@pytest.mark.parametrize("seed", range(40))
def test_a_split_gives_each_class_its_share(seed):
    rng = np.random.default_rng(seed)
    sizes, fraction = rng.integers(20, 200, rng.integers(1, 9)), rng.uniform(0.05, 0.9)
    classes = np.repeat(range(len(sizes)), sizes)
    kept, held = split_rows(len(classes), fraction, seed, classes)
    assert sorted([*kept, *held]) == list(range(len(classes)))
    assert len(held) == round(fraction * len(classes))
    assert abs(np.bincount(classes[held], minlength=len(sizes)) - fraction * sizes).max() < 1
    assert not np.array_equal(held, split_rows(len(classes), fraction, seed + 1, classes)[1])


def test_a_split_leaves_every_class_a_sample_to_train_on():
    classes = np.array([0] * 10 + [1, 2, 2])
    assert set(classes[split_rows(13, 0.9, 0, classes)[0]]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("rule", "best"), [(3, np.argmin), (cr.EarlyStopping(3, "val_accuracy"), np.argmax)]
)
def test_early_stopping_puts_back_the_best_weights(rule, best):
    net, (x, y), seen = classifier(), blobs(), []
    noisy = np.where(np.arange(96) % 2, y, np.roll(y, 1))
    history = net.fit(
        x,
        noisy,
        epochs=200,
        optimizer=cr.Adam(0.05),
        validation=blobs(40, 1),
        early_stopping=rule,
        callback=lambda *_: seen.append(state(net)),
    )
    assert history.best_epoch == best(history[getattr(rule, "monitor", "val_loss")]) + 1 > 1
    assert len(history["loss"]) == history.best_epoch + 3
    np.testing.assert_equal(state(net), seen[history.best_epoch - 1])


def test_a_gain_below_min_delta_does_not_count():
    rule = cr.EarlyStopping(2, "loss", min_delta=10)
    history = classifier().fit(*blobs(), epochs=50, early_stopping=rule)
    assert (history.best_epoch, history.epochs) == (1, 3)


def test_a_callback_sees_each_epoch_and_may_stop_the_run():
    calls = []
    history = classifier().fit(
        *blobs(), epochs=9, callback=lambda n, metrics: calls.append((n, metrics)) or n == 3
    )
    assert calls == [(n + 1, {k: v[n] for k, v in history.items()}) for n in range(3)]


def test_weights_that_a_callback_sets_are_trained_from():
    net, (x, y) = linear(), linear_data()
    zeros = {name: 0 * values for name, values in net.parameters.items()}
    history = net.fit(x, y, epochs=2, callback=lambda *_: net.parameters.update(zeros))
    assert history["loss"][1] == pytest.approx((y**2).sum(1).mean() / 2, 1e-12)


def test_the_history_outlives_an_exception():
    net = classifier()
    with pytest.raises(ZeroDivisionError):
        net.fit(*blobs(), epochs=5, callback=lambda epoch, _: 1 / (epoch - 2))
    assert net.history.epochs == 2


def check_one_step(weights, targets, **options):
    """A softmax regression, whose gradient is (y − t) · x for each sample."""
    net, (x, y) = cr.Network([cr.Dense(3), cr.Softmax()], 4, dtype="float64"), blobs(32)
    p, before = net.predict(x), net.parameters["W1"]
    history = net.fit(x, y, optimizer=cr.SGD(1.0), **options)
    w, t = weights(y), targets(np.eye(3)[y])
    assert history["loss"] == pytest.approx([np.mean(w * -(t * np.log(p)).sum(1))], 1e-12)
    np.testing.assert_allclose(before - net.parameters["W1"], (p - t).T * w @ x / 32, atol=1e-12)


def test_sample_weights_class_weights_and_smoothing_change_the_loss_as_stated():
    each, by_class = np.linspace(0, 3, 32), np.array([2.0, 1.0, 0.5])
    check_one_step(lambda y: each, lambda t: t, sample_weight=each)
    check_one_step(lambda y: by_class[y], lambda t: t, class_weight={0: 2, 2: 0.5})
    check_one_step(lambda y: 32 / 3 / np.bincount(y)[y], lambda t: t, class_weight="balanced")
    check_one_step(
        lambda y: each * by_class[y],
        lambda t: 0.7 * t + 0.1,
        sample_weight=each,
        class_weight=by_class,
        label_smoothing=0.3,
    )


def test_two_classes_on_one_output_are_weighted_and_smoothed():
    net, (x, y) = cr.Network([cr.Dense(1), cr.Sigmoid()], 4, dtype="float64"), blobs(32)
    y, p = y == 0, net.predict(x)[:, 0]
    t = np.where(y, 0.9, 0.1)
    expected = np.mean(np.where(y, 5, 1) * -(t * np.log(p) + (1 - t) * np.log(1 - p)))
    history = net.fit(x, y, class_weight=[1, 5], label_smoothing=0.2)
    assert history["loss"] == pytest.approx([expected], 1e-12)


def test_frozen_parameters_and_their_statistics_stay_even_under_weight_decay():
    net = cr.Network([cr.Dense(5), cr.BatchNorm(), cr.Dense(3), cr.Softmax()], 4)
    before = state(net)
    net.fit(*blobs(), optimizer=cr.AdamW(0.1), frozen=["W1", "*2"])
    changed = {name for name, now in state(net).items() if not np.array_equal(now, before[name])}
    assert changed == {"b1", "W3", "b3"}


def test_augmenting_shows_each_flip_and_shift_of_an_image_and_nothing_else():
    image = np.random.default_rng(0).integers(0, 256, (1, 4, 5, 2), np.uint8)
    padded = np.pad(image[0], [(1, 1), (1, 1), (0, 0)], "edge")
    allowed = {
        padded[i : i + 4, j : j + 5][:, ::way].tobytes()
        for i, j in np.ndindex(3, 3)
        for way in (1, -1)
    }
    net, seen = cr.Network([cr.Flatten(), cr.Dense(1)], (4, 5, 2), "mae", dtype="float64"), []

    def note(*_):  # the gradient of |Wx + b − t| by W is the image that was shown
        seen.append(net.parameters["W1"].astype(np.uint8).tobytes())
        net.parameters.update({"W1": np.zeros((1, 40)), "b1": [0]})

    note()
    original, augment = image.copy(), cr.Augment(flip=True, shift=1)
    net.fit(image, [1], epochs=300, optimizer=cr.SGD(1.0), augment=augment, callback=note)
    assert set(seen[1:]) == allowed
    np.testing.assert_equal(image, original)

    net.parameters["W1"] = np.arange(40.0)[None]
    history = net.fit(
        image, [1], epochs=9, optimizer=STILL, augment=augment, validation=(image, [1])
    )
    assert set(history["val_loss"]) == {image.ravel() @ np.arange(40.0) - 1}


def test_the_plot_shows_every_curve():
    import matplotlib

    matplotlib.use("agg")
    history = classifier().fit(*blobs(), epochs=3, validation=blobs(40, 1))
    drawn = {
        ("val_" if line.get_label() == "validation" else "") + panel.get_ylabel(): [
            *line.get_ydata()
        ]
        for panel in history.plot().axes
        for line in panel.lines
    }
    assert drawn == history


def test_progress_goes_to_standard_error_only_when_wanted(capsys):
    classifier().fit(*blobs(), epochs=2)
    assert capsys.readouterr() == ("", "")
    history = classifier().fit(*blobs(), epochs=2, progress=True)
    out, err = capsys.readouterr()
    assert not out and "epoch 2/2" in err and f"loss {history['loss'][-1]:.4g}" in err
