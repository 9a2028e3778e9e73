"""Replies in a model's columns, as arrays and frames of the types that the caller has."""

import contextlib
import datetime
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_client import messages as m
from rbm_client.tables import Rows, Table, is_frame, spell, spell_all

_BOOLEANS = {"True": True, "False": False}


def frame_types_of(frame: Table) -> list[str]:
    """For a version to keep. An empty list if the frame has no names."""
    import pandas

    if list(frame.columns) == list(range(frame.shape[1])):
        return []
    # Such values stand among objects, which say nothing of them.
    hidden = {"boolean": "bool", "date": "date"}
    return [
        hidden.get(pandas.api.types.infer_dtype(column), "object")
        if column.dtype == object
        else str(column.dtype)
        for _, column in frame.items()
    ]


def _to_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _is_plain_number(label: str) -> bool:
    number = _to_number(label)
    return spell(number) == label and float(np.float32(number)) == number


def _has_text(column: m.Column, expectations: bool) -> bool:
    labels = [*column.categories, *([] if expectations else column.words)]
    return column.type == m.Column.TYPE_DATE or not all(map(_is_plain_number, labels))


def encoding_for(columns: Sequence[m.Column], expectations: bool = False) -> m.Encoding:
    def is_large(column: m.Column) -> bool:
        ends = [column.levels[0].low, column.levels[-1].high] if column.levels else [column.mean]
        return max(map(abs, ends)) > 2**24

    text = any(is_large(column) or _has_text(column, expectations) for column in columns)
    return m.ENCODING_TEXT if text else m.ENCODING_FLOAT32


def _as_moments(values: Table, column: m.Column, dtype: Any) -> Table:
    import pandas

    moments: Table = pandas.to_datetime(values, format=column.dates.format.replace("%-", "%"))
    if str(dtype) == "date":
        return moments.dt.date
    zone = getattr(pandas.api.types.pandas_dtype(dtype), "tz", None)
    if zone is not None:
        own = datetime.timezone(datetime.timedelta(seconds=column.dates.utc_offset))
        moments = moments.dt.tz_localize(own).dt.tz_convert(zone)
    return moments.astype(dtype)


def _with_type(values: Table, column: m.Column, dtype: Any) -> Table:
    """A Series of results in `dtype`, if that holds them all. Otherwise as they are."""
    name = str(dtype)
    with contextlib.suppress(ValueError, TypeError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if column.type == m.Column.TYPE_DATE and name.startswith(("date", "timestamp")):
            return _as_moments(values, column, dtype)
        if name.startswith("bool"):
            values = values.map(lambda value: _BOOLEANS.get(value, value))
        if name != "object" and (values.astype(dtype).astype(object) == values).all():
            return values.astype(dtype)
        if name == "float32":
            return values.astype(dtype)
    return values


def _decimals_of(column: m.Column) -> int | None:
    on_grid = column.type == m.Column.TYPE_NUMERIC and column.step > 0
    return round(-np.log10(column.resolution)) if on_grid else None


def to_table(
    cells: NDArray[Any], columns: Sequence[m.Column], like: Table = None, expectations: bool = False
) -> Table:
    """A frame if `like` is one, or if there is no `like` and the columns have names."""
    for c, column in enumerate(columns if cells.dtype == object else []):
        if not _has_text(column, expectations):
            cells[:, c] = cells[:, c].astype(float)
    if not (is_frame(like) or (like is None and columns[0].name and find_spec("pandas"))):
        return cells
    import pandas

    labels = {str(label): label for label in getattr(like, "columns", [])}
    names = [labels.get(each.name, each.name) for each in columns] if columns[0].name else None
    frame = pandas.DataFrame(cells, getattr(like, "index", None), names).infer_objects()
    own_types = dict(zip(labels, frame_types_of(like), strict=False)) if like is not None else {}
    for c, column in enumerate(columns):
        decimals = None if expectations else _decimals_of(column)
        whole = decimals == 0 or (list(column.words) == ["0", "1"] and not expectations)
        dtype = own_types.get(column.name) or column.frame_type or ("int64" if whole else "")
        if dtype == "category" and column.name in labels:
            dtype = like[labels[column.name]].dtype
        values = frame.iloc[:, c]
        if decimals is not None:
            # A float32 has brought 12.35 as 12.350000381.
            values = values.astype(np.float64).round(decimals)
        if dtype or decimals is not None:
            frame.isetitem(c, _with_type(values, column, dtype or "object"))
    return frame


def _like_its_column(new: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    """Text from the server stays text only among text, or where it is no number."""
    if any(isinstance(cell, bool | np.bool_) for cell in known):
        new = np.array([_BOOLEANS.get(cell, cell) for cell in new], object)
        if all(isinstance(cell, bool) for cell in new):
            return new
    if not any(isinstance(cell, str | bytes) for cell in known):
        with contextlib.suppress(ValueError):
            # By way of its shortest spelling, so that 12.35 does not become 12.350000381.
            return new.astype(str).astype(float)
    return new


def with_holes_filled(
    table: Table, rows: Rows, filled: NDArray[Any], columns: Sequence[m.Column]
) -> Table:
    """The server's cells where it changed any, and elsewhere the table's own, digit for digit."""
    own = rows.cells.toarray() if rows.sparse else rows.cells
    if rows.text:
        changed = spell_all(own) != filled
    else:
        # The server spells the numbers that it got in its own way.
        numbers = (
            np.vectorize(_to_number, [np.float32])(filled) if filled.dtype == object else filled
        )
        changed = np.where(
            np.isnan(own),
            filled != "" if filled.dtype == object else ~np.isnan(numbers),
            own.astype(np.float32) != numbers,
        )
    cells = own.astype(object if filled.dtype == object else np.result_type(own, np.float32))
    places = np.flatnonzero(changed.any(axis=0))
    for c in places:
        holes = changed[:, c]
        cells[holes, c] = _like_its_column(filled[holes, c], own[~holes, c])
    if not is_frame(table):
        return cells.reshape(np.shape(table))

    result, types = table.copy(), frame_types_of(table)
    by_name = {column.name.lower(): column for column in columns}
    for c in places:
        old, holes = table.iloc[:, c], changed[:, c]
        column = by_name.get(str(old.name).lower(), m.Column())
        dtype = types[c] if types and old.dtype == object else old.dtype
        values = old.astype(object).mask(holes, cells[:, c])
        if column.type == m.Column.TYPE_DATE:
            # Only the new cells are in the version's spelling.
            values[holes] = _with_type(values[holes], column, dtype).astype(object)
            column = m.Column()
        result.isetitem(c, _with_type(values.infer_objects(), column, dtype))
    return result
