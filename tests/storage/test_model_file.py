"""Saving and loading, and files that are not what they should be."""

import copy
import json
import os
import pickle
import random
import subprocess
import sys
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save
from support import own_layers as own
from support import truth
from support.model_files import assemble, damage, own_layers, parts, places
from support.small import assert_same_state, blobs, classifier, linear, state

import chainrule as cr
from chainrule import io
from chainrule.nn import layers as built_in

pytestmark = pytest.mark.platform

# Written by the first release. Never write them again: every later release must open these bytes.
FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.safetensors"


@pytest.mark.parametrize("name", ["built-in", "own"])
def test_a_file_of_format_1_still_gives_the_same_answers(name):
    known = json.loads((FORMAT_1 / "expected.json").read_text())[name]
    net, x, y = cr.load(FORMAT_1 / f"{name}.safetensors"), known["x"], known["y"]
    np.testing.assert_allclose(net.predict(x), known["output"], atol=1e-5)
    assert truth.evaluated_loss(net, x, y, training=False) == pytest.approx(known["loss"], 1e-9)
    assert (net.seed, net.steps_trained) == (7, 60)


def test_every_built_in_layer_is_in_a_kept_file():
    kept = [parts(path)[1] for path in Path(__file__).parent.glob("format-*/*.safetensors")]
    types = {holder[key] for holder, key in places(kept) if key == "type"}
    assert {name for name in built_in.__all__ if is_dataclass(getattr(built_in, name))} <= types


def test_any_safetensors_reader_sees_the_weights_by_name(path):
    net = linear()
    net.parameters["W1"] = transposed = np.arange(6.0).reshape(3, 2).T
    net.save(path)
    np.testing.assert_equal(load_file(path), {"W1": transposed, "b1": np.zeros(2)})


