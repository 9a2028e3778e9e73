"""Replies in a model's columns, as arrays and frames of the types that the caller has."""

import contextlib
import datetime
import re
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_client import frames
from rbm_client import messages as m
from rbm_client.frames import BOOLEANS
from rbm_client.tables import UNUSED_TYPES, Rows, Table, has_real_names, is_pandas, spell, spell_all

# A frame of numbers and booleans alone travels as numbers.
_BITS: dict[Any, bool] = {0: False, 1: True}


def frame_types_of(frame: Table) -> list[str]:
    """For a version to keep. An empty list if it is no frame."""
    if not is_pandas(frame):
        wrapped = frames.wrap(frame)
        return [] if wrapped is None else frames.type_names(wrapped)
    import pandas

    # Such values stand among objects, which say nothing of them.
    hidden = {"boolean": "bool", "date": "date"}
    return [
        hidden.get(pandas.api.types.infer_dtype(column), "object")
        if column.dtype == object
        else str(column.dtype)
        for _, column in frame.items()
    ]


def to_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _is_plain_number(label: str) -> bool:
    number = to_number(label)
    return spell(number) == label and float(np.float32(number)) == number


def _has_sign(column: m.Column) -> bool:
    return bool(column.sign_before or column.sign_after)


def _has_text(column: m.Column, expectations: bool) -> bool:
    labels = [*column.categories, *([] if expectations else column.words)]
    return (
        _has_sign(column)
        or column.type == m.Column.TYPE_DATE
        or not all(map(_is_plain_number, labels))
    )


def encoding_for(columns: Sequence[m.Column], expectations: bool = False) -> m.Encoding:
    def is_large(column: m.Column) -> bool:
        ends = [column.levels[0].low, column.levels[-1].high] if column.levels else [column.mean]
        return max(map(abs, ends)) > 2**24

    # A plain matrix has one object for all its columns.
    distinct = {id(column): column for column in columns}.values()
    text = any(is_large(column) or _has_text(column, expectations) for column in distinct)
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
            values = values.map(lambda value: (BOOLEANS | _BITS).get(value, value))
        if name != "object" and (values.astype(dtype).astype(object) == values).all():
            return values.astype(dtype)
        if name == "float32":
            return values.astype(dtype)
    return values


def _decimals_of(column: m.Column) -> int | None:
    on_grid = column.type == m.Column.TYPE_NUMERIC and column.step > 0
    return round(-np.log10(column.resolution)) if on_grid else None


def _to_frame(
    cells: NDArray[Any], columns: Sequence[m.Column], like: frames.Frame, expectations: bool
) -> Table:
    own = like.columns
    in_order = not {column.name for column in columns} & set(own) and len(own) == len(columns)
    built = []
    for c, column in enumerate(columns):
        values = cells[:, c]
        if (decimals := _decimals_of(column)) is not None and not _has_text(column, expectations):
            values = values.astype(np.float64).round(decimals) if not expectations else values
        name = own[c] if in_order else column.name or f"column {c + 1}"
        built.append(frames.new_column(name, values.tolist(), column, like))
    return frames.assemble(built, like)


def to_table(
    cells: NDArray[Any], columns: Sequence[m.Column], like: Table = None, expectations: bool = False
) -> Table:
    """A frame of the same library if `like` is one.

    Without `like` it is one of pandas, if the columns have names.
    """
    for c, column in enumerate(columns if cells.dtype == object else []):
        if not _has_text(column, expectations):
            cells[:, c] = cells[:, c].astype(float)
    if not is_pandas(like) and (frame_like := frames.wrap(like)) is not None:
        return _to_frame(cells, columns, frame_like, expectations)
    if not (is_pandas(like) or (like is None and has_real_names(columns) and find_spec("pandas"))):
        return cells
    import pandas

    labels = {str(label): label for label in getattr(like, "columns", [])}
    names = [labels.get(each.name, each.name) for each in columns] if columns[0].name else None
    if not has_real_names(columns) and names and not labels.keys() >= set(map(str, names)):
        names = None
    frame = pandas.DataFrame(cells, getattr(like, "index", None), names).infer_objects()
    own_types = dict(zip(labels, frame_types_of(like), strict=False)) if like is not None else {}
    for c, column in enumerate(columns):
        decimals = None if expectations else _decimals_of(column)
        whole = decimals == 0 or (list(column.words) == ["0", "1"] and not expectations)
        dtype = own_types.get(column.name) or column.frame_type or ("int64" if whole else "")
        if dtype == "category" and column.name in labels:
            dtype = like[labels[column.name]].dtype
        values = frame.iloc[:, c]
        if decimals is not None and not _has_text(column, expectations):
            # A float32 has brought 12.35 as 12.350000381.
            values = values.astype(np.float64).round(decimals)
        if dtype or decimals is not None:
            frame.isetitem(c, _with_type(values, column, dtype or "object"))
    return frame


