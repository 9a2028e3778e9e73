"""The API, both clients and the docs agree on options, and on what errors mean."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from conftest import PROGRAMS, ROOT, bits, customers, random_model
from google.rpc import error_details_pb2, status_pb2
from rbm_client import Client, RbmError, connection
from rbm_client import messages as m
from rbm_client.training import Options

FIELDS = {field.name for field in m.TrainingOptions.DESCRIPTOR.fields}
# The clients take these as other values of the number of hidden units.
HIDDEN = {"auto_hidden", "hidden_layers"}


def text_of(*patterns):
    return "".join(path.read_text() for each in patterns for path in ROOT.glob(each))


def test_python_has_every_option():
    assert set(Options.__annotations__) == FIELDS - HIDDEN


def test_the_command_line_and_the_docs_have_every_option():
    other_names = {"hidden_units": "hidden", "column_types": "type", "missing_markers": "missing"}
    usage = subprocess.check_output([PROGRAMS / "rbm", "train", "--help"], text=True)
    docs = text_of("docs/*.md")
    for field in FIELDS - HIDDEN - {"frame_types"}:
        flag = "--" + other_names.get(field, field).replace("_", "-")
        assert re.search(rf"{flag}[ ,\n]", usage) and re.search(rf"{flag}[ `]", docs), flag


def test_every_reason_is_documented_and_has_its_remedies():
    source = text_of("core/**/*.cc", "server/**/*.cc", "client/*.cc")
    raised = set(
        re.findall(r'(?:With\(\s*\{|(?:[Rr]eject(?:Cell)?|Refuse)\(\s*)"([A-Z_]+)"', source)
    )
    command_line = set(re.findall(r'\{"([A-Z_]+)",', text_of("client/cli/remedies.cc")))
    assert raised - command_line == {"BAD_CELL", "COLUMNS_DIFFER"} and command_line < raised
    # These arise only in the C++ client and its file readers.
    local = {
        "DECIMAL_MARK",
        "DELIMITER",
        "ENCODING",
        "HEADER",
        "INDEX_BASE",
        "JOB_GOES_ON",
        "NO_SERVER",
    }
    assert set(connection._REMEDIES) == command_line - local
    assert all(f"`{reason}`" in text_of("docs/api.md") for reason in raised - local)


def test_each_client_words_a_remedy_in_its_own_terms(server, client, tmp_path):
    client.train("shop", customers(), epochs=1)
    rows = customers(3).assign(city=["Rome", "Bern", "Oslo"])
    with pytest.raises(RbmError, match=r"\(unseen_as_missing=True\)") as caught:
        client.features("shop", rows)
    assert caught.value.reason == "UNSEEN_CATEGORY" and "--" not in str(caught.value)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    done = server.rbm("features", "shop", tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
    assert "line 3, column 3" in done.stderr and "(--unseen-as-missing)" in done.stderr
    assert server.get("/v2/models/absent").json() == {"error": "there is no model absent"}


def test_googles_own_messages_read_the_details(server):
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as caught:
        get = channel.unary_unary("/rbm.v1.ModelService/GetModel")
        get(m.GetModelRequest(model="absent").SerializeToString())
    trailers = dict(caught.value.trailing_metadata())
    status = status_pb2.Status.FromString(trailers["grpc-status-details-bin"])
    info = error_details_pb2.ErrorInfo()
    assert status.code == 5 and status.details[0].Unpack(info)
    assert (info.reason, info.domain) == ("NO_SUCH_MODEL", "rbm")


@pytest.fixture
def flaky(server):
    """In front of the server: busy at the first call of a method, and lost after one creation."""
    seen = {}
    channel = grpc.insecure_channel(server.address)

    def relay(path, requests, context):
        requests = list(requests)
        calls = seen.setdefault(path.rpartition("/")[2], [])
        calls.append(requests[0])
        if len(calls) == 1:
            status = status_pb2.Status(code=8)
            status.details.add().Pack(error_details_pb2.RetryInfo())
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "in other words")
        replies = list(channel.stream_stream(path)(iter(requests)))
        if len(calls) == 2 and path.endswith("CreateModel"):
            context.abort(grpc.StatusCode.UNAVAILABLE, "lost")
        yield from replies

    class Relay(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.stream_stream_rpc_method_handler(lambda *call: relay(details.method, *call))

    front = grpc.server(ThreadPoolExecutor(4), [Relay()])
    address = f"127.0.0.1:{front.add_insecure_port('127.0.0.1:0')}"
    front.start()
    yield address, seen
    front.stop(0).wait()
    channel.close()


@pytest.mark.parametrize("which", ["command line", "python"])
def test_both_clients_back_off_and_repeat_a_request_under_its_id(
    server, client, flaky, tmp_path, which
):
    address, seen = flaky
    (tmp_path / "m.safetensors").write_bytes(random_model(4, 2)[1])
    if which == "python":
        with Client(address) as through:
            through.create_model("m", 4)
            assert through.import_model("m", tmp_path / "m.safetensors") == 2
    else:
        assert server.rbm("create", "m", "--visible", 4, address=address).returncode == 0
        done = server.rbm("import", "m", tmp_path / "m.safetensors", address=address)
        assert json.loads(done.stdout)["version"] == 2
    ids = [m.CreateModelRequest.FromString(request).request_id for request in seen["CreateModel"]]
    assert len(ids) == 3 and len(set(ids)) == 1 and ids[0]
    assert client.features("m", bits(1, 4)).shape == (1, 2)
