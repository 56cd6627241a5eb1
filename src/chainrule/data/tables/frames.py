"""pandas' own types of column, as ones that DuckDB reads without loss."""

from __future__ import annotations

import sys
from typing import Any


def plain_frame(frame: Any) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        return frame
    if all(_is_plain(dtype) for dtype in frame.dtypes) and frame.columns.nlevels == 1:
        return frame
    columns = (_plain(column.reset_index(drop=True), pandas) for _, column in frame.items())
    return pandas.DataFrame({f"c{place}": column for place, column in enumerate(columns)})


def _is_plain(dtype: Any) -> bool:
    name = str(dtype).lower()
    return name.startswith(("int", "uint", "float32", "float64", "bool", "str", "datetime")) and (
        not name.startswith("interval")
    )


def _plain(column: Any, pandas: Any) -> Any:
    if isinstance(column.dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pandas.CategoricalDtype):
        column = column.astype(object)
    if column.dtype == object:  # DuckDB would judge it by a sample, and round the rest to fit
        column = column.infer_objects()
    if isinstance(column.dtype, pandas.PeriodDtype):
        return column.dt.to_timestamp()
    if _is_plain(column.dtype):
        return column
    holds = pandas.api.types.infer_dtype(column, skipna=True)
    if holds in ("floating", "mixed-integer-float", "decimal"):
        return pandas.to_numeric(column).astype(float)
    if holds in ("string", "boolean", "integer"):
        return column
    return (
        column.astype(object)
        .map(str, na_action="ignore")
        .astype(object)
        .where(column.notna(), None)
    )
