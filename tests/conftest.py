import gc
import os
import signal
from collections import Counter

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            if seen[item.path] % sampled.kwargs["every"]:
                item.add_marker("thorough")
            seen[item.path] += 1
    # Compiling makes many objects and few cycles, so collecting often only wastes time.
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs POSIX")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """A shell's background job ignores SIGINT, and the tests that send it would never end."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session", autouse=True)
def online(tmp_path_factory):
    """No test reaches Hugging Face or its cache, but for one that runs in this environment."""
    environment = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        yield environment


@pytest.fixture(scope="session", autouse=True)
def own_cache_of_code(tmp_path_factory):
    """One for this run's workers and their child processes, in place of the user's."""
    base = tmp_path_factory.getbasetemp()
    run = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHAINRULE_CACHE", str(run / "code"))
        yield
