"""InferenceService."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rbm_client import messages as m
from rbm_client import ratings, results, tables
from rbm_client.anomalies import Anomalies
from rbm_client.choices import enum_label, one_of
from rbm_client.connection import Reply
from rbm_client.evaluation import Evaluation
from rbm_client.models import Models
from rbm_client.report import Report, make_report
from rbm_client.tables import Rows, Table

Dtype = Literal["float32", "float16", "uint8"]

# So many rows fit a reply whatever the model is, and need no look at it first.
_FEW_ROWS = 8
# A cell of text takes the room of several floats.
_TEXT_WIDTH = 16


def _seed(seed: int | None) -> int:
    return secrets.randbits(53) if seed is None else seed


def _encoding(dtype: Dtype) -> str:
    return f"ENCODING_{one_of('dtype', dtype, get_args(Dtype))}"


class Inference(Models):
    """Each method uses one version throughout. NaN, None and "" are missing cells."""

    def _pin(self, model: str) -> tuple[str, m.VersionDetail]:
        detail = self.get_model(model)
        return f"{model.partition('@')[0]}@{detail.version.number}", detail

    def _each_chunk(
        self,
        method: str,
        request: Any,
        reply: type[Reply],
        rows: Rows,
        width: int,
    ) -> Iterator[Reply]:
        with self._bar(method.lower(), rows.count) as bar:
            for request.first_row, chunk in rows.chunks(width):
                request.rows.CopyFrom(chunk)
                yield self._call(method, request, reply)
                bar.update(chunk.rows)

    def _each_group(
        self, method: str, request: Any, reply: Any, rows: Rows, detail: m.VersionDetail, width: int
    ) -> Iterator[tuple[Any, NDArray[np.intp]]]:
        """For a long table of ratings: each reply, and the rows that it is about."""
        person, _ = ratings.places_of(rows, detail.columns.rating_columns)
        unknown = 0
        for group in ratings.by_person(rows, person, tables.rows_per_chunk(width)):
            request.rows.CopyFrom(rows.message(group))
            answer = self._call(method, request, reply)
            unknown += answer.unknown_items
            yield answer, group
        ratings.warn_of_unknown(unknown)

    def features(
        self,
        model: str,
        rows: Table,
        *,
        layer: int = 0,
        sampled: bool = False,
        seed: int | None = None,
        dtype: Dtype = "float32",
        unseen_as_missing: bool = False,
    ) -> NDArray[Any]:
        """p(h|v), or states drawn from it. A uint8 is round(255 p).

        `layer` counts from 1, and is the top one by default. A long table of ratings gives a row
        for each person, in the order in which they first come.
        """
        table = Rows(rows, unseen_as_missing)
        fields: dict[str, Any] = {
            "encoding": _encoding(dtype),
            "layer": layer,
            "sampled": sampled,
            "seed": _seed(seed),
        }
        if 0 < table.count <= _FEW_ROWS:
            request = m.ComputeFeaturesRequest(model=model, rows=table.message(), **fields)
            few = self._call("ComputeFeatures", request, m.ComputeFeaturesResponse)
            ratings.warn_of_unknown(few.unknown_items)
            return tables.to_array(few.features)

        def attempt() -> NDArray[Any]:
            pinned, detail = self._pin(model)
            width = dict(enumerate(detail.version.hidden_layers, 1)).get(
                layer, detail.version.hidden_units
            )
            if ratings.is_long(table, detail):
                request = m.ComputeFeaturesRequest(model=pinned, **fields)
                groups = self._each_group(
                    "ComputeFeatures", request, m.ComputeFeaturesResponse, table, detail, width
                )
                return tables.join([tables.to_array(each.features) for each, _ in groups], width)
            chunks = table.chunks(width)
            requests = (
                m.StreamFeaturesRequest(model=pinned, rows=chunk, **fields) for _, chunk in chunks
            )
            result, done = np.empty((table.count, width), dtype), 0
            if table.count == 0:
                return result
            with self._bar("features", table.count) as bar:
                for reply in self._stream("StreamFeatures", requests, m.StreamFeaturesResponse):
                    result[done : (done := done + reply.features.rows)] = tables.to_array(
                        reply.features, copy=False
                    )
                    bar.update(reply.features.rows)
            return result

        return self._retry(attempt)

    def stream_features(
        self, model: str, batches: Iterable[Table], *, layer: int = 0, dtype: Dtype = "float32"
    ) -> Iterator[NDArray[Any]]:
        """The features of batch after batch, each of which must fit a message. Not retried."""
        requests = (
            m.StreamFeaturesRequest(
                model=model,
                rows=Rows(batch).message(),
                layer=layer,
                encoding=_encoding(dtype),
            )
            for batch in batches
        )
        for reply in self._stream("StreamFeatures", requests, m.StreamFeaturesResponse):
            yield tables.to_array(reply.features)

    def _visible(
        self, method: str, request: Any, reply: Any, rows: Rows, field: str, like: Table
    ) -> Table:
        request.model, detail = self._pin(request.model)
        columns = tables.used_columns(detail)
        request.encoding = results.encoding_for(columns, request.expectations)
        width = len(columns) * (_TEXT_WIDTH if request.encoding == m.ENCODING_TEXT else 1)
        dtype = object if request.encoding == m.ENCODING_TEXT else np.float32
        cells: NDArray[Any] = np.empty((rows.count, len(columns)), dtype)
        step = rows.rows_per_chunk(width)

        def fill(first: int) -> int:
            own = type(request)(first_row=first)
            own.MergeFrom(request)
            getattr(own, field).CopyFrom(rows.message(slice(first, first + step)))
            part = self._call(method, own, reply).rows
            cells[first : first + step] = tables.to_array(part, copy=False)
            return int(part.rows)

        if 0 < rows.count <= step:
            fill(0)
        else:
            # One chunk is packed or unpacked while the server works on another.
            with self._bar(method.lower(), rows.count) as bar, ThreadPoolExecutor(2) as pool:
                for count in pool.map(fill, range(0, rows.count, step)):
                    bar.update(count)
        return results.to_table(
            cells,
            columns,
            rows.frame if like is not None and rows.frame is not None else like,
            request.expectations,
        )

    def reconstruct(
        self,
        model: str,
        rows: Table,
        *,
        expectations: bool = False,
        unseen_as_missing: bool = False,
    ) -> Table:
        """p(v|h) at h = p(h|v), in the data's own terms: a frame for a frame.

        Each cell is the nearest that its column could hold, or with `expectations` its mean.
        """
        return self._visible(
            "Reconstruct",
            m.ReconstructRequest(model=model, expectations=expectations),
            m.ReconstructResponse,
            Rows(rows, unseen_as_missing),
            "rows",
            rows,
        )

    def decode(
        self, model: str, hidden: Table, *, layer: int = 0, expectations: bool = False
    ) -> Table:
        """p(v|h): a frame if the model's columns have names."""
        return self._visible(
            "Decode",
            m.DecodeRequest(model=model, layer=layer, expectations=expectations),
            m.DecodeResponse,
            Rows(hidden),
            "hidden",
            None,
        )

    def sample(
        self,
        model: str,
        count: int | None = None,
        *,
        steps: int | None = None,
        start: Table = None,
        probabilities: bool = False,
        temperatures: int = 0,
        temperature: float | None = None,
        seed: int | None = None,
    ) -> Table:
        """The states of independent Gibbs chains: a frame if the model's columns have names.

        With `start` there is one chain for each of its rows, or with `count` the rows repeat.
        """
        rows = None if start is None else Rows(start)
        total = rows.count if rows and count is None else count or 0
        if total < 1 or (rows and rows.count == 0):
            raise ValueError('say how many samples to draw, as in sample("my-model", 100)')
        pinned, detail = self._pin(model)
        columns = tables.used_columns(detail)
        request = m.SampleRequest(
            model=pinned,
            steps=steps,
            seed=_seed(seed),
            probabilities=probabilities,
            temperatures=temperatures,
            temperature=temperature,
            encoding=results.encoding_for(columns, probabilities),
        )
        step = tables.rows_per_chunk(
            len(columns) * (_TEXT_WIDTH if request.encoding == m.ENCODING_TEXT else 1)
        )
        parts = []
        with self._bar("sampling", total) as bar:
            for first in range(0, total, step):
                request.first_row, request.count = first, min(step, total - first)
                if rows:
                    request.start.CopyFrom(
                        rows.message(np.arange(first, first + request.count) % rows.count)
                    )
                parts.append(tables.to_array(self._call("Sample", request, m.SampleResponse).rows))
                bar.update(request.count)
        return results.to_table(np.concatenate(parts), columns, expectations=probabilities)

    def score(
        self, model: str, rows: Table, *, normalized: bool = False, unseen_as_missing: bool = False
    ) -> NDArray[np.float64]:
        """Each row's free energy, or if `normalized` its log-probability."""
        request = m.ScoreRequest(model=self._pin(model)[0], normalized=normalized)
        table = Rows(rows, unseen_as_missing)
        replies = list(self._each_chunk("Score", request, m.ScoreResponse, table, 0))
        if not replies:
            return np.empty(0)
        if not normalized:
            return np.concatenate([np.array(reply.free_energy) for reply in replies])
        # Later rows may have corrected log Z, and the last one serves them all.
        last = replies[-1].log_partition.value
        return np.concatenate(
            [np.array(each.log_probability) + (each.log_partition.value - last) for each in replies]
        )

    def anomalies(
        self, model: str, rows: Table, *, causes: int = 3, unseen_as_missing: bool = False
    ) -> Anomalies:
        """Each row's score and percentile among the training rows, and the columns to blame."""
        request = m.ScoreRequest(model=self._pin(model)[0], anomalies=True, causes=causes)
        table = Rows(rows, unseen_as_missing)
        replies = self._each_chunk("Score", request, m.ScoreResponse, table, 0)
        return Anomalies((each for reply in replies for each in reply.anomalies), rows, table)

    def report(
        self,
        model: str,
        rows: Table = None,
        *,
        seed: int | None = None,
        unseen_as_missing: bool = False,
    ) -> Report:
        """The page of `rbm report`, which a notebook shows inline. `rows` adds an evaluation."""
        return make_report(self._arguments, self._pin(model)[0], rows, seed, unseen_as_missing)

    def evaluate(
        self,
        model: str,
        rows: Table,
        *,
        method: Literal["exact", "ais"] | None = None,
        seed: int | None = None,
        unseen_as_missing: bool = False,
    ) -> Evaluation:
        table = Rows(rows, unseen_as_missing)
        if table.count == 0:
            raise ValueError("there are no rows to evaluate")
        request = m.EvaluateRequest(
            model=self._pin(model)[0],
            method=enum_label("method", method, m.EvaluateRequest, "method") if method else None,
            seed=seed,
        )
        # Later rows may correct log Z, so it is kept out of the sums.
        unnormalized = pseudo = squared_error = 0.0
        known_cells, binarized = 0, False
        for reply in self._each_chunk("Evaluate", request, m.EvaluateResponse, table, 0):
            partition = reply.log_partition
            request.log_partition.CopyFrom(partition)
            share = request.rows.rows / table.count
            unnormalized += share * (reply.log_likelihood + partition.value)
            pseudo += share * reply.pseudo_log_likelihood
            squared_error += reply.known_cells * reply.reconstruction_error
            known_cells += reply.known_cells
            binarized |= reply.binarized
        if not reply.HasField("log_likelihood"):
            unnormalized = np.nan
        return Evaluation(
            reply.version,
            log_likelihood=unnormalized - partition.value,
            low=unnormalized - partition.high,
            high=unnormalized - partition.low,
            pseudo_log_likelihood=pseudo if reply.HasField("pseudo_log_likelihood") else np.nan,
            reconstruction_error=squared_error / max(known_cells, 1),
            method={m.METHOD_EXACT: "exact", m.METHOD_AIS: "ais"}.get(partition.method, ""),
            reliable=partition.reliable,
            binarized=binarized,
            bound=reply.bound,
        )

    def predict(
        self,
        model: str,
        rows: Table,
        *,
        probabilities: bool = False,
        unseen_as_missing: bool = False,
    ) -> NDArray[Any]:
        """Each row's most probable label, or a column for each of get_model().labels."""
        pinned, detail = self._pin(model)
        request = m.PredictRequest(
            model=pinned, probabilities=probabilities, encoding=m.ENCODING_FLOAT32
        )
        replies = self._each_chunk(
            "Predict",
            request,
            m.PredictResponse,
            Rows(rows, unseen_as_missing),
            256 + len(detail.labels),
        )
        parts = [each.probabilities if probabilities else each.labels for each in replies]
        cells = tables.join([tables.to_array(part) for part in parts], len(detail.labels) or 1)
        return cells if probabilities else tables.from_labels(cells[:, 0], detail.labels)

    def impute(
        self,
        model: str,
        rows: Table,
        *,
        expectations: bool = False,
        sampled: bool = False,
        seed: int | None = None,
        unseen_as_missing: bool = False,
        keep_unseen: bool = False,
        round_bits: bool = False,
    ) -> Table:
        """The table with its missing cells filled, each by the value nearest to its expectation.

        `expectations` gives those themselves, and `sampled` one joint draw. A category that
        training did not see is replaced with `unseen_as_missing`. With `keep_unseen` it stays, and
        says nothing about its row's holes. In a table of nothing but bits a hole gets the chance of
        a 1, or with `round_bits` the likelier bit.
        """
        table = Rows(rows, unseen_as_missing or keep_unseen, spelled=True)
        pinned, detail = self._pin(model)
        is_long = ratings.is_long(table, detail)
        columns = [] if is_long else tables.used_columns(detail)
        encoding = m.ENCODING_TEXT if table.text else results.encoding_for(columns, expectations)
        request = m.ImputeRequest(
            model=pinned,
            sampled=sampled,
            seed=_seed(seed),
            encoding=encoding,
            expectations=expectations,
        )
        width = table.width * (_TEXT_WIDTH if encoding == m.ENCODING_TEXT else 1)
        if is_long:
            filled = np.empty((table.count, table.width), object if table.text else np.float32)
            for reply, group in self._each_group(
                "Impute", request, m.ImputeResponse, table, detail, 1
            ):
                filled[group] = tables.to_array(reply.rows)
        else:
            replies = self._each_chunk("Impute", request, m.ImputeResponse, table, width)
            filled = tables.join([tables.to_array(reply.rows) for reply in replies], table.width)
        kept = detail.columns if keep_unseen and not is_long else None
        round_bits &= bool(columns) and detail.columns.scale in (0, 1)
        return results.with_holes_filled(rows, table, filled, columns, kept, round_bits)

    def recommend(self, model: str, rows: Table, n: int = 10) -> Table:
        """For each person, the best `n` items that they do not have, from a model of ratings.

        `rows` is a long table or a sparse matrix. The result has the columns person, item, rank and
        score. One person's history may also be a dict from items to ratings, or a list of items,
        and then gives a list of pairs of an item and its score.
        """
        if n < 1:
            raise ValueError("say how many items to recommend")
        if np.isscalar(rows):
            raise ValueError(
                "a model knows no person by id; pass their rows of ratings, a dict from items to "
                "ratings, or a list of items"
            )
        request = m.RecommendRequest(model=model, count=n)
        is_list = isinstance(rows, list | tuple | set) and not any(
            isinstance(each, list | tuple) for each in rows
        )
        if is_list or isinstance(rows, Mapping):
            request.rows.CopyFrom(ratings.history_message(rows))
            reply = self._call("Recommend", request, m.RecommendResponse)
            ratings.warn_of_unknown(reply.unknown_items)
            best = reply.rankings[0]
            return list(zip(ratings.as_ids(best.items, rows), best.scores, strict=True))

        table, width = Rows(rows), n * _TEXT_WIDTH
        request.model, detail = self._pin(model)
        if ratings.is_long(table, detail):
            places = ratings.places_of(table, detail.columns.rating_columns)
            groups = self._each_group(
                "Recommend", request, m.RecommendResponse, table, detail, width
            )
            replies = [reply for reply, _ in groups]
        else:
            places = None
            replies = list(
                self._each_chunk("Recommend", request, m.RecommendResponse, table, width)
            )
        rankings = [ranking for reply in replies for ranking in reply.rankings]
        return ratings.to_recommendations(rankings, rows, table, places)
