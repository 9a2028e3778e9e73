"""scikit-learn estimators for tables with numbers, text, dates and holes."""

from contextlib import AbstractContextManager
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    OutlierMixin,
    TransformerMixin,
)
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from rbm_client import columns, frames, notices
from rbm_client.anomalies import Anomalies
from rbm_client.client import Client
from rbm_client.display import listed
from rbm_client.hosting import SERVER_CONSTRAINTS, forget_fit, fresh_seed, hosted, lent
from rbm_client.report import Report
from rbm_client.tables import UNUSED_TYPES, Table, is_pandas, spell
from rbm_client.training import ColumnType, Options

# An estimator's rows and labels are the arguments of fit(), and each fit starts afresh.
_UNFIT_OPTIONS = {"label_column", "labels", "valid_labels", "mode", "ratings"}
# The server takes these for missing labels, where scikit-learn has classes of those names.
_MISSING_WORDS = {"", "na", "nan", "n/a", "#n/a", "null", "?"}


def _float_type(rows: Table) -> Any:
    return np.float32 if getattr(rows, "dtype", None) == np.float32 else np.float64


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """What the estimators for tables share.

    A fitted one carries its model as `model_file_`. For each call it lends that to a server, so
    clones and pickles share nothing, and nothing is left behind.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
        "n_iter": [Interval(Integral, 1, None, closed="left"), None],
        "effort": [Interval(Real, 0, None, closed="neither"), None],
        "column_types": [dict, None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        **SERVER_CONSTRAINTS,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_iter: int | None = None,
        effort: float | None = None,
        column_types: dict[Any, ColumnType] | None = None,
        verbose: int = 0,
        random_state: Any = None,
        server: str | None = None,
        options: Options | None = None,
        client_options: dict[str, Any] | None = None,
    ) -> None:
        """Parameters that are left as None get the server's defaults.

        `n_components` counts the hidden units, and `n_iter` the passes over the rows. Without
        `n_iter`, `effort` multiplies the length of training. `column_types` and `options` are as in
        Client.train(), and `client_options` as in Client(). Without `server` and RBM_SERVER, a
        private server does the work if rbm-server is installed.
        """
        self.n_components = n_components
        self.n_iter = n_iter
        self.effort = effort
        self.column_types = column_types
        self.verbose = verbose
        self.random_state = random_state
        self.server = server
        self.options = options
        self.client_options = client_options

    def _validate(self, rows: Table, reset: bool) -> Table:
        """A frame stays one, since an array would lose its types."""
        if not reset:
            check_is_fitted(self)
        if (frame := frames.wrap(rows) if not is_pandas(rows) else None) is not None:
            rows = frame.to_native()
        elif not is_pandas(rows):
            # NumPy would spell the holes of a list that has text as "nan".
            if isinstance(rows, list | tuple) and np.asarray(rows).dtype.kind in "US":
                rows = np.array(rows, object)
            if np.ma.isMaskedArray(rows):
                rows = np.where(np.ma.getmaskarray(rows), np.nan, np.ma.getdata(rows))
            rows = check_array(
                rows,
                accept_sparse=self.__sklearn_tags__().input_tags.sparse and "csr",
                dtype=None,
                ensure_all_finite=False,
                ensure_min_samples=int(reset),
                estimator=self,
            )
        validate_data(self, rows, reset=reset, skip_check_array=True)
        if not reset and is_pandas(rows) and not hasattr(self, "feature_names_in_"):
            # Labels that are no text go by position in scikit-learn, and by name on the server.
            names = [column.name for column in self.model_.columns.list]
            return rows.set_axis(names, axis=1) if any(names) else rows
        return rows

    def _begin_fit(self, rows: Table) -> Table:
        forget_fit(self)
        self._validate_params()
        unfit = _UNFIT_OPTIONS.intersection(self.options or {})
        unfit |= {"kind"} if (self.options or {}).get("kind") == "ratings" else set()
        if unfit:
            raise ValueError(
                f"{type(self).__name__} cannot take the options {sorted(unfit)}; use Client.train()"
            )
        return self._validate(rows, reset=True)

    def _train(self, rows: Table, labels: Table = None) -> None:
        options: Options = {
            "hidden_units": self.n_components,
            "epochs": self.n_iter,
            "effort": self.effort,
            "column_types": self.column_types,
            "seed": fresh_seed(self),
        }
        options.update(self.options or {})
        # The server would take these for ids, but an array holds nothing but features.
        chosen = {str(key): kind for key, kind in (options["column_types"] or {}).items()}
        numeric = {str(c + 1): chosen.get("*", "numeric") for c in columns.counting(rows)}
        if numeric:
            options["column_types"] = numeric | chosen
        with hosted(self) as (client, name):
            client.train(name, rows, labels=labels, **options)
            self.model_ = client.get_model(name)
            self.model_file_ = client.export_model(name)

    def _lend(self) -> AbstractContextManager[tuple[Client, str]]:
        return lent(self, self.model_file_)

    def _within_scale(self, rows: Table) -> Table:
        return columns.within_scale(rows, self.model_.columns)[0]

    def report(self, X: Table = None) -> Report:
        """The page of `rbm report`, which a notebook shows inline. `X` adds an evaluation."""
        check_is_fitted(self)
        rows = None if X is None else self._within_scale(self._validate(X, reset=False))
        with self._lend() as (client, name):
            page = client.report(name, rows, unseen_as_missing=True)
        return Report(type(self).__name__, page.html.replace(name, type(self).__name__))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_file_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RBMTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Turns each row of a table into the means of an RBM's hidden units.

    Holes are summed out, and so are categories that fitting did not see.
    """

    def fit(self, X: Table, y: object = None) -> Self:
        self._train(self._begin_fit(X))
        self._n_features_out = self.model_.version.hidden_units
        return self

    def transform(self, X: Table) -> Table:
        X = self._validate(X, reset=False)
        with self._lend() as (client, name):
            features = client.features(name, self._within_scale(X), unseen_as_missing=True)
        return features.astype(_float_type(X))


class RBMImputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Fills each hole of a table from the rest of its row, and leaves all other cells as they are.

    A hole gets the value nearest to its expectation, or the likeliest category. With
    `sample_posterior`, a row's holes are drawn together instead. A column of numbers that was
    empty in fitting is filled with 0. Other columns that the model leaves out keep their holes,
    since a made-up name or id would be someone else's.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TableEstimator._parameter_constraints,
        "sample_posterior": ["boolean"],
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        sample_posterior: bool = False,
        n_iter: int | None = None,
        effort: float | None = None,
        column_types: dict[Any, ColumnType] | None = None,
        verbose: int = 0,
        random_state: Any = None,
        server: str | None = None,
        options: Options | None = None,
        client_options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            n_components,
            n_iter=n_iter,
            effort=effort,
            column_types=column_types,
            verbose=verbose,
            random_state=random_state,
            server=server,
            options=options,
            client_options=client_options,
        )
        self.sample_posterior = sample_posterior

    def fit(self, X: Table, y: object = None) -> Self:
        X = self._begin_fit(X)
        self._train(X)
        unused = columns.numbers_at(X, self._left_out())
        self._empty = [c for c, cells in unused.items() if np.isnan(cells).all()]
        return self

    def _left_out(self) -> list[int]:
        return [c for c, each in enumerate(self.model_.columns.list) if each.type in UNUSED_TYPES]

    def _warn_of_holes(self, rows: Table) -> None:
        names = [
            notices.name_of(self.model_.columns.list[c], c)
            for c in self._left_out()
            if any(spell(cell) == "" for cell in columns.cells_at(rows, c))
        ]
        if names:
            notices.warn(
                f"holes remain in the columns that the model leaves out: {listed(names)}",
                notices.IgnoredColumnWarning,
            )

    def transform(self, X: Table) -> Table:
        X = self._validate(X, reset=False)
        taken, clipped = columns.within_scale(X, self.model_.columns)
        with self._lend() as (client, name):
            filled = client.impute(
                name,
                taken,
                sampled=self.sample_posterior,
                seed=fresh_seed(self) if self.sample_posterior else 0,
                keep_unseen=True,
                round_bits=not self.model_.training.binarized,
            )
        mended = {
            c: np.where(np.isnan(own), columns.cells_at(filled, c), own)
            for c, own in clipped.items()
        }
        for c, own in columns.numbers_at(X, self._empty).items():
            mended[c] = np.where(np.isnan(own), 0, own)
        filled = columns.replaced(filled, mended)
        self._warn_of_holes(filled)
        return self._as_output(filled)

    def _as_output(self, filled: Table) -> Table:
        """scikit-learn would make a frame from an array, and so lose the columns' types."""
        if isinstance(filled, np.ndarray):
            return filled
        library = _get_output_config("transform", self)["dense"]
        if is_pandas(filled) and library != "polars":
            return filled if library == "pandas" else filled.to_numpy()
        frame = nw.from_native(filled, eager_only=True)
        if library == "default":
            return frames.to_floats(frame) if frames.is_numeric(frame) else frames.to_objects(frame)
        return frame.to_pandas() if library == "pandas" else frame.to_polars()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


