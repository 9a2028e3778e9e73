"""What the owner of a model should know, as Python warnings."""

import inspect
import warnings

from rbm_client import messages as m
from rbm_client.display import listed

# A warning names the first line outside these packages, which is the user's own.
_LIBRARIES = ("rbm_client", "sklearn", "joblib", "contextlib")


class RbmWarning(UserWarning):
    """The base of this package's warnings."""


class DiagnosisWarning(RbmWarning):
    """Training saw a sign of trouble. The message says what to try."""


class IgnoredColumnWarning(RbmWarning):
    """A model leaves out a column that it was not told to."""


def warn(message: str, category: type[RbmWarning] = RbmWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def diagnoses_of(training: m.TrainingSummary) -> list[str]:
    """Of all its stages."""
    return [
        (f"in {stage.stage}, " if stage.stage else "") + diagnosis.message
        for stage in [*training.earlier_stages, training]
        for diagnosis in stage.diagnoses
    ]


def name_of(column: m.Column, place: int) -> str:
    """As column_types takes it: a column without a name has its number from 1."""
    return repr(column.name) if column.name else str(place + 1)


def warn_of_ignored(columns: m.Columns, options: m.TrainingOptions) -> None:
    causes = {
        m.Column.TYPE_ID: "taken for ids",
        m.Column.TYPE_IGNORED: "empty, or text in which no value is common",
    }
    asked = {each.column for each in options.column_types if each.type in causes}
    for column_type, cause in causes.items():
        names = [
            name_of(column, c)
            for c, column in enumerate(columns.list)
            if column.type == column_type
            and not asked & {column.name, str(c + 1), "*"}
            and options.label_column not in (column.name or None, str(c + 1))
        ]
        if names:
            warn(
                f"the model leaves out the columns that are {cause}: {listed(names)}; in "
                "column_types, 'numeric' or 'categorical' keeps a column, and 'ignored' leaves "
                "it out without this warning",
                IgnoredColumnWarning,
            )
