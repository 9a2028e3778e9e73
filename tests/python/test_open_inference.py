import asyncio
import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import requests
import tritonclient.grpc
import tritonclient.http
import tritonclient.http.aio
from conftest import bits, customers, random_model
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ROWS = bits(5, 6)


@pytest.fixture(autouse=True)
def model(client):
    client.import_model("m", random_model(6, 4, seed=1)[1])
    client.tag_version("m", "first")
    client.import_model("m", random_model(6, 4, seed=2)[1])


@pytest.fixture(params=["grpc", "http"])
def triton(request, server):
    module = getattr(tritonclient, request.param)
    connection = module.InferenceServerClient(
        server.address if request.param == "grpc" else server.http
    )

    def infer(name, rows, outputs=None, **options):
        tensor = module.InferInput("visible", list(rows.shape), np_to_triton_dtype(rows.dtype))
        wanted = outputs and [module.InferRequestedOutput(output) for output in outputs]
        return connection.infer(name, [tensor.set_data_from_numpy(rows)], outputs=wanted, **options)

    yield connection, infer
    connection.close()


def test_tritonclient_gets_what_our_api_gives(client, triton):
    connection, infer = triton
    assert connection.is_server_live() and connection.is_server_ready()
    assert connection.is_model_ready("m") and not connection.is_model_ready("n")
    for described in (connection.get_model_metadata("m"), connection.get_model_config("m")):
        assert "free_energy" in str(described) and "visible" in str(described)
    assert "rbm" in str(connection.get_server_metadata())
    for dtype in (np.float32, np.float64, np.float16, np.uint8, np.int64, bool):
        np.testing.assert_array_equal(
            infer("m", ROWS.astype(dtype)).as_numpy("features"), client.features("m", ROWS)
        )
    reply = infer("m", ROWS, ["free_energy", "reconstruction"], model_version="first")
    np.testing.assert_array_equal(reply.as_numpy("free_energy"), client.score("m@1", ROWS))
    np.testing.assert_array_equal(reply.as_numpy("reconstruction"), client.reconstruct("m@1", ROWS))
    with pytest.raises(InferenceServerException, match="there is no model n"):
        infer("n", ROWS)
    with pytest.raises(InferenceServerException, match="the model takes 6"):
        infer("m", ROWS[:, :5].copy())


@pytest.mark.parametrize("kind", ["rbm", "dbn", "dbm", "bm", "autoencoder"])
def test_a_request_that_names_no_output_gets_all_that_the_model_has(server, client, triton, kind):
    labelled = kind in ("rbm", "dbn", "dbm")
    options = {"labels": ["even", "odd"] * 10} if labelled else {}
    if kind in ("dbn", "dbm"):
        options["hidden_layers"] = [4, 3]
    client.train("k", bits(20, 6), kind=kind, epochs=1, seed=1, **options)
    expected = ["features", "reconstruction", "free_energy", "label", "probabilities"]
    expected = expected if labelled else {"bm": expected[:3], "autoencoder": expected[:2]}[kind]
    expected += ["anomaly_percentile"] * ("free_energy" in expected)
    assert [output["name"] for output in server.get("/v2/models/k").json()["outputs"]] == expected

    rows = ROWS.copy()
    rows[0, 0] = np.nan
    reply = triton[1]("k", rows)
    assert server.metric('rbm_rows_total{method="ModelInfer"}') == len(rows)
    for name in expected:
        alone = triton[1]("k", rows, [name])
        assert len(reply.as_numpy(name)) == len(rows)
        np.testing.assert_array_equal(reply.as_numpy(name), alone.as_numpy(name))
        assert [other for other in expected if alone.as_numpy(other) is not None] == [name]
    assert [output["name"] for output in post(server, body(), "k").json()["outputs"]] == expected


def test_replies_are_never_compressed(server, client):
    rows = bits(500, 6)
    tensor = tritonclient.http.InferInput("visible", list(rows.shape), "FP32")
    tensor.set_data_from_numpy(rows, binary_data=False)
    as_json = [tritonclient.http.InferRequestedOutput("features", binary_data=False)]

    async def infer():
        async with tritonclient.http.aio.InferenceServerClient(server.http) as connection:
            assert (await connection.get_model_metadata("m"))["name"] == "m"
            return await connection.infer(
                "m", [tensor], outputs=as_json, request_compression_algorithm="gzip"
            )

    np.testing.assert_allclose(
        asyncio.run(infer()).as_numpy("features"), client.features("m", rows)
    )
    accepting = {"Accept-Encoding": "br, gzip, deflate"}
    for reply in (
        post(server, body(), headers=accepting),
        server.get("/metrics", headers=accepting),
    ):
        assert reply.ok and "Content-Encoding" not in reply.headers


def test_json_may_have_nan_as_python_writes_it(server, client):
    rows = np.where(bits(5, 6, seed=1), np.nan, ROWS).astype(np.float32)
    tensor = tritonclient.http.InferInput("visible", list(rows.shape), "FP32")
    tensor.set_data_from_numpy(rows, binary_data=False)
    # Text stays as it is.
    name = 'NaN \\" NaN Infinity'
    with tritonclient.http.InferenceServerClient(server.http) as connection:
        reply = connection.infer("m", [tensor], request_id=name)
    np.testing.assert_array_equal(reply.as_numpy("features"), client.features("m", rows))
    assert reply.get_response()["id"] == name


