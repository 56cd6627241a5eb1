"""Native code among threads, forks, signals and floating-point flags."""

import gc
import multiprocessing
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import chainrule as cr
from chainrule.compiler import allowed_cores, crew, executable, resources
from chainrule.compiler.jit import MachineCode

pytestmark = pytest.mark.platform

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(200, 10, 10, 2)).astype("f4"), RNG.integers(3, size=200)


def network(seed=0):
    features = [cr.Conv2D(6, 3), cr.BatchNorm(), cr.ReLU(), cr.MaxPool2D(2), cr.Flatten()]
    return cr.Network(
        [*features, cr.Dropout(0.2), cr.Dense(3), cr.Softmax()], X.shape[1:], seed=seed
    )


def trained(seed=0, threads=2):
    net = network(seed)
    net.fit(X, Y, epochs=3, batch_size=48, threads=threads)
    return net.store.flat


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_same_seed_and_threads_give_the_same_bits(threads):
    assert trained(0, threads).tobytes() == trained(0, threads).tobytes()
    assert trained(1, threads).tobytes() != trained(0, threads).tobytes()


@pytest.mark.posix
def test_fit_fork_fit():
    expected = trained()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(trained).get(60), expected)
    assert_array_equal(trained(), expected)


def test_calls_from_many_threads_at_once():
    net = network()
    expected = net.predict(X)
    parts = [slice(start, start + size) for start in range(60) for size in (1, 16)]
    with ThreadPoolExecutor(6) as pool:
        for part, found in zip(parts, pool.map(lambda p: net.predict(X[p]), parts), strict=True):
            assert_allclose(found, expected[part], atol=1e-6)
        assert len({weights.tobytes() for weights in pool.map(trained, [0] * 6)}) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_run_that_would_never_end_with_usable_weights(threads):
    net = network()
    net.fit(X, Y, batch_size=48, threads=threads)
    steps, before = net.steps_trained, net.evaluate(X, Y)["loss"]
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        net.fit(X, Y, epochs=10**9, batch_size=48, threads=threads)
    assert net.steps_trained > steps
    assert net.evaluate(X, Y)["loss"] < before


def test_denormals_are_flushed_inside_and_the_callers_flags_are_kept():
    net, tiny = cr.Network([cr.Rescale(1e-10)], 1), np.float32(1e-30)
    assert net.predict([[tiny]]).item() == 0
    trained()
    assert tiny * np.float32(1e-10) > 0


def test_machine_code_is_freed_once_it_leaves_the_cache():
    def alive():
        gc.collect()
        return sum(isinstance(thing, MachineCode) for thing in gc.get_objects())

    before = alive()
    for size in range(1, 2 * executable.CACHED_PROGRAMS):
        cr.Network([cr.Rescale(2)], size).predict(np.zeros((1, size)))
    assert alive() <= max(before, executable.CACHED_PROGRAMS) + executable.CACHED_PROGRAMS // 2


def test_predict_lets_go_of_the_callers_array():
    net, x = network(), X.copy()
    watch = weakref.ref(x)
    net.predict(x)
    del x
    assert watch() is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({}, 8),
    ],
)
def test_a_containers_quota_limits_the_cores(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert allowed_cores() == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert allowed_cores() == min(expected, 2)


def test_a_profile_accounts_for_the_step_and_leaves_the_weights_alone():
    net = cr.Network(
        [cr.Flatten(), cr.Dense(32), cr.ReLU(), cr.Dense(3), cr.Softmax()], X.shape[1:]
    )
    before = net.store.flat.copy()
    profile = net.profile(X, Y, batch_size=32)
    assert sum(entry.seconds for entry in profile.entries) == pytest.approx(profile.step_seconds)
    assert sum(entry.flops for entry in profile.entries) == 2 * 32 * (2 * 200 * 32 + 3 * 32 * 3)
    assert "∂L/∂W1" in repr(profile)
    assert_array_equal(net.store.flat, before)


@pytest.mark.posix
def test_interrupted_calls_leave_no_thread_behind_and_the_next_is_right():
    net, before = network(), set(threading.enumerate())
    expected = net.predict(X, threads=3)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in RNG.uniform(1e-6, 1e-3, 100):
            # Python's own locks report an interrupt in the midst of starting a thread as an error.
            with pytest.raises((KeyboardInterrupt, RuntimeError)):
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1000):
                    net.predict(X, threads=3)
                raise KeyboardInterrupt  # the signal struck a finaliser, which drops exceptions
            assert_array_equal(net.predict(X, threads=3), expected)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    crew._dismiss()
    for thread in set(threading.enumerate()) - before:
        if thread.is_alive():
            thread.join(30)
            assert not thread.is_alive()