class RBMOutlierDetector(OutlierMixin, TableEstimator):  # type: ignore[misc]
    """Finds the rows of a table that an RBM did not expect, among its own rows or in new ones.

    `contamination` is the share of the training rows that predict() calls outliers, or fewer if
    rows tie. A cell that its column could not hold, such as an unseen category, always makes its
    row one.

    It has few hidden units by default. With more, it learns the outliers among its training rows
    too, and new rows seem stranger than those rows did, which causes false alarms.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TableEstimator._parameter_constraints,
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
    }

    def __init__(
        self,
        n_components: int | None = 16,
        *,
        contamination: float = 0.05,
        n_iter: int | None = None,
        effort: float | None = None,
        column_types: dict[Any, ColumnType] | None = None,
        verbose: int = 0,
        random_state: Any = None,
        server: str | None = None,
        options: Options | None = None,
        client_options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            n_components,
            n_iter=n_iter,
            effort=effort,
            column_types=column_types,
            verbose=verbose,
            random_state=random_state,
            server=server,
            options=options,
            client_options=client_options,
        )
        self.contamination = contamination

    def fit(self, X: Table, y: object = None) -> Self:
        self._train(self._begin_fit(X))
        self.offset_ = float(np.quantile(self.score_samples(X), self.contamination))
        return self

    def explain(self, X: Table, causes: int = 3) -> Anomalies:
        """Each row's percentile among the training rows, and the columns to blame."""
        X = self._validate(X, reset=False)
        with self._lend() as (client, name):
            return client.anomalies(name, X, causes=causes)

    def score_samples(self, X: Table) -> NDArray[np.float64]:
        """Minus the anomaly score, so lower is stranger."""
        return -np.array([anomaly.score for anomaly in self.explain(X, causes=0)])

    def decision_function(self, X: Table) -> NDArray[np.float64]:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Table) -> NDArray[np.int_]:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class RBMClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """A classification RBM, which learns a table's rows first and their labels afterwards.

    A category that fitting did not see counts as a hole.
    """

    def fit(self, X: Table, y: Table) -> Self:
        X = self._begin_fit(X)
        if y is None:
            raise ValueError("RBMClassifier requires y to be passed, but the target y is None")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(X, y)
        check_classification_targets(y)
        classes, places = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class, and a classifier needs two")
        labels = [self._label_of(each) for each in classes.tolist()]
        self._train(X, np.array(labels, object)[places])
        if lost := [label for label in labels if label not in self.model_.labels]:
            forget_fit(self)
            raise ValueError(f"the class {lost[0]!r} looks the same as another; rename one")
        self.classes_: NDArray[Any] = classes
        self._label_places = [list(self.model_.labels).index(label) for label in labels]
        return self

    def _label_of(self, value: object) -> str:
        """A class as it is spelled, and in quotes if the server would not keep it so."""
        text = spell(value)
        markers = (self.options or {}).get("missing_markers") or []
        changed = text.lower() in _MISSING_WORDS or text in markers or text != text.strip()
        return repr(text) if changed else text

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        X = self._within_scale(self._validate(X, reset=False))
        with self._lend() as (client, name):
            chances = client.predict(name, X, probabilities=True, unseen_as_missing=True)
        chances = chances[:, self._label_places].astype(float)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def predict_log_proba(self, X: Table) -> NDArray[np.float64]:
        return np.log(self.predict_proba(X))

    def predict(self, X: Table) -> NDArray[Any]:
        places: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]