def test_text_travels_as_bytes(client, triton):
    client.train("shop", customers(), hidden_units=4, epochs=50, seed=1)
    row = np.array([["61", "Rome", "yes"]], object)
    reply = triton[1]("shop", row, ["features", "reconstruction"])
    np.testing.assert_array_equal(reply.as_numpy("features"), client.features("shop", row))
    assert reply.as_numpy("reconstruction")[0, 1] == b"Rome"
    with pytest.raises(InferenceServerException, match="not UTF-8"):
        triton[1]("shop", np.array([[b"61", b"\xff", b"yes"]], object))


@pytest.mark.skipif(
    not os.getenv("RBM_KSERVE_PYTHON"), reason="scripts/test makes KServe's environment"
)
def test_kserve_gets_what_our_api_gives(server, client, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    script = Path(__file__).with_name("kserve_features.py")
    command = [
        os.environ["RBM_KSERVE_PYTHON"],
        script,
        server.address,
        server.http,
        tmp_path / "rows.npy",
    ]
    replies = json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
    )
    np.testing.assert_allclose(replies, [client.features("m", ROWS)] * 4, atol=1e-7)


def body(**changes):
    tensor = {"name": "visible", "datatype": "FP32", "shape": [1, 6], "data": [1, 0, 0, 1, 0, 1]}
    return json.dumps({"inputs": [tensor | changes]})


def post(server, data, name="m", session=requests, **options):
    return session.post(f"http://{server.http}/v2/models/{name}/infer", data, timeout=60, **options)


def test_plain_json_may_be_flat_or_nested_and_have_holes(server, client):
    # As curl sends it, and longer than a form may be.
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = post(
        server, body(data=[[1, None, 0, True, 0.5, 1]]) + " " * 10_000, headers=form
    ).json()
    assert (reply["model_version"], reply["outputs"][0]["shape"]) == ("2", [1, 4])
    np.testing.assert_allclose(
        reply["outputs"][0]["data"], client.features("m", [1, np.nan, 0, 1, 0.5, 1])[0]
    )


def test_codes_keep_the_digits_that_a_float_lacks(server, client, triton):
    codes = 20230100 + np.arange(60)[:, None] % 3
    client.train("codes", codes, column_types={"1": "categorical"}, epochs=1)
    expected = client.features("codes", codes[:3])
    assert len(np.unique(expected, axis=0)) == 3
    for dtype in (np.int32, np.uint64, np.float64):
        np.testing.assert_array_equal(
            triton[1]("codes", codes[:3].astype(dtype)).as_numpy("features"), expected
        )
    reply = post(
        server, body(datatype="INT64", shape=[3, 1], data=codes[:3].tolist()), "codes"
    ).json()
    np.testing.assert_allclose(reply["outputs"][0]["data"], expected.ravel())


BAD_BODIES = {
    "{": "not JSON",
    "": "not JSON",
    "[]": "inputs is missing",
    "[" * 100_000 + "]" * 100_000: "nested too deeply",
    '{"inputs": [3]}': "name is missing",
    '{"inputs": []}': "one input named visible",
    body(name="x"): "one input named visible",
    body(datatype="FP8"): "no datatype",
    body(datatype=3): "datatype must be a string",
    body(shape=[1, 5]): "need 5 values, not 6",
    body(shape=[2, 3]): "the model takes 6",
    body(shape=[-1, 6]): "cannot have the shape",
    body(shape=[2**40, 2**40]): "cannot have the shape",
    body(shape=[1.5]): "whole numbers",
    body(shape=[2, 6], data=[[0] * 5, [0] * 7]): "not nested as its shape",
    body(data=["1"] * 6): "text needs the datatype BYTES",
    body(data=[0, 0, 7, 0, 0, 0]): "row 1, column 3",
    body(data=[1e300] * 6): "not a finite number",
    body(data=[-np.inf] * 6): "Infinity, which is not a finite number",
    body(parameters={"binary_data_size": 24}): "shorter than",
    body()[:-1] + ', "outputs": [{"name": "x"}]}': "there is no output",
}


def test_bad_requests_get_the_protocols_error_form(server):
    with requests.Session() as session:

        def refusal(*arguments, **options):
            reply = post(server, *arguments, session=session, **options)
            return reply.status_code, reply.json()["error"]

        for data, cause in BAD_BODIES.items():
            status, message = refusal(data)
            assert status == 400 and cause in message, (data[:80], message)
        assert refusal(body(), "n") == (
            404,
            "there is no model n",
        )
        assert refusal(body(), "m/versions/9")[0] == 404
        assert refusal(body(), headers={"Inference-Header-Content-Length": "x"})[0] == 400
        assert refusal(None, files={"a": "b"})[0] == 400
        assert refusal(body(), headers={"Host": "rebound.example"})[0] == 403
        huge = b" " * (65 << 20)
        assert refusal(huge)[0] == refusal(iter([huge]))[0] == 413
        assert refusal(gzip.compress(huge, 1), headers={"Content-Encoding": "gzip"})[0] == 413
        assert post(server, body(), session=session).ok
    assert (server.get("/v3").status_code, list(server.get("/v3").json())) == (404, ["error"])
