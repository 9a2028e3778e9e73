"""Many callers at once. scripts/sanitize runs these on a server with sanitizers."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from conftest import bits, features_of, random_model, wait_until
from rbm_client import RbmError

ROWS = bits(40, 120)


def in_threads(count, steps, operations, allowed):
    def work(seed):
        choices, outcomes = random.Random(seed), set()
        for _ in range(steps):
            try:
                choices.choice(operations)()
                outcomes.add("OK")
            except RbmError as error:
                assert error.code in allowed, error
                outcomes.add(error.code)
        return outcomes

    with ThreadPoolExecutor(count) as pool:
        return set().union(*pool.map(work, range(count)))


def test_train_delete_restore_and_infer_on_one_name(server, client):
    file = random_model(120, 70)[1]
    client.upload_dataset(ROWS, "rows")
    operations = [
        lambda: client.import_model("m", file),
        lambda: client.train_batch("m", ROWS),
        lambda: client.wait_for_job(client.start_job("m", "rows", epochs=3, hidden_units=70).id),
        lambda: client.delete_model("m"),
        lambda: client.restore_version("m@1"),
        lambda: client.delete_version("m@2"),
        lambda: client.features("m", ROWS[:2]),
        lambda: client.features("m", ROWS),
        lambda: client.sample("m", 5, steps=5),
        lambda: client.export_model("m"),
    ]
    assert "OK" in in_threads(8, 150, operations, {"NOT_FOUND", "FAILED_PRECONDITION"})
    assert all(line["level"] == "info" for line in server.lines())


def test_a_storm_of_deadlines_leaves_the_server_whole(server, client):
    tensors, file = random_model(120, 70)
    client.import_model("m", file)
    client.import_model("n", file)
    hurried = server.client(timeout=0.001)
    # Pinned, so that a call does not spend its time on finding the version.
    detail = client.get_model("m")
    hurried.get_model = lambda model: detail
    holes = np.full((8, 120), np.nan)
    operations = [
        lambda: hurried.features("m", ROWS[:1]),
        lambda: hurried.features("m", holes),
        lambda: hurried.sample("m", 100, steps=100_000),
        lambda: hurried.evaluate("m", ROWS),
        lambda: hurried.impute("m", holes),
        lambda: hurried.train_batch("n", ROWS),
    ]
    assert "DEADLINE_EXCEEDED" in in_threads(8, 400, operations, {"DEADLINE_EXCEEDED"})
    wait_until(
        lambda: server.metric("rbm_calls_in_flight") + server.metric("rbm_queue_length") == 0
    )
    np.testing.assert_allclose(client.features("m", ROWS), features_of(tensors, ROWS), atol=1e-5)
