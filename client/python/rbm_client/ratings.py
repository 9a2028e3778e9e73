"""Long tables of ratings, with a row for each person and item."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from rbm_client import frames, notices
from rbm_client import messages as m
from rbm_client.tables import Rows, Table, is_pandas, spell

# A model of so few items that was trained on a long table is likelier to get another.
_USUAL_WIDTH = 4
_ROWS_IN_REQUEST = 1 << 16


def is_long(rows: Rows, detail: m.VersionDetail) -> bool:
    """As the server decides it."""
    items = detail.columns.list
    if detail.version.kind != m.MODEL_KIND_RATINGS or rows.sparse:
        return False
    if rows.width != len(items):
        return True
    named = rows.names and rows.names != [str(c) for c in range(rows.width)]
    wide = {item.name for item in items} <= set(rows.names) if named else rows.width > _USUAL_WIDTH
    return bool(detail.columns.rating_columns) and not wide


def places_of(rows: Rows, trained_names: Sequence[str]) -> tuple[int, int]:
    """Those of the people and the items: by their names in training, or else the first two."""
    names, wanted = (
        [name.lower() for name in rows.names],
        [name.lower() for name in trained_names[:2]],
    )
    if wanted and all(name and name in names for name in wanted):
        return names.index(wanted[0]), names.index(wanted[1])
    return 0, 1


def by_person(rows: Rows, place: int, most_people: int) -> Iterator[NDArray[np.intp]]:
    """The rows of each request: whole people, in the order in which they first come."""
    known: dict[str, int] = {}
    people = np.array(
        [known.setdefault(spell(each), len(known)) for each in _list(rows.column(place))], int
    )
    order = np.argsort(people, kind="stable")
    ends = np.cumsum(np.bincount(people))
    person = first = 0
    while person < len(ends):
        fitting = int(np.searchsorted(ends, first + _ROWS_IN_REQUEST, "right"))
        person = min(max(fitting, person + 1), person + most_people)
        yield order[first : (first := int(ends[person - 1]))]


def _list(column: Any) -> list[Any]:
    return column.to_list() if hasattr(column, "to_list") else column.tolist()  # type: ignore[no-any-return]


def history_message(history: Iterable[Any]) -> m.Matrix:
    """One person's items, or their ratings by item."""
    ratings = history if isinstance(history, Mapping) else dict.fromkeys(history)
    cells = ["1"] * (3 * len(ratings))
    cells[1::3], cells[2::3] = map(spell, ratings), map(spell, ratings.values())
    return m.Matrix(rows=len(ratings) or 1, columns=3, cells=cells or ["1", "", ""])


def warn_of_unknown(count: int) -> None:
    if count:
        notices.warn(f"{count} of the rows have an item that the model does not know")


def as_ids(texts: Sequence[str], own: Iterable[Any]) -> list[Any]:
    """As numbers if the caller's `own` ids are, and nothing is lost by that."""
    if not any(isinstance(each, str | bytes) for each in own):
        with contextlib.suppress(ValueError):
            numbers = [int(text) for text in texts]
            if list(map(str, numbers)) == list(texts):
                return numbers
    return list(texts)


def to_recommendations(
    rankings: Sequence[m.Ranking], table: Table, rows: Rows, places: tuple[int, int] | None
) -> Table:
    """In the caller's kind of frame, or as an array of objects. `places` is unset for wide rows."""
    sizes = [len(ranking.items) for ranking in rankings]
    people = [ranking.person for ranking in rankings for _ in ranking.items]
    items = [item for ranking in rankings for item in ranking.items]
    names: list[Any] = ["person", "item", "rank", "score"]
    if places is None:
        # A row's place counts from 0 here.
        columns = [[int(person) - 1 for person in people], as_ids(items, [])]
    else:
        own = [_list(rows.column(place)[:100]) for place in places]
        columns = [as_ids(people, own[0]), as_ids(items, own[1])]
        if rows.names:
            labels = list(table.columns) if is_pandas(table) else rows.names
            names[:2] = (labels[place] for place in places)
    columns.append([rank for size in sizes for rank in range(1, size + 1)])
    columns.append([score for ranking in rankings for score in ranking.scores])
    if is_pandas(table):
        import pandas

        return pandas.DataFrame(dict(zip(names, columns, strict=True)))
    if rows.frame is None:
        return np.array(columns, object).T
    backend = nw.get_native_namespace(rows.frame)
    built = [
        nw.new_series(name, values, backend=backend)
        for name, values in zip(names, columns, strict=True)
    ]
    return frames.assemble(built, rows.frame)
