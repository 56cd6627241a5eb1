"""The model file: weights in safetensors, with the architecture as plain data in its metadata.

``description`` turns built-in layers into names and arguments. For a user's own layer,
``recording`` writes down what it did in its scope, and ``replay`` makes a layer of that again.
"""

from .disk import atomic_write, check_writable
from .model_file import FORMAT_VERSION, ModelFile, ModelFileError, load, save

__all__ = [
    "FORMAT_VERSION", "ModelFile", "ModelFileError", "atomic_write", "check_writable", "load",
    "save",
]  # fmt: skip
