"""The command loses no model and gives away no path, whatever becomes of its streams."""

import io
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from support.own_files import orchard, write_csv

import chainrule as cr
from chainrule.cli import main
from chainrule.cli.printing import command_line

pytestmark = pytest.mark.platform

QUICK = "--target", "yield", "--layers", "linear", "--epochs", "4", "--weight-decay", "0"


def test_a_finished_model_stays_until_the_next_one_is_finished(command, made, monkeypatch):
    train = ["train", str(made / "orchard.csv"), *QUICK, "--out"]
    shutil.copy(made / "kind.safetensors", "good.safetensors")
    fit = cr.Network.fit

    def stop(epoch, _):
        if epoch == 2:
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(cr.Network, "fit", lambda *a, **k: fit(*a, **k | {"callback": stop}))
        status = main([*train, "good.safetensors"])
    signal.signal(signal.SIGINT, usual)
    assert status == 130
    assert Path("good.safetensors").read_bytes() == (made / "kind.safetensors").read_bytes()
    command(*train, "good.safetensors", "--resume")
    assert "Resuming good.unfinished.safetensors" in command.err
    assert os.listdir() == ["good.safetensors"]
    command(*train, "whole.safetensors")
    resumed, whole = (cr.load(f"{name}.safetensors").network for name in ("good", "whole"))
    np.testing.assert_array_equal(resumed.weights.flat, whole.weights.flat)


def test_resume_takes_the_model_of_its_own_data(command):
    write_csv("sales.csv", orchard())
    command("train", write_csv("sales-2023.csv", orchard(seed=1)), *QUICK)
    for _ in range(2):  # with none of its own, and then with one that is the older
        assert (
            command.json("train", "sales.csv", *QUICK, "--resume")["model"] == "sales.safetensors"
        )
        os.utime("sales.safetensors", (0, 0))


def test_the_model_is_saved_though_nobody_reads_the_output(made, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        main(["train", str(made / "orchard.csv"), *QUICK])
    assert cr.load("orchard.safetensors").scores


@pytest.mark.parametrize("name", ["predict", "evaluate"])
def test_a_closed_standard_output_is_named(command, made, monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        line = command.refused(name, made / "kind.safetensors", made / "orchard.csv")
    assert line.endswith("standard output: it is closed")


def test_redirected_output_is_utf_8(made, monkeypatch):
    file = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", file)
    assert main(["summary", str(made / "kind.safetensors"), "--equations"]) == 0
    assert "∂L/∂Z3".encode() in file.buffer.getvalue()


def test_next_commands_are_quoted_for_cmd_on_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line = command_line("predict", r"C:\m.safetensors", "R&D.csv", "my photos\\")
    assert line == r'chainrule predict C:\m.safetensors "R&D.csv" "my photos\\"'


@pytest.mark.parametrize("name", ["kind", "stripes"])
def test_no_path_is_in_a_model_or_a_report(command, made, name):
    model, data = made / f"{name}.safetensors", made / name.replace("kind", "orchard.csv")
    command("export", model, "m.onnx")
    command("evaluate", model, data, "--report", "r.html")
    for path in (model, "m.onnx", "r.html"):
        assert made.parent.name.encode() not in Path(path).read_bytes()


def test_each_interface_names_its_own_options(command, made, capsys):
    table = made / "orchard.csv"
    assert "with --target:" in command.refused("train", table)
    with pytest.raises(ValueError, match="with target=:"):
        cr.train(table)
    cr.train(table, "yield", layers="linear", epochs=4, weight_decay=0)
    said = capsys.readouterr().err
    assert "epochs=4 batch_size=32" in said and " --" not in said
