"""Every kind of model, and labels, through the real programs."""

import itertools
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.numpy
import tritonclient.grpc as triton
from conftest import bits, customers, wait_until
from rbm_client import RbmError
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

QUICK = {"effort": 0.02, "seed": 1}
LAYERS = {"rbm": 8, "dbn": [8, 6, 4], "autoencoder": [8, 2], "dbm": [8, 6, 4], "bm": 3}


def succeeded(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("kind", ["dbn", "autoencoder", "dbm", "bm"])
def test_a_table_with_holes_goes_through_every_operation(kind, server, client, tmp_path):
    frame = customers().drop(columns=["id", "age"] if kind == "bm" else "id")
    holed = frame.assign(city=frame.city.where(frame.index % 5 != 0))
    client.train("m", holed, kind=kind, hidden_units=LAYERS[kind], effort=0.2, seed=1)
    sizes = list(np.atleast_1d(LAYERS[kind]))
    assert list(client.get_model("m").version.hidden_layers) == sizes
    for layer, size in [*enumerate(sizes, 1), (0, sizes[-1])]:
        features = client.features("m", holed, layer=layer)
        assert features.shape == (len(frame), size) and np.isfinite(features).all()
        assert list(client.decode("m", features, layer=layer)) == list(frame)
    with pytest.raises(RbmError, match=f"layers are 1 to {len(sizes)}"):
        client.features("m", frame, layer=9)
    assert (client.impute("m", holed).city == frame.city).mean() > 0.97
    assert (client.reconstruct("m", holed).city == frame.city).mean() > 0.97

    evaluation = client.evaluate("m", holed)
    assert evaluation.reconstruction_error < 0.1
    if kind == "autoencoder":
        assert np.isnan(evaluation.log_likelihood)
        for refused in (lambda: client.sample("m", 1), lambda: client.score("m", frame)):
            with pytest.raises(RbmError, match="no distribution"):
                refused()
    else:
        assert evaluation.bound == (kind != "bm")
        samples = client.sample("m", 200, seed=1)
        assert ((samples.city == "Rome") == samples.member).mean() > 0.85
        odd = frame.assign(member=~frame.member)
        assert min(anomaly.percentile for anomaly in client.anomalies("m", odd[:20])) > 90

    client.import_model("copy", client.export_model("m"))
    np.testing.assert_array_equal(client.features("copy", holed), client.features("m", holed))
    assert succeeded(server.rbm("report", "m", "-o", tmp_path / "m.html"))
    assert (tmp_path / "m.html").read_text().count("Log-likelihood by epoch") == (
        1 if kind == "bm" else len(sizes) + (kind != "dbn")
    )
    assert client.train("m", frame, mode="continue", **QUICK).version == 2
    with pytest.raises(RbmError, match="online updates are for one RBM"):
        client.train_batch("m", frame)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hidden_units": [4, 4]}, "one hidden layer"),
        ({"kind": "dbn", "hidden_units": 4}, "is an rbm"),
        ({"kind": "dbm", "hidden_units": [4, 0]}, "a layer has 1 to"),
        ({"kind": "dbn", "hidden_units": [2] * 9}, "at most 8"),
        ({"kind": "dbn", "hidden_units": [100_000, 100_000]}, "limit"),
        ({"kind": "bm", "column_types": {"age": "gaussian"}}, "no Gaussian columns"),
        ({"kind": "autoencoder", "label_column": "city"}, "takes no labels"),
        ({"labels": [1, 2]}, "2 labels for 300"),
        ({"labels": ["a"] * 300}, "two different"),
        ({"label_column": "age"}, "not measurements"),
        ({"label_column": "town"}, "no column"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(options, cause, client):
    with pytest.raises(RbmError, match=cause):
        client.train("m", customers(), **options)
    assert client.list_models() == client.list_datasets() == []


@pytest.mark.parametrize("kind", ["rbm", "dbn", "dbm"])
def test_labels_are_learned_and_served_everywhere(kind, server, client):
    rows = bits(1200, 6)
    # No linear model can learn these.
    labels = np.array(["even", "odd"], object)[rows[:, :2].sum(1).astype(int) % 2]
    given = np.where(np.arange(1000) % 4 == 0, None, labels[:1000])
    client.train("m", rows[:1000], labels=given, kind=kind, effort=0.5, seed=1)
    assert (client.predict("m", rows[1000:]) == labels[1000:]).all()
    chances = client.predict("m", rows, probabilities=True)

    tensor = triton.InferInput("visible", rows.shape, "FP32").set_data_from_numpy(rows)
    outputs = [triton.InferRequestedOutput(name) for name in ("label", "probabilities")]
    reply = triton.InferenceServerClient(server.address).infer("m", [tensor], outputs=outputs)
    assert [label.decode() for label in reply.as_numpy("label")[:, 0]] == list(labels)
    np.testing.assert_allclose(reply.as_numpy("probabilities"), chances, atol=1e-5)
    session = onnxruntime.InferenceSession(client.export_model("m", "onnx"))
    np.testing.assert_allclose(
        session.run(["probabilities"], {"visible": rows})[0], chances, atol=1e-5
    )
    client.import_model("copy", client.export_model("m"))
    np.testing.assert_array_equal(client.predict("copy", rows, probabilities=True), chances)


@pytest.mark.parametrize("kind", ["dbn", "autoencoder", "dbm", "bm"])
def test_onnx_holds_the_features_of_feed_forward_kinds(kind, client):
    rows = bits(200, 10)
    client.train("m", rows, kind=kind, hidden_units=LAYERS[kind], **QUICK)
    if kind in ("dbm", "bm"):
        with pytest.raises(RbmError, match="iterative"):
            client.export_model("m", "onnx")
        return
    (features,) = onnxruntime.InferenceSession(client.export_model("m", "onnx")).run(
        None, {"visible": rows}
    )
    np.testing.assert_allclose(features, client.features("m", rows), atol=1e-5)


@pytest.mark.parametrize(
    "pair", [("007", "1.50"), ("no", "yes"), ("New York", "Rome"), ("200", "7")]
)
@pytest.mark.parametrize("heading", [[], ["label"]])
def test_labels_come_back_as_given(pair, heading, server, tmp_path):
    rows = bits(100, 3)
    labels = [pair[int(first)] for first in rows[:, 0]]
    np.save(tmp_path / "rows.npy", rows * 255)
    (tmp_path / "labels.csv").write_text("\r\n".join(heading + labels))
    arguments = "--labels", tmp_path / "labels.csv", "--scale", 255, "--effort", 0.3, "--seed", 1
    succeeded(server.rbm("train", "m", tmp_path / "rows.npy", *arguments))
    succeeded(server.rbm("predict", "m", tmp_path / "rows.npy", "-o", tmp_path / "out.csv"))
    assert list(pd.read_csv(tmp_path / "out.csv", header=None, dtype=str)[0]) == labels


def test_a_label_column_is_no_feature_and_may_be_absent_later(server, client, tmp_path):
    frame = customers()
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.drop(columns="city").to_csv(tmp_path / "new.csv", index=False)
    succeeded(
        server.rbm("train", "m", tmp_path / "rows.csv", "--label-column", "city", "--effort", 0.2)
    )
    succeeded(
        server.rbm("predict", "m", tmp_path / "new.csv", "--keep", "id", "-o", tmp_path / "out.csv")
    )
    assert (
        pd.read_csv(tmp_path / "out.csv").values.tolist() == frame[["id", "city"]].values.tolist()
    )
    client.train("plain", frame, **QUICK)
    assert (
        "no labels"
        in server.rbm("predict", "plain", tmp_path / "rows.csv", "-o", tmp_path / "x.csv").stderr
    )


def test_an_autoencoder_beats_pca_on_unseen_rows(client):
    images = np.random.default_rng(0).permutation(load_digits().data / 16)
    train, test = images[:1400], images[1400:]
    client.train("m", train, kind="autoencoder", hidden_units=[64, 32, 4], effort=0.5, seed=1)
    pca = PCA(4).fit(train)
    linear = np.square(pca.inverse_transform(pca.transform(test)) - test).sum()
    assert np.square(client.reconstruct("m", test) - test).sum() < 0.8 * linear


def test_a_bm_recovers_the_couplings_of_an_ising_model(client):
    random = np.random.default_rng(0)
    couplings = np.triu(random.normal(0, 0.3, (8, 8)), 1)
    spins = np.array(list(itertools.product([-1, 1], repeat=8)))
    weights = np.exp(((spins @ couplings) * spins).sum(1))
    rows = (random.choice(spins, 50_000, p=weights / weights.sum()) + 1) // 2
    client.train("m", rows, kind="bm", hidden_units=0, effort=0.2, seed=1)
    learned = safetensors.numpy.load(client.export_model("m"))["couplings"]
    np.testing.assert_allclose(learned / 4, couplings + couplings.T, atol=0.05)
    with pytest.raises(RbmError, match="no hidden units"):
        client.features("m", rows)


def test_at_zero_temperature_a_bm_recalls_patterns(client):
    random = np.random.default_rng(0)
    patterns = random.integers(0, 2, (5, 100))
    noisy = patterns ^ (random.random(patterns.shape) < 0.15)
    client.train("learned", patterns, kind="bm", hidden_units=0, seed=1)
    spins = 2.0 * patterns - 1
    hebb = spins.T @ spins - 5 * np.eye(100)
    tensors = {"couplings": 4 * hebb, "visible_bias": -2 * hebb.sum(1)}
    client.import_model("hebb", safetensors.numpy.save(tensors))
    for model in ("learned", "hebb"):
        np.testing.assert_array_equal(client.sample(model, start=noisy, temperature=0), patterns)


@pytest.mark.parametrize("kind", ["autoencoder", "dbm", "bm"])
def test_a_job_that_is_killed_in_its_last_stage_ends_with_the_same_model(kind, serve):
    server = serve("--checkpoint-seconds", 0.02)
    client = server.client()
    dataset = client.upload_dataset(bits(500, 12)).name
    options = {
        "kind": kind,
        "hidden_units": LAYERS[kind],
        "epochs": 150 if kind == "bm" else 1500,
        "seed": 1,
    }
    client.wait_for_job(client.start_job("whole", dataset, **options).id)
    job = client.start_job("cut", dataset, **options).id
    wait_until(lambda: client.get_job(job).progress > (0.3 if kind == "bm" else 0.77))
    server.kill()
    client = server.start().client()
    client.wait_for_job(job)
    assert "goes on from its checkpoint" in server.log.read_text()
    assert client.export_model("cut") == client.export_model("whole")


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (lambda lines: ["y", *lines[:5], '""', *lines[6:]], None),
        (lambda lines: [*lines[:5], "", "", *lines[7:], ""], None),
        (lambda lines: [f"{line}\n" for line in lines], None),
        (lambda lines: ["y", *lines[:-1]], "occurs nowhere else"),
        (lambda lines: [lines[0], *lines], "101 labels for 100 rows"),
        (lambda lines: [f"{n},{line}" for n, line in enumerate(lines)], "have 2 columns"),
    ],
)
def test_no_row_gets_its_neighbours_label(change, outcome, server, client, tmp_path):
    rows = bits(100, 3)
    labels = [f"class {int(first)}" for first in rows[:, 0]]
    np.save(tmp_path / "rows.npy", rows)
    (tmp_path / "labels.csv").write_text("\n".join(change(labels)))
    ended = server.rbm(
        "train", "m", tmp_path / "rows.npy", "--labels", tmp_path / "labels.csv", "--effort", 0.3
    )
    if outcome:
        assert outcome in ended.stderr and client.list_datasets() == []
    else:
        assert list(client.predict("m", rows)) == labels


