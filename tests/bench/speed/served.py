"""Whole commands and calls, through a server on loopback."""

import functools
import json
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import (
    DATA,
    IMAGES,
    MLSERVER,
    PROGRAMS,
    SCRATCH,
    Row,
    binary,
    free_address,
    grey,
    interleaved,
    model_of,
    our_server,
    run,
    saved,
    seconds_of,
    started,
)
from in_process import theirs
from safetensors.numpy import load_file
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

FEATURES = "/rbm.v1.InferenceService/ComputeFeatures"
INFER = "/inference.GRPCInferenceService/ModelInfer"


def commands():
    model, rows, all_rows = model_of("mnist"), binary("mnist"), binary("mnist", 60_000)
    start = saved("start", np.load(rows)[:256])
    plain = "--optimizer sgd --momentum 0 --weight-decay 0 --learning-rate 0.01 --gibbs-steps 1"
    train = [
        "train",
        "m",
        all_rows,
        "--continue",
        "--epochs",
        10,
        "--valid-fraction",
        0,
        *plain.split(),
    ]
    sample = ["sample", "m@1", "--from", start, "--steps", 4000, "-o", SCRATCH / "samples.npy"]
    with our_server(threads=1) as server:

        def ours(command, units):
            server.rbm("import", "m", model)
            return units / seconds_of(lambda: server.rbm(*command))

        for command, units, work, batch in (
            (sample, 256 * 4000, "gibbs", 256),
            (train, 600_000, "train", 100),
        ):
            peers = {
                peer: functools.partial(theirs, peer, work, model, rows, batch)
                for peer in ("PyTorch", "PyTorch on OpenBLAS")
            }
            figures = interleaved({"rbm": functools.partial(ours, command, units)} | peers, 3)
            best = max(peers, key=lambda peer: np.median(figures[peer]))
            yield Row(f"`rbm {command[0]}`, the whole command", best, figures["rbm"], figures[best])


def default():
    test = DATA / "density/binarized_mnist/binarized_mnist.test.data.gz"
    with our_server() as server:
        ours = seconds_of(
            lambda: server.rbm("train", "m", IMAGES["mnist"], "--hidden", 500, "--seed", 1)
        )
        fits = []
        for count in (1, 2):
            with threadpool_limits(count):
                fits.append(seconds_of(lambda: BernoulliRBM(500).fit(grey("mnist"))))
        likelihood = server.rbm("evaluate", "m", test, "--seed", 1)["log_likelihood"]
    yield Row(
        f"Time of default training, to {likelihood:.2f}",
        "scikit-learn's default fit",
        [ours],
        [min(fits)],
        "s",
    )