def _without_sign(text: str) -> float:
    number = float(re.sub(r"[A-Z]*\$|[^-+.\w]", "", text))
    return number / 100 if text.endswith("%") else number


def _like_its_column(new: NDArray[Any], known: NDArray[Any], column: m.Column) -> NDArray[Any]:
    """Text from the server stays text only among text, or where it is no number."""
    if any(isinstance(cell, bool | np.bool_) for cell in known):
        new = np.array([BOOLEANS.get(cell, cell) for cell in new], object)
        if all(isinstance(cell, bool) for cell in new):
            return new
    if not any(isinstance(cell, str | bytes) for cell in known):
        with contextlib.suppress(ValueError):
            # By way of its shortest spelling, so that 12.35 does not become 12.350000381.
            return new.astype(str).astype(float)
        if _has_sign(column):
            return np.array([_without_sign(cell) for cell in new])
    return new


def _holes_of_categories(rows: Rows, version: m.Columns) -> dict[int, list[str]]:
    """By the place of each categorical column among the rows': how its holes are spelled."""
    places = {name.lower(): c for c, name in enumerate(rows.names)}
    places |= {name: c for c, name in enumerate(rows.names)}
    columns = [
        column
        for column in version.list
        if rows.width == len(version.list) or column.type not in UNUSED_TYPES
    ]
    return {
        places.get(column.name, places.get(column.name.lower(), c)): [
            "",
            *column.missing_words,
            *version.missing_markers,
        ]
        for c, column in enumerate(columns)
        if column.type == m.Column.TYPE_CATEGORICAL
    }


def with_holes_filled(
    table: Table,
    rows: Rows,
    filled: NDArray[Any],
    columns: Sequence[m.Column],
    keep_unseen_of: m.Columns | None,
    round_bits: bool,
) -> Table:
    """The server's cells where it changed any, and elsewhere the table's own, digit for digit."""
    own = rows.cells.toarray() if rows.sparse else rows.cells
    if rows.text:
        changed = spell_all(own) != filled
    elif rows.count == 0:
        changed = np.zeros(own.shape, bool)
    else:
        # The server spells the numbers that it got in its own way.
        numbers = (
            np.vectorize(to_number, [np.float32])(filled) if filled.dtype == object else filled
        )
        changed = np.where(
            np.isnan(own),
            filled != "" if filled.dtype == object else ~np.isnan(numbers),
            own.astype(np.float32) != numbers,
        )
    types = frame_types_of(table if rows.frame is None else rows.frame)
    for c in (c for c, name in enumerate(types) if name == "category"):
        # A declared category is a value, even if the version takes its word for a missing cell.
        changed[:, c] &= spell_all(own[:, c]) == ""
    for c, words in _holes_of_categories(rows, keep_unseen_of or m.Columns()).items():
        changed[changed[:, c], c] = [spell(cell).strip() in words for cell in own[changed[:, c], c]]
    if round_bits and all(each.type == m.Column.TYPE_BINARY and not each.words for each in columns):
        bits = filled[changed].astype(float).round().astype(int)
        filled[changed] = bits.astype(str) if filled.dtype == object else bits
    cells = own.astype(object if filled.dtype == object else np.result_type(own, np.float32))
    places: list[int] = np.flatnonzero(changed.any(axis=0)).tolist()
    by_name = {column.name.lower(): column for column in columns}
    own_columns = [by_name.get(name.lower(), m.Column()) for name in rows.names]
    for c in places:
        holes, column = changed[:, c], own_columns[c] if own_columns else m.Column()
        cells[holes, c] = _like_its_column(filled[holes, c], own[~holes, c], column)
    if (frame := rows.frame) is not None:
        built = list(frame.iter_columns())
        for c in places:
            name, holes = built[c].name, changed[:, c]
            values = np.where(holes, cells[:, c], np.fromiter(built[c].to_list(), object)).tolist()
            built[c] = frames.new_column(name, values, own_columns[c], frame, holes)
        return frames.assemble(built, frame)
    if not is_pandas(table):
        return cells.reshape(np.shape(table))

    result = table.copy()
    for c in places:
        old, holes = table.iloc[:, c], changed[:, c]
        column = own_columns[c]
        dtype = types[c] if old.dtype == object else old.dtype
        values = old.astype(object).mask(holes, cells[:, c])
        if column.type == m.Column.TYPE_DATE:
            # Only the new cells are in the version's spelling.
            values[holes] = _with_type(values[holes], column, dtype).astype(object)
            column = m.Column()
        result.isetitem(c, _with_type(values.infer_objects(), column, dtype))
    return result
