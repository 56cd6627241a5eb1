import os
import shlex
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support.own_files import HEADER, orchard, write_csv

import chainrule as cr
from chainrule.cli.paths import new_name
from chainrule.cli.predict import cell

pytestmark = pytest.mark.platform

KIND = "--target", "kind", "--ignore", "yield", "--layers", "mlp"


def test_no_arguments_train_on_the_sample_and_the_next_commands_work(command):
    scores = command.json("train", "--epochs", 2)
    assert scores["samples"] == 1000 and scores["accuracy"] > 0.7
    for line in command.err.splitlines()[-2:]:
        command(*shlex.split(line)[1:])
    assert len(Path("predictions.csv").read_text("utf-8").splitlines()) == 1001
    again = command.json("evaluate", "fashion-sample.safetensors", "fashion-sample")
    assert again["accuracy"] == scores["accuracy"]


def test_the_printed_defaults_give_the_same_model(command, made):
    command("train", made / "orchard.csv", *KIND)
    lines = [line for line in command.err.splitlines() if line.startswith(("Network", "Training"))]
    flags = shlex.split(" ".join(line.partition(": ")[2].rpartition(" (")[0] for line in lines))
    command("train", made / "orchard.csv", *KIND, *flags)
    first, second = (cr.load(f"orchard{n}.safetensors").network.weights.flat for n in ("", "-2"))
    np.testing.assert_array_equal(first, second)


def test_a_file_that_was_not_named_is_never_overwritten(command, made):
    Path("orchard.safetensors").write_text("mine")
    with new_name("orchard", ".safetensors") as claimed:
        saved = command.json("train", made / "orchard.csv", *KIND, "--epochs", 1)["model"]
    assert (claimed, saved) == ("orchard-2.safetensors", "orchard-3.safetensors")
    assert sorted(os.listdir()) == [saved, "orchard.safetensors"]
    assert Path("orchard.safetensors").read_text("utf-8") == "mine"


def test_predict_writes_a_row_for_each_row_or_image(command, made):
    rows = command.csv("predict", made / "kind.safetensors", made / "orchard.csv")
    assert [row["prediction"] for row in rows] == [row[-1] for row in orchard()]
    assert list(rows[0])[1:] == ["probability_apple", "probability_Pear", "probability_plum, wild"]
    rows = command.csv("predict", made / "stripes.safetensors", made / "stripes")
    assert len(rows) == 24 and all(row["file"].startswith(row["prediction"]) for row in rows)
    (row,) = command.csv("predict", made / "stripes.safetensors", made / "stripes/down/0.jpg")
    assert (row["file"], row["prediction"]) == ("0.jpg", "down")


def test_text_never_becomes_a_formula():
    assert all(cell(text)[0] == "'" for text in ("=1+1", "@SUM(A1)", "+cmd|x", "-2+3"))
    assert all(cell(text) == text for text in ("-1", "+ve", "-", "A+", "-1.5e-3"))


def test_evaluate_knows_its_training_data_again(command, made):
    model = made / "yield.safetensors"
    assert command.json("evaluate", model, made / "orchard.csv")["held_out"]["samples"] == 24
    fresh = command.json("evaluate", model, write_csv("new.csv", orchard(30, seed=2)))
    assert fresh["samples"] == 30 and "held_out" not in fresh


@pytest.mark.parametrize("name", ["kind", "yield", "stripes"])
def test_an_exported_model_serves_wherever_a_model_does(command, made, name):
    model, data = (
        made / f"{name}.safetensors",
        made / ("stripes" if name == "stripes" else "orchard.csv"),
    )
    command("export", model, "m.onnx")
    ours, theirs = (command.json("evaluate", path, data) for path in (model, "m.onnx"))
    assert theirs["loss"] == pytest.approx(ours["loss"], rel=1e-3, abs=1e-6)
    loaded = cr.load(model)
    x = loaded.encode(data)
    (answers,) = onnxruntime.InferenceSession("m.onnx").run(None, {"input": x.astype("f")})
    np.testing.assert_allclose(answers, loaded.answers(x), rtol=1e-4, atol=1e-5)


