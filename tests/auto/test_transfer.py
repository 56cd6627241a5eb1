"""Training that starts from a pretrained network, on small stand-ins for the real ones."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import published
from support.published import fill_cache

import chainrule as cr
from chainrule.auto.analysis.importance import grad_cams
from chainrule.auto.options import TrainOptions
from chainrule.auto.pretrained_spec import Choice
from chainrule.auto.run import Run
from chainrule.auto.splits.preparing import prepare
from chainrule.auto.tracing import trace_of
from chainrule.auto.transfer import candidates
from chainrule.auto.transfer.backbones import Backbones
from chainrule.auto.transfer.candidates import tuned
from chainrule.auto.transfer.sizes import reading_shape, resized
from chainrule.auto.transfer.trials import choose_start
from chainrule.data import read
from chainrule.zoo.pieces import Piece, assemble, pieces_of
from chainrule.zoo.published import standardise


def colours(count=40, shape=(32, 32), seed=0):
    """Noise that is reddish or greenish."""
    y = np.arange(count) % 2
    x = np.random.default_rng(seed).integers(0, 150, (count, *shape, 3), np.uint8)
    x[np.arange(count), ..., y] += 100
    return x, y


def write_photos(root, count=30):
    for n, (image, label) in enumerate(zip(*colours(count, (70, 100)), strict=True)):
        (folder := root / ("red", "green")[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{n}.png")
    return root


def size_of(address):
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).size


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A folder with photos and what the default made of them. The cache is gone afterwards."""
    root = tmp_path_factory.mktemp("frozen")
    with pytest.MonkeyPatch.context() as patch:
        fill_cache(root / "hub", patch)
        files = {"out": root / "model.safetensors", "report": root / "report.html"}
        cr.train(write_photos(root / "photos"), **files, threads=1)
    return root


def test_frozen_features_that_make_no_mistakes_are_kept_and_the_model_stands_alone(frozen):
    model = cr.load(frozen / "model.safetensors")
    assert (model.record.layers, model.inputs.shape) == ("convnext_tiny frozen", (64, 96, 3))
    assert model.scores["accuracy"] == 1 and model.scores["loss"] < 0.05
    stem = np.moveaxis(published.tensors("convnext_tiny")["stem.0.weight"], 1, -1)
    assert np.array_equal(model.network.parameters["K2"], stem)
    assert model.record.trained.among(model.encode(frozen / "photos")).sum() == 24


def test_going_on_from_frozen_features_trains_the_head_alone(frozen):
    old = cr.load(frozen / "model.safetensors")
    new = cr.train(write_photos(frozen / "more", 50), start=old, epochs=2, verbose=False)
    before, after = old.network.parameters, new.network.parameters
    changed = [name for name in before if not np.array_equal(before[name], after[name])]
    assert changed == list(before)[-2:]


def test_grad_cam_lies_over_the_photo_at_its_own_size(frozen):
    shown = re.findall(r'src="(data:image/jpeg[^"]*)', (frozen / "report.html").read_text("utf-8"))
    assert list(map(size_of, shown)) == [(100, 70)] * 2
    model = cr.load(frozen / "model.safetensors")
    trace = trace_of(model, read(frozen / "photos"), 0, print)
    assert size_of(trace.annotation.photo) == (100, 70)
    whole = trace.attribution().grad_cam[0]
    (quick,) = grad_cams(model, trace.values["X"].astype(np.uint8))
    np.testing.assert_allclose(quick, whole / whole.max(), atol=1e-3)


def test_useless_features_lose_the_trial_which_a_resumed_run_skips(tmp_path, monkeypatch, capsys):
    blind = published.tensors("convnext_tiny")
    blind["stem.0.weight"][...] = 0
    monkeypatch.setattr(published, "tensors", lambda name: blind)
    fill_cache(tmp_path / "hub", monkeypatch, ["convnext_tiny"])
    options = {"out": tmp_path / "model.safetensors", "epochs": 6, "shift": 0, "threads": 1}
    photos = write_photos(tmp_path / "photos")
    model, said = cr.train(photos, **options), capsys.readouterr().err
    assert re.search(r"resnet18.a1_in1k could not be downloaded .*, so it is not tried", said)
    assert re.search(r"Chosen: a small network from scratch, which takes about \d+ ", said)
    assert model.record.layers.startswith("avgpool 2, conv") and model.scores["accuracy"] == 1
    cr.train(photos, **options, resume=True)
    said = capsys.readouterr().err
    assert "finished training already" in said and "Computing" not in said


def test_folds_compute_each_images_features_once(tmp_path, monkeypatch):
    fill_cache(tmp_path, monkeypatch)
    seen = []

    def means(self, x, threads):
        seen.append(len(x))
        return x.mean(axis=(1, 2, 3))[:, None] * np.arange(32)

    monkeypatch.setattr(cr.Network, "predict", means)
    options, choice = TrainOptions(), Choice("convnext_tiny", "frozen")
    backbones, splits = Backbones(options, Run(tell=None)), prepare(colours(), options, print)
    first = candidates.frozen(choice, splits, backbones).splits.train
    other = replace(splits, train=replace(splits.train, rows=np.arange(40)))
    second = candidates.frozen(choice, other, backbones).splits.train
    assert len(seen) == 2  # a chunk for the 32 training images, and one for the 8 that are new
    wanted = splits.train.x.mean(axis=(1, 2, 3))
    for part in (first, second):
        assert np.corrcoef(part.x[part.rows, 5], wanted[part.rows])[0, 1] > 0.999


