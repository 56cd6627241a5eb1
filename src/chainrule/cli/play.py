"""``chainrule play``."""

import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from dataclasses import fields

from ..auto.options import TrainOptions
from ..data import Reading
from ..play.playground import Playground
from ..play.server import Server
from ..play.worker import Worker
from .printing import show, tell


def run(arguments: Namespace) -> None:
    if arguments.target and arguments.data is None:
        raise ValueError("--target names a column of DATA, so give a table too")
    reading = {field.name: getattr(arguments, field.name) for field in fields(Reading)}
    options, worker = TrainOptions(target=arguments.target, **reading), Worker()
    with (
        suppress(KeyboardInterrupt),
        Playground(arguments.data, options) as playground,
        Server(worker) as server,
    ):
        show(server.address)
        tell("The playground is at that address, for this computer only. Ctrl-C ends it.")
        if not arguments.no_browser:  # on a thread, since some browsers do not return
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        worker.run(playground, server.publish)
