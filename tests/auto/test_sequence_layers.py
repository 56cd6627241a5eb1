"""``layers`` takes the layers for sequences, in words."""

import numpy as np
import pytest

import chainrule as cr


def test_tokens_reach_an_embedding_as_they_are(tmp_path):
    tokens = np.random.default_rng(0).integers(1, 9, size=(400, 6))
    tokens[::2, 4:] = 0
    has_a_three = (tokens == 3).any(axis=1).astype(int)
    options = {"layers": "embedding 9 8 padding=0, gru 8", "epochs": 30, "weight_decay": 0}
    cr.train((tokens, has_a_three), out=tmp_path / "m.safetensors", verbose=False, **options)
    model = cr.load(tmp_path / "m.safetensors")
    np.testing.assert_array_equal(model.encode(tokens), tokens)
    assert model.scores["accuracy"] > 0.95


@pytest.mark.parametrize(
    "layers", ["lstm 8", "dense 8, positionembedding, transformer 2, globalavgpool"]
)
def test_square_samples_are_sequences_for_such_layers(layers):
    x = np.random.default_rng(0).normal(size=(300, 8, 8))
    model = cr.train((x, x[..., 0].sum(1)), layers=layers, epochs=60, weight_decay=0, verbose=False)
    assert model.network.input_shape == (8, 8)
    assert model.scores["r2"] > 0.8
