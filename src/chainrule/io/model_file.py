"""Reading and writing the safetensors file."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from reprlib import repr as brief
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import safetensors.numpy
from msgspec import convert
from safetensors import SafetensorError, safe_open

from ..arrays import Array
from ..nn.checks import whole
from ..nn.graphs.architecture import Architecture
from ..runtime.store import Store
from ..runtime.weights import Weights
from .description import architecture_from, architecture_text
from .disk import FilePath, atomic_write
from .plain import JSON, to_text

FORMAT, FORMAT_VERSION = "chainrule", 2
RUN_PREFIX = "checkpoint/"

_texts: WeakKeyDictionary[Architecture, str] = WeakKeyDictionary()


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


@dataclass(frozen=True)
class ModelFile:
    """What a file holds. ``extra`` is any JSON that is kept beside the network."""

    weights: Weights
    extra: Mapping[str, JSON] = field(default_factory=dict)
    # Only in a checkpoint: what else it takes to go on with the run.
    run: Mapping[str, JSON] = field(default_factory=dict)
    run_arrays: Mapping[str, Array] = field(default_factory=dict)


def description(architecture: Architecture) -> str:
    if architecture not in _texts:
        _texts[architecture] = architecture_text(architecture)
    return _texts[architecture]


def save(contents: ModelFile, path: FilePath, insist: bool = True) -> None:
    weights = contents.weights
    arrays = weights.arrays | {RUN_PREFIX + k: v for k, v in contents.run_arrays.items()}
    parts = {"extra": contents.extra, "checkpoint": contents.run}
    try:
        _check_finite(weights)
        metadata = {
            "format": FORMAT,
            "format_version": str(FORMAT_VERSION),
            "checksum": _checksum(weights),
            "architecture": description(weights.architecture),
            "state": to_text({"seed": weights.seed, "steps_trained": weights.steps_trained}),
        } | {key: to_text(dict(part)) for key, part in parts.items() if part}
        # safetensors writes an array's memory as it lies, whatever its strides.
        data = safetensors.numpy.save(
            {name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata
        )
    except (ValueError, SafetensorError) as error:
        raise ValueError(f"cannot save {os.fspath(path)}: {error}") from None
    atomic_write(path, *_in_order(data), insist=insist)


def _in_order(data: bytes) -> tuple[bytes, bytes, memoryview]:
    """safetensors lists the metadata in a random order. Sorted, equal models give equal files."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.dumps(json.loads(data[8:end]), separators=(",", ":"), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little"), header, memoryview(data)[end:]


def _checksum(store: Store) -> str:
    checksum = 0
    for name in sorted(store.arrays):
        checksum = zlib.crc32(store[name].data, checksum)
    return f"{checksum:08x}"


def load(path: FilePath, with_run: bool = False) -> ModelFile:
    with _opened(path) as (file, metadata), blamed_on(path):
        saved: dict[str, Array] = {}
        architecture = architecture_from(metadata.get("architecture", "{}"), saved)
        names = file.keys()
        _check_tensors(file, {n for n in names if not n.startswith(RUN_PREFIX)}, architecture)
        state = _json_object(metadata, "state")
        seed, steps = (whole(key, state.get(key), 0) for key in ("seed", "steps_trained"))
        weights = Weights(architecture, seed, steps)
        saved |= {name: file.get_tensor(name) for name in weights.arrays}
        weights.update(saved)
        _check_finite(weights)
        if "checksum" in metadata and metadata["checksum"] != _checksum(weights):
            raise ValueError(
                "its weights do not match their checksum; if you edited them, remove 'checksum' "
                "from the metadata"
            )
        extra = _json_object(metadata, "extra")
        if not with_run:
            return ModelFile(weights, extra)
        run = _json_object(metadata, "checkpoint")
        arrays = {n.removeprefix(RUN_PREFIX): file.get_tensor(n) for n in set(names) - set(saved)}
        return ModelFile(weights, extra, run, arrays)


def _json_object(metadata: Mapping[str, str], key: str) -> dict[str, JSON]:
    return convert(json.loads(metadata.get(key, "{}")), dict[str, JSON])


@contextmanager
def blamed_on(path: FilePath) -> Iterator[None]:
    """Whatever a check on the file's data raises becomes one error that names the file."""
    try:
        yield
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        cause = "its metadata is nested too deeply" if type(error) is RecursionError else error
        raise ModelFileError(f"{os.fspath(path)} is damaged: {str(cause)[:500]}") from None


@contextmanager
def _opened(path: FilePath) -> Iterator[tuple[Any, dict[str, str]]]:
    name = os.fspath(path)
    with open(path, "rb") as raw:  # Python's own errors name the file and the cause
        starts_right = raw.read(9)[8:] in (b"{", b"")
    try:
        file: Any = safe_open(name, "np")
    except SafetensorError as error:
        problem = "is cut short or damaged" if starts_right else "is not a chainrule model"
        raise ModelFileError(f"{name} {problem} ({str(error)[:200]})") from None
    with file:
        metadata = file.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise ModelFileError(f"{name} is a safetensors file, but not a chainrule model")
        with blamed_on(path):
            version = whole("format_version", int(metadata.get("format_version", 0)))
        if version > FORMAT_VERSION:
            raise ModelFileError(
                f"{name} has the newer format {brief(version)}, and this release reads up to "
                f"format {FORMAT_VERSION}; upgrade chainrule"
            )
        yield file, metadata


def _check_tensors(file: Any, names: set[str], architecture: Architecture) -> None:
    """Compare the tensors with the layers, so that no more is allocated than the file holds."""
    wanted = {tensor.name: tensor.shape for tensor in architecture.forward.stored}
    dtype = {"float32": "F32", "float64": "F64"}[architecture.dtype]
    if missing := [name for name in wanted if name not in names]:
        raise ValueError(f"its layers need the tensor {missing[0]}, which it does not hold")
    if spare := names - wanted.keys():
        raise ValueError(f"it holds the tensor {brief(min(spare))}, which no layer uses")
    for name, shape in wanted.items():
        found = file.get_slice(name)
        if (tuple(found.get_shape()), found.get_dtype()) != (shape, dtype):
            raise ValueError(
                f"its layers need {name} as {dtype} of shape {shape}, but it holds "
                f"{found.get_dtype()} of shape {brief(tuple(found.get_shape()))}"
            )


def _check_finite(store: Store) -> None:
    for name, array in store.arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"the values of {name} are not all finite")
