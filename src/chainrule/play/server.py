"""The web server, on loopback: it gives out the page, takes commands, and streams what to show.

It serves no file from disk. A request needs the token, and must come from the page itself.
"""

from __future__ import annotations

import asyncio
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler, stream_request_body
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from .commands import Command, Play
from .limits import MAX_REQUEST, MAX_UPLOAD
from .page import playground_page
from .worker import Worker

LOOPBACK = "127.0.0.1"
_COMMANDS: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)


class Server:
    """It runs on a thread of its own, from ``with`` until the end of the block."""

    def __init__(self, worker: Worker) -> None:
        self.worker, self.token, self.page = worker, secrets.token_urlsafe(24), playground_page()
        self._sockets = bind_sockets(0, LOOPBACK)
        port = self._sockets[0].getsockname()[1]
        self.hosts = f"{LOOPBACK}:{port}", f"localhost:{port}"
        self.address = f"http://{self.hosts[0]}/{self.token}/"
        self.tabs: set[_Tab] = set()
        self.latest: dict[str, bytes] = {}
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Server:
        self._thread.start()
        self._listening.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._soon(self._stop.set)
        self._thread.join()

    def publish(self, parts: dict[str, bytes]) -> None:
        """From any thread."""
        self._soon(self._send, parts)

    def _send(self, parts: dict[str, bytes]) -> None:
        self.latest |= parts
        for tab in self.tabs:
            tab.send(parts)

    async def _serve(self) -> None:
        self._soon: Callable[..., object] = asyncio.get_running_loop().call_soon_threadsafe
        self._stop = asyncio.Event()
        routes: Any = [("/[^/]+/", _Page), ("/[^/]+/command", _Command), ("/[^/]+/live", _Tab)]
        application = Application(
            routes,
            server=self,
            default_handler_class=_Guarded,
            log_function=lambda _: None,
            websocket_max_message_size=1024,
        )
        http = HTTPServer(application, max_body_size=MAX_REQUEST)
        http.add_sockets(self._sockets)
        self._listening.set()
        await self._stop.wait()
        http.stop()
        for tab in list(self.tabs):
            tab.close()
        await http.close_all_connections()


@stream_request_body  # so that a request is refused before its body is read
class _Guarded(RequestHandler):
    def prepare(self) -> None:
        self.server: Server = self.settings["server"]
        self.body = bytearray()
        headers, token = self.request.headers, self.request.path.split("/")[1:2]
        host = headers.get("Host")
        is_ours = host in self.server.hosts and headers.get("Origin") in (None, f"http://{host}")
        if not (
            is_ours and secrets.compare_digest("".join(token).encode(), self.server.token.encode())
        ):
            self.refuse(403, "Open the whole address that 'chainrule play' printed.")
        elif (size := headers.get("Content-Length", "0")).isdecimal() and int(size) > MAX_REQUEST:
            self.refuse(413, f"The playground takes at most {MAX_UPLOAD // 10**6} MB at once.")

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.set_header("X-Content-Type-Options", "nosniff")

    def data_received(self, chunk: bytes) -> None:
        self.body += chunk

    def get(self, *_: Any, **__: Any) -> Any:
        raise HTTPError(404)

    def refuse(self, status: int, reason: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(reason.encode(errors="replace"))


class _Page(_Guarded):
    def get(self, *_: Any, **__: Any) -> None:
        self.write(self.server.page)


class _Command(_Guarded):
    async def post(self) -> None:
        try:
            answer = self.server.worker.submit(_COMMANDS.decode(self.body))
            result = await asyncio.shield(asyncio.wrap_future(answer))
        except (ValueError, OSError, MemoryError, msgspec.DecodeError) as error:
            self.refuse(400, str(error))
        except asyncio.CancelledError:  # the server is ending
            pass
        else:
            self.set_header("Content-Type", "application/octet-stream")
            self.write(result or b"")


class _Tab(WebSocketHandler, _Guarded):
    """A slow tab misses frames, and never holds up the others."""

    def open(self, *_: str, **__: str) -> None:
        self._waiting: dict[str, bytes] = {}
        self._writing: asyncio.Future[None] | None = None
        self.set_nodelay(True)
        self.server.tabs.add(self)
        self.send(self.server.latest)

    def send(self, parts: dict[str, bytes]) -> None:
        self._waiting |= parts
        if self._waiting and not self._writing:
            self._writing = asyncio.ensure_future(self._write())

    async def _write(self) -> None:
        with suppress(WebSocketClosedError):
            while self._waiting:
                parts, self._waiting = self._waiting, {}
                message = {name: msgspec.Raw(part) for name, part in parts.items()}
                await self.write_message(msgspec.json.encode(message))
        self._writing = None

    def on_message(self, message: str | bytes) -> None:
        """Commands come by POST, where each gets its answer."""

    def on_close(self) -> None:
        self.server.tabs.discard(self)
        if not self.server.tabs:
            self.server.worker.submit(Play(False))
