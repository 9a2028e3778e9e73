"""The kind conv through the real programs. tests/core/conv_test.cc has its mathematics."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import safetensors.numpy
from conftest import ROOT, bits
from rbm_client import RbmError
from sklearn.linear_model import LogisticRegression

SHAPES = np.array(
    [
        [[0, 1, 0], [1, 1, 1], [0, 1, 0]],
        [[1, 0, 1], [0, 1, 0], [1, 0, 1]],
        [[1, 1, 1], [1, 0, 0], [1, 0, 0]],
    ]
)
MOTIF = "GATTACCG"


def pictures(count, seed=0, side=12):
    """One of three shapes of five pixels, anywhere."""
    random = np.random.default_rng(seed)
    labels, rows = random.integers(3, size=count), np.zeros((count, side, side), "f")
    for picture, label in zip(rows, labels, strict=True):
        top, left = random.integers(1, side - 3, 2)
        picture[top : top + 3, left : left + 3] = SHAPES[label]
    return rows, labels


def rbm(server, *arguments):
    result = server.rbm(*arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(server, *arguments):
    result = server.rbm(*arguments)
    assert result.returncode != 0
    return result.stderr + result.stdout


def test_it_learns_shapes_wherever_they_stand(client):
    rows, labels = pictures(1500)
    client.train("m", rows, kind="conv", hidden_units=12, effort=0.2, seed=1)
    unseen, truth = pictures(300, seed=1)

    def accuracy(encode):
        return (
            LogisticRegression(C=100)
            .fit(encode(rows[:30]), labels[:30])
            .score(encode(unseen), truth)
        )

    def strongest(some):
        return client.features("m", some).reshape(len(some), -1, 12).max(axis=1)

    assert accuracy(strongest) > 0.85 > 0.6 > accuracy(lambda some: some.reshape(len(some), -1))
    flat = unseen.reshape(300, -1)
    np.testing.assert_array_equal(client.features("m", flat), client.features("m", unseen))
    blank = np.mean(flat**2)
    assert np.mean((client.reconstruct("m", flat) - flat) ** 2) < blank / 4
    assert np.mean((client.decode("m", client.features("m", flat)) - flat) ** 2) < blank / 1.5

    holes = np.random.default_rng(0).random((40, 144)) < 0.1
    filled = client.impute("m", np.where(holes, np.nan, flat[:40]))
    np.testing.assert_array_equal(filled[~holes], flat[:40][~holes])
    assert np.mean((filled - flat[:40])[holes] ** 2) < blank / 2
    scattered = np.random.default_rng(0).permuted(flat, axis=1)
    assert np.quantile(client.score("m", flat), 0.9) < np.quantile(
        client.score("m", scattered), 0.1
    )


def test_labels_stacks_and_channels_survive_export_and_agree_with_onnx(client):
    grey, labels = pictures(600, side=13)
    last = np.stack([grey, 1 - grey, np.zeros_like(grey)], axis=-1)[:, :, :12]
    for rows in last, np.moveaxis(last, -1, 1):
        options = {"hidden_units": [12, 20], "filter": 3, "pool": 2, "epochs": 150}
        client.train("m", rows, labels=labels, kind="conv", seed=1, **options)
        features = client.features("m", rows)
        assert features.shape == (600, 2 * 2 * 20)
        assert client.features("m", rows, layer=1).shape == (600, 6 * 5 * 12)
        assert np.mean(client.predict("m", rows).astype(int) == labels) > 0.6
        client.import_model("copy", client.export_model("m"))
        np.testing.assert_array_equal(client.features("copy", rows), features)
        file = client.export_model("m", "onnx")
        onnx.checker.check_model(file, full_check=True)
        theirs = onnxruntime.InferenceSession(file).run(None, {"visible": rows.reshape(600, -1)})
        np.testing.assert_allclose(theirs[0], features, atol=1e-5)
        assert np.mean(theirs[1].argmax(axis=1) == client.predict("m", rows).astype(int)) > 0.99


def test_bytes_are_shades_and_other_numbers_share_one_scale(client):
    rows = pictures(200)[0]
    options = {"kind": "conv", "hidden_units": 4, "epochs": 20, "seed": 1}
    client.train("ones", rows, **options)
    client.train("bytes", (255 * rows).astype(np.uint8), **options)
    np.testing.assert_array_equal(
        client.features("bytes", 255 * rows), client.features("ones", rows)
    )
    noisy = 1000 * rows - 300 + np.random.default_rng(0).normal(0, 50, rows.shape)
    client.train("real", noisy, **options | {"hidden_units": 16, "epochs": 150})
    columns = client.get_model("real").columns.list
    assert len({(column.mean, column.deviation) for column in columns}) == 1
    assert (
        np.mean((client.reconstruct("real", noisy) - noisy.reshape(200, -1)) ** 2) < noisy.var() / 2
    )


def test_bare_tensors_are_recognized_and_checked(client):
    rows = pictures(50)[0]
    client.train("m", rows, kind="conv", hidden_units=[3, 2], epochs=1)
    tensors = safetensors.numpy.load(client.export_model("m"))
    client.import_model("bare", safetensors.numpy.save(tensors))
    np.testing.assert_array_equal(client.features("bare", rows), client.features("m", rows))
    for index, number in (0, 13), (0, 2**20), (2, 0), (4, 99), (5, 0), (5, -1), (4, np.nan):
        shape = tensors["layer1.shape"].copy()
        shape[index] = number
        with pytest.raises(RbmError, match=r"shape|filter"):
            client.import_model("bad", safetensors.numpy.save(tensors | {"layer1.shape": shape}))


def test_a_planted_motif_is_recovered_and_drawn(server, tmp_path):
    random = np.random.default_rng(0)
    with (tmp_path / "sites.fa").open("w") as file:
        for number in range(1500):
            letters = random.choice(list("ACGTN"), 50, p=[0.25, 0.25, 0.25, 0.2499, 0.0001])
            if number % 2:
                start = random.integers(43)
                letters[start : start + 8] = list(MOTIF)
            print(f">site{number}\n{''.join(letters)}", file=file)
    rbm(server, "train", "m", tmp_path / "sites.fa", "--kind", "conv", "--effort", 0.3, "--seed", 1)
    consensus = rbm(server, "filters", "m", "-o", tmp_path / "logos.png")["consensus"]
    assert any(MOTIF in one for one in consensus), consensus
    assert (tmp_path / "logos.png").read_bytes().startswith(b"\x89PNG")
    rbm(server, "filters", "m", "-o", tmp_path / "filters.csv")
    assert list(pd.read_csv(tmp_path / "filters.csv"))[3:5] == ["place1=T", "place2=A"]
    rbm(server, "sample", "m", "-n", 100, "--steps", 50, "-o", tmp_path / "samples.csv")
    assert set(pd.read_csv(tmp_path / "samples.csv").to_numpy().ravel()) == set("ACGT")


def test_flat_rows_take_a_size_and_the_report_shows_the_filters(server, tmp_path):
    rows, labels = pictures(100, side=8)
    frame = pd.DataFrame(rows.reshape(100, -1) * 255).add_prefix("pixel").assign(label=labels)
    frame.to_csv(file := tmp_path / "rows.csv", index=False)
    options = "--kind", "conv", "--label-column", "label", "--epochs", 3, "--hidden", 4
    assert "--image" in refusal(server, "train", "m", file, *options)
    rbm(server, "train", "m", file, *options, "--image", "8x8")
    rbm(server, "train", "m", file, "--continue", "--label-column", "label", "--epochs", 1)
    rbm(server, "report", "m", "-o", tmp_path / "report.html")
    assert "The strongest filters" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": 13}, "a filter of 13 by 13 is larger than the picture, which has 12 by 12"),
        ({"filter": 9, "pool": 5}, "a pool of 5 does not fit: a filter of 9 leaves 4 by 4"),
        ({"filter": 5, "pool": 4, "hidden_units": [2, 2]}, "larger than the input of layer 2"),
        ({"hidden_units": 0}, "at least one filter"),
        ({"hidden_units": 500_000}, "past the limit"),
        ({"sampler": "pt"}, "without tempering"),
        ({"kind": "rbm", "pool": 2}, "for the kind conv"),
    ],
)
def test_what_does_not_fit_is_refused(client, options, message):
    with pytest.raises(RbmError, match=message):
        client.train("m", pictures(20)[0], **{"kind": "conv"} | options)


def test_rows_without_a_shape_and_changes_of_shape_are_refused(client):
    with pytest.raises(RbmError, match="pictures or sequences"):
        client.train("m", bits(20, 16), kind="conv")
    rows = pictures(20)[0]
    client.train("m", rows, kind="conv", filter=3, pool=2, epochs=1)
    with pytest.raises(RbmError, match="has a filter of 3 and a pool of 2"):
        client.train("m", rows, mode="continue", filter=4, epochs=1)
    with pytest.raises(RbmError, match="online updates are for one RBM"):
        client.train_batch("m", rows)


def test_a_stored_model_keeps_its_features_and_labels(client):
    fixture = ROOT / "tests/fixtures/format-2-conv"
    client.import_model("m", fixture / "model.safetensors")
    rows, expected = np.load(fixture / "rows.npy"), np.load(fixture / "results.npz")
    np.testing.assert_allclose(client.features("m", rows), expected["features"], atol=1e-5)
    np.testing.assert_allclose(client.score("m", rows), expected["scores"], rtol=1e-5)
    np.testing.assert_array_equal(client.predict("m", rows).astype(int), expected["labels"])
