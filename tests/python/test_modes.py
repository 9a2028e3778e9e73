"""Samples and conditional draws of data that has several populations."""

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

SHARES = np.array([0.4, 0.3, 0.17, 0.1, 0.03])
PATTERNS = np.random.default_rng(0).random((5, 60)) < 0.5


def planted(count, seed):
    """The larger populations are also the tighter ones."""
    random = np.random.default_rng(seed)
    which = random.choice(5, count, p=SHARES)
    flipped = random.random((count, 60)) < np.linspace(0.06, 0.14, 5)[which, None]
    return (PATTERNS[which] ^ flipped).astype(np.float32)


def distances(rows, others):
    rows, others = np.asarray(rows, float), np.asarray(others, float)
    return rows @ (1 - others).T + (1 - rows) @ others.T


def shares_of(rows):
    return np.bincount(distances(rows, PATTERNS).argmin(1), minlength=5) / len(rows)


@pytest.mark.parametrize(
    "shape",
    [
        {"hidden_units": 32},
        {"kind": "dbn", "hidden_layers": [32, 16]},
        {"kind": "dbm", "hidden_layers": [32, 16]},
        {"kind": "bm"},
    ],
    ids=lambda shape: shape.get("kind", "rbm"),
)
def test_samples_keep_five_populations_and_copy_no_row(client, shape):
    rows = planted(2000, 1)
    client.train("m", rows, effort=0.05, seed=1, **shape)
    samples = client.sample("m", 2000, steps=200, seed=1)
    assert np.abs(shares_of(samples) - shares_of(rows)).sum() / 2 < 0.05
    assert 0.015 < shares_of(samples)[4] < 0.05
    nearest = [np.median(distances(some, rows).min(1)) for some in (samples, planted(2000, 2))]
    assert nearest[0] >= 0.9 * nearest[1]


def test_a_segment_keeps_its_share_and_its_charge(client):
    random = np.random.default_rng(0)
    offline = random.random(1500) < 0.22
    extras = {
        f"extra{number}": np.where(offline, "none", random.choice(["a", "b"], 1500))
        for number in range(8)
    }
    charge = np.where(offline, random.normal(21, 2, 1500), random.normal(75, 15, 1500))
    rows = pd.DataFrame({**extras, "charge": charge})
    client.train("m", rows, effort=0.5, hidden_units=32, seed=1)
    samples = client.sample("m", 2000, steps=200, seed=1)
    assert abs((samples.extra0 == "none").mean() - offline.mean()) < 0.03
    asked = pd.DataFrame({**dict.fromkeys(rows, [None] * 2), "extra0": ["none", "a"]})
    np.testing.assert_allclose(client.impute("m", asked).charge.astype(float), [21, 75], atol=5)


def test_an_export_that_has_lost_its_metadata_imports(client):
    rows = planted(200, 1)
    client.train("m", rows, epochs=1, hidden_units=4)
    tensors = safetensors.numpy.load(client.export_model("m"))
    assert tensors["clusters.shares"].min() >= 10 / 200
    client.import_model("bare", safetensors.numpy.save(tensors))
    np.testing.assert_array_equal(client.features("bare", rows), client.features("m", rows))
