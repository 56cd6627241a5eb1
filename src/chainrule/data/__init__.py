"""Tables, images and array files, read as people save them.

DuckDB and Pillow are imported only when a file needs them.
"""

from .arrays import Arrays, fashion_sample
from .datasets import Data, Dataset, read, read_parts
from .images import Images
from .reading import DataError, Reading
from .tables import Table

__all__ = [
    "Arrays",
    "Data",
    "DataError",
    "Dataset",
    "Images",
    "Reading",
    "Table",
    "fashion_sample",
    "read",
    "read_parts",
]  # fmt: skip
