"""One table gives the same results through every interface, and a frame comes back as it came."""

import datetime
import json
import pickle
import shutil
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import requests
import tritonclient.grpc as triton
from conftest import ROOT, bits
from rbm_client import RbmError
from rbm_client import messages as m
from rbm_client.tables import Rows

QUICK = {"epochs": 2, "hidden_units": 4, "seed": 1}
LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


def shipments(count=90):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": 2**60 + np.arange(count),
            "region": random.choice(["NA", "EU", "AS"], count),
            "code": random.choice(["010", "10", "V10"], count),
            "grade": pd.Categorical(random.choice(["NA", "good", "fair"], count)),
            "boxes": random.poisson(4, count),
            "weight": random.uniform(1, 90, count).round(1),
            "paid": random.random(count) < 0.5,
            "sent": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 9000, count), "h"),
        }
    )


def as_tensors(frame):
    def tensor(name, column):
        datatype = {"i": "INT64", "f": "FP64", "b": "BOOL"}.get(column.dtype.kind, "BYTES")
        cells = column.astype(str) if datatype == "BYTES" else column
        return {
            "name": name,
            "datatype": datatype,
            "shape": [len(frame), 1],
            "data": cells.tolist(),
        }

    return [tensor(name, column) for name, column in frame.items()]


def infer(server, inputs, output="features", **more):
    body = {"inputs": inputs, "outputs": [{"name": output}], **more}
    return requests.post(f"http://{server.http}/v2/models/m/infer", json=body, timeout=30).json()


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_table_gives_the_same_features_in_every_form(server, client, tmp_path, library):
    frame = shipments()
    client.train("m", LIBRARIES[library](frame), **QUICK)
    columns = {each.name: each for each in client.get_model("m").columns.list}
    assert "NA" in columns["grade"].categories and len(columns["code"].categories) == 3
    expected = client.features("m", frame)
    assert expected.std(axis=0).min() > 0

    moved = frame[frame.columns[::-1]]
    results = [client.features("m", convert(moved)) for convert in LIBRARIES.values()]
    results.append(client.features("m", pl.from_pandas(moved).lazy()))
    moved.to_csv(tmp_path / "csv", index=False)
    moved.to_json(tmp_path / "lines", orient="records", lines=True, date_format="iso")
    moved.to_json(tmp_path / "array", orient="records", date_format="iso")
    for file in "csv", "lines", "array":
        ended = server.rbm("features", "m", tmp_path / file, "-o", tmp_path / "out.npy")
        assert ended.returncode == 0, ended.stderr
        results.append(np.load(tmp_path / "out.npy"))
    results.append(np.reshape(infer(server, as_tensors(moved))["outputs"][0]["data"], (-1, 4)))
    inputs = [
        triton.InferInput(each["name"], [90], each["datatype"]).set_data_from_numpy(
            np.array(each["data"], object if each["datatype"] == "BYTES" else None)
        )
        for each in as_tensors(moved)
    ]
    results.append(
        triton.InferenceServerClient(server.address).infer("m", inputs).as_numpy("features")
    )
    for result in results:
        np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_a_frame_comes_back_in_its_library_and_its_types(client, library):
    frame = pl.from_pandas(shipments()).with_columns(
        day=pl.col("sent").dt.date(), sent=pl.col("sent").dt.replace_time_zone("Asia/Tokyo")
    )
    hole = pl.int_range(pl.len()) == 3
    holed = frame.with_columns(pl.when(~hole).then(pl.exclude("id")).name.keep())
    own = (lambda each: each) if library == "polars" else pl.DataFrame.to_arrow
    client.train("m", own(frame), **QUICK)

    filled, rebuilt = client.impute("m", own(holed)), client.reconstruct("m", own(frame))
    assert type(filled) is type(rebuilt) is type(own(frame))
    filled, rebuilt = pl.DataFrame(filled), pl.DataFrame(rebuilt)
    assert filled.schema == frame.schema and rebuilt.schema == frame.drop("id").schema
    assert filled.filter(~hole).equals(frame.filter(~hole))
    assert filled.null_count().sum_horizontal().item() == 0
    assert datetime.date(2024, 1, 1) <= filled["day"][3] <= datetime.date(2025, 2, 1)
    assert (rebuilt["weight"] == rebuilt["weight"].round(1)).all()
    means = pl.DataFrame(client.impute("m", own(holed), expectations=True))
    assert means["boxes"][3] % 1 != 0 and means["boxes"][4] == frame["boxes"][4]


def test_pandas_numbers_are_names_to_a_model_that_has_them(client):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (60, 3)) * [1, 10, 100])
    client.train("m", frame, **QUICK)
    expected = client.features("m", frame)
    for same in frame[[2, 0, 1]], frame.to_numpy(), frame.set_axis(list("abc"), axis=1):
        np.testing.assert_array_equal(client.features("m", same), expected)
    assert client.reconstruct("m", frame[[2, 0, 1]]).max().idxmax() == 2
    assert isinstance(client.sample("m", 2), np.ndarray)
    with pytest.raises(RbmError, match='lack the model\'s column "1"'):
        client.features("m", frame.set_axis([0, 7, 2], axis=1))


