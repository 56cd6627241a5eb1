"""CSV, TSV, Parquet, spreadsheets and DataFrames, all held by DuckDB."""

from .files import read_table
from .levels import Levels, level_key, match_levels, missing_beside, spelling_groups
from .spellings import Spelling
from .table import Table

__all__ = [
    "Levels",
    "Spelling",
    "Table",
    "level_key",
    "match_levels",
    "missing_beside",
    "read_table",
    "spelling_groups",
]
