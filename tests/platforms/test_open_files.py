"""Saving to a file that a reader has open. Windows refuses; elsewhere its refusal is imitated."""

import errno
import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from support.small import assert_same_state, linear, linear_data

import chainrule as cr
from chainrule.io import disk

pytestmark = pytest.mark.platform


def refuse(*_):
    raise PermissionError(errno.EACCES, "Access is denied")


@contextmanager
def reading(path):
    with open(path, "rb"), pytest.MonkeyPatch.context() as patch:
        if os.name != "nt":
            patch.setattr(os, "replace", refuse)
        yield


@contextmanager
def locked(path):
    """A reader that lets nobody write meanwhile, as Excel and virus scanners do."""
    with ExitStack() as stack:
        if os.name == "nt":
            import _winapi

            share_reading, existing = 1, _winapi.OPEN_EXISTING
            access = _winapi.GENERIC_READ
            handle = _winapi.CreateFile(str(path), access, share_reading, 0, existing, 0, 0)
            stack.callback(_winapi.CloseHandle, handle)
        else:
            stack.enter_context(reading(path))
            stack.enter_context(pytest.MonkeyPatch.context()).setattr(shutil, "copyfile", refuse)
        yield


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "WAITS", (0, 0), raising=False)
    linear().save(tmp_path / "run.safetensors")
    return tmp_path / "run.safetensors"


@pytest.mark.parametrize("reader", [reading, locked])
def test_fit_goes_on_while_the_checkpoint_is_read_and_saves_again_afterwards(path, reader):
    net, saved = linear(), {}
    with ExitStack() as stack:

        def watch(epoch, _):
            saved[epoch] = cr.load(path).steps_trained
            if epoch == 2:
                stack.enter_context(reader(path))
            elif epoch == 5:
                stack.close()

        net.fit(*linear_data(), epochs=8, checkpoint=cr.Checkpoint(path, every=0), callback=watch)
    assert 0 < saved[2] == saved[5] < saved[7]
    assert_same_state(cr.load(path), net)
    assert os.listdir(path.parent) == [path.name]


def test_the_last_save_arrives_though_the_reader_never_lets_go(path):
    with reading(path):
        (net := linear()).fit(*linear_data(), epochs=3, checkpoint=path)
    assert net.steps_trained == 3
    assert_same_state(cr.load(path), net)
    assert os.listdir(path.parent) == [path.name]


def test_a_save_waits_for_a_brief_reader(path, monkeypatch):
    with ExitStack() as stack:
        stack.enter_context(locked(path))
        monkeypatch.setattr("time.sleep", lambda _: stack.close())
        linear(seed=1).save(path)
    assert_same_state(cr.load(path), linear(seed=1))
    assert os.listdir(path.parent) == [path.name]


def test_a_save_to_a_locked_file_is_kept_beside_it_and_the_error_says_where(path):
    with locked(path), pytest.raises(PermissionError, match="another program") as raised:
        linear(seed=1).save(path)
    (spare,) = set(path.parent.iterdir()) - {path}
    assert spare.name in str(raised.value)
    assert_same_state(cr.load(spare), linear(seed=1))
    assert_same_state(cr.load(path), linear())
