"""Native code among threads, forks, signals and floating-point flags."""

import gc
import multiprocessing
import os
import re
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.programs import training_plan

import chainrule as cr
from chainrule.compiler import executable
from chainrule.compiler.emit import emit_module
from chainrule.compiler.jit import MachineCode, assemble
from chainrule.compiler.planning import statements
from chainrule.compiler.target import target
from chainrule.runtime import cache, resources, thread_pool
from chainrule.runtime.resources import allowed_cores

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
    return net.weights.flat


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.processor
def test_the_same_seed_and_threads_give_the_same_bits(threads):
    assert trained(0, threads).tobytes() == trained(0, threads).tobytes()
    assert trained(1, threads).tobytes() != trained(0, threads).tobytes()


@pytest.mark.posix
@pytest.mark.processor
def test_fit_fork_fit():
    expected = trained()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(trained).get(60), expected)
    assert_array_equal(trained(), expected)


def doubled(size):
    return cr.Network([cr.Rescale(2)], size).predict(np.ones((1, size))).sum()


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("where", ["LLVM", "planning"])
def test_a_child_that_is_forked_while_another_thread_compiles_can_compile(where, monkeypatch):
    inside, forked, size = threading.Event(), threading.Event(), 300 + len(where)

    def linger():
        if threading.current_thread() is compiling and not inside.is_set():
            inside.set()
            forked.wait(0.2)

    compiling, hooks = threading.Thread(target=doubled, args=(size,)), (linger, lambda: None)
    if where == "LLVM":
        llvm.ffi.register_lock_callback(*hooks)
    else:
        walk = statements.walk
        monkeypatch.setattr(statements, "walk", lambda body: linger() or walk(body))
    compiling.start()
    try:
        assert inside.wait(30)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            forked.set()
            assert pool.apply_async(doubled, (400,)).get(30) == 800
    finally:
        compiling.join()
        if where == "LLVM":
            llvm.ffi.unregister_lock_callback(*hooks)


@pytest.mark.processor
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


@pytest.mark.processor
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
    for size in range(1, 2 * cache.CACHED_PROGRAMS):
        cr.Network([cr.Rescale(2)], size).predict(np.zeros((1, size)))
    assert alive() <= max(before, cache.CACHED_PROGRAMS) + cache.CACHED_PROGRAMS // 2


def test_predict_lets_go_of_the_callers_array():
    net, x = network(), X.copy()
    watch = weakref.ref(x)
    net.predict(x)
    del x
    assert watch() is None


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Lays out a tree of cgroups, on a machine with 8 cores."""

    def forget():
        resources._quotas.cache_clear()
        resources.allowed_memory.cache_clear()

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        forget()

    monkeypatch.setattr(resources, "CGROUP", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield lay_out
    forget()


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/job/step", {"job/step/cpu.max": "300000 100000", "other/cpu.max": "1 1"}, 3),
        ("0::/job/step", {"job/step/cpu.max": "6 1", "job/cpu.max": "4 1", "cpu.max": "5 1"}, 4),
        ("1:cpu:/docker/hidden", version_1(".", "300000"), 3),
        ("1:cpu:/", version_1(".", "-1"), 8),
        ("3:cpu,cpuacct:/a/b\n2:cpuset:/c", version_1("a/b", "-1") | version_1("a", "400000"), 4),
        ("", {}, 8),
    ],
)
def test_the_least_quota_of_its_cgroups_limits_the_cores(
    membership, files, expected, cgroups, monkeypatch
):
    cgroups(membership, files)
    assert allowed_cores() == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert allowed_cores() == min(expected, 2)


@pytest.mark.posix
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "5000"}),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": "5000"}),
    ],
)
def test_the_least_limit_of_its_cgroups_limits_the_memory(membership, files, cgroups):
    cgroups(membership, files)
    assert resources.allowed_memory() == 5000


@pytest.mark.processor
def test_a_profile_times_every_task_and_leaves_the_weights_alone():
    net = cr.Network(
        [cr.Flatten(), cr.Dense(32), cr.ReLU(), cr.Dense(3), cr.Softmax()], X.shape[1:]
    )
    before = net.weights.flat.copy()
    profile = net.profile(X, Y, batch_size=32)
    assert all(entry.seconds > 0 for entry in profile.entries if entry.flops)
    flops = {entry.name.split(",")[0]: entry.flops for entry in profile.entries}
    assert flops["∂L/∂W1"] == 2 * 32 * 200 * 32
    assert sum(entry.flops for entry in profile.entries) == 2 * 32 * (2 * 200 * 32 + 3 * 32 * 3)
    assert "∂L/∂W1" in repr(profile)
    assert_array_equal(net.weights.flat, before)


def test_a_profile_gives_each_task_the_ticks_that_were_counted_around_it(monkeypatch):
    """A clock that advances by one at each reading, and by 9 more in the first product."""
    readings = """
    @clock = internal global i64 0
    define internal i64 @advance(i64 %by) {
      %now = atomicrmw add ptr @clock, i64 %by monotonic
      ret i64 %now
    }"""

    def with_clock(plan, timed):
        text, counter = emit_module(plan, timed), re.escape(plan.target.family.ticks[0])
        slow = next(n for n, (_, products) in enumerate(plan.multiply_adds()) if products)
        call = f"call void @task{slow}("
        text = text.replace(call, f"call i64 @advance(i64 9)\n{call}")
        return re.sub(rf"call +i64 @{counter}\(.*", "call i64 @advance(i64 1)", text) + readings

    monkeypatch.setattr(executable, "emit_module", with_clock)
    monkeypatch.setattr("chainrule.network.profile.SECONDS", 0.01)
    net = cr.Network([cr.Flatten(), cr.Dense(11), cr.Dense(3), cr.Softmax()], X.shape[1:])
    profile = net.profile(X, Y, batch_size=8, threads=1)
    slow = next(entry for entry in profile.entries if entry.flops)
    others = [e.seconds for e in profile.entries if e.flops and e is not slow]
    assert others == pytest.approx([slow.seconds / 10] * 4)


@pytest.mark.parametrize(("name", "instruction"), [("neon", b"cntvct_el0"), ("sse2", b"rdtsc")])
def test_a_profile_reads_a_real_counter_on_each_kind_of_processor(name, instruction):
    plan = training_plan(cr.Network([cr.Dense(1)], 2), np.ones((1, 2)), [1], 1, 1, target(name))
    assert instruction in assemble(emit_module(plan, timed=True), plan.target, True).lower()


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
    thread_pool._shut_down()
    for thread in set(threading.enumerate()) - before:
        if thread.is_alive():
            thread.join(30)
            assert not thread.is_alive()
