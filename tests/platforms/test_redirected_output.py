"""Redirected output on Windows is in a code page that lacks ∂ and Σ."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest

import chainrule as cr

pytestmark = pytest.mark.platform

FROM_THE_README = """
import chainrule as cr
net = cr.Network([cr.Dense(3), cr.Sigmoid(), cr.Dense(2), cr.Softmax()], input_shape=2)
print(net.trace([1.0, 0.5], 1).explain("A1", 0))
"""


def printed(text, encoding):
    from chainrule.equations.display.ascii_spelling import spell_out_on

    spell_out_on(stream := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    print(text, end="", file=stream)
    return stream.buffer.getvalue().decode(encoding).replace(os.linesep, "\n")


def test_the_readmes_gradient_is_spelled_out():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output([sys.executable, "-c", FROM_THE_README], env=environment)
    assert out.decode("cp1252").splitlines()[:2] == [
        "dL/dA1[0]",
        "  = sum(o) dL/dZ2[o] · dZ2[o]/dA1[0]",
    ]


def test_every_display_can_be_printed_in_ascii():
    features = [cr.Conv2D(2, 2), cr.BatchNorm(), cr.GELU(), cr.MaxPool2D(2), cr.Flatten()]
    head = [cr.Dense(3), cr.LayerNorm(), cr.SiLU(), cr.Dropout(0.1), cr.Dense(2), cr.Softmax()]
    net = cr.Network([*features, *head], (3, 3, 1), seed=0)
    x, y = np.random.default_rng(0).normal(size=(2, 3, 3, 1)), [0, 1]
    trace, sheet = net.trace(x, y), net.equations()
    steps = trace.explain("K1").to_loss(), trace.explain_update("K1")
    for display in (net.summary(), sheet, sheet.with_indices(), trace, trace.health(), *steps):
        assert printed(display, "ascii").count("\n") == str(display).count("\n")


def test_only_the_symbols_that_a_stream_lacks_are_changed():
    assert printed("∂L/∂α · é", "utf-8") == "∂L/∂α · é"
    assert printed("∂L/∂α", "cp1253") == "dL/dα"
    with pytest.raises(UnicodeEncodeError):
        printed("∂猫", "cp1252")
