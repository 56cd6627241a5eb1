import json

import numpy as np
import pytest
from safetensors import safe_open
from support.published import fill_cache, tensors

import chainrule as cr
from chainrule.zoo import CATALOGUE, NotDownloaded


@pytest.fixture
def cached(tmp_path, monkeypatch):
    fill_cache(tmp_path / "hub", monkeypatch)


def outputs(net, x):
    return net.trace(x, [0] * len(x), training=False).values[net.architecture.forward.output.name]


@pytest.mark.parametrize("name", CATALOGUE)
def test_it_is_saved_as_built_in_layers_and_stands_alone(name, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fill_cache(tmp_path / "hub", patch)
        net = cr.pretrained(name, (32, 48))
    net.save(path := tmp_path / "net.safetensors")
    with safe_open(path, "np") as file:
        assert "equations" not in json.dumps(file.metadata())
    loaded = cr.load(path)
    assert (loaded.layers, loaded.input_shape) == (net.layers, (32, 48, 3))
    assert np.array_equal(loaded.weights.flat, net.weights.flat)


def test_filters_and_statistics_are_the_publishers(cached):
    net, given = cr.pretrained("resnet18", 32), tensors("resnet18")
    assert net.parameters["K2"][5, 1, 4, 2] == given["conv1.weight"][5, 2, 1, 4]
    assert np.array_equal(net.statistics["variance3"], given["bn1.running_var"])


def test_a_grey_image_counts_as_three_equal_channels(cached):
    x = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 1))
    grey, colour = cr.pretrained("resnet18", (32, 32, 1)), cr.pretrained("resnet18", 32)
    np.testing.assert_allclose(outputs(grey, x), outputs(colour, x.repeat(3, -1)), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("resnet",), "there are resnet18"),
        (("resnet18", 16), "32"),
        (("resnet18", (64, 64, 4)), "size must be"),
        (("resnet18", (64,)), "size must be"),
    ],
)
def test_a_wrong_name_or_size_is_refused_before_any_download(arguments, message):
    with pytest.raises(ValueError, match=message):
        cr.pretrained(*arguments)


def test_a_damaged_download_is_named(cached, tmp_path):
    (file,) = tmp_path.glob("hub/*resnet18*/**/*.safetensors")
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(cr.ModelFileError, match=r"model\.safetensors is damaged; delete it"):
        cr.pretrained("resnet18")


def test_with_no_network_the_error_names_what_is_missing():
    with pytest.raises(NotDownloaded, match=r"timm/resnet18\.a1_in1k could not be downloaded"):
        cr.pretrained("resnet18")
