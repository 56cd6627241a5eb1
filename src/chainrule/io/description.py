"""An architecture as plain data: built-in layers by name and arguments, others by equations."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from itertools import count
from reprlib import repr as brief
from typing import Any

from msgspec import Struct, convert

from ..arrays import Array
from ..equations.encoding import shape_from
from ..nn import layers as built_in
from ..nn.checks import number
from ..nn.events import Path
from ..nn.graphs.architecture import Architecture
from ..nn.graphs.graph import Objective
from ..nn.graphs.wiring import Wiring
from ..nn.layer import Layer, describe
from ..nn.limits import check_layers
from ..nn.losses import LOSSES, Loss, Targets
from .plain import JSON, to_text
from .recording import Recorder
from .replay import Recording, StoredLayer, StoredLoss

MAX_CHARACTERS = 4 << 20
MODES = ("prediction", "training")
OWN = "equations"  # the type of a user's own layer or loss

_LAYERS = {name: kind for name in built_in.__all__ if is_dataclass(kind := getattr(built_in, name))}
_LOSSES = {name: type(loss) for name, loss in LOSSES.items()}
_NAMES = {kind: name for name, kind in (_LAYERS | _LOSSES).items()}


class _ArchitectureData(Struct):
    """With ``wiring``, there is an input shape for each input, and a loss for each output."""

    input_shape: list[JSON]
    dtype: str
    layers: list[dict[str, JSON]]
    loss: dict[str, JSON] | list[dict[str, JSON]]
    wiring: Wiring | None = None
    loss_weights: list[float] | None = None


class _OwnData(Struct):
    written_as: str
    prediction: Recording | None = None
    training: Recording | None = None


def architecture_text(architecture: Architecture) -> str:
    writer = _Writer(architecture)
    layers = [writer.part(layer, (n,), MODES) for n, layer in enumerate(architecture.layers, 1)]
    losses = [writer.part(loss, (0, n), MODES) for n, loss in enumerate(architecture.losses)]
    shapes, wiring = architecture.input_shapes, architecture.wiring
    data = {
        "input_shape": shapes[0],
        "dtype": architecture.dtype,
        "layers": layers,
        "loss": losses[0],
    }
    if not wiring.is_chain or architecture.loss_weights != (1,):
        data |= {"input_shape": shapes, "loss": losses, "wiring": asdict(wiring)}
        data["loss_weights"] = architecture.loss_weights
    text = _within_limit(to_text(data))
    if writer.recorders and not same_equations(architecture_from(text, {}), architecture):
        raise ValueError(
            "a layer or loss of your own now writes other equations than when the network was "
            "made: an attribute was changed, or its forward draws random numbers in Python"
        )
    return text


def same_equations(one: Architecture, other: Architecture) -> bool:
    return one.dtype == other.dtype and all(
        one.graph(Objective(), training) == other.graph(Objective(), training)
        for training in (False, True)
    )


def architecture_from(text: str, saved: Mapping[str, Array]) -> Architecture:
    """Read an architecture, allocating no tensor. The caller fills ``saved`` with the weights."""
    data, reader = convert(json.loads(_within_limit(text)), _ArchitectureData), _Reader(saved)
    layers = [reader.layer(layer, 1) for layer in data.layers]
    losses = list(map(reader.loss, data.loss if isinstance(data.loss, list) else [data.loss]))
    shapes = list(map(shape_from, data.input_shape if data.wiring else [data.input_shape]))
    wiring = data.wiring or Wiring.chain(len(layers))
    architecture = Architecture(layers, shapes, losses, data.dtype, wiring, data.loss_weights)
    if reader.found_own:  # a fault in the training equations should show now, too
        architecture.graph(Objective(), training=True)
    return architecture


def _within_limit(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"its architecture is past the limit of {MAX_CHARACTERS:,} characters")
    return text


class _Writer:
    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self.recorders: dict[str, Recorder] = {}
        self.keys: dict[Hashable, int] = {}  # of shared layers, numbered as they come

    def part(self, part: Any, path: Path, modes: tuple[str, ...]) -> JSON:
        if type(part) in _NAMES:
            paths = ((*path, n) for n in count(1))
            values = {
                f.name: self._value(getattr(part, f.name), paths, modes)
                for f in fields(part)
                if f.compare
            }
            if isinstance(part, built_in.Shared):
                values["key"] = self.keys.setdefault(part.key, len(self.keys))
            return {"type": _NAMES[type(part)], **values}
        data: dict[str, JSON] = {"type": OWN, "written_as": describe(part)}
        if isinstance(part, Loss):
            data["targets"] = part.targets
        elif part.gain is not None:
            data["gain"] = float(part.gain)
        data |= {mode: self._recorder(mode).recording(path) for mode in modes}
        if data.get("training") == data.get("prediction"):
            del data["training"]
        return data

    def _value(self, value: object, paths: Iterator[Path], modes: tuple[str, ...]) -> JSON:
        if isinstance(value, tuple):
            return [self._value(item, paths, modes) for item in value]
        return self.part(value, next(paths), modes) if isinstance(value, Layer) else value

    def _recorder(self, mode: str) -> Recorder:
        if mode not in self.recorders:
            layer_data = partial(self.part, modes=(mode,))
            self.recorders[mode] = Recorder(self.architecture, mode == "training", layer_data)
        return self.recorders[mode]


class _Reader:
    def __init__(self, saved: Mapping[str, Array]) -> None:
        self.saved, self.layers, self.found_own = saved, 0, False
        self.file = object()  # in the keys of shared layers, which no other file's may equal

    def layer(self, data: JSON, depth: int) -> Layer:
        self.layers += 1
        check_layers(self.layers // len(MODES), depth)  # an inner layer stands once for each mode
        if data.get("type") != OWN:
            return self._built_in(data, _LAYERS, "layer", depth)  # type: ignore[no-any-return]
        gain = number("a gain", data["gain"]) if "gain" in data else None
        return StoredLayer(*self._own(data, depth), self.saved, gain)

    def loss(self, data: JSON) -> Loss:
        if data.get("type") != OWN:
            return self._built_in(data, _LOSSES, "loss", 0)  # type: ignore[no-any-return]
        return StoredLoss(*self._own(data, 0), self.saved, convert(data.get("targets"), Targets))

    def _built_in(self, data: JSON, known: Mapping[str, Any], what: str, depth: int) -> Any:
        if convert(data.get("type"), str) not in known:
            raise ValueError(
                f"this release has no {what} called {brief(data['type'])}; a later one may"
            )
        values = {key: self._value(value, depth) for key, value in data.items() if key != "type"}
        if known[data["type"]] is built_in.Shared:
            values["key"] = self.file, convert(data.get("key"), int)
        return known[data["type"]](**values)

    def _value(self, value: JSON, depth: int) -> object:
        if isinstance(value, list):
            return tuple(self._value(item, depth) for item in value)
        return self.layer(value, depth + 1) if isinstance(value, dict) else value

    def _own(self, data: JSON, depth: int) -> tuple[str, Recording | None, Recording | None]:
        self.found_own, own = True, convert(data, _OwnData)
        for recording in filter(None, (own.prediction, own.training)):
            for step in recording.steps:
                if "recurrence" in step:
                    step["steps"] = convert(step.get("steps"), list[dict[str, JSON]])
                for part in step["steps"] if "recurrence" in step else [step]:
                    if "apply" in part:
                        inner = convert(part["apply"], list[dict[str, JSON]])
                        part["apply"] = tuple(self.layer(layer, depth + 1) for layer in inner)
        label = "".join(c if c.isprintable() else " " for c in own.written_as)
        return label, own.prediction, own.training
