"""``mpiexec chainrule train --distributed``."""

import json
import sys

import numpy as np
import pytest
from support.on_ranks import finish, launch

import chainrule as cr

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="mpich has no Windows wheel"),
    pytest.mark.sampled(every=2),
]


@pytest.fixture
def table(tmp_path):
    x = np.random.default_rng(0).normal(size=(203, 3))
    rows = (f"{a:.4f},{b:.4f},{c:.4f},{'in' if a * a + b * b < 1.4 else 'out'}" for a, b, c in x)
    (tmp_path / "rings.csv").write_text("\n".join(["a,b,c,side", *rows]))
    return tmp_path / "rings.csv"


def train(ranks, table, *options):
    command = ["-m", "chainrule", "train", table.name, "--distributed", *options]
    return finish(launch(ranks, *command, cwd=table.parent))


def test_three_ranks_save_the_model_of_one_process_and_speak_once(table):
    options = ["--target", "side", "--epochs", "20", "--weight-decay", "0.01", "--json"]
    status, out, err = train(3, table, *options)
    assert status == 0, err
    assert err.count("Saved") == err.count("Split") == 1
    assert {path.name for path in table.parent.iterdir()} == {"rings.csv", "rings.safetensors"}
    alone = cr.train(table, target="side", epochs=20, weight_decay=0.01)
    assert json.loads(out)["loss"] == pytest.approx(alone.scores["loss"], 1e-3)
    for name, values in cr.load(table.with_suffix(".safetensors")).network.parameters.items():
        np.testing.assert_allclose(values, alone.network.parameters[name], atol=1e-3)


def test_a_mistake_is_one_line_however_many_ranks_make_it(table):
    status, out, err = train(2, table, "--target", "colour")
    assert (status, out) == (1, "")
    (line,) = err.splitlines()
    assert "no column 'colour'" in line
