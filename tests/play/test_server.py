import json
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from chainrule.play.limits import MAX_REQUEST

PLAY = {"type": "Play", "on": True}


def request(address, path=None, command=None, **headers):
    """The status and the text. With a command, it is a POST."""
    url, body = urlsplit(address), command and json.dumps(command)
    with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
        path = path or url.path + "command" * bool(command)
        connection.request("POST" if command else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def tab(address, **options):
    return connect(address.replace("http", "ws", 1) + "live", proxy=None, **options)


def view_where(socket, holds):
    while not holds(view := json.loads(socket.recv(60))["view"]):
        pass
    return view


def test_it_listens_on_loopback_and_answers_only_with_the_token(server):
    assert [socket.getsockname()[0] for socket in server._sockets] == ["127.0.0.1"]
    assert request(server.address)[0] == 200
    for path in ("/", "/x/", f"/{server.token[:-1]}/", "/%C3%A9/", f"/x/{server.token}/"):
        assert request(server.address, path)[0] == 403
    assert request(server.address, "/x/command", PLAY)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        tab(server.address.replace(server.token, "x"))
    assert not server.playground.playing


def test_another_host_or_origin_is_refused_even_with_the_token(server):
    port = urlsplit(server.address).port
    assert request(server.address, Host=f"localhost:{port}")[0] == 200
    assert request(server.address, Host=f"other.invalid:{port}")[0] == 403
    for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{port + 1}"):
        assert request(server.address, command=PLAY, Origin=origin)[0] == 403
        with pytest.raises(InvalidStatus, match="403"):
            tab(server.address, origin=origin)
    assert not server.playground.playing


def test_no_file_can_be_named(server, tmp_path):
    (table := tmp_path / "private.csv").write_text("a,b\n" + "1,2\n3,4\n" * 9)
    for path in ("server.py", "assets/main.js", "../" * 20 + table.as_posix()):
        assert request(server.address, f"/{server.token}/{path}")[0] == 404
    status, text = request(server.address, command={"type": "UseData", "name": str(table)})
    assert status == 400 and text.startswith("there is no data called")


def test_too_large_a_request_is_refused_before_it_is_read(server):
    status, text = request(server.address, command=PLAY, **{"Content-Length": MAX_REQUEST + 1})
    assert status == 413 and "50 MB" in text


def test_a_bad_command_is_explained_and_the_server_goes_on(server):
    for command, cause in [
        ({"type": "Build", "design": {"batch_size": 100_000}}, "<= 512"),
        ({"type": "Build", "design": {"layers": "dense 2, batchnorm", "batch_size": 1}}, "Norm"),
        ({"type": "ChooseSample", "number": -1}, "0 to 499"),
        ({"type": "TypeSample", "fields": ["1", "nan"]}, "up must be a number"),
        ({"type": "DrawSample", "pixels": "AAAA"}, "not images"),
        ({"type": "Other"}, "Other"),
    ]:
        status, text = request(server.address, command=command)
        assert status == 400 and cause in text
    assert request(server.address, command={"type": "Step"})[0] == 200
    assert server.playground.run.step == 1


def test_training_stops_when_the_last_tab_closes(server):
    with tab(server.address) as last:
        with tab(server.address):
            request(server.address, command=PLAY)
        closed_at = server.playground.run.step
        assert view_where(last, lambda view: view["frame"]["step"] > closed_at + 50)["playing"]
    with tab(server.address) as later:
        assert view_where(later, lambda view: not view["playing"])["frame"]["step"] > closed_at


@pytest.mark.posix
def test_ctrl_c_ends_the_command_cleanly_while_it_trains():
    words = [sys.executable, "-m", "chainrule", "play", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            with tab(address, max_queue=None) as socket:
                request(address, command={"type": "Speed", "steps": None})
                request(address, command=PLAY)
                view_where(socket, lambda view: view["frame"]["step"])
                process.send_signal(signal.SIGINT)
                _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0 and len(said.splitlines()) == 1