def test_one_example_of_a_class_counts_and_survives_more_training(client):
    classes = np.arange(600) % 6
    rows = np.eye(6)[classes].repeat(2, axis=1)
    few = np.where(np.arange(600) < 6, classes - 1, None)
    client.train(
        "m", rows, labels=few, missing_markers=["-1"], valid_fraction=0.5, effort=0.3, seed=1
    )
    np.testing.assert_array_equal(client.predict("m", rows), classes - 1)
    client.train("m", rows[1:5], labels=few[1:5], mode="continue", epochs=1)
    np.testing.assert_array_equal(client.predict("m", rows), classes - 1)
    for labels, cause in ((None, "has labels"), ([0, 9], "not among the model's")):
        with pytest.raises(RbmError, match=cause):
            client.train("m", rows[:2], labels=labels, mode="continue")


def test_a_measurement_that_hardly_varies_still_predicts(client):
    rows = np.random.default_rng(0).normal(0.5, 0.01, (600, 30))
    labels = rows[:, 0] > 0.5
    rows[::7, 1] = np.nan
    client.train(
        "m", rows[:400], labels=labels[:400], kind="dbn", hidden_units=[16, 8], effort=0.3, seed=1
    )
    assert (client.predict("m", rows[400:]) == labels[400:]).mean() > 0.9
