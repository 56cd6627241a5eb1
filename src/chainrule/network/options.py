"""The looser forms that ``Network``'s methods accept, turned into exact ones."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..equations import Tensor
from ..io.disk import FilePath
from ..nn.checks import flag, number, whole
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.graph import Objective, TargetForm
from ..nn.graphs.symbols import Symbol
from ..nn.layers import BatchNorm, Conv1D
from ..runtime.samples import Data, Samples, as_numbers, as_samples
from ..training.checkpoint import Checkpoint
from ..training.config import TrainConfig
from ..training.splits import split_rows
from ..training.stopping import EarlyStopping

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[int, float] | ArrayLike
Places: TypeAlias = str | Symbol | Sequence[str | Symbol]
Validation: TypeAlias = float | tuple[Any, ...]


def given_samples(
    architecture: Architecture,
    x: Any,
    y: Data,
    weights: ArrayLike | None,
    rows: ArrayLike | None = None,
) -> Samples | None:
    """None if ``x`` is an iterable of batches."""
    if y is not None or not isinstance(x, Iterable) or hasattr(x, "shape"):
        samples = as_samples(architecture, x, y, weights)
        return samples if rows is None else samples.subset(_row_numbers(rows, len(samples)))
    if rows is not None:
        raise ValueError("rows are for arrays, not for an iterable of batches")
    if weights is not None:
        raise ValueError("give the weights with each batch, as (x, y, weights)")
    return None


def _row_numbers(rows: ArrayLike, samples: int) -> Array:
    numbers = np.asarray(rows)
    if numbers.dtype == bool and numbers.shape == (samples,):
        numbers = np.flatnonzero(numbers)
    is_list = numbers.dtype.kind in "iu" and numbers.ndim == 1 and numbers.size
    if not is_list or numbers.min() < 0 or numbers.max() >= samples:
        raise ValueError(f"rows must be some numbers from 0 to {samples - 1}, or a mask of as many")
    return numbers.astype(np.int64)


def frozen_names(architecture: Architecture, patterns: str | Iterable[str]) -> frozenset[str]:
    names = [tensor.name for tensor in architecture.forward.parameters]
    frozen: set[str] = set()
    single = isinstance(patterns, str) or not isinstance(patterns, Iterable)
    for pattern in [patterns] if single else patterns:
        matches = [name for name in names if fnmatchcase(name, str(pattern))]
        if not matches:
            raise ValueError(f"cannot freeze {pattern!r}; the parameters are {', '.join(names)}")
        frozen.update(matches)
    if len(frozen) == len(names):
        raise ValueError(
            "there is nothing to train: the network has no parameter that is not frozen"
        )
    return frozenset(frozen)


def value_numbers(
    architecture: Architecture, symbols: Mapping[Symbol, int], places: Places | None
) -> list[int] | None:
    """The values that these names or symbols stand for, as the wiring numbers them."""
    if places is None:
        return None
    names = [tensor.name for tensor in architecture.forward.values]
    numbers = []
    for place in places if isinstance(places, list | tuple) else [places]:
        if isinstance(place, Symbol) and place in symbols:
            numbers.append(symbols[place])
        elif isinstance(place, str) and place in names:
            numbers.append(names.index(place))
        else:
            known = ", ".join(dict.fromkeys(names))
            raise ValueError(f"{place!r} is no place in this network; its places are {known}")
    return numbers


def class_weights(
    architecture: Architecture, wanted: ClassWeight | None, samples: Samples | None
) -> tuple[float, ...] | None:
    if wanted is None:
        return None
    output, *others = _classifying(architecture, "class_weight")
    if others:
        raise ValueError("class_weight is for one output of classes; with more, use sample_weight")
    exclusive = architecture.losses[output].targets == "classes"
    count = architecture.output_shapes[output][-1] if exclusive else 2
    if isinstance(wanted, str):
        classes = _classes(samples, output) if samples else None
        if wanted != "balanced" or samples is None or classes is None:
            raise ValueError(
                'class_weight is a number for each class, or "balanced" when y is an array with '
                "one class for each sample"
            )
        sizes = np.bincount(classes, minlength=count)
        return tuple((len(samples) / np.count_nonzero(sizes) / np.maximum(sizes, 1)).tolist())
    if isinstance(wanted, Mapping):
        if unknown := [label for label in wanted if label not in range(count)]:
            raise ValueError(
                f"class_weight names {unknown[0]!r}, not a class from 0 to {count - 1}"
            )
        wanted = [wanted.get(label, 1.0) for label in range(count)]
    weights = as_numbers("class_weight", wanted)
    if weights.shape != (count,):
        raise ValueError(f"class_weight has shape {weights.shape} but there are {count} classes")
    return tuple(number("a class weight", weight, 0) for weight in weights.astype(float).tolist())


def _classes(samples: Samples, output: int | None = None) -> Array | None:
    """Of the rows that are in use."""
    classes = samples.classes(output)
    return classes if classes is None or samples.rows is None else classes[samples.rows]


def check_config(architecture: Architecture, config: TrainConfig) -> None:
    if config.label_smoothing:
        _classifying(architecture, "label_smoothing")
    if config.augment:
        _check_augment(architecture)
    graph = architecture.graph(Objective(), True, config.frozen)
    for placed in graph.placed if config.batch_size == 1 else ():
        learns = any(tensor.name not in config.frozen for tensor in placed.parameters)
        alone = math.prod(placed.input.shape[:-1]) == 1
        if isinstance(placed.layer, BatchNorm) and learns and alone:
            raise ValueError(
                "BatchNorm would make every batch of one sample the same, and nothing before it "
                "would learn; use a larger batch_size, or LayerNorm"
            )
    settings = config.optimizer.settings(0.0, np.ones(1))
    for equation in graph.equations:
        if (name := equation.target.name) in settings and equation.target == Tensor(name, ()):
            raise ValueError(f"the loss defines {name}, as the optimizer does; rename the loss's")


def _check_augment(architecture: Architecture) -> None:
    shape, *others = architecture.input_shapes
    if len(shape) not in (2, 3) or any(
        isinstance(layer, Conv1D) for layer in architecture.layers[:2]
    ):
        raise ValueError(f"augment is for images, not for samples of shape {shape}")
    if any(len(other) > 1 for other in others):
        raise ValueError("augment moves the first input alone, so the others must have one axis")
    for output, loss in zip(architecture.output_shapes, architecture.losses, strict=True):
        flat = math.prod(output) in (math.prod(shape[:2]), math.prod(shape))
        if math.prod(output[:-1]) > 1 or (flat and loss.targets != "classes"):
            raise ValueError(
                f"augment would move each image and not its target, of shape {output}; move both "
                "yourself, and pass them as batches"
            )


def _classifying(architecture: Architecture, option: str) -> list[int]:
    """The outputs that give classes. ``option`` needs at least one."""
    outputs = [n for n, loss in enumerate(architecture.losses) if loss.targets != "values"]
    if not outputs:
        raise ValueError(f"{option} needs the loss cross_entropy or binary_cross_entropy")
    return outputs


def hold_out(
    architecture: Architecture, samples: Samples | None, validation: Validation | None, seed: int
) -> tuple[Samples | None, Samples | None]:
    """The samples to train on, and those to validate on."""
    if validation is None or (isinstance(validation, Real) and validation == 0):
        return samples, None
    if isinstance(validation, Real) and samples:
        kept, held = split_rows(len(samples), float(validation), seed, _classes(samples))
        return samples.subset(kept), samples.subset(held)
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (x, y) or, when x and y are arrays, a fraction")
    try:
        return samples, as_samples(architecture, *validation)
    except ValueError as error:
        raise ValueError(f"validation: {error}") from None


def early_stopping(
    architecture: Architecture,
    wanted: int | EarlyStopping | None,
    training: Samples | None,
    validation: Samples | None,
) -> EarlyStopping | None:
    if wanted is None or wanted is False:
        return None
    if not isinstance(wanted, EarlyStopping):
        wanted = (
            EarlyStopping() if wanted is True else EarlyStopping(whole("early_stopping", wanted))
        )
    if wanted.monitor.startswith("val_") and not validation:
        raise ValueError("early stopping needs data to judge by: pass validation=0.1, or (x, y)")
    # Whether batches have an accuracy shows only when they come.
    scored = Objective((TargetForm(scoring="threshold"),) * len(architecture.losses))
    names = list(architecture.graph(training.objective if training else scored, True).metrics)
    if validation:
        names += (f"val_{name}" for name in architecture.graph(validation.objective, False).metrics)
    wanted.check_monitor(names)
    return wanted


def check_callback_and_progress(callback: object, progress: object) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of (epoch, metrics), not {callback!r}")
    if progress is not None:
        flag("progress", progress)


def as_checkpoint(wanted: FilePath | Checkpoint | None, resume: bool) -> Checkpoint | None:
    if flag("resume", resume) and wanted is None:
        raise ValueError("resume=True needs the file to go on from: pass checkpoint=PATH")
    return wanted if wanted is None or isinstance(wanted, Checkpoint) else Checkpoint(wanted)
