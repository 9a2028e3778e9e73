"""Four sorts of rows, each with its models, and the same work done in process."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from common import DATA, SCRATCH, grey, model_of
from safetensors.numpy import load_file, save_file
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.impute import KNNImputer
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import OneHotEncoder, StandardScaler

GIBBS_STEPS = 20


@dataclass
class Workload:
    name: str
    rows: Any
    # For the peer: these tensors, and what turns rows into their inputs.
    tensors: dict
    encode: Any = np.asarray

    def first(self, count):
        return self.rows[:count]

    def with_holes(self, count):
        """A fifth of the cells are missing."""
        rows = self.first(count)
        holes = np.random.default_rng(0).random(rows.shape) < 0.2
        return rows.mask(holes) if self.name == "table" else np.where(holes, np.nan, rows)

    def file(self, rows):
        if isinstance(rows, pd.DataFrame):
            rows.to_csv(path := SCRATCH / "rows.csv", index=False)
        elif scipy.sparse.issparse(rows):
            dump_svmlight_file(
                rows, np.zeros(rows.shape[0]), str(path := SCRATCH / "rows.svm"), comment=""
            )
        else:
            np.save(path := SCRATCH / "rows.npy", rows)
        return path

    def load(self, path):
        if path.suffix == ".svm":
            return load_svmlight_file(
                path, n_features=self.rows.shape[1], dtype="f", zero_based=True
            )[0]
        return pd.read_csv(path) if path.suffix == ".csv" else np.load(path)

    def fields(self, inputs):
        fields = inputs @ self.tensors["weights"]
        fields += self.tensors["hidden_bias"]
        return fields

    def features(self, rows):
        return sigmoid(self.fields(self.encode(rows)))

    def decoded(self, hidden):
        return sigmoid(hidden @ self.tensors["weights"].T + self.tensors["visible_bias"])

    def reconstruct(self, rows):
        return self.decoded(self.features(rows))

    def score(self, rows):
        inputs = self.encode(rows)
        fields = self.fields(inputs)
        softplus = np.maximum(fields, 0) + np.log1p(np.exp(-np.abs(fields)))
        return -(inputs @ self.tensors["visible_bias"]) - softplus.sum(axis=1)

    # The peer ranks the free energies, and names no causes.
    def anomalies(self, rows):
        return np.searchsorted(np.linspace(-500, 0, 1000), self.score(rows))

    # It is given log Z, as the server has kept its own.
    def evaluate(self, rows):
        return self.score(rows).mean(keepdims=True)

    def predict(self, rows):
        return (self.features(rows) @ self.tensors["weights"][:10].T).argmax(axis=1)

    def sample(self, rows):
        random, visible = np.random.default_rng(0), self.encode(rows)
        for _ in range(GIBBS_STEPS):
            hidden = sigmoid(self.fields(visible))
            visible = self.decoded(random.random(hidden.shape, "f") < hidden)
            visible = (random.random(visible.shape, "f") < visible).astype("f")
        return visible

    @functools.cached_property
    def imputer(self):
        return KNNImputer(n_neighbors=10).fit(self.encode(self.first(2000)))

    def impute(self, rows):
        return self.imputer.transform(self.encode(rows))

    def train(self, rows):
        units = len(self.tensors["hidden_bias"])
        return BernoulliRBM(units, batch_size=100, n_iter=1).fit(self.encode(rows)).components_

    def update(self, rows):
        units = len(self.tensors["hidden_bias"])
        return BernoulliRBM(units, batch_size=32, n_iter=1).fit(self.encode(rows)).components_


def sigmoid(fields):
    """In place. For many, NumPy's own exp is quicker than expit."""
    if fields.size < 10_000:
        return expit(fields, out=fields)
    with np.errstate(over="ignore"):
        np.exp(np.negative(fields, out=fields), out=fields)
    fields += 1
    return np.reciprocal(fields, out=fields)


def random_tensors(visible, hidden):
    weights = np.random.default_rng(0).normal(0, 0.05, (visible, hidden))
    tensors = {
        "weights": weights,
        "visible_bias": np.full(visible, -5),
        "hidden_bias": np.zeros(hidden),
    }
    return {name: tensor.astype("f") for name, tensor in tensors.items()}


def pictures(client):
    pixels = grey("mnist")
    labels = (pixels[:2000].sum(axis=1) // 25).astype(int)
    for name, rows in ("bits", (pixels > 0.5).astype("f")), ("grey", pixels):
        client.import_model(name, model_of("mnist"))
        client.train(f"{name}-labels", rows[:2000], labels=labels, hidden_units=500, epochs=1)
        yield Workload(name, rows, load_file(model_of("mnist")))


def table(client):
    hotel = pd.read_csv(DATA / "tables/hotel.csv.gz").iloc[:, 1:].dropna()
    client.train("table", hotel, hidden_units=128, effort=0.1, seed=1)
    client.train("table-labels", hotel, labels=hotel.iloc[:, -1], hidden_units=128, epochs=1)
    encoder = make_column_transformer(
        (
            OneHotEncoder(dtype="f", handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        (StandardScaler(), make_column_selector(dtype_include="number")),
    ).fit(hotel)

    def encode(rows):
        return encoder.transform(rows).astype("f")

    rows = pd.concat([hotel] * 8, ignore_index=True)
    yield Workload("table", rows, random_tensors(encode(hotel[:1]).shape[1], 128), encode)


def sparse(client):
    rows = scipy.sparse.random_array(
        (20_000, 20_000), density=0.005, format="csr", dtype="f", rng=0
    )
    rows.data[:] = 1
    tensors = random_tensors(20_000, 256)
    save_file(tensors, SCRATCH / "sparse.safetensors")
    client.import_model("sparse", SCRATCH / "sparse.safetensors")
    yield Workload("sparse", rows, tensors, lambda rows: rows)
