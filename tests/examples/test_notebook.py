"""A real notebook, whose kernel can import only what a plain installation brings."""

import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

ROOT = Path(__file__).parents[2]


def brought_by(requirements):
    """The names of these distributions, and of all that they require without extras."""
    found, pending = set(), list(requirements)
    while pending:
        wanted = Requirement(pending.pop())
        name = canonicalize_name(wanted.name)
        if name not in found and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            found.add(name)
            pending += metadata.requires(name) or []
    return found


def allowing(*extras):
    """Code after which nothing can be imported but the core, ipykernel and ``extras``."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    allowed = brought_by([*project["dependencies"], "ipykernel", *extras]) | {"chainrule"}
    refused = [
        module
        for module, owners in metadata.packages_distributions().items()
        if allowed.isdisjoint(map(canonicalize_name, owners))
    ]
    return f"""
import sys
for name in [name for name, module in sys.modules.items() if module is None]:
    del sys.modules[name]
for name in set({refused!r}) - sys.stdlib_module_names:
    sys.modules.setdefault(name, None)
"""


CELLS = {
    "core": allowing(),
    "absent": """
from importlib.util import find_spec
[name for name in ("ipywidgets", "pandas", "pyarrow", "sklearn", "matplotlib") if find_spec(name)]
""",
    "table": f"""
import chainrule as cr
model = cr.train({str(ROOT / "tests/data/iris.csv")!r}, target="species", layers="mlp")
str(model.predict({str(ROOT / "tests/data/iris.csv")!r})[0])
""",
    "fit": """
net = cr.Network([cr.Dense(3), cr.Sigmoid(), cr.Dense(2), cr.Softmax()], input_shape=2)
net.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=300, optimizer=cr.Adam(0.05))
""",
    "history": "history = _\nprint(format(history['loss'][-1], '.4g'), end='')",
    "trace": "net.trace([1.0, 0.5], 1)",
    "matplotlib": allowing("matplotlib"),
    "plot as the value": "history.plot()",
    "plot assigned": "figure = history.plot()",
    "plot shown again": "figure",
    "plot and show": "from matplotlib import pyplot\nhistory.plot()\npyplot.show()",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each cell shows. An error in any cell is raised."""
    from jupyter_client.kernelspec import KernelSpecManager

    cells = {name: nbformat.v4.new_code_cell(code) for name, code in CELLS.items()}
    notebook = nbformat.v4.new_notebook(cells=list(cells.values()))
    client = nbclient.NotebookClient(notebook, kernel_name="python3", timeout=120)
    # With no folders to search, "python3" is this interpreter.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPLBACKEND", raising=False)
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        client.execute()
    return {name: cell.outputs for name, cell in zip(cells, notebook.cells, strict=True)}


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", ())]


def test_a_table_is_trained_on_with_only_the_core_dependencies(outputs):
    assert shown(outputs["absent"], "text/plain") == ["[]"]
    assert "setosa" in shown(outputs["table"], "text/plain")[-1]


def test_a_bare_fit_shows_one_short_line(outputs):
    (line,) = shown(outputs["fit"], "text/plain")
    assert line.startswith(f"<History of 300 epochs; last: loss {outputs['history'][0].text},")
    assert len(line) < 100


def test_fit_leaves_one_learning_curve_that_ends_at_the_last_loss(outputs):
    (curve,) = shown(outputs["fit"], "image/svg+xml")
    assert f"training loss {outputs['history'][0].text}<" in curve


def test_a_trace_shows_its_page(outputs):
    (page,) = shown(outputs["trace"], "text/html")
    assert "<iframe" in page


@pytest.mark.parametrize("cell", [name for name in CELLS if name.startswith("plot")])
def test_the_curves_show_once(outputs, cell):
    assert len(shown(outputs[cell], "image/png")) == 1
