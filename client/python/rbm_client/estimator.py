"""The scikit-learn transformer, and the way between BernoulliRBM and the server."""

import warnings
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from rbm_client import messages as m
from rbm_client import weights
from rbm_client.client import Client
from rbm_client.hosting import (
    SERVER_CONSTRAINTS,
    Scratch,
    forget_fit,
    fresh_seed,
    hosted,
    value_errors,
)
from rbm_client.table_estimators import TableEstimator
from rbm_client.tables import Table, has_real_names, used_columns
from rbm_client.training import Options

# A scaler to [0, 1] may miss its ends by this much.
_ROUNDING = 1e-6
# The fitted attributes could not describe such a model.
_UNFIT_OPTIONS = {
    *("hidden_type", "column_types", "absent_is_missing", "missing_markers", "scale"),
    *("label_column", "labels", "frame_types", "ratings"),
}
# How NumPy and scikit-learn refuse text and missing cells.
_TABLE_WORDS = ("could not convert string", "contains NaN")
# As floats they fill half a message.
_CELLS_IN_A_BATCH = 1 << 23


def _outside_unit_range(rows: Table) -> NDArray[np.bool_]:
    low, high = rows.min(axis=0), rows.max(axis=0)
    if scipy.sparse.issparse(rows):
        low, high = low.toarray(), high.toarray()
    return np.ravel((low < -_ROUNDING) | (high > 1 + _ROUNDING))


def _without_rounding(rows: Table) -> Table:
    rows = rows.copy()
    cells = rows.data if scipy.sparse.issparse(rows) else rows
    cells[(cells < 0) & (cells >= -_ROUNDING)] = 0
    cells[(cells > 1) & (cells <= 1 + _ROUNDING)] = 1
    return rows


def _is_binary(estimator: "RBM") -> bool:
    if getattr(estimator, "gaussian_columns_", np.zeros(1)).any():
        raise AttributeError("this needs a model whose columns are all within [0, 1]")
    return True


