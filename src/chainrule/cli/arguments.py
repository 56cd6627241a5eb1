"""The commands and their options."""

from __future__ import annotations

from argparse import ArgumentParser
from typing import Any, NoReturn

from .. import __version__

_DATA = "a table (CSV, TSV, Parquet, xlsx), a folder of images, or arrays (IDX, npy, npz)"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"chainrule: error: {message} (see {self.prog} --help)\n")


def shape(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def parser() -> ArgumentParser:
    top = _Parser(
        prog="chainrule",
        description="Train neural networks fast on a CPU, and see the chain rule behind every "
        "gradient. To try it: chainrule train",
    )
    top.add_argument("--version", action="version", version=f"chainrule {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *operands: str) -> ArgumentParser:
        one = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        if "model" in operands:
            one.add_argument("model", metavar="MODEL", help="a .safetensors or .onnx file")
            one.add_argument(
                "--input-shape", type=shape, metavar="HxWxC", help="if an ONNX file leaves it free"
            )
        if "data" in operands:
            one.add_argument("data", metavar="DATA", help=_DATA)
            _wrapping_options(one)
            _reading_options(one)
        return one

    train = command("train", "train a model on your files, and score it")
    _train_options(train)
    _reading_options(train)

    predict = command("predict", "write a CSV of predictions", "model", "data")
    predict.add_argument(
        "--out", metavar="FILE", help="default: standard output; for masks, a folder"
    )
    predict.add_argument("--keep", action="append", default=[], metavar="COLUMN",
                         help="copy it to the output, as for an id; repeatable")  # fmt: skip
    predict.add_argument("--interval", type=float, metavar="X", help="add lower and upper, which "
                         "hold this share of the true numbers, such as 0.9")  # fmt: skip

    evaluate = command("evaluate", "score a model on labelled data", "model", "data")
    _result_options(evaluate)
    evaluate.add_argument(
        "--include-trained", action="store_true", help="score even samples that were trained on"
    )

    explain = command("explain", "work out one sample's gradients", "model", "data")
    explain.add_argument("--sample", type=int, default=0, metavar="N", help="counted from 0")
    explain.add_argument("--out", metavar="PAGE", help="default: explain.html")

    lesson = command("lesson", "write a guided page on backpropagation")
    lesson.add_argument("name", nargs="?", metavar="NAME", help="without it, list the lessons")
    lesson.add_argument("--seed", type=int, default=0, metavar="N", help="decides the exercise")
    lesson.add_argument("--out", metavar="PAGE", help="default: NAME.html")

    play = command("play", "build a network in the browser, and watch it learn")
    play.add_argument("data", nargs="?", metavar="DATA", help=f"{_DATA}; default: dots in a plane")
    play.add_argument("--target", metavar="COLUMN", help="what to predict (default: the last)")
    play.add_argument("--no-browser", action="store_true", help="only print the address")
    _reading_options(play)

    summary = command("summary", "show a model's layers", "model")
    summary.add_argument("--equations", action="store_true", help="forward and backward")
    summary.add_argument("--profile", action="store_true", help="time a step, by equation")
    summary.add_argument("--batch-size", type=int, default=64, metavar="N", help="for --profile")

    command("check", "check a model's gradients by finite differences", "model")

    export = command("export", "write a model as ONNX", "model")
    export.add_argument("file", metavar="FILE.onnx")
    export.add_argument("--raw", action="store_true", help="with the encoding inside the file")
    return top


def _train_options(train: ArgumentParser) -> None:
    train.add_argument("data", nargs="?", metavar="DATA", help=f"{_DATA}; default: a sample of "
                       "Fashion-MNIST")  # fmt: skip
    train.add_argument("--out", metavar="MODEL", help="default: a new file, named after DATA")
    train.add_argument("--resume", action="store_true", help="go on from where MODEL stopped")
    train.add_argument("--start", metavar="MODEL", help="go on from its weights, with new data")
    _result_options(train)
    train.add_argument("--held-out", metavar="FILE", help="write the scored samples as a CSV")

    add = train.add_argument_group("the data").add_argument
    add("--target", action="append", metavar="COLUMN", help="what to predict; repeatable")
    add("--task", choices=["classification", "regression", "tags"], help="default: by the target")
    add("--test", metavar="DATA", help="score on this, and hold nothing out")
    add("--test-share", type=float, default=0.2, metavar="X", help="to hold out (default: 0.2)")
    add("--split", choices=["random", "time"], help="which samples to hold out (default: the "
        "latest, if the rows are in the order of a date)")  # fmt: skip
    add("--group", metavar="COLUMN", help="keep rows that share this value on one side of a split")
    add("--folds", type=int, metavar="K", help="score by cross-validation, and train on all")
    add("--refit", action="store_true", help="score as usual, and train on all samples")
    columns: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--ignore", **columns, help="leave it out; repeatable")
    add("--numeric", **columns, help="take it as numbers; repeatable")
    add("--categorical", **columns, help="take it as categories; repeatable")
    add("--size", type=int, metavar="N", help="the images' longer side (default: up to about 224)")

    add = train.add_argument_group("the run", "The defaults follow from the data.").add_argument
    add("--layers", metavar="NAME_OR_SPEC", help="pretrained: resnet18, convnext_tiny or "
        "FILE.onnx; from scratch: ensemble, linear, mlp, signal, cnn, lenet, convnet, vgg, "
        'resnet, or such as "conv 8 3, relu, maxpool 2, flatten, dense 10, softmax"')  # fmt: skip
    add("--epochs", type=int, metavar="N")
    add("--batch-size", type=int, metavar="N")
    add("--lr", type=float, metavar="X", help="the highest learning rate of the one cycle")
    add("--weight-decay", type=float, metavar="X")
    add("--shift", type=int, metavar="N", help="move training images by up to N pixels")
    add("--flip", action="store_true", help="mirror half of the training images")
    add("--seed", type=int, default=0, metavar="N", help="for the split, weights and shuffling")
    add("--threads", type=int, metavar="N")
    add("--distributed", action="store_true", help="share each batch among mpiexec's processes")
    add("--profile", action="store_true", help="show the time of a step, by equation")


def _result_options(command: ArgumentParser) -> None:
    command.add_argument("--report", metavar="PAGE", help="write an HTML report")
    command.add_argument("--json", action="store_true", help="print the scores as one object")


def _reading_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("images").add_argument
    add("--masks", metavar="FOLDER", help="a mask for each image, with a class for each pixel")
    add("--images", metavar="FOLDER", help="where the files are that a table names, if not near it")
    add = command.add_argument_group("where a table leaves it open").add_argument
    add("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--dates", choices=["day-first", "month-first"])
    add("--sheet", metavar="NAME")
    add("--header", choices=["yes", "no"], help="whether the first row names the columns")
    add("--skip-bad", action="store_true", help="pass over bad cells, rows or images, even many")


def _wrapping_options(command: ArgumentParser) -> None:
    title = "for a network that 'chainrule train' did not make"
    add = command.add_argument_group(title).add_argument
    add("--target", metavar="COLUMN", help="the table's column that is no input")
    add("--task", choices=["classification", "regression"], help="what its outputs mean")
    add("--pixels", choices=["0-255", "0-1", "imagenet"], help="how it wants images scaled")