def test_a_bare_network_takes_arrays_by_value_and_files_as_told(command, made):
    net = cr.Network([cr.Flatten(), cr.Dense(2), cr.Softmax()], (12, 12, 1))
    net.save("net.safetensors")
    x = cr.load(made / "stripes.safetensors").encode(made / "stripes")
    np.save("x.npy", x // 100)
    for data, options, wanted in [
        ("x.npy", [], x // 100),
        ("x.npy", ["--pixels", "0-1"], x // 100 / 255),
        (made / "stripes", [], x / 255),
    ]:
        rows = command.csv("predict", "net.safetensors", data, *options)
        got = [float(list(row.values())[-1]) for row in rows]
        np.testing.assert_allclose(got, net.predict(wanted)[:, 1], atol=1e-5)


def test_commands_that_look_inside(command, made):
    model = made / "kind.safetensors"
    summary = command("summary", model, "--equations", "--profile")
    assert all(
        part in summary for part in ("height", "Dense(3)", "Accuracy", "Backward", "GFLOP/s")
    )
    assert "agree" in command("check", model)
    command("explain", model, made / "orchard.csv", "--sample", 7, "--out", "why.html")
    assert "Sample 7" in Path("why.html").read_text("utf-8")
    command("lesson", command("lesson").split()[0], "--seed", 3)
    assert "<html" in Path("chain-rule.html").read_text("utf-8")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_of_a_table_keeps_text_as_text(command):
    label, column = "<script>alert(1)</script>", '"><iframe>'
    rows = [[*row[:-1], label if row[-1] == "Pear" else row[-1]] for row in orchard()]
    write_csv("t.csv", rows, [column if name == "height" else name for name in HEADER])
    scores = command.json("train", "t.csv", *KIND, "--report", "r.html")
    page = Page("r.html")
    assert {label, column, f"{scores['accuracy']:.1%}", "Confusion matrix", "validation"} <= {
        *page.texts
    }
    assert "polyline" in page.tags and not page.tags & {"script", "iframe"} and not page.links


def test_reports_show_residuals_and_the_mistaken_images(command, made):
    command("evaluate", made / "yield.safetensors", made / "orchard.csv", "--report", "r.html")
    assert "true − predicted" in Page("r.html").texts
    shutil.copytree(made / "stripes", "s")
    os.rename("s/down/1.PNG", "s/across/misfiled.png")
    command("evaluate", made / "stripes.safetensors", "s", "--report", "r.html")
    page = Page("r.html")
    assert "across/misfiled.png (sample 12)" in page.texts
    assert len(page.links) == 3 and all(link.startswith("data:image/png") for link in page.links)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nothing.csv", "nothing.csv: there is no such file"),
        ("train t.csv", "--target: id, planted"),
        ("train t.csv --target knid", "did you mean 'kind'?"),
        ("train one.csv --target kind", "one.csv: the target 'kind' has only one class, 'apple'"),
        ("train t.csv --target note", "a class of its own"),
        ("train t.csv --target kind --epochs 0", "epochs"),
        ("train t.csv --target kind --epochs many", "invalid int value: 'many'"),
        ("train t.csv --target kind --lr nan", "learning rate"),
        ("train t.csv --target kind --flip", "augment is for images"),
        ("train t.csv --target kind --size 9", "--size is only for folders of images"),
        ("train t.csv --target kind --out t.csv", "t.csv: the command already uses this file"),
        ("train one.csv --target kind --out no/m", "no/m: No such file"),  # before it reads
        ("train one.csv --target kind --report .", ".: Is a directory"),
        ("train t.csv --target kind --out m --resume --layers linear", "cannot resume from m"),
        ("predict stripes s/down/1.PNG", "1.PNG (empty, damaged"),
        ("train s/across", "put each class's images in a folder"),
        ("predict t.csv m", "t.csv is not a chainrule model"),
        ("predict m s", "the model takes a table"),
        ("predict m t.csv --out ./t.csv", "already uses this file"),
        ("explain m t.csv --sample 120", "0 to 119"),
        ("export m m.bin", ".onnx"),
        ("lesson backpro", "did you mean 'backprop'?"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(command, made, line, cause):
    write_csv("t.csv", orchard())
    write_csv("one.csv", orchard()[:30])
    shutil.copy(made / "kind.safetensors", "m")
    shutil.copy(made / "stripes.safetensors", "stripes")
    (shutil.copytree(made / "stripes", Path("s")) / "down/1.PNG").write_text("words")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert cause in command.refused(*line.split())
    assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def started(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, words)), text=True, errors="replace", **pipes)


# Signals itself after the third epoch, so that the test does not depend on the machine's speed.
STOPPED_RUN = """
import signal, sys
from chainrule.cli import main
from chainrule.auto.run import Run
Run.epoch_log = lambda *_: lambda epoch, _: epoch == 3 and signal.raise_signal({})
sys.exit(main())
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_is_saved_and_resumes_to_the_same_weights(command, made, stop):
    run = started(sys.executable, "-c", STOPPED_RUN.format(int(stop)), "train", made / "stripes")
    _, err = run.communicate()
    assert run.returncode == 130 and err.endswith("--out stripes.safetensors --resume\n"), err
    whole, part = cr.load(made / "stripes.safetensors"), cr.load("stripes.safetensors")
    assert part.network.steps_trained < whole.network.steps_trained
    assert len(part.predict(made / "stripes")) == 24
    assert "cannot resume" in command.refused("train", made / "stripes", "--resume", "--seed", 1)
    for _ in range(2):  # the second finds it finished
        command("train", made / "stripes", "--resume")
        resumed = cr.load("stripes.safetensors")
        np.testing.assert_array_equal(resumed.network.weights.flat, whole.network.weights.flat)
    assert os.listdir() == ["stripes.safetensors"] and resumed.record == whole.record


def test_two_ranks_train_one_model_and_speak_once(made):
    mpiexec = Path(sys.executable).with_name("mpiexec")
    if not mpiexec.exists():
        pytest.skip("there is no mpiexec")
    train = "-m", "chainrule", "train", made / "orchard.csv", *KIND, "--distributed"
    out, err = started(mpiexec, "-n", 2, sys.executable, *train).communicate(timeout=120)
    assert (out.count("Accuracy"), err.count("Task:")) == (1, 1), err
    assert os.listdir() == ["orchard.safetensors"]
    shared, alone = cr.load("orchard.safetensors"), cr.load(made / "kind.safetensors")
    assert shared.scores["loss"] == pytest.approx(alone.scores["loss"], abs=0.02)


def test_start_up_loads_no_reader_or_extra():
    code = "import sys, chainrule.cli.train; print(*sys.modules)"
    loaded = started(sys.executable, "-c", code).communicate()[0].split()
    assert "chainrule.auto" in loaded
    assert not {"duckdb", "PIL", "pandas", "onnx", "mpi4py", "sklearn", "tqdm"} & set(loaded)
