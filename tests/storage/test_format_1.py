"""Models that version 0.1.0 trained, and what it predicted with them. Never make these again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import chainrule as cr

pytestmark = pytest.mark.platform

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


def network():
    layers = [cr.Conv2D(2, 3), cr.Tanh(), cr.Flatten(), cr.Dropout(0.2), cr.Dense(2), cr.Softmax()]
    return cr.Network(layers, (6, 6, 1), seed=0)


def fit(net, **options):
    x = (np.arange(40 * 36) ** 2 % 251 / 251).astype(np.float32).reshape(40, 6, 6, 1)
    optimizer, augment = cr.AdamW(cr.OneCycle(0.02)), cr.Augment(flip=True, shift=1)
    options |= {"epochs": 4, "batch_size": 8, "validation": 0.2, "threads": 1}
    return net.fit(x, np.arange(40) % 2, optimizer=optimizer, augment=augment, **options)


def test_a_released_checkpoint_resumes_to_the_weights_that_its_run_reached(tmp_path):
    path, epochs = shutil.copy(TRAINED / "mid-run.safetensors", tmp_path), []
    fit(net := network(), checkpoint=path, resume=True, callback=lambda n, _: epochs.append(n))
    assert epochs == [3, 4]
    for name, wanted in cr.load(TRAINED / "end-of-run.safetensors").parameters.items():
        np.testing.assert_allclose(net.parameters[name], wanted, atol=1e-5)