def test_a_loaded_pickled_or_copied_network_trains_on_as_the_original_does(path):
    net = classifier(seed=5)
    net.fit(*blobs())
    net.save(path)
    before, twins = state(net), [cr.load(path), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    for twin in twins:
        twin.fit(*blobs())
    np.testing.assert_equal(state(net), before)
    net.fit(*blobs())
    for twin in twins:
        assert type(twin) is cr.Network
        assert_same_state(twin, net)


def test_pickling_keeps_what_a_user_has_attached():
    net = linear()
    net.classes = ["a", "b"]
    assert pickle.loads(pickle.dumps(net)).classes == ["a", "b"]


def test_own_layers_open_in_a_process_that_has_none_of_their_code(path):
    net, x = own_layers(), np.arange(6.0).reshape(1, 3, 2) / 7
    net.save(path)
    program = (
        f"import chainrule; print(chainrule.load({str(path)!r}).predict({x.tolist()}).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=path.parent)
    assert json.loads(printed) == net.predict(x).tolist()


def test_a_loaded_layer_saves_to_the_same_bytes_and_serves_in_a_new_network(path):
    own_layers().save(path)
    loaded, first = cr.load(path), path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first
    x = np.random.default_rng(0).normal(size=(2, 3))
    reused = cr.Network([loaded.layers[4]], 3, dtype="float64")
    np.testing.assert_allclose(truth.evaluated_output(reused, x), loaded.parameters["a2"] * x**3)
    with pytest.raises(cr.ShapeError, match=r"saved as equations for shape \(3,\) alone"):
        cr.Network([loaded.layers[4]], 4)


def test_tied_weights_and_subclasses_of_built_in_layers_keep_their_meaning(path):
    class ReLU(cr.ReLU):
        def function(self, z):
            return 2 * z

    cr.Network([cr.Dense(2), ReLU(), own.TiedDecoder()], 3, dtype="float64").save(path)
    net, x = cr.load(path), np.random.default_rng(0).normal(size=(4, 3))
    np.testing.assert_allclose(
        net.predict(x), 2 * x @ net.parameters["W1"].T @ net.parameters["W1"]
    )


def test_a_loss_keeps_its_targets_and_finds_logits_inside_a_block(path):
    class Classifier(cr.Layer):
        def forward(self, x, scope):
            return scope.apply([cr.Dense(3), cr.Softmax()], x)

    class Surprise(cr.Loss):
        targets = "classes"

        def forward(self, y, t, scope):
            return scope.define("ℓ", (), lambda: -cr.total(3, lambda k: t[k] * cr.log(y[k])))

    losses = []
    for loss in ("cross_entropy", Surprise()):
        cr.Network([Classifier()], 2, loss, seed=0).save(path)
        losses.append(truth.evaluated_loss(cr.load(path), [[1.0, 2.0]], [[0, 0, 1]]))
        assert cr.load(path).loss.targets == "classes"
    assert losses[0] == pytest.approx(losses[1])


def test_a_layer_that_has_changed_since_the_network_was_made_is_not_saved_wrongly(path):
    class Times(cr.Activation):
        factor = 2

        def function(self, z):
            return self.factor * z

    net = cr.Network([cr.Dense(2), layer := Times()], 3)
    layer.factor = 3
    with pytest.raises(ValueError, match="an attribute was changed"):
        net.save(path)
    assert not path.exists()


def test_a_file_cut_at_any_length_is_refused(path):
    linear().save(path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(cr.ModelFileError, match=r"net\.safetensors is cut short"):
            cr.load(path)


def test_a_changed_bit_in_the_weights_is_found_unless_the_checksum_is_taken_away(path):
    linear().save(path)
    whole = path.read_bytes()
    for place in range(len(whole) - 64, len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(cr.ModelFileError, match="do not match their checksum"):
            cr.load(path)
    tensors, metadata = parts(path)
    del metadata["checksum"]
    assemble(path, tensors, metadata)
    np.testing.assert_equal(state(cr.load(path)), tensors)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    "content",
    [b"species,mass\nAdelie,3750\n", pickle.dumps(Trap()), save({"w": np.ones(3)}), b"\xff" * 99],
)
def test_a_foreign_file_is_refused_and_nothing_in_it_runs(path, content, monkeypatch):
    monkeypatch.chdir(path.parent)
    path.write_bytes(content)
    with pytest.raises(cr.ModelFileError, match="not a chainrule model"):
        cr.load(path)
    assert os.listdir() == [path.name]


def test_a_missing_file_and_a_folder_get_pythons_own_errors(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        cr.load(path)
    with pytest.raises(OSError, match=path.parent.name):
        cr.load(path.parent)


def layers(*items, shape=(3,)):
    return lambda tensors, meta: meta["architecture"].update(layers=items, input_shape=shape)


def nested(depth):
    return {"type": "Residual", "layers": [nested(depth - 1)] if depth else []}


EDITS = {
    "newer format 3.*upgrade chainrule": lambda _, meta: meta.update(format_version="3"),
    "no layer called 'Mixture'; a later one may": layers({"type": "Mixture"}),
    "no layer called 'os.system'": layers({"type": "os.system", "command": "true"}),
    "unexpected keyword argument 'colour'": layers({"type": "Dense", "units": 2, "colour": 1}),
    "past the limit": layers({"type": "Dense", "units": 10**12}),
    r"need W1 as F64 of shape \(100000000, 3\)": layers({"type": "Dense", "units": 10**8}),
    "past the limit of 8 axes": layers({"type": "ReLU"}, shape=(10**6, 10**6)),
    "one sample would take": layers({"type": "Upsample2D", "size": 5000}, shape=(8, 8, 1)),
    "at most 2,000 layers": layers(*[{"type": "ReLU"}] * 100_000),
    "32 deep": layers(nested(100)),
    "nested too deeply": lambda _, meta: meta.update(architecture="[" * 10**5),
    "limit of 4,194,304 characters": lambda _, meta: meta.update(architecture=" " * 5_000_000),
    "need the tensor b1": lambda tensors, _: tensors.pop("b1"),
    "'W9', which no layer uses": lambda tensors, _: tensors.update(W9=np.ones(1)),
    "it holds I64": lambda tensors, _: tensors.update(b1=np.ones(2, "i8")),
    "b1 are not all finite": lambda tensors, _: tensors.update(b1=np.full(2, np.nan)),
    "seed must be a whole number": lambda _, meta: meta["state"].update(seed=-1),
}


@pytest.mark.parametrize("words", EDITS)
def test_a_newer_absurd_or_inconsistent_file_is_refused(path, words):
    linear().save(path)
    tensors, metadata = parts(path)
    EDITS[words](tensors, metadata)
    assemble(path, tensors, metadata)
    with pytest.raises(cr.ModelFileError, match=words):
        cr.load(path)


@pytest.mark.parametrize("change", [{"update": "Z1"}, {"to": "X"}, {"to": "W1"}, {"to": "N"}])
def test_a_stored_update_cannot_write_outside_its_statistic(path, change):
    cr.Network([cr.Dense(2), own.Centre()], 3).save(path)
    tensors, metadata = parts(path)
    next(holder for holder, key in places(metadata) if key == "update").update(change)
    assemble(path, tensors, metadata)
    with pytest.raises(cr.ModelFileError, match=r"scope\.(statistic|define)"):
        cr.load(path)


@pytest.mark.parametrize("name", ["built-in", "own"])
def test_random_damage_to_the_architecture_gives_a_network_or_a_model_file_error(path, name):
    refused = 0
    for seed in range(100):
        tensors, metadata = parts(FORMAT_1 / f"{name}.safetensors")
        damage(metadata["architecture"], random.Random(seed))
        assemble(path, tensors, metadata)
        try:
            assert cr.load(path).parameters.keys() <= tensors.keys()
        except cr.ModelFileError as error:
            assert path.name in str(error)
            refused += 1
    assert 50 < refused < 100


def test_a_save_that_fails_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    linear().save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space.*{path.name}"):
        linear(seed=1).save(path)
    assert_same_state(cr.load(path), linear())
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.posix
def test_saving_goes_through_a_link_and_keeps_a_private_file_private(path):
    linear().save(path)
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    linear(seed=1).save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert_same_state(cr.load(path), linear(seed=1))


def test_checking_a_place_changes_nothing(path):
    io.check_writable(path)
    assert not os.listdir(path.parent)
    path.write_text("mine")
    io.check_writable(path)
    assert path.read_text() == "mine"
