"""Compiled code is kept between processes, and the cache can never make a result wrong."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import chainrule as cr
from chainrule.runtime import cache, disk_cache

pytestmark = pytest.mark.platform
X = np.array([[1.0, -2.0]], np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAINRULE_CACHE", str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def compiles(monkeypatch):
    """Runs ``factor · X`` with nothing cached in memory, and tells whether that took compiling."""
    plans, make_plan = [], cache.make_plan
    monkeypatch.setattr(cache, "make_plan", lambda *given: plans.append(1) or make_plan(*given))

    def run(factor=3.0):
        cache._compile.cache_clear()
        plans.clear()
        assert_allclose(cr.Network([cr.Rescale(factor)], 2).predict(X), factor * X, rtol=1e-6)
        return bool(plans)

    return run


def test_a_program_is_compiled_once_and_another_is_not_taken_for_it(folder, compiles, monkeypatch):
    assert [compiles(), compiles(), compiles(3.001), compiles()] == [True, False, True, False]
    monkeypatch.setattr(disk_cache, "_compiler_version", lambda: "a later release")
    assert compiles()


def test_racing_processes_share_one_entry_and_train_alike(folder):
    program = (
        "import chainrule as cr; net = cr.Network([cr.Dense(3), cr.Dropout(0.5), cr.Dense(1)], 1);"
        "net.fit([1, 2], [3, 4], epochs=3); print(net.parameters['W1'].tobytes().hex())"
    )

    def run(seed):
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        return subprocess.check_output([sys.executable, "-c", program], env=environment)

    with ThreadPoolExecutor(2) as pool:
        weights = {*pool.map(run, [1, 2]), run(3)}
    assert len(weights) == len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:99] + b"?" + b[100:], bytes.hex])
def test_a_damaged_entry_is_compiled_again(folder, compiles, damage):
    compiles()
    (entry,) = folder.iterdir()
    damaged = damage(entry.read_bytes())
    entry.write_bytes(damaged if isinstance(damaged, bytes) else damaged.encode())
    assert [compiles(), compiles()] == [True, False]


def test_an_entry_under_another_name_is_not_run(folder, compiles):
    compiles(2.0)
    (double,) = folder.iterdir()
    compiles(3.0)
    os.replace(double, *set(folder.iterdir()) - {double})
    assert compiles(3.0)


@pytest.mark.posix
def test_what_others_could_have_written_is_not_run(folder, compiles):
    compiles()
    (entry,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    entry.chmod(0o666)
    assert [compiles(), compiles()] == [True, False]
    folder.chmod(0o777)
    assert compiles()


def test_the_entries_used_longest_ago_go_and_other_files_stay(folder, compiles, monkeypatch):
    compiles(2.0), compiles(3.0)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 2.5 * entry.stat().st_size)
    (folder / "notes.txt").write_text("mine" * 10_000)
    assert [compiles(2.0), compiles(5.0), compiles(2.0), compiles(3.0)] == [
        False,
        True,
        False,
        True,
    ]
    assert (folder / "notes.txt").exists()


def test_with_no_place_to_write_there_is_no_cache(folder, compiles, monkeypatch, capsys):
    folder.write_text("a file is in the way")
    assert [compiles(), compiles()] == [True, True]
    monkeypatch.setenv("CHAINRULE_CACHE", "")
    assert [compiles(), compiles()] == [True, True]
    assert capsys.readouterr() == ("", "")
