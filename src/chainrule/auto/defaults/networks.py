"""The network for some data: a named one, one that the user wrote, or the default."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy

from ...arrays import Array
from ...data.encoding.array_inputs import ArrayInputs, some_rows
from ...data.encoding.columns import centre_and_scale
from ...data.encoding.table_inputs import TableInputs
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, TargetEncoding
from ...data.wording import option, suggestion
from ...equations import Shape
from ...network import Network
from ...nn.graphs.architecture import Architecture
from ...nn.heads import ACTIVATIONS, missing_head, predicts
from ...nn.layer import Layer
from ...nn.layers import Dense, Rescale
from ...zoo import CATALOGUE
from ..layer_spec import parse_layers
from ..named_networks import NAMED, named_spec, takes_raw_values
from ..splits.preparing import Splits
from . import ensemble


def build(wanted: str | Sequence[Layer] | None, data: Splits, seed: int) -> tuple[Network, str]:
    """The network, and its layers in the form that the option ``layers`` takes."""
    shape = data.inputs.shape
    named = isinstance(wanted, str) and wanted.strip().lower() == ensemble.NAME
    is_table = isinstance(data.inputs, TableInputs) and ensemble.suits(data)
    if named or (wanted is None and is_table):
        return ensemble.TableLearner(data, seed).ensemble(data.train.rows), ensemble.NAME
    layers, spec = _body(wanted, shape, len(data.train.rows))
    head = _head(layers, shape, data.target)
    layers += head
    _check_output(layers, shape, data.target)
    unscaled = isinstance(data.inputs, ArrayInputs) and not data.inputs.centre
    if unscaled and not (isinstance(layers[0], Rescale) or takes_raw_values(layers)):
        layers.insert(0, rescaling(some_rows(data.train.x, data.train.rows)))
    ending = (f"dense {data.target.size}" if type(at) is Dense else _name(at) for at in head)
    return Network(layers, shape, seed=seed), ", ".join([spec.strip(" ,"), *ending])


def rescaling(values: Array) -> Rescale:
    """The layer that standardises such values."""
    centre, scale = centre_and_scale(values)
    factor = float(f"{1 / scale:.3g}")
    return Rescale(factor, round(-centre * factor, 2))


def stand_in(network: Network, layers: str, data: Splits) -> Callable[[Array], Network]:
    """For cross-validation: what to train on some rows, in the untrained network's place."""
    if layers == ensemble.NAME:
        return ensemble.TableLearner(data, network.seed).member
    untrained = copy(network)
    return lambda rows: untrained


def _body(
    wanted: str | Sequence[Layer] | None, shape: Shape, samples: int
) -> tuple[list[Layer], str]:
    if wanted is None:
        spatial = len(shape) > 1 and min(shape[:-1]) > 3
        wanted = {2: "signal", 3: "cnn"}[len(shape)] if spatial else "mlp"
    if not isinstance(wanted, str):
        if not wanted:
            raise ValueError("no layers were given")
        return list(wanted), ", ".join(map(_name, wanted))
    if (name := wanted.strip().lower()) in NAMED:
        wanted = named_spec(name, shape, samples)
    elif len(wanted.split()) == 1:
        known = [*NAMED, ensemble.NAME, *CATALOGUE]
        raise ValueError(f"there is no network {wanted!r}; {suggestion(wanted, known)}")
    return parse_layers(wanted), wanted


def _head(layers: list[Layer], shape: Shape, target: TargetEncoding) -> list[Layer]:
    """A last dense layer or activation that the user wrote is kept, even if its size is wrong."""
    output = _output_shape(layers, shape)
    sized = isinstance(layers[-1], Dense) or predicts(layers) != "values"
    activation = None
    if isinstance(target, Classes):
        activation = ACTIVATIONS["binary" if sized and output == (1,) else "classes"]
    elif isinstance(target, Tags):
        activation = ACTIVATIONS["binary"]
    return missing_head(layers, activation, None if sized else target.size, output)


def _check_output(layers: list[Layer], shape: Shape, target: TargetEncoding) -> None:
    output, size, classifies = _output_shape(layers, shape), target.size, type(target) is Classes
    if isinstance(target, Tags):
        if (predicts(layers), output) != ("binary", (size,)):
            raise ValueError(f"for {size} tags the layers must end in 'dense {size}, sigmoid'")
    elif not classifies and predicts(layers) != "values":
        raise ValueError(
            f"the target is a quantity, so the layers must end in 'dense {size}' with no "
            f"activation; if it holds classes, give {option('task', 'classification')}"
        )
    if output != (size,) and (predicts(layers), output, size) != ("binary", (1,), 2):
        ending = f"dense {size}{', softmax' * classifies}"
        what = f"{size} classes" if classifies else f"{size} to predict"
        raise ValueError(f"the layers give shape {output} but there are {what}: end in '{ending}'")


def _output_shape(layers: Sequence[Layer], shape: Shape) -> Shape:
    """Found without making any weights."""
    return Architecture(layers, shape, "mse", "float32").output_shape


def _name(layer: Layer) -> str:
    return type(layer).__name__.lower()
