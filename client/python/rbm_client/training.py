"""TrainingService."""

import contextlib
import difflib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

import grpc
import numpy as np
from typing_extensions import Unpack

from rbm_client import messages as m
from rbm_client import notices
from rbm_client.choices import enum_label
from rbm_client.connection import RbmError
from rbm_client.descriptions import Listing
from rbm_client.models import Models, fresh_id
from rbm_client.results import frame_types_of
from rbm_client.tables import Rows, Table, as_labels, is_pandas

Mode = Literal["from_scratch", "continue", "online"]
ColumnType = Literal["numeric", "categorical", "date", "binary", "gaussian", "id", "ignored"]

# What scikit-learn and the command line call these options.
_OTHER_NAMES = {
    "n_components": "hidden_units",
    "n_iter": "epochs",
    "random_state": "seed",
    "hidden": "hidden_units",
    "missing": "missing_markers",
    "type": "column_types",
}


class Options(TypedDict, total=False):
    """Those of `rbm train`. Whatever is unset or None follows from the data."""

    # These two are names from the enums ModelKind and HiddenType, in lower case.
    kind: str | None
    hidden_type: str | None
    # Several are the layers' sizes, lowest first.
    hidden_units: int | Sequence[int] | Literal["auto"] | None
    # For the kind conv.
    filter: int | None
    pool: int | None
    label_column: str | int | None
    epochs: int | None
    effort: float | None
    valid_fraction: float | None
    batch_size: int | None
    learning_rate: float | None
    sampler: Literal["cd", "pcd", "pt", "ptt"] | None
    gibbs_steps: int | None
    chains: int | None
    temperatures: int | None
    optimizer: Literal["rmsprop", "sgd"] | None
    momentum: float | None
    weight_decay: float | None
    l1: float | None
    sparsity_target: float | None
    seed: int | None
    scale: float | None
    # From a column's name, its number from 1 or "*".
    column_types: Mapping[Any, ColumnType] | None
    absent_is_missing: bool | None
    missing_markers: Sequence[str] | None
    not_missing: Sequence[str] | None
    day_first: bool | None
    # train() takes them from a frame.
    frame_types: Sequence[str] | None


def _image_shape(sides: tuple[int, ...]) -> m.ImageShape:
    """Of three sides, the first counts the channels if it is the shortest, and else the last."""
    first = len(sides) == 3 and sides[0] < min(sides[1:])
    names = ("channels", "height", "width") if first else ("height", "width", "channels")
    shape: dict[str, Any] = dict(zip(names, sides, strict=False))
    return m.ImageShape(**shape, channels_first=first or None)


def _check_name(option: str) -> None:
    if option not in m.TrainingOptions.DESCRIPTOR.fields_by_name:
        near = difflib.get_close_matches(option, [*Options.__annotations__, *_OTHER_NAMES], 1)
        hint = f"; did you mean {_OTHER_NAMES.get(near[0], near[0])}?" if near else ""
        raise ValueError(f"training has no option {option}{hint}")


def _to_message(options: Options) -> m.TrainingOptions:
    fields: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for key in fields:
        _check_name(key)
    if not hasattr(fields.get("column_types", {}), "items"):
        raise TypeError("column_types is a dict from columns to their types")
    for key in ("missing_markers", "not_missing"):
        if isinstance(fields.get(key), str):
            raise TypeError(f"{key} is a list of strings")
    if "label_column" in fields:
        fields["label_column"] = str(fields["label_column"])
    for key in fields.keys() & {"kind", "hidden_type", "sampler", "optimizer"}:
        fields[key] = enum_label(key, fields[key], m.TrainingOptions, key)
    if str(fields.get("hidden_units")) == "auto":
        fields |= {"hidden_units": None, "auto_hidden": True}
    if np.ndim(fields.get("hidden_units", 0)) == 1:
        fields["hidden_layers"] = fields.pop("hidden_units")
    fields["column_types"] = [
        m.ColumnChoice(
            column=str(column), type=enum_label("column_types", kind, m.ColumnChoice, "type")
        )
        for column, kind in fields.get("column_types", {}).items()
    ]
    message = m.TrainingOptions()
    for key, value in fields.items():
        # One at a time, since protobuf's errors do not name the field.
        try:
            message.MergeFrom(m.TrainingOptions(**{key: value}))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{key} cannot be {value!r}: {error}") from None
    return message