@pytest.mark.parametrize(
    "labels, types, place",
    [
        (list("012"), {}, 1),
        (list("012"), {"2": "categorical"}, 2),
        (range(3), {"1": "categorical"}, 0),
    ],
)
def test_types_land_on_the_column_that_they_name(client, labels, types, place):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (60, 3)), columns=labels)
    client.train(
        "m", frame if types else frame.astype({"1": "category"}), column_types=types, **QUICK
    )
    kinds = [each.type for each in client.get_model("m").columns.list]
    assert kinds.count(m.Column.TYPE_CATEGORICAL) == 1 and kinds[place] == m.Column.TYPE_CATEGORICAL


def test_a_declared_category_is_never_overwritten(client):
    frame = shipments()
    client.train("m", frame.astype({"grade": str}), **QUICK)
    assert "NA" not in set(client.impute("m", frame.astype({"grade": str})).grade)
    assert client.impute("m", frame).grade.equals(frame.grade)


def test_no_rows_give_no_results_and_arrays_in_cells_a_message(client):
    frame = shipments()
    client.train("m", frame, label_column="paid", **QUICK)
    for empty in frame[:0], pl.from_pandas(frame)[:0]:
        assert client.features("m", empty).shape == (0, 4)
        assert client.impute("m", empty).shape == (0, 8)
        assert client.reconstruct("m", empty).shape == (0, 6)
        assert len(client.score("m", empty)) == len(client.predict("m", empty)) == 0
    for nested in pd.DataFrame({"a": list(np.eye(3))}), pl.DataFrame({"a": [[1, 2]]}):
        with pytest.raises(ValueError, match="give each of its values a column"):
            client.features("m", nested)


def test_open_inference_knows_the_columns_unseen_categories_and_anomalies(server, client):
    frame = shipments()
    client.train("m", frame, **QUICK)
    listed = server.get("/v2/models/m").json()["properties"]["columns"]
    assert [each["name"] for each in json.loads(listed)] == list(frame.columns[1:])

    new = frame[:3].assign(code="V11")
    assert "was no category" in infer(server, as_tensors(new))["error"]
    reply = infer(server, as_tensors(new), parameters={"unseen_as_missing": True})
    expected = client.features("m", new.assign(code=None))
    np.testing.assert_allclose(reply["outputs"][0]["data"], expected.ravel(), atol=1e-6)
    ranks = infer(server, as_tensors(frame), "anomaly_percentile")["outputs"][0]["data"]
    np.testing.assert_allclose(ranks, [each.percentile for each in client.anomalies("m", frame)])
    uneven = [*as_tensors(frame[:3])[:-1], as_tensors(frame[:2])[-1]]
    assert '"sent" must then have 3 cells' in infer(server, uneven)["error"]


def test_a_client_can_be_pickled_for_other_processes(client, monkeypatch):
    rows = bits(40, 6)
    client.train("m", rows, **QUICK)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))
    parts = joblib.Parallel(2)(
        joblib.delayed(client.features)("m", half) for half in np.split(rows, 2)
    )
    np.testing.assert_allclose(np.vstack(parts), client.features("m", rows), atol=1e-6)
    monkeypatch.setenv("RBM_TOKEN", "a-secret")
    assert b"a-secret" not in pickle.dumps(type(client)(client.address))


def test_a_copy_of_the_package_without_the_api_fails_to_build(tmp_path):
    shutil.copy(ROOT / "client/python/hatch_build.py", tmp_path)
    ended = subprocess.run([sys.executable, tmp_path / "hatch_build.py"], capture_output=True)
    assert ended.returncode != 0 and b"proto/rbm/v1" in ended.stderr


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_long_frame_travels_as_codes_and_gives_the_same_results(client, library):
    frame = shipments(600)
    frame.loc[::7, ["region", "weight", "sent"]] = None
    client.train("m", LIBRARIES[library](frame), **QUICK)
    assert Rows(LIBRARIES[library](frame)).message().encoding == m.ENCODING_CODED
    assert Rows(frame[:100]).message().encoding != m.ENCODING_CODED
    spelled = np.vstack(
        [client.features("m", frame[top : top + 100]) for top in range(0, 600, 100)]
    )
    np.testing.assert_allclose(client.features("m", LIBRARIES[library](frame)), spelled, atol=1e-5)


@pytest.mark.parametrize(
    "codes, texts, words",
    [
        ([0, 2], ["a"], "past the matrix's 1 texts"),
        ([0], [], "as many bytes of codes"),
        ([1] * 2000, ["a" * 200_000], "over 256 MiB of text"),
    ],
)
def test_a_malformed_coded_matrix_is_refused(client, codes, texts, words):
    client.create_model("m", 2)
    rows = max(len(codes) // 2, 1)
    matrix = m.Matrix(
        rows=rows,
        columns=2,
        encoding="ENCODING_CODED",
        data=bytes(8 * rows),
        codes=np.array(codes, "<u4").tobytes(),
        cells=texts,
    )
    with pytest.raises(RbmError, match=words):
        client._call("Score", m.ScoreRequest(model="m", rows=matrix), m.ScoreResponse)
