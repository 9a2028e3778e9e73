"""Overload, and memory over long use. With -s they print what they measure."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from conftest import FULL_LENGTH, PROGRAMS, bits, random_model, wait_until
from rbm_client import messages
from rbm_client.tables import Rows

CAP_MB = 256


def bench(server, *options):
    ended = server.rbm("bench", "m", *options)
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout)


@pytest.mark.parametrize(
    "rows, callers, cap_mb",
    # From 1 GiB, callers may send whole messages ahead.
    [(8, 3000, CAP_MB), (256, 600, CAP_MB), (256, 1500, 1024)],
)
def test_overload_is_refused_within_the_memory_cap(serve, tmp_path, rows, callers, cap_mb):
    server = serve("--memory", f"{cap_mb}MiB")
    client = server.client()
    client.import_model("m", random_model(784, 2000, spread=0.05)[1])
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).random((256, 784), np.float32))
    load = tmp_path / "rows.npy", "--rows", rows, "--seconds"
    calm = bench(server, *load, 1, "--callers", 4)

    slowest_check = 0
    with ThreadPoolExecutor() as pool:
        storm = pool.submit(bench, server, *load, 10 if FULL_LENGTH else 2, "--callers", callers)
        while not storm.done():
            began = time.monotonic()
            assert server.get("/readyz").ok and server.rbm("health").returncode == 0
            slowest_check = max(slowest_check, time.monotonic() - began)
    after = bench(server, *load, 1, "--callers", 4)
    print(
        calm,
        storm.result(),
        after,
        f"peak {server.status('VmHWM'):.0f} MB, slowest checks {slowest_check:.2f} s",
        sep="\n",
    )
    assert storm.result()["refused"] > 0 and storm.result()["calls_per_second"] > 0
    assert after["refused"] == 0
    assert server.status("VmHWM") < cap_mb


@pytest.mark.parametrize("method", ["ComputeFeatures", "Score"])
def test_many_large_requests_at_once_stay_within_the_memory_cap(serve, tmp_path, method):
    server = serve("--memory", f"{CAP_MB}MiB")
    client = server.client()
    client.import_model("m", random_model(784, 50)[1])
    rows = np.random.default_rng(0).random((1000, 784), np.float32)
    request = getattr(messages, f"{method}Request")(model="m", rows=Rows(rows).message())
    (tmp_path / "request").write_bytes(request.SerializeToString())
    path = f"/rbm.v1.InferenceService/{method}"
    command = [PROGRAMS / "rbm-load-bench", "load", server.address, path, "100", "2", "request"]
    # Each has a connection of its own.
    loads = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(6)]
    for load in loads:
        load.wait(90)
    print(f"peak {server.status('VmHWM'):.0f} MB")
    assert server.metric(f'rbm_calls_total{{method="{method}"}}') >= 100
    assert server.status("VmHWM") < CAP_MB
    assert client.features("m", rows).shape == (1000, 50)


def settled_memory(server):
    """The server gives freed memory back once a second."""
    time.sleep(1.5)
    return server.status("RssAnon")


def test_memory_is_flat_over_cycles_of_create_train_and_delete(server, client):
    rows = bits(40, 50)

    def cycles(count):
        for cycle in range(count):
            client.create_model(f"m{cycle}", 50, 50)
            client.train_batch(f"m{cycle}", rows)
            if FULL_LENGTH or cycle % 10 == 0:
                client.train(f"m{cycle}", rows, epochs=1, hidden_units=2, valid_fraction=0)
            client.delete_model(f"m{cycle}")
        return settled_memory(server)

    # The server keeps the records of its last 1000 jobs.
    before = cycles(1100 if FULL_LENGTH else 100)
    after = cycles(10_000 if FULL_LENGTH else 300)
    print(f"{before:.1f} MB, then {after:.1f} MB")
    assert after - before < 3
    assert server.metric("rbm_memory_reserved_bytes") == 0


def test_memory_is_flat_over_many_calls(server, client):
    client.import_model("m", random_model(784, 500)[1])
    bench(server, "--seconds", 2)
    before = settled_memory(server)
    calls = 0
    while calls < (1_000_000 if FULL_LENGTH else 50_000):
        calls += 2 * bench(server, "--seconds", 2)["calls_per_second"]
    after = settled_memory(server)
    print(f"{before:.1f} MB, then {after:.1f} MB")
    assert after - before < 3


def test_replies_that_nobody_reads_stay_within_the_budget(serve):
    server = serve("--memory", f"{CAP_MB}MiB")
    server.client().import_model("m", random_model(8, 2000)[1])
    request = messages.ComputeFeaturesRequest(model="m", rows=Rows(bits(4000, 8)).message())
    # Without probing, the windows stay shut until a reply is asked for.
    with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        send = channel.unary_stream("/rbm.v1.InferenceService/ComputeFeatures")
        unread = [send(request.SerializeToString()) for _ in range(20)]
        wait_until(lambda: server.metric('rbm_calls_total{method="ComputeFeatures"}') == 20)
        assert server.metric("rbm_memory_reserved_bytes") > 32e6
        assert server.status("VmHWM") < CAP_MB
        for call in unread:
            call.cancel()
    wait_until(lambda: server.metric("rbm_queue_length") == 0)