def _for_frame(options: Options, frame: Table) -> Options:
    """With the frame's types, and with its columns picked by their labels."""
    labels = list(frame.columns) if is_pandas(frame) else []

    def label_of(column: Any) -> Any:
        # Among the labels 0, 1 and 2, the text "1" is no label, and so counts from 1.
        counts = isinstance(column, str) and column.isdigit() and column not in labels
        return labels[int(column) - 1] if counts and 0 < int(column) <= len(labels) else column

    types = {label_of(column): kind for column, kind in (options.get("column_types") or {}).items()}
    return {
        "frame_types": frame_types_of(frame),
        **options,
        "column_types": types,
        "label_column": label_of(options.get("label_column")),
    }


def _fresh_dataset_name() -> str:
    return f"data-{fresh_id()}"


class Training(Models):
    def train(
        self,
        name: str,
        rows: Table,
        *,
        valid: Table = None,
        labels: Table = None,
        valid_labels: Table = None,
        mode: Mode = "from_scratch",
        ratings: bool = False,
        **options: Unpack[Options],
    ) -> m.Job:
        """Uploads, trains, waits, and deletes the upload. The job's `version` is the new one.

        With `ratings`, each row has a person, an item and perhaps a rating. A sparse matrix has a
        row for each person instead.
        """
        if ratings:
            options["kind"] = "ratings"
        _to_message(options)  # A mistake shows before a long upload.
        if isinstance(labels, str):
            raise ValueError(
                f"labels holds a label for each row; to name a column, pass label_column={labels!r}"
            )
        options = _for_frame(options, rows)
        tables = [rows, valid, as_labels(labels), as_labels(valid_labels)]
        # Named beforehand, since an interrupt may come before the server's answer does.
        datasets = ["" if table is None else _fresh_dataset_name() for table in tables]
        begun: list[str] = []
        try:
            for table, dataset in zip(tables, datasets, strict=True):
                if dataset:
                    begun.append(dataset)
                    self._upload(table, dataset, made_up=True, temporary=True)
            job = self.start_job(
                name,
                datasets[0],
                valid_dataset=datasets[1],
                labels_dataset=datasets[2],
                valid_labels_dataset=datasets[3],
                mode=mode,
                delete_datasets=True,
                **options,
            )
        except BaseException:
            for dataset in begun:
                with contextlib.suppress(RbmError):
                    self.delete_dataset(dataset)
            raise
        return self.wait_for_job(job.id)

    def train_batch(
        self, name: str, rows: Table, *, request_id: str | None = None, **options: Unpack[Options]
    ) -> int:
        """One online update, from rows that fit in one message. Returns the new version.

        For more rows, use train(mode="online").
        """
        request = m.TrainBatchRequest(
            name=name,
            rows=Rows(rows).message(),
            request_id=request_id or fresh_id(),
            options=_to_message(options),
        )
        return self._call("TrainBatch", request, m.TrainBatchResponse).version

    def upload_dataset(self, rows: Table, name: str | None = None) -> m.Dataset:
        return self._upload(rows, name or _fresh_dataset_name(), made_up=not name, temporary=False)

    def _upload(self, rows: Table, name: str, *, made_up: bool, temporary: bool) -> m.Dataset:
        table, attempts = Rows(rows), itertools.count()
        if table.count == 0:
            raise ValueError("a dataset needs at least one row")
        if table.is_one_row:
            raise ValueError("a dataset has two dimensions; reshape it to one row or one column")
        traits = m.TableTraits(image=_image_shape(table.image))

        def requests() -> Iterator[m.UploadDatasetRequest]:
            with self._bar("uploading", table.count) as bar:
                for _, chunk in table.chunks():
                    yield m.UploadDatasetRequest(
                        name=name, rows=chunk, traits=traits, more=True, temporary=temporary
                    )
                    bar.update(chunk.rows)
            yield m.UploadDatasetRequest()

        def attempt() -> m.Dataset:
            # The name is ours alone, so an attempt that seemed lost may have made it.
            if next(attempts) > 0 and made_up:
                for dataset in self.list_datasets():
                    if dataset.name == name:
                        return dataset
            (reply,) = self._stream("UploadDataset", requests(), m.UploadDatasetResponse)
            return reply.dataset

        return self._retry(attempt)

    def list_datasets(self) -> list[m.Dataset]:
        return Listing(
            self._pages("ListDatasets", m.ListDatasetsRequest(), m.ListDatasetsResponse, "datasets")
        )

    def delete_dataset(self, name: str) -> None:
        self._call(
            "DeleteDataset",
            m.DeleteDatasetRequest(name=name),
            m.DeleteDatasetResponse,
            repeatable=False,
        )

    def start_job(
        self,
        name: str,
        dataset: str,
        *,
        valid_dataset: str = "",
        labels_dataset: str = "",
        valid_labels_dataset: str = "",
        mode: Mode = "from_scratch",
        delete_datasets: bool = False,
        **options: Unpack[Options],
    ) -> m.Job:
        spec = m.JobSpec(
            name=name,
            dataset=dataset,
            valid_dataset=valid_dataset,
            labels_dataset=labels_dataset,
            valid_labels_dataset=valid_labels_dataset,
            options=_to_message(options),
            mode=enum_label("mode", mode, m.JobSpec, "mode"),
            delete_datasets=delete_datasets,
        )
        return self._call(
            "StartJob", m.StartJobRequest(spec=spec, request_id=fresh_id()), m.StartJobResponse
        ).job

    def get_job(self, job_id: str) -> m.Job:
        return self._call("GetJob", m.GetJobRequest(id=job_id), m.GetJobResponse).job

    def list_jobs(self, name: str = "") -> list[m.Job]:
        """Newest first."""
        return Listing(
            self._pages("ListJobs", m.ListJobsRequest(name=name), m.ListJobsResponse, "jobs")
        )

    def watch_job(self, job_id: str) -> Iterator[m.Job]:
        """The job as it stands, and whenever it changes, until it has ended. Outlasts restarts."""

        def connect() -> Iterator[m.WatchJobResponse]:
            replies = self._stream(
                "WatchJob", iter([m.WatchJobRequest(id=job_id)]), m.WatchJobResponse
            )
            return itertools.chain([next(replies)], replies)

        while True:
            replies = self._retry(connect)
            try:
                yield from (reply.job for reply in replies)
                return
            except RbmError as error:
                if error.code != "UNAVAILABLE":
                    raise

    def wait_for_job(self, job_id: str) -> m.Job:
        """Returns the job once it has succeeded, and raises if it fails or is cancelled.

        Its diagnoses, and the columns that it left out unasked, become warnings.
        """
        with self._bar("training", 100, "%") as bar:
            for job in self.watch_job(job_id):
                bar.update(round(100 * job.progress) - bar.n)
        if job.state == m.Job.STATE_CANCELLED:
            raise RbmError("CANCELLED", f"{job_id} was cancelled, and added no version")
        if job.state == m.Job.STATE_FAILED:
            codes = {code.value[0]: code.name for code in grpc.StatusCode}
            raise RbmError(codes[job.error_code], job.error_message)
        if job.spec.mode in (m.JobSpec.MODE_UNSPECIFIED, m.JobSpec.MODE_FROM_SCRATCH):
            # The job has succeeded, even if its version has been deleted since.
            with contextlib.suppress(RbmError):
                columns = self.get_model(f"{job.spec.name}@{job.version}").columns
                notices.warn_of_ignored(columns, job.spec.options)
        for diagnosis in notices.diagnoses_of(job.training):
            notices.warn(diagnosis, notices.DiagnosisWarning)
        return job

    def cancel_job(self, job_id: str) -> m.Job:
        return self._call("CancelJob", m.CancelJobRequest(id=job_id), m.CancelJobResponse).job
