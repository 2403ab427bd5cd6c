"""Data frames, as Parquet."""

from __future__ import annotations

import importlib.util
import io
import json
import math
import sys
from typing import Any

from flowrun import native
from flowrun.values.kinds import is_a

_HEAD_ROWS, _HEAD_COLUMNS, _LONGEST_CELL = 20, 50, 200


def library_of(value: Any) -> str | None:
    """None unless the value is a frame that Parquet gives back as it is."""
    if is_a(value, "polars", "DataFrame", exactly=True):
        return "polars"
    if is_a(value, "pyarrow", "Table"):
        return "pyarrow"
    if not is_a(value, "pandas", "DataFrame", exactly=True):
        return None
    names_fit = value.columns.is_unique and all(type(n) is str for n in value.columns)
    if not (names_fit and len(value.columns) and importlib.util.find_spec("pyarrow")):
        return None
    if value.attrs or getattr(value.index, "freq", None):
        return None
    levels = map(value.index.get_level_values, range(value.index.nlevels))
    columns = [*levels, *(value[name] for name in value)]
    return "pandas" if all(map(_fits_parquet, columns)) else None


def _fits_parquet(column: Any) -> bool:
    if (
        column.dtype == object
    ):  # From version 3, pandas reads text back as another type.
        is_kept = sys.modules["pandas"].Series(["text"]).dtype == object
        return is_kept and all(cell is None or type(cell) is str for cell in column)
    if column.dtype.name == "category":  # Parquet keeps only categories that are text.
        return all(type(category) is str for category in column.dtype.categories)
    return column.dtype.kind != "c" and not column.dtype.name.startswith("Sparse")


def save(frame: Any, library: str) -> native.Handle:
    file = io.BytesIO()
    if library == "pyarrow":
        importlib.import_module("pyarrow.parquet").write_table(frame, file)
    elif library == "polars":
        frame.write_parquet(file)
    else:
        frame.to_parquet(file)
    rows, columns = frame.shape
    names = frame.column_names if library == "pyarrow" else frame.columns
    handle: native.Handle = native.call(
        "save_bytes",
        type="dataframe",
        format="parquet",
        library=library,
        preview=f"{rows} x {columns}: {', '.join(names[:20])}",
        head=_head_of(frame, library),
        place=native.Place.of(file.getbuffer()),
    )
    return handle


def _head_of(frame: Any, library: str) -> str:
    """What the web page shows of it, as JSON. An index that says anything is a column."""
    if library == "pandas":
        head = frame.head(_HEAD_ROWS)
        if not is_a(head.index, "pandas", "RangeIndex"):
            head = head.reset_index(allow_duplicates=True)
        columns = [(name, each.dtype, each.tolist()) for name, each in head.items()]
    elif library == "polars":
        columns = [(c.name, c.dtype, c.to_list()) for c in frame.head(_HEAD_ROWS)]
    else:
        head = frame.slice(0, _HEAD_ROWS)
        pairs = zip(head.column_names, head.columns)
        columns = [(name, each.type, each.to_pylist()) for name, each in pairs]
    shown = [
        {"name": str(name), "type": str(kind), "cells": [*map(_shown, cells)]}
        for name, kind, cells in columns[:_HEAD_COLUMNS]
    ]
    return json.dumps(
        {"rows": len(frame), "width": len(columns), "columns": shown},
        ensure_ascii=False,
    )


def _shown(cell: Any) -> float | str:
    if type(cell) is int or (type(cell) is float and math.isfinite(cell)):
        return cell
    text = str(cell)
    return text if len(text) <= _LONGEST_CELL else "(too long to show)"


def load(library: str, payload: memoryview) -> Any:
    file = io.BytesIO(payload)
    if library == "pyarrow":
        return importlib.import_module("pyarrow.parquet").read_table(file)
    return importlib.import_module(library).read_parquet(file)
