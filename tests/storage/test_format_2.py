"""Files of format 2, and what they gave when they were written. Never make these again."""

import json
from pathlib import Path

import numpy as np
import pytest

import chainrule as cr

pytestmark = pytest.mark.platform

KEPT = Path(__file__).parent / "format-2"
EXPECTED = json.loads((KEPT / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED["networks"])
def test_a_network_gives_the_same_outputs_and_loss(name):
    net, known = cr.load(KEPT / f"{name}.safetensors"), EXPECTED["networks"][name]
    for found, wanted in zip(net.predict(known["x"]), known["output"], strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert net.evaluate(known["x"], known["y"])["loss"] == pytest.approx(known["loss"], 1e-5)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_predicts_as_it_did(name):
    model, known = cr.load(KEPT / f"{name}.safetensors"), dict(EXPECTED["models"][name])
    data = KEPT / known.pop("data")
    for method, wanted in known.items():
        found = np.stack(list(getattr(model, method)(data)))
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
        else:
            assert found.tolist() == wanted
