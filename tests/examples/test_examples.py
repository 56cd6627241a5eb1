"""Every example runs, and learns: its last line ends in a score from 0 to 1."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
LEAST = {
    "xor": 1.0,
    "regression": 0.98,
    "lenet": 0.8,
    "autoencoder": 0.7,
    "signals": 0.95,
    "custom_layer": 0.9,
    "characters": 0.4,
    "unet": 0.85,
    "variational_autoencoder": 0.5,
    "gan": 0.7,
    "differential_equation": 1.0,
}


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} | {*LEAST}))
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) >= LEAST[name]
