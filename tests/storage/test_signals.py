"""Processes stopped by real signals. ``KILLS=20 pytest -s`` on this file is the full trial."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.long_run import network, train
from support.small import assert_same_state

import chainrule as cr

pytestmark = pytest.mark.posix

EPOCHS = 150


@pytest.fixture(scope="module")
def unbroken():
    net = network()
    return net, train(net, EPOCHS)


@contextmanager
def training(path):
    with subprocess.Popen(
        [sys.executable, "-m", "support.long_run", path, str(EPOCHS)],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell leaves Ctrl-C ignored in the jobs that it runs in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == b"training\n", process.stderr.read()
            yield process
        finally:
            process.kill()


def check_resumes(path, unbroken):
    """Returns the steps that the checkpoint had."""
    (expected, history), net = unbroken, network()
    steps = cr.load(path).steps_trained if path.exists() else 0
    assert train(net, EPOCHS, checkpoint=path, resume=True) == history
    assert_same_state(net, expected)
    return steps


@pytest.mark.parametrize("trial", range(int(os.environ.get("KILLS", 2))))
def test_a_killed_run_resumes_to_the_same_bits(tmp_path, unbroken, trial):
    path, rng = tmp_path / "run.safetensors", random.Random(trial)
    goal = rng.uniform(-0.05, 0.95) * unbroken[0].steps_trained
    with training(path) as process:
        # Reading all the while also shows that the file is never half written.
        while goal > 0 and not (path.exists() and cr.load(path).steps_trained > goal):
            assert process.poll() is None
        time.sleep(rng.uniform(0, 0.005))
    assert process.returncode == -signal.SIGKILL
    in_a_save = any(tmp_path.glob(".*.part"))
    print(f"killed after step {check_resumes(path, unbroken)}{', while saving' * in_a_save}")


def test_ctrl_c_ends_the_process_and_the_run_resumes(tmp_path, unbroken):
    with training(path := tmp_path / "run.safetensors") as process:
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.stderr.read()
    assert check_resumes(path, unbroken) > 0
    assert os.listdir(tmp_path) == [path.name]
