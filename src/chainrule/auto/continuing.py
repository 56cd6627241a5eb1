"""The option ``start``: going on from a trained model, with new data."""

from __future__ import annotations

import os
import zlib
from copy import copy
from dataclasses import replace

from ..data.encoding.masks import Masks
from ..data.encoding.table_inputs import TableInputs
from ..data.tables.spellings import name_key
from ..data.wording import listed, option
from ..nn.schedules import Schedule
from ..training.fingerprint import fingerprint
from .defaults.hyperparameters import choose_hyperparameters
from .defaults.start import Start
from .model import Model, is_onnx, load
from .options import TrainOptions
from .pretrained_spec import asked_for
from .segmentation.unet import unet_hyperparameters
from .splits.inherited import Inherited
from .splits.preparing import Splits
from .transfer.backbones import Backbones
from .transfer.candidates import further

GENTLER = 0.1  # of the usual learning rate, which would undo what the model has learned
DECAY = 0.01  # a strong one would undo it too
_FROM = ", from the weights "
_SETTLED = ("layers", "size", "task", "numeric", "categorical")


def model_to_start_from(options: TrainOptions) -> Model | None:
    if (given := options.start) is None:
        return None
    is_path = isinstance(given, str | os.PathLike)
    model = load(given) if is_path and not is_onnx(given) else given
    if not isinstance(model, Model):
        raise ValueError(f"{option('start')} takes a model from train, or its safetensors file")
    if model.record.trained is None:
        raise ValueError(
            "the model to start from is unfinished or from chainrule 0.1.0: it does not know its "
            "training samples, so they could not be kept out of the score"
        )
    _check_options(options, model)
    return model


def with_fixed_decay(options: TrainOptions) -> TrainOptions:
    return replace(options, weight_decay=DECAY) if options.weight_decay is None else options


def continued(model: Model, splits: Splits, backbones: Backbones) -> Start:
    """A copy of the model's network, to be trained in the way that it was, but gently."""
    network, layers = copy(model.network), model.record.layers.partition(_FROM)[0]
    options = backbones.options
    if pretrained := asked_for(layers):
        start = further(network, pretrained[0], splits, backbones)
    elif isinstance(splits.target, Masks):
        start = Start(network, splits, unet_hyperparameters(splits, options))
    else:
        start = Start(network, splits, choose_hyperparameters(options, splits, network, layers))
    if not (options.lr or isinstance(lr := start.hyper.lr, Schedule)):
        start = replace(start, hyper=replace(start.hyper, lr=float(f"{GENTLER * lr:.2g}")))
    # By this name, a resumed run knows whether it began with the same weights.
    weights = zlib.crc32(fingerprint(list(network.weights.arrays.values())).encode())
    return replace(start, hyper=replace(start.hyper, layers=f"{layers}{_FROM}{weights:08x}"))


def inherited_from(model: Model | None) -> Inherited | None:
    if model is None or model.record.trained is None:
        return None
    return Inherited(model.inputs, model.target, model.record.trained)


def _check_options(options: TrainOptions, model: Model) -> None:
    columns = model.inputs.columns if isinstance(model.inputs, TableInputs) else ()
    used = {name_key(column.name) for column in columns}
    clashes = [name for name in _SETTLED if getattr(options, name)]
    clashes += ["ignore"] * any(name_key(name) in used for name in options.ignore)
    if clashes:
        raise ValueError(
            f"the model to start from keeps its layers and encoding, so {option(clashes[0])} "
            "cannot change them"
        )
    own = model.target.columns
    if options.targets and sorted(map(name_key, options.targets)) != sorted(map(name_key, own)):
        raise ValueError(
            f"the model to start from predicts {listed(own) or 'no column'}, "
            f"not {listed(options.targets)}"
        )