def start_of(layers, way, data):
    options = TrainOptions(layers=layers)
    backbones = Backbones(options, Run(tell=None))
    splits = prepare(data, options, print, backbones.shape_for)
    return tuned(Choice(layers, way), splits, backbones)


def test_trimming_drops_the_last_stage_and_keeps_the_others_weights(tmp_path, monkeypatch):
    fill_cache(tmp_path, monkeypatch)
    start = start_of("resnet18", "trimmed", colours())
    filters = [K for name, K in start.network.parameters.items() if name[0] == "K"]
    last = published.tensors("resnet18")["layer3.1.conv2.weight"]
    assert np.array_equal(filters[-1], np.moveaxis(last, 1, -1))
    assert start.hyper.frozen == ("K1", "b1") and start.network.output_shape == (2,)


@pytest.mark.parametrize("scaling", [[], [cr.Rescale(1 / 255)]])
def test_an_onnx_file_gets_a_new_head_and_the_scaling_that_it_lacks(scaling, tmp_path):
    layers = [*scaling, cr.Conv2D(4, 3), cr.ReLU(), cr.GlobalAvgPool(), cr.Dense(7)]
    (own := cr.Network(layers, (8, 12, 3))).to_onnx(path := tmp_path / "My net.onnx")
    start = start_of(str(path), "tuned", write_photos(tmp_path / "photos", 6))
    assert (start.network.input_shape, start.network.output_shape) == ((8, 12, 3), (2,))
    assert start.hyper.layers == "My net.onnx tuned"
    x = colours(1, (8, 12))[0]
    given = x if scaling else (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    ours, theirs = start.network.trace(x, [0]), own.trace(given, np.zeros((1, 7)))
    pooled = "P1" if scaling else "P2"
    np.testing.assert_allclose(ours.values[pooled], theirs.values["P1"], rtol=1e-4)


def test_a_graph_keeps_its_branches_when_layers_are_put_before_it():
    image = cr.Input((4, 4, 3))
    graph = cr.Network.from_graph(image, cr.concat([cr.Conv2D(2, 1)(image), image]))
    longer = assemble([Piece(cr.Rescale(2)), *pieces_of(graph)], (4, 4, 3))
    x, y = colours(1, (4, 4))[0] / 255, np.ones((1, 4, 4, 5))
    assert longer.trace(x, y).loss == graph.trace(2 * x, y).loss


def test_with_no_network_one_line_says_so_and_the_images_are_read_small(tmp_path):
    options, said = TrainOptions(), []
    backbones = Backbones(options, Run(tell=said.append))
    splits = prepare(write_photos(tmp_path, 6), options, print, backbones.shape_for)
    assert not backbones.choices(splits.inputs.shape, 6) and splits.inputs.shape == (34, 48, 3)
    assert len(said) == 1 and said[0].endswith("so training is from scratch")


@pytest.mark.parametrize(
    ("layers", "x", "message"),
    [
        ("resnet18", colours()[0], "could not be downloaded.*cnn.* trains from scratch"),
        ("resnet18 frozen", np.arange(200.0).reshape(40, 5), "is for grey or RGB images"),
        ("resnet8", colours()[0], "resnet18"),
    ],
)
def test_a_named_network_is_never_replaced_by_another(layers, x, message):
    with pytest.raises((OSError, ValueError), match=message):
        cr.train((x, np.arange(40) % 2), layers=layers, verbose=False)


@pytest.mark.parametrize(("shape", "count"), [((28, 28, 1), 60_000), ((16, 16, 3), 100)])
def test_tiny_images_and_plenty_of_small_ones_need_no_download(shape, count):
    backbones = Backbones(TrainOptions(), Run(tell=pytest.fail))
    assert not backbones.choices(shape, count)


def test_the_sample_that_comes_with_the_package_needs_no_download():
    options = TrainOptions()
    splits = prepare("fashion-sample", options, print)
    assert (
        choose_start(splits, Backbones(options, Run(tell=pytest.fail))).hyper.layers[:4] == "conv"
    )


@pytest.mark.parametrize("shape", [(3000, 4000, 3), (500, 500, 3), (200, 3000, 3)])
def test_20000_photos_are_read_into_well_under_a_gigabyte(shape):
    assert 20_000 * np.prod(reading_shape(shape, 20_000)) < 8e8


@pytest.mark.parametrize("shape", [(28, 28, 1), (24, 300, 3), (192, 256, 3), (40, 2000, 3)])
def test_resizing_leaves_enough_pixels_for_a_backbone(shape):
    pieces = [*standardise(shape[2]), *resized(shape, 64)]
    assert min(assemble(pieces, shape).output_shape[:2]) >= 32