def field(number, payload):
    """A protobuf field: a whole number, or bytes."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    if isinstance(payload, int):
        return varint(number << 3) + varint(payload)
    return varint(number << 3 | 2) + varint(len(payload)) + payload


@functools.cache
def requests(method, batch, output=b"transform"):
    """Files of the same rows: packed as our clients pack them, or as Open Inference tensors."""
    table, paths = np.load(binary("mnist")), []
    for number in range(min(100, len(table) // batch)):
        rows = table[number * batch : (number + 1) * batch]
        if method == FEATURES:
            bits = np.packbits(rows == 1, axis=1, bitorder="little").tobytes()
            rest = field(2, field(1, batch) + field(2, 784) + field(3, 5) + field(5, bits))
        else:
            tensor = field(1, b"visible") + field(2, b"FP32") + field(3, batch) + field(3, 784)
            rest = field(5, tensor) + field(6, field(1, output)) + field(7, rows.tobytes())
        paths.append(SCRATCH / f"request-{method[-5:]}-{len(output)}-{batch}-{number}")
        paths[-1].write_bytes(field(1, b"m") + rest)
    return paths


def load(address, method, callers, batch, output=b"transform"):
    """Rows a second, and the p99 in seconds."""
    figures = run(
        "rbm-load-bench", "load", address, method, callers, 1, *requests(method, batch, output)
    ).split()
    return float(figures[0]) * batch, float(figures[1])


MAKE_MODEL = """
import joblib, numpy, sys, sklearn.neural_network
model = sklearn.neural_network.BernoulliRBM(500)
model.components_, model.intercept_hidden_ = numpy.load(sys.argv[1]).T, numpy.load(sys.argv[2])
joblib.dump(model, "model.joblib")
"""


def mlserver(address, workers, batching, http=None):
    folder, tensors = SCRATCH / f"mlserver-{workers}-{batching}", load_file(model_of("mnist"))
    folder.mkdir()
    arrays = [saved(name, tensors[name]) for name in ("weights", "hidden_bias")]
    subprocess.run([MLSERVER / "bin/python", "-c", MAKE_MODEL, *arrays], cwd=folder, check=True)
    settings = {
        "host": "127.0.0.1",
        "grpc_port": int(address.split(":")[1]),
        "http_port": int((http or free_address()).split(":")[1]),
        "debug": False,
        "metrics_endpoint": None,
        "parallel_workers": workers,
    }
    model = {
        "name": "m",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "model.joblib"},
    }
    model |= {"max_batch_size": 16, "max_batch_time": 0.001} if batching else {}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return started(
        ["env", "OPENBLAS_NUM_THREADS=1", MLSERVER / "bin/mlserver", "start", "."],
        address,
        cwd=folder,
    )


def await_model(address):
    for _ in range(40):
        command = [
            PROGRAMS / "rbm-load-bench",
            "load",
            address,
            INFER,
            "1",
            "0.1",
            *requests(INFER, 1),
        ]
        if subprocess.run(command, capture_output=True).returncode == 0:
            return
        time.sleep(0.5)
    raise TimeoutError(f"MLServer does not answer at {address}")


def check_agreement(server, http):
    rows = np.load(binary("mnist"))[:8]
    tensor = {"name": "visible", "datatype": "FP32", "shape": rows.shape, "data": rows.tolist()}
    body = json.dumps({"inputs": [tensor], "outputs": [{"name": "transform"}]}).encode()
    request = urllib.request.Request(
        f"http://{http}/v2/models/m/infer", body, {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        expected = json.load(reply)["outputs"][0]["data"]
    server.rbm("features", "m", saved("few", rows), "-o", SCRATCH / "features.npy")
    np.testing.assert_allclose(
        np.load(SCRATCH / "features.npy").ravel(), expected, rtol=0, atol=1e-5
    )


def serving():
    empty, http, *others = (free_address() for _ in range(5))
    with (
        our_server() as server,
        started([PROGRAMS / "rbm-load-bench", "empty", empty, 2000], empty),
        mlserver(others[0], workers=0, batching=False, http=http),
        mlserver(others[1], workers=0, batching=True),
        mlserver(others[2], workers=2, batching=False),
    ):
        server.rbm("import", "m", model_of("mnist"))
        for address in others:
            await_model(address)
        check_agreement(server, http)
        for title, callers, batch in (
            ("One-row calls, 16 callers", 16, 1),
            ("Rows in calls of 256", 4, 256),
        ):
            targets = {
                "ours": (server.address, INFER, callers, batch, b"features"),
                "packed": (server.address, FEATURES, callers, batch),
                **{address: (address, INFER, callers, batch) for address in others},
                **({"empty": (empty, FEATURES, callers, batch)} if batch == 1 else {}),
            }
            figures = interleaved(
                {name: functools.partial(load, *target) for name, target in targets.items()}, 3
            )
            rates = {name: [rate for rate, _ in pairs] for name, pairs in figures.items()}
            best = max((rates[address] for address in others), key=np.median)
            yield Row(f"{title}, Open Inference", "MLServer", rates["ours"], best)
            if batch == 1:
                yield Row(
                    f"{title}, our API", "an empty gRPC service", rates["packed"], rates["empty"]
                )
    yield from while_training()


def while_training():
    with our_server() as server:
        server.rbm("import", "m", model_of("mnist"))
        server.rbm("upload", binary("mnist", 60_000), "--name", "rows")

        def p99(training, callers):
            if training:
                server.rbm("train", "other", "--dataset", "rows", "--hidden", 500, "--detach")
                time.sleep(0.5)
            seconds = load(server.address, FEATURES, callers, 1)[1]
            if training:
                server.rbm("cancel", "other")
            return 1000 * seconds

        for callers in (1, 16):
            figures = interleaved(
                {training: functools.partial(p99, training, callers) for training in (False, True)},
                3,
            )
            yield Row(
                f"p99 while a job trains, {callers} at once",
                "the idle server",
                figures[True],
                figures[False],
                "ms",
            )


def memory():
    rows = SCRATCH / "many.npy"
    table = np.lib.format.open_memmap(rows, "w+", np.uint8, (10_000_000, 784))
    block = (grey("mnist")[:50_000] > 0.5).astype(np.uint8)
    for first in range(0, len(table), len(block)):
        table[first : first + len(block)] = block
    del table
    with our_server() as server, ThreadPoolExecutor(1) as pool:
        server.rbm("import", "m", model_of("mnist"))
        server.rbm("bench", "m", "--seconds", 1)
        time.sleep(2)
        idle = server.megabytes("VmRSS")
        stored = server.rbm("upload", rows, "--name", "many")["size_bytes"]
        rows.unlink()
        job, peak = (
            pool.submit(
                server.rbm, "train", "m", "--dataset", "many", "--hidden", 500, "--effort", 0.02
            ),
            0,
        )
        while not job.done():
            peak = max(peak, server.megabytes("RssAnon"))
            time.sleep(0.005)
        job.result()
    yield (
        f"An idle server with one model holds {idle:.0f} MB. "
        f"10 million rows of 784 take {8 * stored / 784e7:.3f} bits a cell, "
        f"and training on them {peak:.0f} MB of anonymous memory."
    )
