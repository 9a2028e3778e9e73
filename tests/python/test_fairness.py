"""No caller holds a place that it does not use, or starves another."""

import asyncio
import json
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import pytest
from conftest import bits, features_of, random_model, wait_until
from rbm_client import RbmError, messages
from rbm_client.tables import Rows

INFERENCE = "/rbm.v1.InferenceService/"
TENSORS, MODEL = random_model(3, 2)
ROWS = bits(2, 3)


class OpenCalls:
    """Calls on a channel of their own, which send only what they are told to."""

    def __init__(self, server):
        self.server, self.outboxes = server, []
        # Without probing, the windows stay shut until a reply is asked for.
        options = [("grpc.http2.bdp_probe", 0), ("grpc.max_receive_message_length", -1)]
        self.channel = grpc.insecure_channel(server.address, options)

    def stream(self, path, *requests):
        self.outboxes.append(outbox := queue.SimpleQueue())
        for request in requests:
            outbox.put(request.SerializeToString())
        return self.channel.stream_stream(path)(iter(outbox.get, None))

    def unary(self, method, request, count):
        send, data = self.channel.unary_unary(INFERENCE + method), request.SerializeToString()
        return [send.future(data) for _ in range(count)]

    def count(self):
        return self.server.metric("rbm_calls_in_flight") + self.server.metric("rbm_queue_length")

    def close(self):
        self.channel.close()
        for outbox in self.outboxes:
            outbox.put(None)


@pytest.fixture
def start(serve):
    opened = []

    def start_server(*options):
        server = serve(*options)
        server.client().import_model("m", MODEL)
        opened.append(OpenCalls(server))
        return server, server.client(retry_seconds=0, timeout=5), opened[-1]

    yield start_server
    for calls in opened:
        calls.close()


def test_idle_streams_hold_no_place_and_go_on_later(start):
    _, client, calls = start()
    request = messages.StreamFeaturesRequest(model="m", rows=Rows(ROWS).message())
    streams = [calls.stream(INFERENCE + "StreamFeatures", request) for _ in range(128)]
    replies = [next(stream) for stream in streams]
    assert client.score("m", ROWS).shape == (2,)
    for outbox in calls.outboxes:
        outbox.put(request.SerializeToString())
    assert [next(stream) for stream in streams] == replies


def test_idle_uploads_and_imports_hold_no_place(start):
    _, client, calls = start()
    first = messages.UploadDatasetRequest(rows=Rows(ROWS).message(), more=True)
    kept = [calls.stream("/rbm.v1.TrainingService/UploadDataset", first) for _ in range(128)]
    kept += [calls.stream("/rbm.v1.ModelService/ImportModel") for _ in range(128)]
    wait_until(lambda: calls.count() == len(kept))
    wait_until(lambda: calls.server.metric("rbm_dataset_bytes") > 0)
    patient = calls.server.client(retry_seconds=3)
    assert patient.train_batch("m", ROWS) == 2
    assert len(client.list_models()) == 1


@pytest.mark.parametrize("method", ["UploadDataset", "ComputeFeatures"])
def test_the_longest_idle_call_gives_way_when_too_many_are_open(start, method):
    server, client, calls = start("--max-calls", 4, "--max-queue", 4)
    uploads = method == "UploadDataset"
    path = ("/rbm.v1.TrainingService/" if uploads else INFERENCE) + method
    # Without `more`, the end of this stream would commit it.
    first = [messages.UploadDatasetRequest(name="half", rows=Rows(ROWS).message())] * uploads
    streams = [calls.stream(path, *first)]
    wait_until(lambda: calls.count() == 1 and (not uploads or server.metric("rbm_dataset_bytes")))
    time.sleep(1.1)

    def opens_more_until_one_gives_way():
        streams.extend(calls.stream(path) for _ in range(4))
        assert len(streams) < 600
        return streams[0].done()

    wait_until(opens_more_until_one_gives_way)
    with pytest.raises(grpc.RpcError, match="gave way"):
        next(streams[0])
    patient = server.client()
    assert patient.train_batch("m", ROWS) == 2 and patient.features("m", ROWS).shape == (2, 2)
    assert calls.count() <= 4 + 256
    assert client.list_datasets() == []


def test_feature_calls_that_send_nothing_delay_no_other(start):
    _, client, calls = start("--memory", "256MiB")
    kept = [calls.stream(INFERENCE + "ComputeFeatures") for _ in range(512)]
    wait_until(lambda: calls.count() == len(kept))
    np.testing.assert_allclose(client.features("m", ROWS), features_of(TENSORS, ROWS), atol=1e-6)


SLOW = {
    "ComputeFeatures": messages.ComputeFeaturesRequest(
        model="large", rows=Rows(np.where(bits(2000, 400), np.nan, 1)).message(), sampled=True
    ),
    "Sample": messages.SampleRequest(model="large", count=64, steps=10_000_000),
}


