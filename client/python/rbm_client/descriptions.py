"""How models, versions, jobs and datasets show. Importing this makes their messages print so."""

import datetime
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from rbm_client import messages as m
from rbm_client.display import Summary, counted, listed, show_as
from rbm_client.notices import diagnoses_of

Item = TypeVar("Item")
Facts = list[tuple[str, str]]

_MOST_ROWS = 20


def _word(message: Any, field: str) -> str:
    """An enum's value without its prefix, such as "running" for STATE_RUNNING."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    value = values.get(getattr(message, field))
    return value.name.rpartition("_")[2].lower() if value else "unknown"


def _moment(message: Any) -> str:
    utc = datetime.UTC
    return f"{datetime.datetime.fromtimestamp(message.create_time.seconds, utc):%Y-%m-%d %H:%M} UTC"


def _units(version: m.Version) -> str:
    hidden = " + ".join(map(str, version.hidden_layers or [version.hidden_units]))
    return f"{version.visible_units} visible, {hidden} hidden"


def _facts_of_version(version: m.Version) -> Facts:
    return [
        ("kind", _word(version, "kind")),
        ("units", _units(version)),
        ("made", _moment(version)),
        ("tags", listed(version.tags)),
    ]


def _facts_of_columns(detail: m.VersionDetail) -> Facts:
    columns = detail.columns.list
    if detail.version.kind == m.MODEL_KIND_RATINGS:
        return [("items", f"{len(columns):,}")]
    if not columns:
        return [("columns", f"{detail.version.visible_units} binary")]
    types = [_word(column, "type") for column in columns]
    counts = Counter(types)
    if not columns[0].name:
        return [("columns", ", ".join(f"{count} {word}" for word, count in counts.items()))]
    return [
        (
            counted(count, f"{word} column"),
            listed([each.name for each, own in zip(columns, types, strict=True) if own == word]),
        )
        for word, count in counts.items()
    ]


def _facts_of_ratings(ratings: m.RatingsSummary) -> Facts:
    rmse = f"{ratings.rmse:.4g}, where the items' means have {ratings.rmse_of_item_means:.4g}"
    precision = (
        f"{ratings.precision:.3f}, where the most popular items have "
        f"{ratings.precision_of_popularity:.3f}"
    )
    return [
        ("people", f"{ratings.people:,}"),
        ("validation RMSE", rmse if ratings.HasField("rmse") else ""),
        ("precision at 10", precision if ratings.HasField("precision") else ""),
    ]


def _likelihoods(point: m.Checkpoint) -> str:
    valid = f", {point.valid_log_likelihood:.2f} in validation"
    return f"about {point.train_log_likelihood:.2f} nats a row in training" + (
        valid if point.HasField("valid_log_likelihood") else ""
    )


def _facts_of_training(training: m.TrainingSummary) -> Facts:
    if not training.train_rows:
        return []
    rows = f"{counted(training.train_rows, 'row')}, and {training.valid_rows:,} for validation"
    facts = [("trained on", rows)]
    if training.HasField("ratings"):
        facts += _facts_of_ratings(training.ratings)
    else:
        for stage in [*training.earlier_stages, training]:
            if stage.HasField("chosen"):
                name = f"log-likelihood, {stage.stage}" if stage.stage else "log-likelihood"
                facts.append((name, _likelihoods(stage.chosen)))
        if training.chosen.HasField("valid_error"):
            facts.append(("validation error", f"{training.chosen.valid_error:.4g} a row"))
    return facts + [("diagnosis", message) for message in diagnoses_of(training)]


def _facts_of_job(job: m.Job) -> Facts:
    running = job.state == m.Job.STATE_RUNNING
    return [
        ("model", f"{job.spec.name}@{job.version}" if job.version else job.spec.name),
        ("state", _word(job, "state") + (f", {job.progress:.0%}" if running else "")),
        ("started", _moment(job)),
        ("seconds", f"{job.seconds:.1f}"),
        ("error", job.error_message),
    ]


def _known(title: str, facts: Facts) -> Summary:
    return Summary(title, [fact for fact in facts if fact[1]])


def _summarize_detail(detail: m.VersionDetail) -> Summary:
    facts = _facts_of_version(detail.version) + _facts_of_columns(detail)
    facts += [("labels", listed(detail.labels)), *_facts_of_training(detail.training)]
    return _known(f"Version {detail.version.number}", facts)


def _summarize_job(job: m.Job) -> Summary:
    return _known(job.id, _facts_of_job(job) + _facts_of_training(job.training))


def _row_of_model(model: m.Model) -> Facts:
    numbers = [("current", str(model.current.number)), ("versions", str(model.version_count))]
    return [("model", model.name), *numbers, *_facts_of_version(model.current)]


def _row_of_version(version: m.Version) -> Facts:
    return [("version", str(version.number)), *_facts_of_version(version)]


def _row_of_job(job: m.Job) -> Facts:
    return [("job", job.id), *_facts_of_job(job)]


def _row_of_dataset(dataset: m.Dataset) -> Facts:
    size = [("rows", f"{dataset.rows:,}"), ("columns", f"{dataset.columns:,}")]
    return [("dataset", dataset.name), *size, ("made", _moment(dataset))]


# Each row begins with what the thing is, and its name.
_ROW_OF: dict[type, Callable[[Any], Facts]] = {
    m.Model: _row_of_model,
    m.Version: _row_of_version,
    m.Job: _row_of_job,
    m.Dataset: _row_of_dataset,
}


def _summarize_one(item: Any) -> Summary:
    (thing, name), *facts = _ROW_OF[type(item)](item)
    return _known(f"{thing.capitalize()} {name}", facts)


class Listing(list[Item]):
    """A list of models, versions, jobs or datasets that shows as a table."""


def _summarize_listing(items: Listing[Any]) -> Summary:
    kinds = set(map(type, items))
    if len(kinds) != 1 or not kinds <= _ROW_OF.keys():
        return Summary(repr(list(items)), [])
    rows = [dict(_ROW_OF[type(item)](item)) for item in items[:_MOST_ROWS]]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    shown = f", of which the first {_MOST_ROWS}" if len(items) > _MOST_ROWS else ""
    cells = [[row[heading] for heading in headings] for row in rows]
    return Summary(counted(len(items), headings[0]) + shown, cells, headings)


show_as(Listing, _summarize_listing)
show_as(m.VersionDetail, _summarize_detail)
show_as(m.Job, _summarize_job)
for _kind in (m.Model, m.Version, m.Dataset):
    show_as(_kind, _summarize_one)
