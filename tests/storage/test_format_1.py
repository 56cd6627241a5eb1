"""Models that version 0.1.0 trained, and what it predicted with them. Never make these again."""

import json
from pathlib import Path

import numpy as np
import pytest

import chainrule as cr

pytestmark = pytest.mark.processor

TRAINED = Path(__file__).parent / "format-1" / "trained"
EXPECTED = json.loads((TRAINED / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("suffix", ["safetensors", "onnx"])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_predicts_as_it_did(name, suffix):
    model, data = cr.load(TRAINED / f"{name}.{suffix}"), TRAINED / EXPECTED[name]["data"]
    for method, wanted in EXPECTED[name][suffix].items():
        found = getattr(model, method)(data)
        if isinstance(wanted[0], str):
            assert found.tolist() == wanted
        else:
            np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


def test_the_model_in_a_released_checkpoint_opens():
    x = (np.arange(2 * 36) ** 2 % 251 / 251).astype(np.float32).reshape(2, 6, 6, 1)
    net = cr.load(TRAINED / "mid-run.safetensors")
    assert net.steps_trained == 8
    np.testing.assert_allclose(
        net.predict(x), [[0.605796, 0.394204], [0.469558, 0.530442]], atol=1e-5
    )