@pytest.mark.parametrize("method", SLOW)
def test_one_models_slow_calls_leave_room_for_another(start, method):
    server, client, calls = start("--threads", 1, "--max-calls", 8, "--max-queue", 8)
    client.import_model("large", random_model(400, 2000)[1])
    slow = []
    for count in range(1, 9):
        slow.extend(calls.unary(method, SLOW[method], 1))
        wait_until(lambda count=count: calls.count() == count or slow[-1].done())
    holes = np.array([[1, np.nan, 0]])
    patient = server.client(retry_seconds=3, timeout=5)
    assert patient.features("m", holes).shape == (1, 2)
    assert patient.score("m", ROWS).shape == (2,)
    assert sum(not call.done() for call in slow) >= 7


def test_unread_replies_give_up_their_memory_when_others_need_it(start):
    server, client, calls = start("--memory", "256MiB")
    client.import_model("wide", random_model(8, 2000)[1])
    rows = bits(4000, 8)
    request = messages.ComputeFeaturesRequest(model="wide", rows=Rows(rows).message())
    send = calls.channel.unary_stream(INFERENCE + "ComputeFeatures")
    unread = send(request.SerializeToString())
    wait_until(lambda: server.metric('rbm_calls_total{method="ComputeFeatures"}') == 1)

    def answered():
        with suppress(grpc.RpcError):
            return calls.unary("ComputeFeatures", request, 1)[0].result()
        time.sleep(0.3)

    assert not answered()
    assert len(wait_until(answered, seconds=25)) > 32e6
    unread.cancel()


def test_callers_who_retry_at_once_are_refused_at_a_slow_pace(start):
    server, client, _ = start("--max-queue", 2)
    client.import_model("large", random_model(784, 2000)[1])
    result = json.loads(
        server.rbm("bench", "large", "--rows", 64, "--callers", 200, "--seconds", 2).stdout
    )
    # A slower machine is only refused less often.
    assert 0 < result["refused"] < 2000


def test_expired_calls_are_counted_as_expired_and_cancelled_ones_as_cancelled(start):
    server, client, calls = start()
    client.import_model("large", random_model(400, 2000)[1])
    for method, request in SLOW.items():
        send = calls.channel.unary_unary(INFERENCE + method)
        with pytest.raises(grpc.RpcError, match="Deadline"):
            send(request.SerializeToString(), timeout=1)
        wait_until(lambda: calls.count() == 0)
        cancelled = send.future(request.SerializeToString(), timeout=600)
        wait_until(lambda: calls.count() == 1)
        time.sleep(0.3)
        cancelled.cancel()
        wait_until(lambda: calls.count() == 0)
        for code in ("DEADLINE_EXCEEDED", "CANCELLED"):
            assert server.metric(f'rbm_errors_total{{code="{code}",method="{method}"}}') == 1


def test_a_call_past_the_limit_is_still_refused(start):
    _, client, calls = start("--max-calls", 1)
    client.import_model("large", random_model(400, 2000)[1])
    working = calls.unary("Sample", SLOW["Sample"], 1)
    wait_until(lambda: calls.count() == 1)
    time.sleep(0.3)
    with pytest.raises(RbmError, match="busy.*max_calls"):
        client.score("m", ROWS)
    assert not working[0].done()


class DistantLink:
    """A loopback relay that delays both directions, and notes the most bytes that were on their way
    to the server at once. Those are what flow control allowed in one round trip."""

    def __init__(self, address, round_trip):
        self.target, self.delay = address.rsplit(":", 1), round_trip / 2
        self.most_on_the_way = 0
        self.ready = threading.Event()

    async def carry(self, reader, writer):
        loop, on_the_way = asyncio.get_running_loop(), 0

        def deliver(data):
            nonlocal on_the_way
            on_the_way -= len(data)
            writer.write(data)

        while data := await reader.read(1 << 24):
            on_the_way += len(data)
            self.most_on_the_way = max(self.most_on_the_way, on_the_way)
            loop.call_later(self.delay, deliver, data)

    async def run(self):
        async def relay(reader, writer):
            from_server, to_server = await asyncio.open_connection(*self.target)
            await asyncio.gather(self.carry(reader, to_server), self.carry(from_server, writer))

        self.loop, self.stopped = asyncio.get_running_loop(), asyncio.Event()
        listener = await asyncio.start_server(relay, "127.0.0.1", 0, limit=1 << 24)
        self.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        self.ready.set()
        await self.stopped.wait()
        listener.close()


def test_an_upload_fills_a_link_with_a_long_round_trip(serve):
    server = serve("--memory", "1GiB")
    link = DistantLink(server.address, round_trip=0.05)
    rows = np.random.default_rng(0).random((256, 1024), np.float32)
    piece = messages.UploadDatasetRequest(rows=Rows(rows).message()).SerializeToString()
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, link.run())
        assert link.ready.wait(30)
        try:
            with grpc.insecure_channel(link.address, [("grpc.enable_http_proxy", 0)]) as channel:
                began = time.monotonic()
                upload = channel.stream_unary("/rbm.v1.TrainingService/UploadDataset")
                reply = upload(iter([piece] * 200), timeout=120)
                print(f"{200 * len(piece) / 1e6 / (time.monotonic() - began):.0f} MB/s")
        finally:
            link.loop.call_soon_threadsafe(link.stopped.set)
    assert messages.UploadDatasetResponse.FromString(reply).dataset.rows == 200 * len(rows)
    # A fixed window allows 1 MiB and 64 KiB.
    assert link.most_on_the_way > 1.5 * 2**20
