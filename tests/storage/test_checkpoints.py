"""A run that is stopped and resumed ends exactly as one that never was."""

import signal
import sys
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import pytest
from support.long_run import X, Y, network, train
from support.model_files import assemble, parts
from support.small import assert_same_state, blobs, classifier, linear, linear_data

import chainrule as cr
from chainrule import io
from chainrule.runtime import pacing
from chainrule.training import loop

BATCHES = [(X[a:b], Y[a:b]) for a, b in [(0, 9), (9, 41), (41, 73), (73, 105), (105, 114)]]
FEEDS = {
    "arrays": {},
    "arrays, no validation": {"validation": None, "early_stopping": None},
    "batches": {"x": BATCHES, "y": None, "validation": (X[-60:], Y[-60:])},
    "batches, read ahead": {"x": BATCHES, "y": None, "validation": (X, Y), "augment": None},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


@contextmanager
def ctrl_c_at(moment):
    """Sends SIGINT just before the training loop's n-th line of Python. Yields the line counter."""
    lines, before = count(), sys.gettrace()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)

    def trace(frame, event, argument):
        if frame.f_code.co_filename != loop.__file__:
            return None
        if event == "line" and next(lines) == moment:
            signal.raise_signal(signal.SIGINT)
        return trace

    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            yield lines
    finally:
        sys.settrace(before)
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_ctrl_c_on_any_line_saves_the_present_weights_and_resumes_exactly(path, feed, monkeypatch):
    monkeypatch.setattr(pacing, "MAX_STEPS", 3)  # so that calls end in the middle of epochs
    with ctrl_c_at(None) as lines:
        history = train(expected := network(), 3, checkpoint=path, **feed)
    stops = set()
    for moment in np.linspace(0, next(lines), 18, dtype=int):
        path.unlink()
        with ctrl_c_at(moment):
            train(stopped := network(), 3, checkpoint=path, **feed)
        stops.add(stopped.steps_trained)
        if stopped.steps_trained:
            assert_same_state(cr.load(path), stopped)
        resumed = network() if moment % 2 else stopped
        again = train(resumed, 3, checkpoint=path, resume=True, **feed)
        assert again == {name: pytest.approx(values, 1e-12) for name, values in history.items()}
        assert again.best_epoch == history.best_epoch
        assert resumed.steps_trained == expected.steps_trained
        assert_same_state(resumed, expected)
        assert_same_state(cr.load(path), expected)
    assert len(stops) > 6


@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
@pytest.mark.platform
def test_a_finished_run_at_a_constant_rate_can_be_made_longer(path, feed):
    options = {"optimizer": cr.AdamW(), "early_stopping": cr.EarlyStopping(99, min_delta=9)} | feed
    first = train(network(), 7, checkpoint=path, **options)
    assert first.best_epoch != 7  # so the file's weights are not the ones to go on from
    train(network(), 7, checkpoint=path, resume=True, **options)
    history = train(longer := network(), 12, checkpoint=path, resume=True, **options)
    expected = network()
    assert history == train(expected, 12, **options)
    assert_same_state(longer, expected)
    with pytest.raises(ValueError, match="had gone past epoch 5"):
        train(network(), 5, checkpoint=path, resume=True, **options)


def test_a_run_that_stopped_early_stays_stopped(path):
    history = train(net := network(), checkpoint=path, callback=lambda epoch, _: epoch == 2)
    again = network()
    assert train(again, checkpoint=path, resume=True) == history
    assert_same_state(again, net)


def test_a_drawn_seed_and_extra_data_come_back_from_the_checkpoint(path):
    with ctrl_c_at(200):
        train(first := network(None), checkpoint=cr.Checkpoint(path, {"note": "mine"}))
    train(resumed := network(None), checkpoint=path, resume=True)
    train(expected := network(first.seed))
    assert_same_state(resumed, expected)
    assert io.load(path).extra == {"note": "mine"}


@pytest.mark.parametrize(
    ("words", "net", "changes"),
    [
        ("seed 0, not 1", network(1), {}),
        ("other layers", cr.Network([cr.Flatten(), cr.Dense(2), cr.Softmax()], (8, 8)), {}),
        ("its run had x uint8", network(), {"x": X[::-1]}),
        ("its run had y", network(), {"y": ~Y}),
        ("its run had validation", network(), {"validation": 0.3}),
        ("its run had validation", network(), {"rows": range(299)}),
        ("batch_size 32, not 16", network(), {"batch_size": 16}),
        ("epochs 6, not 9", network(), {"epochs": 9}),
        ("lr=0.01.*not.*lr=0.02", network(), {"optimizer": cr.AdamW(cr.OneCycle(0.02))}),
        ("optimizer AdamW", network(), {"optimizer": cr.AdamW(0.01)}),
    ],
)
def test_another_run_is_not_resumed_and_the_file_is_left_alone(path, words, net, changes):
    train(network(), checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"cannot resume .*{words}"):
        train(net, checkpoint=path, resume=True, **changes)
    assert path.read_bytes() == before and not net.steps_trained


def test_a_plain_model_or_another_file_is_not_trained_over_when_resuming(path):
    classifier().save(path)
    with pytest.raises(ValueError, match="no run to go on with"):
        classifier().fit(*blobs(), checkpoint=path, resume=True)
    path.write_text("my notes on the penguins")
    with pytest.raises(cr.ModelFileError, match="not a chainrule model"):
        classifier().fit(*blobs(), checkpoint=path, resume=True)
    assert path.read_text() == "my notes on the penguins"


@pytest.mark.parametrize("name", ["missing/run.safetensors", "."])
@pytest.mark.platform
def test_a_place_that_cannot_be_written_is_found_before_training(tmp_path, name):
    with pytest.raises(OSError, match=tmp_path.name):
        (net := classifier()).fit(*blobs(), checkpoint=tmp_path / name)
    assert not net.steps_trained


@pytest.mark.parametrize("part", ["step", "history", "checkpoint/history/loss"])
def test_a_run_whose_state_was_changed_still_opens_but_does_not_resume(path, part):
    train(network(), checkpoint=path)
    tensors, metadata = parts(path)
    holder = tensors if part in tensors else metadata["checkpoint"]
    holder[part] = holder[part] - 1 if part != "history" else ["loss"]
    assemble(path, tensors, metadata)
    assert cr.load(path).steps_trained == 48
    with pytest.raises(cr.ModelFileError, match="checksum"):
        train(network(), checkpoint=path, resume=True)


def test_a_run_that_diverges_leaves_a_checkpoint_that_opens(path):
    checkpoint = cr.Checkpoint(path, every=0)
    with pytest.raises(cr.Diverged):
        linear().fit(
            *linear_data(), epochs=99, optimizer=cr.SGD(1e6), checkpoint=checkpoint, callback=slice
        )
    assert cr.load(path).steps_trained > 10


@pytest.mark.processor
def test_an_error_in_the_users_code_saves_the_run(path):
    with pytest.raises(ZeroDivisionError):
        train(network(), checkpoint=path, callback=lambda epoch, _: 1 / (epoch - 2))
    assert cr.load(path).steps_trained == 16
    train(resumed := network(), checkpoint=path, resume=True)
    train(expected := network())
    assert_same_state(resumed, expected)
