"""``chainrule export``."""

from argparse import Namespace

from ..auto import Model
from ..auto.metrics.verdict import decision_rule
from ..auto.model import is_onnx
from ..data.encoding.targets import Classes
from .operands import network_of, open_model
from .paths import check_outputs
from .printing import show


def run(arguments: Namespace) -> None:
    if not is_onnx(arguments.file):
        raise ValueError(f"{arguments.file}: the name of the file to write must end in .onnx")
    check_outputs([arguments.file], [arguments.model])
    found = open_model(arguments)
    if arguments.raw:
        if not isinstance(found, Model):
            raise ValueError(f"{arguments.model} is a bare network, with no encoding for --raw")
        from .. import onnx  # noqa: F401  (it names the package to install, if that is missing)
        from ..auto.raw import export_raw

        told = export_raw(found.network.weights, found.inputs, found.target, arguments.file)
        show(f"Wrote {arguments.file}. {told}")
        return
    found.to_onnx(arguments.file)
    network = network_of(found)
    shape = ", ".join(map(str, ("batch", *network.input_shape)))
    show(f"Wrote {arguments.file}. Its input is {network.dtype} of shape ({shape}).")
    if isinstance(found, Model):
        show(found.inputs.describe())
        if isinstance(found.target, Classes) and found.target.threshold is not None:
            show(f"{decision_rule(found.target)}.")
