import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from chainrule.zoo.hub import Release

# Of every 200th class, from timm 1.1.0, for the image below.
LOG_PROBABILITIES = {
    "resnet18": [-26.66239, -22.37474, -17.46502, -18.05101, -29.50046],
    "convnext_tiny": [-9.87742, -9.82466, -9.74111, -10.31149, -7.25567],
}
PROGRAM = """
import json, sys
import numpy as np, onnxruntime, chainrule as cr
from chainrule.zoo import NotDownloaded

i, j, c = np.indices((64, 96, 3))
x, found = np.float32([(i * (c + 2) + j * j // (c + 9)) % 256]), {}
for name in sys.argv[1:]:
    try:
        cr.pretrained(name, (64, 96)).to_onnx("net.onnx")
    except NotDownloaded:
        sys.exit(3)
    (chances,) = onnxruntime.InferenceSession("net.onnx").run(None, {"input": x})
    found[name] = np.log(chances[0, ::200]).tolist()
print(json.dumps(found))
"""


def test_the_real_weights_give_the_publishers_outputs(online, tmp_path):
    command = [sys.executable, "-c", PROGRAM, *LOG_PROBABILITIES]
    done = subprocess.run(command, env=online, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 3 and not os.environ.get("CI"):
        pytest.skip("the weights are not cached, and cannot be downloaded")
    assert done.returncode == 0, done.stderr
    for name, wanted in LOG_PROBABILITIES.items():
        np.testing.assert_allclose(json.loads(done.stdout)[name], wanted, atol=2e-4)


@pytest.fixture
def requests(tmp_path, monkeypatch):
    """Those that reach a local stand-in for Hugging Face."""
    heard = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            heard.append((self.command, self.path, str(self.headers).lower()))
            self.send_response(200)
            for header in (("X-Repo-Commit", "a" * 40), ("ETag", "b" * 64), ("Content-Length", 2)):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"HF_HUB_OFFLINE": False, "HF_HUB_CACHE": str(tmp_path), "ENDPOINT": address}
        for name, value in (settings | {"HUGGINGFACE_CO_URL_TEMPLATE": template}).items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        # As in a program that imported the library first, with nothing in its cache.
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", False)
        registry = "huggingface_hub.constants.AGENT_HARNESSES_PATH"
        monkeypatch.setattr(registry, str(tmp_path / "registry.json"), raising=False)
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield heard
        server.shutdown()


def test_a_download_is_announced_anonymous_and_made_once(requests):
    release, said = Release("some/net", "a" * 40, 1, "MIT"), []
    with open(release.path(said.append)) as file:
        assert file.read() == "{}"
    assert {path for _, path, _ in requests} == {f"/some/net/resolve/{'a' * 40}/model.safetensors"}
    assert all("user-agent: chainrule\n" in sent for *_, sent in requests)
    assert not any("hf_secret" in sent for *_, sent in requests)
    requests.clear()
    release.path(said.append)
    assert not requests and len(said) == 1 and "(1 MB, MIT)" in said[0]
