"""The result of Client.anomalies()."""

import heapq
from collections.abc import Iterable
from typing import Any

from rbm_client import messages as m
from rbm_client.display import Summary, counted, show_as
from rbm_client.tables import Rows, Table, is_pandas, spell

_SHOWN = 10


def _name(cause: m.Anomaly.Cause) -> str:
    """Columns without names are x0, x1 and so on, as in scikit-learn."""
    return cause.name or f"x{cause.column}"


def _cell(rows: Rows, row: int, column: int) -> str:
    if rows.cells is not None:
        cell = rows.cells[row, column]
    else:
        cells = rows.column(column)
        cell = getattr(cells, "iloc", cells)[row]
    return f"{cell:.6g}" if isinstance(cell, float) and not cell.is_integer() else spell(cell)


class Anomalies(list[m.Anomaly]):
    """A list with an Anomaly for each row, in the rows' order.

    It shows as a table of the strangest rows. That table and to_frame() describe the rows as they
    were scored, even if the list is then sorted or changed.
    """

    def __init__(self, found: Iterable[m.Anomaly], table: Table, rows: Rows) -> None:
        super().__init__(found)
        self._scored = tuple(self)
        self._index = table.index if is_pandas(table) else range(len(self))
        # Spelled now, so that the result does not hold on to the table.
        self._strangest = [
            self._describe(row, rows)
            for row in heapq.nlargest(_SHOWN, range(len(self)), key=lambda r: self[r].score)
        ]

    def _describe(self, row: int, rows: Rows) -> list[str]:
        anomaly = self[row]
        causes = ", ".join(
            f"{_name(cause)} = {_cell(rows, row, cause.column)} ({cause.nats:.1f})"
            for cause in anomaly.causes
        )
        return [str(self._index[row]), f"{anomaly.percentile:.1f}", f"{anomaly.score:.1f}", causes]

    def _summarize(self) -> Summary:
        count = counted(len(self._scored), "row")
        return Summary(
            f"The {_SHOWN} strangest of {count}" if len(self._scored) > _SHOWN else count,
            self._strangest,
            ["row", "percentile", "score", "causes (nats)"],
        )

    def to_frame(self) -> Table:
        """A pandas frame of score, percentile, cause1, nats1 and so on, with the rows' index."""
        import pandas

        columns: dict[str, list[Any]] = {
            "score": [each.score for each in self._scored],
            "percentile": [each.percentile for each in self._scored],
        }
        for k in range(max((len(each.causes) for each in self._scored), default=0)):
            causes = [each.causes[k] if k < len(each.causes) else None for each in self._scored]
            columns[f"cause{k + 1}"] = [each and _name(each) for each in causes]
            columns[f"nats{k + 1}"] = [each and each.nats for each in causes]
        return pandas.DataFrame(columns, self._index)


def _summarize_one(anomaly: m.Anomaly) -> Summary:
    causes = "".join(f", {_name(cause)}: {cause.nats:.1f} nats" for cause in anomaly.causes)
    return Summary(
        f"Anomaly(percentile {anomaly.percentile:.1f}, score {anomaly.score:.1f}{causes})", []
    )


show_as(Anomalies, Anomalies._summarize)
show_as(m.Anomaly, _summarize_one)
