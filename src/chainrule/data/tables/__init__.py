"""CSV, TSV, Parquet, spreadsheets and DataFrames, all held by DuckDB."""

from .files import read_table
from .levels import Levels, level_key, match_levels, spelling_groups
from .table import Table

__all__ = ["Levels", "Table", "level_key", "match_levels", "read_table", "spelling_groups"]
