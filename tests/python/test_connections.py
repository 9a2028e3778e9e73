"""Many, idle, slow and oversized connections and requests, on both ports."""

import gzip
import http.client
import json
import resource
import signal
import socket
import time
import zlib
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import requests
from conftest import bits, features_of, random_model, wait_until

CAP_MB = 256
FEW_DESCRIPTORS = ("prlimit", "--nofile=1024:1024")
TENSORS, MODEL = random_model(3, 2)
BODY = json.dumps(
    {"inputs": [{"name": "visible", "datatype": "FP32", "shape": [3], "data": [0, 1, 0]}]}
).encode()
INFER = "/v2/models/m/infer"


@pytest.fixture
def connect():
    """Opens sockets that stay open until the test ends."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:

        def open_one(address, first_bytes=b""):
            host, port = address.rsplit(":", 1)
            peer = stack.enter_context(socket.create_connection((host, int(port)), timeout=30))
            peer.sendall(first_bytes)
            return peer

        yield open_one


def head(method, path, **headers):
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{''.join(lines)}\r\n".encode()


def reply_on(peer):
    reply = http.client.HTTPResponse(peer)
    reply.begin()
    return reply.status, json.loads(reply.read())


def post(server, data, path=INFER, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return requests.post(f"http://{server.http}{path}", data, headers=headers, timeout=60)


def assert_features(reply):
    np.testing.assert_allclose(
        reply["outputs"][0]["data"], features_of(TENSORS, np.array([0, 1, 0])), atol=1e-6
    )


def test_a_compressed_body_cannot_outgrow_the_memory(serve):
    server = serve("--memory", f"{CAP_MB}MiB", "--token", "secret")
    packer = zlib.compressobj(1, wbits=31)
    packed = b"".join(packer.compress(b" " * 10**6) for _ in range(600)) + packer.flush()
    assert (
        post(server, packed, "/v2/models/m/version/1/infer", Content_Encoding="gzip").status_code
        == 404
    )
    assert post(server, packed, Content_Encoding="gzip").status_code == 401
    allowed = post(server, packed, Content_Encoding="gzip", Authorization="Bearer secret")
    assert allowed.status_code in (413, 429)
    print(f"peak {server.status('VmHWM'):.0f} MB")
    assert server.status("VmHWM") < CAP_MB


@pytest.mark.parametrize(
    "start, filler, status",
    [
        (b"GET /livez HTTP/1.1\r\n", b"X-Filler: " + b"x" * 988 + b"\r\n", 431),
        (b"GET /livez", b"x" * 1000, 431),
        (head("POST", INFER, Transfer_Encoding="chunked") + b"1;", b"x" * 1000, 400),
        (
            head("POST", INFER, Transfer_Encoding="chunked") + b"0\r\n",
            b"X-Filler: " + b"x" * 988 + b"\r\n",
            400,
        ),
    ],
    ids=["headers", "path", "chunk header", "trailers"],
)
def test_what_surrounds_a_body_is_bounded_too(serve, connect, start, filler, status):
    server = serve("--memory", f"{CAP_MB}MiB")
    peer = connect(server.http, start)
    with suppress(ConnectionError):
        for _ in range(300):
            peer.sendall(filler * 1000)
    print(f"peak {server.status('VmHWM'):.0f} MB")
    assert server.status("VmHWM") < 100
    assert reply_on(peer)[0] == status


def test_a_refusal_does_not_wait_for_the_body(serve, connect):
    server = serve("--token", "secret")
    for path, headers, status in [
        (INFER, {}, 401),
        ("/v2/models/m/version/1/infer", {}, 404),
        (INFER, {"Authorization": "Bearer secret", "Content_Length": 65 << 20}, 413),
        (INFER, {"Authorization": "Bearer secret", "Content_Encoding": "br"}, 415),
    ]:
        peer = connect(server.http, head("POST", path, **{"Content_Length": 10**6} | headers))
        peer.settimeout(4)
        assert reply_on(peer)[0] == status


def test_bodies_come_compressed_in_chunks_or_after_consent(server, client, connect):
    client.import_model("m", MODEL)
    for encoding, packed in [
        ("gzip", gzip.compress(BODY)),
        ("gzip", gzip.compress(BODY[:9]) + gzip.compress(BODY[9:])),
        ("deflate", zlib.compress(BODY)),
    ]:
        assert_features(post(server, packed, Content_Encoding=encoding).json())
    for damaged in (gzip.compress(BODY)[:-4], gzip.compress(BODY) + b"more", BODY):
        assert "is damaged" in post(server, damaged, Content_Encoding="gzip").json()["error"]
    assert_features(post(server, iter([BODY[:9], b" " * 0, BODY[9:], b" " * 200_000])).json())
    assert_features(post(server, BODY, "/v2/models/%6d/versions/1/infer?unused=1").json())

    peer = connect(
        server.http, head("POST", INFER, Content_Length=len(BODY), Expect="100-continue")
    )
    assert peer.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    peer.sendall(BODY)
    assert_features(reply_on(peer)[1])


def test_requests_may_follow_each_other_without_waiting(server, connect):
    stray = head("POST", "/livez", Content_Length=5) + b"stray"
    last = head("GET", "/readyz", Connection="close")
    replies = connect(server.http, stray + head("HEAD", "/livez") + last).makefile("rb").read()
    assert [part[:3] for part in replies.split(b"HTTP/1.1 ")[1:]] == [b"404", b"200", b"200"]
    assert b'"live"' not in replies and replies.endswith(b'{"ready":true}')


@pytest.mark.parametrize(
    "first_bytes",
    [head("GET", "/livez"), b"GET /livez HTTP/1.1\r\nX-", head("POST", INFER, Content_Length=9)],
    ids=["kept alive", "slow headers", "slow body"],
)
@pytest.mark.parametrize("count, launcher", [(450, ()), (1100, FEW_DESCRIPTORS)])
def test_probes_and_calls_pass_idle_and_slow_peers(serve, connect, first_bytes, count, launcher):
    server = serve(launcher=launcher)
    server.client().import_model("m", MODEL)
    began = time.monotonic()
    for _ in range(count):
        connect(server.http, first_bytes)
        assert time.monotonic() - began < 8, "the server accepts only as peers time out"
    assert requests.get(f"http://{server.http}/livez", timeout=2).ok
    assert_features(wait_until(lambda: post(server, BODY), seconds=4).json())


def test_slow_peers_run_out_of_time_and_idle_ones_may_stay(server, connect):
    kept = connect(server.http, head("GET", "/livez"))
    assert reply_on(kept)[0] == 200
    slow = {
        connect(server.http, b"GET /livez HTTP/1.1\r\nX-"),
        connect(server.http, head("POST", INFER, Content_Length=10**6)),
    }
    silent = connect(server.address)

    def all_are_dropped():
        for peer in list(slow):
            try:
                peer.sendall(b"x")
            except ConnectionError:
                slow.remove(peer)
        return not slow

    wait_until(all_are_dropped, seconds=25)
    # gRPC sends its settings first, and then the end.
    with suppress(ConnectionError):
        silent.makefile("rb").read()
    kept.sendall(head("GET", "/livez"))
    assert reply_on(kept)[0] == 200
    wait_until(lambda: server.metric("rbm_calls_in_flight") == 0)


def test_simultaneous_connections_fit_the_backlog(server, connect):
    # While the server stands still, only its backlog completes connections.
    server.process.send_signal(signal.SIGSTOP)
    try:
        peers = [connect(server.http, head("GET", "/livez")) for _ in range(100)]
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert all(reply_on(peer)[0] == 200 for peer in peers)


def test_grpc_outlasts_more_connections_than_descriptors(serve, connect):
    server = serve(launcher=FEW_DESCRIPTORS)
    client = server.client(retry_seconds=0)
    client.import_model("m", MODEL)
    peers = [connect(server.address) for _ in range(1100)]
    wait_until(lambda: "turning away" in server.log.read_text(), seconds=5)
    # Descriptors are left for the other port, and for files.
    assert server.get("/livez").ok
    assert client.train_batch("m", bits(4, 3)) == 2
    for peer in peers:
        peer.close()
    wait_until(lambda: server.rbm("list").returncode == 0, seconds=15)


def test_both_ports_outlast_a_time_without_any_descriptor(server, connect):
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    connect(server.address)
    probe = connect(server.http, head("GET", "/livez"))
    time.sleep(0.3)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert reply_on(probe)[0] == 200
    assert server.rbm("list").returncode == 0


def test_the_soft_limit_on_descriptors_is_raised(serve):
    server = serve(launcher=("prlimit", "--nofile=256:1024"))
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (1024, 1024)


@pytest.mark.parametrize("address", ["localhost:0", "unix:{folder}/socket"])
def test_grpc_listens_on_names_and_paths_again_after_a_crash(server, tmp_path, address):
    server.stop()
    server.address = address.format(folder=tmp_path)
    server.start().kill()
    assert server.start().rbm("list").returncode == 0


@pytest.mark.parametrize("everywhere", ["0.0.0.0:0", "[::]:0"])
def test_an_address_for_everywhere_has_both_families(serve, everywhere):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    # The server then makes a token of its own, so only the probes are open.
    server = serve()
    server.stop()
    server.address = server.http = everywhere
    server.start()
    for host in ("127.0.0.1", "[::1]"):
        grpc_port, http_port = (bound.rsplit(":", 1)[1] for bound in (server.address, server.http))
        assert server.rbm("health", address=f"{host}:{grpc_port}").returncode == 0
        probe = http.client.HTTPConnection(f"{host}:{http_port}", timeout=30)
        probe.request("GET", "/livez")
        assert probe.getresponse().status == 200
        probe.close()
