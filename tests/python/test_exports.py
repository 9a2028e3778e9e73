import json

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors
import safetensors.numpy
from conftest import bits, customers, features_of, random_model


def run_onnx(file, rows):
    onnx.checker.check_model(file, full_check=True)
    return onnxruntime.InferenceSession(file).run(
        ["features"], {"visible": np.asarray(rows, np.float32)}
    )[0]


@pytest.mark.parametrize("hidden_type", ["binary", "gaussian", "rectified"])
def test_onnx_runtime_gives_the_servers_features(client, hidden_type):
    random = np.random.default_rng(0)
    rows = np.round(
        255 * bits(4, 30)[random.integers(4, size=500)] * random.uniform(0.9, 1, (500, 30))
    )
    client.train(
        "m",
        rows,
        hidden_units=9,
        hidden_type=hidden_type,
        scale=255,
        epochs=200,
        gibbs_steps=2,
        seed=1,
    )
    unseen = np.vstack([rows, 255 * bits(200, 30, seed=1)])
    np.testing.assert_allclose(
        run_onnx(client.export_model("m", "onnx"), unseen),
        client.features("m", unseen),
        atol=1e-5,
        rtol=0,
    )


def test_onnx_scales_numbers_and_spreads_categories(server, client, tmp_path):
    frame = customers().assign(
        zip=lambda table: np.where(table.member, 9000, 1234),
        year=lambda table: 1e6 + table.age.round(),
    )
    client.train("m", frame, hidden_units=5, column_types={"zip": "categorical"}, epochs=50, seed=1)
    assert server.rbm("export", "m", "-o", tmp_path / "m.onnx").returncode == 0
    file = (tmp_path / "m.onnx").read_bytes()
    cities = json.loads(onnx.load_from_string(file).metadata_props[0].value)["list"][2][
        "categories"
    ]
    numbers = frame.assign(city=frame.city.map(cities.index)).drop(columns="id")
    np.testing.assert_allclose(
        run_onnx(file, numbers), client.features("m", frame), atol=1e-5, rtol=0
    )
    assert np.isnan(run_onnx(file, numbers.assign(zip=1))).all()


def test_the_safetensors_package_opens_our_files(client, tmp_path):
    tensors, file = random_model(7, 3)
    client.import_model("m", file)
    (tmp_path / "m.safetensors").write_bytes(client.export_model("m"))
    with safetensors.safe_open(tmp_path / "m.safetensors", "numpy") as opened:
        assert opened.metadata()["rbm_format"] == "2"
        for name, tensor in tensors.items():
            np.testing.assert_array_equal(opened.get_tensor(name), tensor)


def test_trained_weights_lie_on_a_grid_and_imported_ones_are_never_rounded(client):
    rows = np.repeat(bits(600, 50), 2, axis=1)
    client.train("trained", rows, hidden_units=70, epochs=20)
    client.import_model("imported", random_model(100, 70)[1])
    for name in "trained", "imported":
        tensors = safetensors.numpy.load(client.export_model(name))
        assert (tensors["weights"] % 2**-14 == 0).all() == (name == "trained")
        np.testing.assert_allclose(
            client.features(name, rows), features_of(tensors, rows), atol=1e-5
        )
