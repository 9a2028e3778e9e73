import json
import subprocess

import grpc
import pytest
import requests
from conftest import bits, random_model
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from rbm_client import RbmError

# A token is no URL, so nothing in it is an escape.
WRITE, READ = "secret-to-write", "secret-to-read+%41"
HEALTH = {"Check", "Watch", "ServerLive", "ServerReady"}
# Any other method, a new one too, must need the write role.
READS = {
    *"GetModel ListModels ListVersions ExportModel ListDatasets GetJob ListJobs WatchJob".split(),
    *"ComputeFeatures StreamFeatures Reconstruct Decode Sample Score Evaluate Impute".split(),
    "Predict",
    "Recommend",
    *"ServerMetadata ModelReady ModelMetadata ModelConfig ModelInfer ServerReflectionInfo".split(),
}


@pytest.fixture
def guarded(serve):
    return serve("--token", WRITE, "--read-token", READ)


class WithToken(grpc.StreamStreamClientInterceptor):
    def intercept_stream_stream(self, proceed, details, messages):
        return proceed(details._replace(metadata=[("authorization", f"Bearer {READ}")]), messages)


def outcome(channel, method, token):
    metadata = [("authorization", f"Bearer {token}")] if token else []
    path = f"/{method.containing_service.full_name}/{method.name}"
    try:
        next(channel.stream_stream(path)(iter([b""]), timeout=30, metadata=metadata), None)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_every_method_but_health_needs_its_role(guarded):
    refusals = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
    with grpc.insecure_channel(guarded.address) as channel:
        database = ProtoReflectionDescriptorDatabase(grpc.intercept_channel(channel, WithToken()))
        pool = DescriptorPool(database)
        methods = [
            method
            for name in database.get_services()
            for method in pool.FindServiceByName(name).methods
        ]
        assert {method.name for method in methods} >= READS | HEALTH | {"TrainBatch", "DeleteModel"}
        for method in methods:
            missing, wrong, read, write = (
                outcome(channel, method, token) for token in (None, READ[:-1], READ, WRITE)
            )
            if method.name in HEALTH:
                assert missing == "OK", method.name
                continue
            assert missing == wrong == "UNAUTHENTICATED", method.name
            assert read not in refusals if method.name in READS else read == "PERMISSION_DENIED", (
                method.name
            )
            assert write not in refusals, method.name
    assert "secret-to" not in guarded.log.read_text()


def test_http_needs_the_read_role_but_for_probes(guarded):
    guarded.client(token=WRITE).import_model("m", random_model(3, 2)[1])
    header = {"Authorization": f"Bearer {READ}"}
    for path in ("/livez", "/readyz", "/v2/health/live", "/v2/health/ready"):
        assert guarded.get(path).status_code == 200
    for path in ("/metrics", "/v2", "/v2/models/m", "/v2/models/m/ready", "/v2/models/m/config"):
        assert (guarded.get(path).status_code, guarded.get(path, headers=header).status_code) == (
            401,
            200,
        )
    unescaped = {"Authorization": f"Bearer {READ.replace('%41', 'A')}"}
    assert guarded.get("/v2", headers=unescaped).status_code == 401
    body = {"inputs": [{"name": "visible", "datatype": "FP32", "shape": [3], "data": [0, 1, 0]}]}
    with requests.Session() as session:
        url = f"http://{guarded.http}/v2/models/m/infer"
        assert [
            session.post(url, json=body, headers=headers).status_code for headers in ({}, header)
        ] == [401, 200]


def test_the_program_takes_a_token(guarded, tmp_path):
    (tmp_path / "token").write_text(f"{READ}\r\n")
    assert guarded.rbm("health").returncode == 0
    assert "--token-file" in guarded.rbm("list").stderr
    assert json.loads(guarded.rbm("list", "--token-file", tmp_path / "token").stdout) == {
        "models": []
    }
    assert "may only read" in guarded.rbm("--token", READ, "create", "m", "--visible", 2).stderr


def certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command, *subject, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    return files


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_covers_both_ports(serve, tmp_path, mutual):
    ours, caller, stranger = (
        certificate(tmp_path, name) for name in ("server", "caller", "stranger")
    )
    server = serve(
        "--tls-cert",
        ours[0],
        "--tls-key",
        ours[1],
        *(["--tls-client-ca", caller[0]] if mutual else []),
    )
    good = {"ca": ours[0]} | ({"cert": caller[0], "key": caller[1]} if mutual else {})
    assert server.client(**good).train("m", bits(9, 3), epochs=1).version == 1
    assert server.rbm("list", *(f"--{key}={path}" for key, path in good.items())).returncode == 0
    assert "without TLS" in server.rbm("list").stderr
    bad = [{}, good | {"ca": stranger[0]}] + mutual * [
        {"ca": ours[0]},
        good | {"cert": stranger[0], "key": stranger[1]},
    ]
    for options in bad:
        with pytest.raises(RbmError, match="no server answers"):
            server.client(**options, retry_seconds=0).list_models()

    url = f"https://{server.http}/metrics"
    assert requests.get(
        url, verify=str(ours[0]), cert=tuple(map(str, caller)) if mutual else None
    ).ok
    with pytest.raises(requests.ConnectionError):
        requests.get(url, verify=str(ours[0])) if mutual else server.get("/metrics")
