import threading
from contextlib import ExitStack

import pytest
from support.browser import browser  # noqa: F401

from chainrule.play.playground import Playground
from chainrule.play.server import Server
from chainrule.play.worker import Worker


@pytest.fixture
def server():
    """A playground of its own, on loopback. ``server.end()`` ends it early."""
    with ExitStack() as stack:
        worker, playground = Worker(), stack.enter_context(Playground())
        running = stack.enter_context(Server(worker))
        thread = threading.Thread(target=worker.run, args=(playground, running.publish))
        thread.start()
        stack.callback(thread.join)
        stack.callback(worker.stop)
        running.playground, running.end = playground, stack.close
        yield running