class RBM(BernoulliRBM):  # type: ignore[misc]
    """BernoulliRBM, trained by an rbm server.

    Parameters that are left as None get the server's defaults. `options` holds any others of
    Client.train(), and `client_options` those of Client(). Columns outside [0, 1] become Gaussian
    units. A fitted estimator carries its weights, and needs a server only to train. Without
    `server` and RBM_SERVER, that is a private one if rbm-server is installed.
    """

    _online: Scratch
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BernoulliRBM._parameter_constraints,
        **{
            name: [*BernoulliRBM._parameter_constraints[name], None]
            for name in ("n_components", "learning_rate", "batch_size", "n_iter")
        },
        **SERVER_CONSTRAINTS,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        n_iter: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        server: str | None = None,
        options: Options | None = None,
        client_options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            n_components,
            learning_rate=learning_rate,
            batch_size=batch_size,
            n_iter=n_iter,
            verbose=verbose,
            random_state=random_state,
        )
        self.server = server
        self.options = options
        self.client_options = client_options

    def _options(self) -> Options:
        self._validate_params()
        options: dict[str, Any] = dict(self.options or {})
        unfit = _UNFIT_OPTIONS.intersection(options)
        unfit |= {"kind"} if str(options.get("kind") or "rbm").lower() != "rbm" else set()
        unfit |= {"hidden_units"} if np.ndim(options.get("hidden_units", 0)) else set()
        if unfit:
            raise ValueError(f"RBM cannot take the options {sorted(unfit)}; use Client.train()")
        given: Options = {
            "hidden_units": self.n_components,
            "learning_rate": self.learning_rate,
            "batch_size": self.batch_size,
        }
        if self.learning_rate is None:
            # Sparse features serve a classifier better than those of the likeliest model.
            given["sparsity_target"] = 0.1
        else:
            # A rate that was tuned for BernoulliRBM is one of plain SGD, by default on batches of
            # 10. With this momentum, our batches of 100 move as far in a pass.
            given.update({"optimizer": "sgd", "momentum": 0.9 if self.batch_size is None else 0})
        return {**given, **(self.options or {})}

    def _validate(self, rows: Table, reset: bool, fewest_rows: int = 1) -> Table:
        try:
            return validate_data(
                self,
                rows,
                accept_sparse="csr",
                dtype=(np.float64, np.float32),
                reset=reset,
                ensure_min_samples=fewest_rows,
            )
        except (ValueError, TypeError) as error:
            if any(words in str(error) for words in _TABLE_WORDS):
                cause = str(error).splitlines()[0].rstrip(".")
                raise ValueError(
                    f"{cause}; RBM takes only numbers, and RBMTransformer also takes text and "
                    "missing cells"
                ) from None
            if "array element with a sequence" not in str(error):
                raise
            raise ValueError(
                "a cell holds a whole array; give each of its values a column, as numpy.stack does"
            ) from error

    def _is_edited(self) -> bool:
        """Whether the user has set the weights, before or after a fit."""
        if not hasattr(self, "model_file_"):
            return hasattr(self, "components_")
        return bool(self._fitted_digest != weights.digest(self))

    def _named(self, rows: Table) -> Table:
        """So that an uploaded model matches columns by name."""
        if (
            not hasattr(self, "feature_names_in_")
            or scipy.sparse.issparse(rows)
            or not find_spec("pandas")
        ):
            return rows
        import pandas

        return pandas.DataFrame(rows, columns=self.feature_names_in_)

    def _fetch(self, client: Client, name: str, dtype: Any) -> None:
        self.model_file_ = client.export_model(name)
        weights.set_attributes(self, self.model_file_, client.get_model(name), dtype)
        self._fitted_digest = weights.digest(self)

    def fit(self, X: Table, y: object = None) -> "RBM":
        forget_fit(self)
        given = self._options()
        X = _without_rounding(self._validate(X, reset=True))
        self.gaussian_columns_ = _outside_unit_range(X)
        # The fitted attributes describe independent binary and Gaussian units, and no others.
        gaussian: Any = {str(c + 1): "gaussian" for c in np.flatnonzero(self.gaussian_columns_)}
        rows = self._named(X)
        if rows is not X:
            gaussian = dict.fromkeys(rows.columns[self.gaussian_columns_], "gaussian")
        options: Options = {
            "epochs": self.n_iter,
            "seed": fresh_seed(self),
            "column_types": {"*": "binary", **gaussian},
        }
        options.update(given)
        with hosted(self) as (client, name):
            client.train(name, rows, **options)
            self._fetch(client, name, X.dtype)
        return self

    def partial_fit(self, X: Table, y: object = None) -> "RBM":
        """The trainer's state stays on the server for as long as this estimator lives.

        It goes on from the fitted attributes, even if they were edited.
        """
        options = self._options()
        first = not hasattr(self, "model_file_")
        X = _without_rounding(self._validate(X, reset=first, fewest_rows=int(first)))
        if X.shape[0] == 0:
            return self
        if first:
            self.gaussian_columns_ = _outside_unit_range(X)
        with value_errors():
            if self._is_edited() or not hasattr(self, "_online") or not self._online.exists():
                self._online = self._start_online(X)
            step = max(_CELLS_IN_A_BATCH // X.shape[1], 1)
            for top in range(0, X.shape[0], step):
                self._online.client.train_batch(self._online.name, X[top : top + step], **options)
        self._fetch(self._online.client, self._online.name, X.dtype)
        return self

    def _start_online(self, rows: Table) -> Scratch:
        scratch = Scratch(self)
        client, name = scratch.client, scratch.name
        if hasattr(self, "model_file_"):
            upload_estimator(client, name, self)
            return scratch
        preset = hasattr(self, "components_")
        client.create_model(
            name,
            hidden_units=len(self.components_) if preset else self.n_components,
            columns=self._columns_of(rows),
            seed=fresh_seed(self),
        )
        if preset:
            client.import_model(name, weights.edited_file(self, client.export_model(name)))
        return scratch

    def transform(self, X: Table) -> Any:
        check_is_fitted(self)
        X = self._validate(X, reset=False, fewest_rows=0)
        binary = ~getattr(self, "gaussian_columns_", np.zeros(X.shape[1], bool))
        if X.shape[0] and (outside := np.flatnonzero(_outside_unit_range(X) & binary)).size:
            warnings.warn(
                f"column {outside[0]} has values outside [0, 1], but it had none in fitting and is "
                "a binary unit; scale these rows as those were",
                stacklevel=3,
            )
        return expit(X @ self.components_.T + self.intercept_hidden_)

    def _columns_of(self, rows: Table) -> m.Columns:
        names = getattr(self, "feature_names_in_", [""] * rows.shape[1])
        columns = m.Columns(list=[m.Column(name=name) for name in names])
        for c in np.flatnonzero(self.gaussian_columns_):
            values = rows[:, [c]].toarray() if scipy.sparse.issparse(rows) else rows[:, c]
            columns.list[c].MergeFrom(
                m.Column(type="TYPE_GAUSSIAN", mean=values.mean(), deviation=values.std() or 1)
            )
        return columns

    @available_if(_is_binary)  # type: ignore[untyped-decorator]
    def gibbs(self, v: Table) -> Any:
        return super().gibbs(v)

    @available_if(_is_binary)  # type: ignore[untyped-decorator]
    def score_samples(self, X: Table) -> Any:
        return super().score_samples(X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_online"}


def upload_estimator(client: Client, name: str, estimator: BernoulliRBM | TableEstimator) -> int:
    """Serves a fitted BernoulliRBM, or any estimator of ours, and returns the version it became."""
    check_is_fitted(estimator)
    if not hasattr(estimator, "model_file_"):
        file = weights.bare_file(estimator)
    elif isinstance(estimator, RBM) and estimator._is_edited():
        file = weights.edited_file(estimator, estimator.model_file_)
    else:
        file = estimator.model_file_
    return client.import_model(name, file)


def download_bernoulli_rbm(client: Client, model: str) -> BernoulliRBM:
    """A binary model as a fitted BernoulliRBM. Its rows are the model's, divided by its scale."""
    detail = client.get_model(model)
    columns = used_columns(detail)
    if detail.version.kind != m.MODEL_KIND_RBM:
        raise ValueError(f"{model} is another kind of model, and a BernoulliRBM is one RBM")
    if detail.version.hidden_type != m.HIDDEN_TYPE_BINARY or any(
        column.type != m.Column.TYPE_BINARY for column in columns
    ):
        raise ValueError(f"{model} has units that are not binary, and a BernoulliRBM has none")
    if detail.columns.blocks:
        warnings.warn(
            f"{model} has one-hot blocks, and a BernoulliRBM has none: only its features carry "
            "over; for samples and scores too, train it with column_types={'*': 'binary'}",
            stacklevel=2,
        )
    file = client.export_model(f"{model.partition('@')[0]}@{detail.version.number}")
    estimator = BernoulliRBM(detail.version.hidden_units)
    detail.columns.scale = 1
    weights.set_attributes(estimator, file, detail, np.float64)
    if has_real_names(columns):
        estimator.feature_names_in_ = np.array([column.name for column in columns], object)
    return estimator
