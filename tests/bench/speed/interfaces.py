"""Every operation through every interface, beside the same work in process.

tests/bench/ratings has recommendation.
"""

import functools
import json
import os
import timeit

import numpy as np
import requests
import workloads
from common import SCRATCH, Row, interleaved, our_server
from rbm_client import Client
from threadpoolctl import threadpool_limits

# The share of a workload's rows that takes each operation a few tenths of a second.
SHARES = {
    "features": 1,
    "reconstruct": 1 / 4,
    "score": 1 / 2,
    "evaluate": 1 / 4,
    "anomalies": 1 / 20,
    "predict": 1 / 4,
    "sample": 1 / 50,
    "impute": 1 / 300,
    "train": 1 / 10,
    "update": 1 / 30,
}
# The sparse model is imported, and so can neither rank nor label.
OF_SPARSE_ROWS = {"features": 1, "reconstruct": 1 / 40, "score": 1 / 10, "train": 1 / 20}
REST_OUTPUTS = {
    "features": "features",
    "reconstruct": "reconstruction",
    "score": "free_energy",
    "anomalies": "anomaly_percentile",
    "predict": "label",
}
ROWS_IN_REST_CALL = 256


def model_for(work, operation):
    return {"predict": f"{work.name}-labels", "train": "new", "update": "online"}.get(
        operation, work.name
    )


def in_python(client, work, operation, rows):
    model, units = model_for(work, operation), len(work.tensors["hidden_bias"])
    if operation == "train":
        options = {"hidden_units": units, "epochs": 1, "gibbs_steps": 1, "valid_fraction": 0}
        return lambda: client.train(model, rows, **options)
    if operation == "update":
        client.import_model(model, client.export_model(work.name))
        return lambda: client.train_batch(model, rows)
    if operation == "sample":
        return lambda: client.sample(model, start=rows, steps=workloads.GIBBS_STEPS)
    return lambda: getattr(client, operation)(model, rows)


def on_command_line(server, work, operation, file):
    out = SCRATCH / (
        "out.csv"
        if operation in ("anomalies", "predict")
        or (work.name == "table" and operation not in ("features", "score"))
        else "out.npy"
    )
    words = {
        "train": [
            file,
            "--hidden",
            len(work.tensors["hidden_bias"]),
            "--epochs",
            1,
            "--gibbs-steps",
            1,
            "--valid-fraction",
            0,
        ],
        "update": [file],
        "evaluate": [file],
        "sample": ["--from", file, "--steps", workloads.GIBBS_STEPS, "-o", out],
    }.get(operation, [file, "-o", out])
    base = ["--zero-based"] if file.suffix == ".svm" else []
    return lambda: server.rbm(operation, model_for(work, operation), *words, *base)


def over_rest(server, session, work, operation, rows):
    """With JSON both ways, which the caller has to write and to read."""
    url = f"http://{server.http}/v2/models/{model_for(work, operation)}/infer"

    def tensor(name, cells):
        datatype = "FP32" if cells.dtype.kind in "fiu" else "BYTES"
        return {
            "name": name,
            "datatype": datatype,
            "shape": cells.shape,
            "data": cells.ravel().tolist(),
        }

    def call():
        columns = rows.items() if work.name == "table" else [("visible", rows)]
        inputs = [tensor(name, np.asarray(cells)) for name, cells in columns]
        body = {"inputs": inputs, "outputs": [{"name": REST_OUTPUTS[operation]}]}
        return session.post(url, json.dumps(body)).json()["outputs"]

    return call


def compare(title, against, count, ours, theirs):
    def rate(call):
        repeats = 20 if count == 1 and "rbm" not in title else 1
        return count * repeats / timeit.timeit(call, number=repeats)

    ours(), theirs()
    figures = interleaved({call: functools.partial(rate, call) for call in (ours, theirs)}, 3)
    return Row(title, against, figures[ours], figures[theirs])


def rows_of(server, client, session, work, operation, share):
    peer = getattr(work, operation)
    against = (
        "scikit-learn"
        if work.name == "table" or operation in ("impute", "train", "update")
        else "NumPy"
    )
    many = round(share * work.rows.shape[0])
    take = work.with_holes if operation == "impute" else work.first
    for count in (many,) if operation == "train" else (many, 1):
        rows, what = take(count), f"{operation}, {work.name}, {'one row' if count == 1 else 'many'}"
        yield compare(
            f"Python, {what}",
            against,
            count,
            in_python(client, work, operation, rows),
            functools.partial(peer, rows),
        )
        if count == many:
            file = work.file(rows)

            def from_file_to_file(file=file):
                np.save(SCRATCH / "theirs.npy", peer(work.load(file)))

            yield compare(
                f"`rbm`, {what}",
                against,
                count,
                on_command_line(server, work, operation, file),
                from_file_to_file,
            )
        if operation in REST_OUTPUTS and work.name != "sparse":
            few = rows[:ROWS_IN_REST_CALL]
            yield compare(
                f"REST, {what}",
                against,
                len(few),
                over_rest(server, session, work, operation, few),
                functools.partial(peer, few),
            )


def with_one_hole(client, work):
    whole = work.first(20_000)
    holed = whole.assign(lead_time=np.nan)
    calls = (functools.partial(client.features, "table", rows) for rows in (holed, whole))
    return compare(
        "Python, features, table, a hole in each row", "complete rows", len(whole), *calls
    )


def interfaces():
    """RBM_BENCH_ONLY may list the sorts of rows and the operations to time, with spaces between."""
    only = set(os.getenv("RBM_BENCH_ONLY", "").split())
    sorts = [
        each
        for each in (workloads.pictures, workloads.table, workloads.sparse)
        if each.__name__ in only
    ]
    with (
        our_server(threads=1) as server,
        Client(server.address) as client,
        requests.Session() as session,
        threadpool_limits(1),
    ):
        session.trust_env = False
        for make in sorts or (workloads.pictures, workloads.table, workloads.sparse):
            for work in make(client):
                shares = OF_SPARSE_ROWS if work.name == "sparse" else SHARES
                for operation, share in shares.items():
                    if operation in only or not only & set(SHARES):
                        yield from rows_of(server, client, session, work, operation, share)
                if work.name == "table":
                    yield with_one_hole(client, work)
