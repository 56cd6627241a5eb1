"""The file and its tensors. It is untrusted: only data is read, and only from its own folder."""

from __future__ import annotations

import os
from math import prod
from pathlib import Path
from reprlib import repr as brief

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, checker, helper, numpy_helper

from ...arrays import Array
from ...io import ModelFileError
from ...io.disk import FilePath

# The values that a file may make us handle, so that a small one cannot fill the memory.
VALUES_FOR_ANY_FILE, VALUES_PER_BYTE = 1 << 24, 2
TYPES = {
    getattr(TensorProto, name)
    for name in ("FLOAT", "DOUBLE", "BOOL", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64")
}


def parse(path: FilePath) -> ModelProto:
    """Parse an ONNX file. Tensors kept in other files are not read yet."""
    model, name = ModelProto(), os.fspath(path)
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > checker.MAXIMUM_PROTOBUF:
            raise ModelFileError(f"{name} is larger than the 2 GB that an ONNX file can have")
        try:
            model.ParseFromString(file.read())
        except DecodeError:
            raise ModelFileError(f"{name} is not an ONNX file, or is cut short") from None
    if not model.HasField("graph"):
        raise ModelFileError(f"{name} is not an ONNX file: it holds no graph")
    return model


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else str(code)


class Tensors:
    """Reads a file's tensors, and keeps count of the values that have been handled."""

    def __init__(self, path: FilePath) -> None:
        self._folder = Path(path).parent
        # A download cache links each of a model's files into one other folder.
        self._allowed = self._folder.resolve(), Path(path).resolve().parent
        self._counted: set[tuple[int, int]] = set()
        self.spent, self._budget = 0, VALUES_FOR_ANY_FILE
        self._allow_for(Path(path))

    def spend(self, values: int) -> None:
        self.spent += values
        if self.spent > self._budget:
            raise ValueError("it asks for far more values than a file of its size holds")

    def array(self, tensor: TensorProto) -> Array:
        name, shape = brief(tensor.name), tuple(tensor.dims)
        if tensor.data_type not in TYPES:
            raise ValueError(f"{name} has the unsupported type {type_name(tensor.data_type)}")
        if min(shape, default=0) < 0 or len(shape) > 32:
            raise ValueError(f"{name} has the impossible shape {brief(shape)}")
        try:
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._external(tensor).reshape(shape)
            return numpy_helper.to_array(tensor)
        except ValueError as error:
            raise ValueError(f"{name}, of shape {shape}, cannot be read: {error}") from None

    def _external(self, tensor: TensorProto) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        path = Path(os.path.realpath(self._folder / location))
        within = any(map(path.is_relative_to, self._allowed))
        if not within or os.path.isabs(location) or ".." in Path(location).parts:
            raise ValueError(f"its data, {location[:200]!r}, is outside the model's folder")
        if not os.path.isfile(path):
            raise ValueError(f"its data belongs in the file {location[:200]!r}, beside the model")
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type).newbyteorder("<")
        count, offset = prod(tensor.dims), int(entries.get("offset", 0))
        length = count * dtype.itemsize
        if int(entries.get("length", length)) != length:
            raise ValueError(f"its data is not {length:,} bytes long")
        if not 0 <= offset <= self._allow_for(path) - length:
            raise ValueError(f"{location[:200]!r} is cut short")
        self.spend(count)
        return np.fromfile(path, dtype, count, offset=offset)

    def _allow_for(self, path: Path) -> int:
        """The size of a file of tensors, which counts once towards what may be read."""
        status = path.stat()
        if (status.st_dev, status.st_ino) not in self._counted:
            self._counted.add((status.st_dev, status.st_ino))
            self._budget += VALUES_PER_BYTE * status.st_size
        return status.st_size
