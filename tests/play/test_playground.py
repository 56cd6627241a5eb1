"""The playground's state and commands, with no server."""

import io
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import chainrule as cr
from chainrule.explain import LESSONS
from chainrule.play import commands as c
from chainrule.play.design import Design
from chainrule.play.experiments import EXPERIMENTS, problem_named
from chainrule.play.outline import outline
from chainrule.play.playground import Playground
from chainrule.watch.timeline import MOST_MOMENTS

IRIS = Path(__file__).parents[1] / "data" / "iris.csv"


@pytest.fixture
def playground():
    with Playground() as opened:
        yield opened


def train(playground, steps):
    playground.run.advance(steps)
    playground.keep_moment()
    return playground.moment


def saved(playground, folder):
    (path := folder / "model.safetensors").write_bytes(playground.obey(c.Fetch("model")))
    return cr.load(path)


def png(shade):
    pixels = np.random.default_rng(shade).integers(shade, shade + 40, (8, 8), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_the_python_that_is_shown_takes_the_same_steps(playground):
    layers = "dense 4, residual(tanh, dense 4), dropout 0.1"
    playground.obey(c.Build(Design(layers, "momentum", 0.03, 50, "small", seed=3)))
    examples = playground.problem.examples
    names = {"x": examples.x[examples.training], "y": examples.y[examples.training]}
    exec(playground.setup()["python"], names)
    for steps in (1, 30, 49):
        moment = train(playground, steps)
    assert np.array_equal(moment.weights.flat, names["net"].weights.flat)


@pytest.mark.parametrize(
    ("data", "layers", "at", "mistake"),
    [
        ("xor", "dense 4, rleu, dense 2", "rleu", "did you mean 'relu'"),
        ("xor", "dense 4, maxpool 2", "maxpool 2", "on input of shape (4,)"),
        ("xor", "dense 3, residual(dense 4, relu)", "residual(dense 4, relu)", "its shortcut"),
        ("xor", "dense 2000, dense 1999", "dense 1999", "the playground takes 2,000,000"),
        ("xor", "dense 4000000000", "dense 4000000000", "past the limit"),
        ("xor", "relu, " * 64 + "tanh", "tanh", "at most 64 layers"),
        ("lesson matrices", "dense 3", "dense 3", "the targets have shape (2,)"),
    ],
)
def test_a_mistake_is_explained_at_its_layer(data, layers, at, mistake):
    lines, built = outline(problem_named(data), layers)
    (wrong,) = (line for line in lines if line.mistake)
    assert built is None and wrong.words == at and mistake in wrong.mistake
    assert all(line.shape for line in lines[: lines.index(wrong)])


def test_a_table_is_split_as_by_train_and_a_typed_row_gets_the_saved_models_answer(tmp_path):
    with Playground(str(IRIS)) as playground:
        train(playground, 50)
        playground.obey(c.TypeSample(["6.1", "2.9", "4.9", "1.7"]))
        (row := tmp_path / "row.csv").write_text(
            f"{','.join(playground.fields)}\n6.1,2.9,4.9,1.7\n"
        )
        model, shown = saved(playground, tmp_path), playground.view()["frame"]["sample"]
        assert playground.setup()["scene"]["sizes"] == [120, 30]
        expected = dict(zip(model.classes, model.predict_proba(row)[0], strict=True))
        assert dict(shown["answers"]) == pytest.approx(expected, rel=1e-4)
        with pytest.raises(ValueError, match="wide"):
            playground.obey(c.TypeSample(["6.1", "wide", "4.9", "1.7"]))


def test_the_pictures_of_a_cnn_are_those_of_the_saved_models_trace(playground, tmp_path):
    playground.obey(c.UseData("fashion"))
    train(playground, 20)
    playground.obey(c.ChooseSample(7))
    frame, net = playground.view()["frame"], saved(playground, tmp_path).network
    examples = playground.problem.examples
    trace = net.trace(examples.x[7], examples.y[7], training=False)
    rows = {row["name"]: row for row in frame["insides"]}
    tiles = np.frombuffer(rows["A2"]["bytes"], np.uint8).reshape(rows["A2"]["shape"])
    maps = np.moveaxis(trace.values["A2"][0], -1, 0)[: len(tiles)]
    expected = 127 + 127 * maps / np.maximum(maps.max(axis=(1, 2), keepdims=True), 1e-30)
    assert abs(tiles - expected).max() < 0.6
    assert frame["sample"]["answers"][0][1] == pytest.approx(trace.values["A3"].max(), rel=1e-4)
    held = examples.held_out
    right = net.predict(examples.x[held])[np.arange(len(held)), examples.y[held]]
    assert frame["mistakes"][0]["number"] == held[right.argmin()]
    assert frame["metrics"]["val_loss"] == pytest.approx(-np.log(right).mean(), rel=1e-4)


def test_a_dropped_folder_is_read_and_bad_data_changes_nothing(playground):
    files = {f"shades/{'dark' if n < 100 else 'pale'}/{n}.png": png(n) for n in range(0, 200, 10)}
    playground.obey(c.UseFiles(files))
    assert playground.problem.examples.classes == ("dark", "pale")
    assert playground.design.layers.startswith("conv 16 3 same, batchnorm, relu, maxpool")
    before = playground.setup()
    with pytest.raises(ValueError, match=r"^empty\.csv"):
        playground.obey(c.UseFiles({"empty.csv": b""}))
    assert playground.setup() == before


@pytest.mark.parametrize(
    "name", ["../x.csv", "a/../../x.csv", "/x.csv", "..\\x.csv", "C:x.csv", ""]
)
def test_a_dropped_file_cannot_be_written_outside_its_folder(playground, name):
    with pytest.raises(ValueError, match="no name for a dropped file"):
        playground.obey(c.UseFiles({name: b"a,b\n1,2\n"}))


def test_a_dropped_table_reaches_only_the_images_that_were_dropped_with_it(playground, tmp_path):
    images = {f"{n}.png": png(n) for n in range(0, 200, 10)}
    for name, contents in images.items():
        (tmp_path / name).write_bytes(contents)

    def table(folder):
        rows = (f"{folder}{name},{'ab'[n % 2]}\n" for n, name in enumerate(images))
        return {"labels.csv": "".join(["file,kind\n", *rows]).encode()}

    with pytest.raises(ValueError, match="images that were not dropped"):
        playground.obey(c.UseFiles(table(f"{tmp_path.as_posix()}/")))
    playground.obey(c.UseFiles(table("") | images))
    assert playground.problem.examples.kind == "image"


def test_a_long_run_keeps_a_bounded_number_of_moments_with_the_first_and_the_last(playground):
    for _ in range(MOST_MOMENTS + 20):
        train(playground, 2)
    steps = playground.view()["curves"]["steps"]
    assert (len(steps), steps[0], steps[-1]) == (MOST_MOMENTS, 0, 2 * MOST_MOMENTS + 40)


def before_and_after(playground, name, steps):
    """The last moment and frame of an experiment, and of what it suggests next."""
    playground.obey(c.Try(name))
    first = train(playground, steps), playground.view()
    (changes,) = EXPERIMENTS[name].then.values()
    playground.obey(c.Build(replace(playground.design, **changes)))
    return *first, train(playground, steps)


def test_gradients_vanish_through_sigmoids_and_not_through_tanh(playground):
    stuck, _, cured = before_and_after(playground, "vanishing", 400)
    assert stuck.gradients["W8"] > 2000 * stuck.gradients["W1"] and stuck.metrics["loss"] > 0.68
    assert cured.metrics["val_accuracy"] > 0.95


def test_long_steps_kill_relus(playground):
    _, view, cured = before_and_after(playground, "dead", 100)
    assert sum(len(row["dead"]) for row in view["frame"]["insides"]) >= 6
    assert cured.metrics["val_accuracy"] > 0.95


def test_too_high_a_rate_diverges(playground):
    _, view, cured = before_and_after(playground, "rate", 300)
    assert "diverged" in view["failure"] and cured.metrics["loss"] < 0.2


def test_equal_weights_stay_equal(playground):
    stuck, _, cured = before_and_after(playground, "equal", 1500)
    assert np.ptp(stuck.weights["W1"], axis=0).max() < 1e-5 and stuck.metrics["accuracy"] < 0.8
    assert cured.metrics["accuracy"] > 0.95


def test_the_large_network_overfits(playground):
    large, _, tiny = before_and_after(playground, "overfitting", 1000)
    assert large.metrics["loss"] < tiny.metrics["loss"] / 2
    assert large.metrics["val_loss"] > tiny.metrics["val_loss"] * 2


def test_convolutions_do_better_with_fewer_weights(playground):
    dense, _, cnn = before_and_after(playground, "convolution", 900)
    assert cnn.metrics["val_loss"] < dense.metrics["val_loss"]
    assert cnn.weights.flat.size < dense.weights.flat.size / 2


@pytest.mark.parametrize("lesson", LESSONS)
def test_each_lessons_network_learns(playground, lesson):
    playground.obey(c.Try(f"lesson {lesson}"))
    first = playground.moment.metrics["loss"]
    assert train(playground, 10 * playground.speed).metrics["loss"] < first / 10
    assert playground.view()["frame"]["insides"]
    names = {}
    exec(playground.setup()["python"].rpartition("net.fit")[0], names)
    assert np.allclose(names["net"].weights.flat, playground.run.timeline.nearest(0).weights.flat)
