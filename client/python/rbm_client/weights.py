"""The way between the fitted attributes of a BernoulliRBM and the tensors of a model file."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from rbm_client import messages as m
from rbm_client.tables import used_columns


def set_attributes(estimator: Any, file: bytes, detail: m.VersionDetail, dtype: Any) -> None:
    """With the columns' scaling folded in, so that features are expit(X @ components_.T + b)."""
    tensors, columns = safetensors.numpy.load(file), used_columns(detail)
    gaussian = np.array([column.type == m.Column.TYPE_GAUSSIAN for column in columns])
    divisors = np.where(
        gaussian, [column.deviation for column in columns], detail.columns.scale or 1
    )
    weights = tensors["weights"] / divisors[:, None]
    shift = np.array([column.mean for column in columns]) @ weights
    estimator.components_ = weights.T.astype(dtype)
    estimator.intercept_hidden_ = (tensors["hidden_bias"] - shift).astype(dtype)
    estimator.intercept_visible_ = tensors["visible_bias"].astype(dtype)
    estimator.h_samples_ = np.zeros((estimator.batch_size or 10, len(shift)), dtype)
    estimator.n_features_in_, estimator._n_features_out = weights.shape


def digest(estimator: Any) -> bytes:
    arrays = estimator.components_, estimator.intercept_visible_, estimator.intercept_hidden_
    return hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).digest()


def _tensors(estimator: Any, means: Any = 0, divisors: Any = 1) -> dict[str, NDArray[np.float32]]:
    """The inverse of set_attributes()."""
    components = np.asarray(estimator.components_, np.float64)
    hidden, visible = components.shape
    shift = (components * means).sum(axis=1)
    tensors = {
        "weights": (components * divisors).T,
        "visible_bias": getattr(estimator, "intercept_visible_", np.zeros(visible)),
        "hidden_bias": getattr(estimator, "intercept_hidden_", np.zeros(hidden)) + shift,
    }
    return {key: np.ascontiguousarray(value, np.float32) for key, value in tensors.items()}


def bare_file(estimator: Any) -> bytes:
    """A model file of binary units, with the attributes as they stand."""
    names = json.dumps(list(getattr(estimator, "feature_names_in_", [])))
    return safetensors.numpy.save(_tensors(estimator), {"column_names": names})


def edited_file(estimator: Any, file: bytes) -> bytes:
    """The RBM in `file`, with the attributes as they stand in place of its weights and biases.

    Only a file with metadata can have Gaussian columns, and docs/files.md gives its checksum.
    """
    metadata = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])["__metadata__"]
    columns = json.loads(metadata["columns"])
    if not any(column["type"] == "gaussian" for column in columns["list"]):
        return bare_file(estimator)
    means = [column.get("mean", 0) for column in columns["list"]]
    tensors = _tensors(estimator, means, [each.get("deviation", 1) for each in columns["list"]])
    tensors["visible_precision"] = safetensors.numpy.load(file)["visible_precision"]
    # The clusters, the rows' scores and the record of training described the old weights.
    metadata |= {"columns": json.dumps(columns | {"energy_quantiles": []}), "training": ""}
    checksum = 0
    for name in sorted(tensors):
        checksum = xxhash.xxh3_64_intdigest(tensors[name].tobytes(), checksum)
    for key in ("columns", "hidden_type", "training"):
        checksum = xxhash.xxh3_64_intdigest(metadata[key].encode(), checksum)
    return safetensors.numpy.save(tensors, metadata | {"checksum": f"xxh3:{checksum:016x}"})
