"""Arrays, sparse matrices and frames as Matrix messages, and back."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from rbm_client import frames, messages

# A NumPy array or anything like one, a SciPy sparse matrix, or a frame.
Table = Any

# Such columns give no units.
UNUSED_TYPES = messages.Column.TYPE_ID, messages.Column.TYPE_IGNORED

_CHUNK_CELLS = 1 << 20
_TEXT_COST = 16
# A chunk then has no more cells than a coded matrix may have texts.
_CODED_COST = 4
_MOST_TEXTS = 1 << 18
# For fewer, looking at each column takes longer than spelling each cell.
_FEWEST_CODED_ROWS = 256


def is_pandas(table: Table) -> bool:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def rows_per_chunk(width: int) -> int:
    """A power of two, so that chunks end where the server's blocks do."""
    return 1 << (min(max(_CHUNK_CELLS // max(width, 1), 1), 16384).bit_length() - 1)


def _fits_floats(numbers: NDArray[Any]) -> bool:
    """Ids and timestamps have more digits than a float32."""
    if numbers.dtype.itemsize <= 2 or numbers.dtype == np.float32:
        return True
    large = numbers[(numbers > 2**24) | (numbers < -(2**24))]
    return not (np.abs(large.astype(np.float64)) <= 2**64).any()


def _as_bits(cells: NDArray[Any]) -> bytes | None:
    """None unless all are 0 or 1. Most other tables show that in their first row."""
    for part in (cells[:1], cells) if len(cells) > 1 else (cells,):
        ones = part if part.dtype == bool else part == 1
        if part.dtype != bool and np.count_nonzero(ones) != np.count_nonzero(part != 0):
            return None
    return np.packbits(ones, axis=1, bitorder="little").tobytes()


def spell(cell: object) -> str:
    # Most cells are of these types, and the checks below cost more than their spelling.
    if type(cell) is str or type(cell) is int:
        return str(cell)
    if type(cell) is float and cell == cell:
        return str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, dict | list | tuple | np.ndarray):
        raise ValueError(
            f"a cell holds a whole {type(cell).__name__}; give each of its values a column, as "
            "numpy.stack does"
        )
    if cell is None or (type(cell).__name__ in ("NAType", "NaTType")) or cell != cell:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def spell_all(cells: NDArray[Any]) -> NDArray[Any]:
    return np.array([spell(cell) for cell in cells.ravel()], object).reshape(cells.shape)


def as_labels(labels: Table) -> Table:
    """One column of text, so that each keeps its spelling."""
    if labels is None:
        return None
    cells = np.asarray(labels, object)
    return spell_all(cells.reshape(-1, 1) if cells.ndim == 1 else cells)


def from_labels(cells: NDArray[Any], labels: Sequence[str]) -> NDArray[Any]:
    """As integers, floats or booleans if all of the model's `labels` are spelled as those are."""
    kinds: list[Any] = [int, float, {"True": True, "False": False}.__getitem__]
    for kind in kinds:
        with contextlib.suppress(ValueError, KeyError):
            values = {label: kind(label) for label in labels}
            if all(spell(value) == label for label, value in values.items()):
                return np.array([values[cell] for cell in cells])
    return cells


def _factorized(column: Any) -> tuple[NDArray[Any], list[str]]:
    """For a Series of pandas or narwhals: each cell's place among its texts, or -1 for a hole."""
    if not hasattr(column, "iloc"):
        if frames.holds_text(column):
            return frames.factorized(column)
        cells = column.to_list()
    elif column.dtype != object or sys.modules["pandas"].api.types.infer_dtype(column) == "string":
        places, values = column.factorize()
        return places, [spell(value) for value in values.tolist()]
    else:
        # Such objects may be equal and yet spelled differently, as 1 and True are.
        cells = column.tolist()
    texts: dict[str, int] = {}
    return np.array([texts.setdefault(spell(cell), len(texts)) for cell in cells]), list(texts)


def _as_floats(column: Any) -> NDArray[Any] | None:
    """None if the Series needs text. So do booleans, to be spelled as they came."""
    if hasattr(column, "iloc"):
        if column.dtype.kind not in "iuf":
            return None
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    elif column.dtype.is_integer() or column.dtype.is_float():
        numbers = column.to_numpy().astype(np.float64)
    else:
        return None
    return numbers if _fits_floats(numbers) else None


class Rows:
    """A table, ready to be sent in chunks.

    With `spelled`, a table that has any text is sent as text alone, which a reply can repeat.
    """

    def __init__(
        self, table: Table, unseen_as_missing: bool = False, spelled: bool = False
    ) -> None:
        self.names: list[str] = []
        self.image: tuple[int, ...] = ()
        self._unseen_as_missing = unseen_as_missing
        self.sparse: bool = scipy.sparse.issparse(table)
        # Unset for a frame of pandas too.
        self.frame = None if is_pandas(table) else frames.wrap(table)
        if self.frame is None and np.ndim(table) == 0:
            hint = "; read a file first, as with pandas.read_csv" * isinstance(
                table, str | os.PathLike
            )
            raise ValueError(
                f"rows must be an array or a frame, not a {type(table).__name__}{hint}"
            )
        # One dimension is one row, as a Series is of its frame.
        self.is_one_row = self.frame is None and np.ndim(table) == 1
        if self.is_one_row and hasattr(table, "iloc"):
            table = table.to_frame().T
        # These are the cells, unless the frame is sent column by column.
        self.cells: Any = None
        self._coded: Any = None
        if self.sparse:
            self.cells = scipy.sparse.csr_array(
                table.reshape(1, -1) if table.ndim == 1 else table, copy=True
            )
            self.cells.sum_duplicates()
        elif is_pandas(table) or self.frame is not None:
            self._take_frame(table if self.frame is None else self.frame, spelled)
        else:
            self._take_array(table)
        held: Any = self._coded if self.cells is None else self.cells
        self.count: int = held.shape[0]
        self.width: int = held.shape[1]
        kind = "O" if self.cells is None else self.cells.dtype.kind
        if self.width == 0 or kind not in "biufMOUST":
            raise ValueError(
                "rows must be a table of real numbers, dates or text, "
                f"not {self.count} by {self.width} of {getattr(self.cells, 'dtype', 'objects')}"
            )
        self.text = not self.sparse and (kind not in "biuf" or not _fits_floats(self.cells))

    def _take_frame(self, frame: Any, spelled: bool) -> None:
        self.names = [str(name) for name in frame.columns]
        numbers = None
        if self.frame is None and all(dtype.kind in "biuf" for dtype in frame.dtypes):
            numbers = frame.to_numpy(np.float64, na_value=np.nan)
        elif self.frame is not None and self.names and frames.is_numeric(frame):
            numbers = frames.to_floats(frame)
        if numbers is not None and _fits_floats(numbers):
            self.cells = numbers
        elif not spelled and len(frame) >= _FEWEST_CODED_ROWS:
            self._coded = frame
        elif self.frame is not None:
            self.cells = frames.to_objects(frame)
        else:
            self.cells = (frame if numbers is None else frame.astype(object)).to_numpy(object)

    def _take_array(self, table: Table) -> None:
        cells = np.atleast_2d(table)
        if np.ma.isMaskedArray(table):
            cells = np.where(np.ma.getmaskarray(table), np.nan, np.ma.getdata(cells))
        self.image = cells.shape[1:] if cells.ndim in (3, 4) else ()
        self.cells = cells.reshape(len(cells), np.prod(cells.shape[1:], dtype=int))

    def column(self, place: int) -> Any:
        """As a Series of its own library, or an array."""
        if self.cells is not None:
            return self.cells[:, place]
        return self._coded.iloc[:, place] if self.frame is None else self._coded[:, place]

    def rows_per_chunk(self, reply_width: int = 0) -> int:
        if self.sparse:
            width = 2 * int(np.diff(self.cells.indptr).max(initial=0))
        else:
            width = self.width * (
                _CODED_COST if self.cells is None else _TEXT_COST if self.text else 1
            )
        return rows_per_chunk(max(width, reply_width))

    def chunks(self, reply_width: int = 0) -> Iterator[tuple[int, messages.Matrix]]:
        """Each with the number of its first row."""
        step = self.rows_per_chunk(reply_width)
        for first in range(0, self.count, step):
            yield first, self.message(slice(first, first + step))

    def message(self, which: Any = slice(None)) -> messages.Matrix:
        """In the smallest encoding that keeps every value."""
        matrix = messages.Matrix(
            columns=self.width, column_names=self.names, unseen_as_missing=self._unseen_as_missing
        )
        if self.cells is None:
            self._code(
                self._coded.iloc[which] if self.frame is None else self._coded[which], matrix
            )
            return matrix
        cells = self.cells[which]
        matrix.rows = cells.shape[0]
        if self.sparse:
            matrix.sparse.row_offsets.extend(cells.indptr.tolist())
            matrix.sparse.column_indices.extend(cells.indices.tolist())
            if (cells.data != 1).any():
                matrix.sparse.values.extend(cells.data.astype(np.float32).tolist())
        elif self.text:
            matrix.cells.extend(map(spell, cells.ravel()))
        elif (bits := _as_bits(cells)) is not None:
            matrix.encoding, matrix.data = messages.ENCODING_BITS, bits
        elif cells.dtype == np.uint8:
            matrix.encoding, matrix.data = messages.ENCODING_UINT8, cells.tobytes()
        else:
            matrix.encoding, matrix.data = (
                messages.ENCODING_FLOAT32,
                np.asarray(cells, "<f4").tobytes(),
            )
        return matrix

    def _code(self, frame: Any, matrix: messages.Matrix) -> None:
        """Numbers stay numbers, and each distinct text is spelled once."""
        numbers = np.zeros((self.width, len(frame)), "<f4")
        codes = np.zeros(numbers.shape, "<u4")
        texts: list[str] = []
        columns = (
            (each for _, each in frame.items()) if self.frame is None else frame.iter_columns()
        )
        for c, column in enumerate(columns):
            if (floats := _as_floats(column)) is not None:
                numbers[c] = floats
                continue
            places, own = _factorized(column)
            numbers[c] = np.nan
            codes[c] = np.where(places < 0, 0, places + len(texts) + 1)
            texts += own
        matrix.rows = len(frame)
        if len(texts) > _MOST_TEXTS:
            spelled = np.array(["", *texts], object)[codes]
            matrix.cells.extend(np.where(np.isnan(numbers), spelled, numbers.astype(str)).T.ravel())
            return
        matrix.encoding = messages.ENCODING_CODED
        matrix.data, matrix.codes = numbers.T.tobytes(), codes.T.tobytes()
        matrix.cells.extend(texts)


def to_array(matrix: messages.Matrix, copy: bool = True) -> NDArray[Any]:
    """Of a reply. Text comes as objects. Without `copy`, the result may be read-only."""
    shape = matrix.rows, matrix.columns
    if matrix.encoding == messages.ENCODING_TEXT:
        return np.array(list(matrix.cells), object).reshape(shape)
    if matrix.encoding == messages.ENCODING_BITS:
        packed = np.frombuffer(matrix.data, np.uint8).reshape(matrix.rows, -1)
        return np.unpackbits(packed, axis=1, count=matrix.columns, bitorder="little").astype(
            np.float32
        )
    dtype = {messages.ENCODING_FLOAT16: "<f2", messages.ENCODING_UINT8: "u1"}.get(
        matrix.encoding, "<f4"
    )
    cells = np.frombuffer(matrix.data, dtype).reshape(shape)
    return cells.copy() if copy else cells


def join(parts: Sequence[NDArray[Any]], width: int, dtype: Any = np.float32) -> NDArray[Any]:
    """The replies to a table's chunks, of which an empty one has none."""
    return np.concatenate(parts) if parts else np.empty((0, width), dtype)


def has_real_names(columns: Sequence[messages.Column]) -> bool:
    """pandas calls the columns of a plain matrix 0, 1, 2 and so on."""
    return bool(columns[0].name) and any(
        column.name not in ("", str(c)) for c, column in enumerate(columns)
    )


def used_columns(detail: messages.VersionDetail) -> list[messages.Column]:
    """Those that give units."""
    listed = [column for column in detail.columns.list if column.type not in UNUSED_TYPES]
    return (
        listed or [messages.Column(type=messages.Column.TYPE_BINARY)] * detail.version.visible_units
    )
