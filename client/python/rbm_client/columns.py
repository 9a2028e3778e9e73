"""Reads and replaces single columns of numbers, in an array or a frame of any library."""

from collections.abc import Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from rbm_client import messages as m
from rbm_client.results import to_number
from rbm_client.tables import Table, is_pandas

# Columns by their places, from 0.
ByPlace = dict[int, NDArray[Any]]


def cells_at(rows: Table, place: int) -> NDArray[Any]:
    if isinstance(rows, np.ndarray):
        return rows[:, place]
    return np.asarray(rows.iloc[:, place] if is_pandas(rows) else nw.from_native(rows)[:, place])


def numbers_at(rows: Table, places: Iterable[int]) -> ByPlace:
    """Those of the columns that hold numbers."""
    return {c: cells for c in places if (cells := cells_at(rows, c)).dtype.kind in "iuf"}


def replaced(rows: Table, new: Mapping[int, NDArray[Any]]) -> Table:
    """A copy with these columns, or `rows` itself if there are none."""
    if not new:
        return rows
    if isinstance(rows, np.ndarray):
        rows = rows.copy()
        rows[:, list(new)] = np.column_stack(list(new.values()))
    elif is_pandas(rows):
        rows = rows.copy()
        for place, cells in new.items():
            rows.isetitem(place, cells)
    else:
        frame = nw.from_native(rows, eager_only=True)
        rows = frame.with_columns(
            nw.new_series(frame.columns[place], cells, backend=frame.implementation)
            for place, cells in new.items()
        ).to_native()
    return rows


def counting(rows: Table) -> list[int]:
    """The columns of an array that have as many whole numbers in their range as there are rows."""
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "iuf" or len(rows) < 3:
        return []
    spans = np.ptp(rows.astype(np.float64, copy=False), axis=0)
    return [int(c) for c in np.flatnonzero(spans + 1 == len(rows))]


def within_scale(rows: Table, version: m.Columns) -> tuple[Table, ByPlace]:
    """The rows with their binary columns clipped, and the dense columns that this has changed.

    The server refuses other numbers there. But a scaler to [0, 1] lets later rows pass its ends,
    and a count that is 0 or 1 in one fold may be 2 in the next.
    """
    top = version.scale or 1
    binary = np.array([each.type == m.Column.TYPE_BINARY for each in version.list], bool)
    binary = binary if version.list else np.ones(rows.shape[1], bool)
    markers = [to_number(marker) for marker in version.missing_markers]

    def outside(cells: NDArray[Any]) -> Any:
        return ((cells < 0) | (cells > top)) & np.isfinite(cells) & ~np.isin(cells, markers)

    def clipped(cells: NDArray[Any], where: Any) -> NDArray[Any]:
        return np.where(where, np.clip(cells, 0, top), cells)

    if scipy.sparse.issparse(rows):
        rows = rows.copy()
        rows.data = clipped(rows.data, outside(rows.data) & binary[rows.indices])
        return rows, {}
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf":
        binary &= outside(rows).any(axis=0)
    numbers = numbers_at(rows, np.flatnonzero(binary).tolist())
    changed = {c: cells for c, cells in numbers.items() if outside(cells).any()}
    return replaced(rows, {c: clipped(each, outside(each)) for c, each in changed.items()}), changed
