"""The cells and types of the frames that narwhals takes, such as those of Polars and Arrow.

pandas has ways of its own in tables.py and results.py, since its index, labels and nullable types
must survive too.
"""

import contextlib
import datetime
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from rbm_client import messages as m

Frame = nw.DataFrame[Any]

BOOLEANS = {"True": True, "False": False, "true": True, "false": False}


def wrap(table: Any) -> Frame | None:
    """None if it is no frame. A lazy one is computed."""
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def _has_categories(dtype: Any) -> bool:
    return bool(dtype == nw.Categorical or dtype == nw.Enum)


def type_names(frame: Frame) -> list[str]:
    """As pandas spells them, so that a version's samples can have them in either library."""

    def name_of(dtype: Any) -> str:
        if _has_categories(dtype):
            return "category"
        if dtype == nw.Datetime:
            return f"datetime64[{', '.join(filter(None, [dtype.time_unit, dtype.time_zone]))}]"
        if dtype.is_integer() or dtype.is_float():
            return str(dtype).lower()
        return "bool" if dtype == nw.Boolean else "date" if dtype == nw.Date else "object"

    return [name_of(dtype) for dtype in frame.schema.values()]


def is_numeric(frame: Frame) -> bool:
    dtypes = frame.schema.values()
    return all(each.is_integer() or each.is_float() or each == nw.Boolean for each in dtypes)


def to_floats(frame: Frame) -> NDArray[np.float64]:
    return np.column_stack(
        [column.to_numpy().astype(np.float64) for column in frame.iter_columns()]
    )


def to_objects(frame: Frame) -> NDArray[Any]:
    cells = np.empty(frame.shape, object)
    for c, column in enumerate(frame.iter_columns()):
        cells[:, c] = np.fromiter(column.to_list(), object, len(frame))
    return cells


def holds_text(column: nw.Series[Any]) -> bool:
    return bool(column.dtype in (nw.String, nw.Boolean) or _has_categories(column.dtype))


def factorized(column: nw.Series[Any]) -> tuple[NDArray[Any], list[str]]:
    """Each cell's place among the distinct texts, or -1 for a hole."""
    if column.dtype == nw.Boolean:
        return np.nan_to_num(column.to_numpy().astype(float), nan=-1).astype(int), ["False", "True"]
    cells = column.cast(nw.String).fill_null("")
    texts = cells.unique().to_list()
    return cells.replace_strict(
        texts, list(range(len(texts))), return_dtype=nw.Int32
    ).to_numpy(), texts


def _read_moment(text: str, dates: m.Dates, dtype: Any) -> object:
    moment = datetime.datetime.strptime(text, dates.format.replace("%-", "%"))
    if dtype == nw.Date:
        return moment.date()
    if dtype == nw.Time:
        return moment.time()
    if not dtype.time_zone:
        return moment
    return moment.replace(tzinfo=datetime.timezone(datetime.timedelta(seconds=dates.utc_offset)))


def _as_value(cell: Any, column: m.Column, dtype: Any) -> object:
    """A cell of a reply as `dtype` holds it. Raises ValueError if that cannot."""
    if dtype.is_temporal():
        return _read_moment(cell, column.dates, dtype)
    if dtype == nw.Boolean:
        value = BOOLEANS.get(cell, cell)
        if value not in (0, 1):
            raise ValueError(cell)
        return bool(value)
    if dtype.is_numeric():
        number = float(cell)
        if dtype.is_integer() and not number.is_integer():
            raise ValueError(cell)
        return int(cell if str(cell).isdigit() else number) if dtype.is_integer() else number
    whole = isinstance(cell, float) and cell.is_integer()
    return str(int(cell) if whole else cell)


def new_column(
    name: str,
    cells: Sequence[Any],
    column: m.Column,
    frame: Frame,
    is_new: NDArray[np.bool_] | None = None,
) -> nw.Series[Any]:
    """In the type that `frame` has under the name, if that holds all the cells.

    Where `is_new` is false, a cell is the frame's own. The others are from a reply.
    """
    backend = nw.get_native_namespace(frame)
    dtype = frame.schema.get(name)
    is_text = any(isinstance(cell, str) for cell in cells)
    plain: Any = nw.String() if is_text else nw.Float64()
    if dtype is None or dtype == nw.Unknown:
        dtype = plain
    # The library's own errors share no class.
    with contextlib.suppress(Exception):
        values = [
            _as_value(cell, column, dtype) if is_new is None or is_new[r] else cell
            for r, cell in enumerate(cells)
        ]
        built = (
            nw.Float64() if dtype.is_decimal() else nw.String() if _has_categories(dtype) else dtype
        )
        return nw.new_series(name, values, built, backend=backend).cast(dtype)
    values = [None if cell is None else _as_value(cell, column, plain) for cell in cells]
    return nw.new_series(name, values, plain, backend=backend)


def assemble(columns: Sequence[nw.Series[Any]], like: Frame) -> Any:
    by_name = {column.name: column for column in columns}
    return nw.from_dict(by_name, backend=nw.get_native_namespace(like)).to_native()
