"""The system's Firefox, driven over WebDriver BiDi, for pages in local files."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

# With no look-ups, the browser itself reaches no host either.
PREFERENCES = {"network.dns.disabled": True, "browser.shell.checkDefaultBrowser": False}


class Firefox:
    def __init__(self, socket):
        self.socket, self.numbers, self.logged = socket, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(timeout=120))).get("id") != number:
            self.logged.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, path):
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

    def evaluate(self, expression):
        target = {"context": self.tab}
        found = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"]

    def text(self, selector):
        """Once nothing on the page is busy."""
        return self.evaluate(
            f"""(async () => {{
              while (document.querySelector("[aria-busy=true]"))
                await new Promise((resolve) => setTimeout(resolve));
              return document.querySelector({json.dumps(selector)}).textContent;
            }})()"""
        )["value"]

    def click(self, selector):
        element = self.evaluate(
            f"(e => (e.scrollIntoView(), e))(document.querySelector({json.dumps(selector)}))"
        )
        origin = {"type": "element", "element": {"sharedId": element["sharedId"]}}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def type(self, text):
        self.act("key", [{"type": k, "value": key} for key in text for k in ("keyDown", "keyUp")])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])


@contextmanager
def started(program, profile):
    """A browser with no window. ``profile`` is an empty folder."""
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines), encoding="utf-8")
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with (profile / "log").open("w+", encoding="utf-8") as log:
        environment = os.environ | {"HOME": str(profile)}
        process = subprocess.Popen([program, *options], stdout=log, stderr=log, env=environment)
    try:
        with connect(f"{_address(process, profile / 'log')}/session", proxy=None) as socket:
            yield Firefox(socket)
    finally:
        process.terminate()
        process.wait()


def _address(process, log):
    for _ in range(1200):
        if found := re.search(r"listening on (ws://\S+)\n", log.read_text(encoding="utf-8")):
            return found[1]
        assert process.poll() is None, log.read_text(encoding="utf-8")
        time.sleep(0.1)
    raise TimeoutError("Firefox did not start")
