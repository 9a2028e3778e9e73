"""Many callers at once. scripts/sanitize runs these on a server with sanitizers."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import safetensors.numpy
from conftest import bits, features_of, random_model, wait_until
from rbm_client import RbmError

ROWS = bits(40, 120)


def in_threads(count, steps, operations, allowed, first_seed=0):
    """How often each operation, by its place in the list, ended with each code."""

    def work(seed):
        choices, outcomes = random.Random(seed), Counter()
        for _ in range(steps):
            choice = choices.randrange(len(operations))
            try:
                operations[choice]()
                outcomes[choice, "OK"] += 1
            except RbmError as error:
                assert error.code in allowed, error
                outcomes[choice, error.code] += 1
        return outcomes

    with ThreadPoolExecutor(count) as pool:
        return sum(pool.map(work, range(first_seed, first_seed + count)), Counter())


def total(outcomes, code):
    return sum(count for (_, outcome), count in outcomes.items() if outcome == code)


def test_train_delete_restore_and_infer_on_one_name(server, client):
    file = random_model(120, 70)[1]
    client.upload_dataset(ROWS, "rows")
    answers = []

    def features(count):
        """After a deletion a number may stand for another model, so the answer counts only if the
        version is the same one before and after it."""
        version = client.get_model("m").version
        pinned = f"m@{version.number}"
        answer, file = client.features(pinned, ROWS[:count]), client.export_model(pinned)
        if client.get_model(pinned).version.create_time == version.create_time:
            answers.append((safetensors.numpy.load(file), answer))

    def sample():
        drawn = client.sample("m", 5, steps=5)
        assert drawn.shape == (5, 120) and set(np.unique(drawn)) == {0, 1}

    operations = [
        lambda: client.import_model("m", file),
        lambda: client.train_batch("m", ROWS),
        lambda: client.wait_for_job(client.start_job("m", "rows", epochs=3, hidden_units=70).id),
        lambda: client.delete_model("m"),
        lambda: client.restore_version("m@1"),
        lambda: client.delete_version("m@2"),
        lambda: features(2),
        lambda: features(40),
        sample,
    ]
    # A running job keeps other changes out, so each may need a few rounds to have its turn.
    outcomes, allowed = Counter(), {"NOT_FOUND", "FAILED_PRECONDITION"}
    for first_seed in range(0, 80, 8):
        outcomes += in_threads(8, 150, operations, allowed, first_seed)
        if (fewest := min(outcomes[choice, "OK"] for choice in range(len(operations)))) >= 5:
            break
    assert fewest >= 5 and total(outcomes, "OK") > outcomes.total() / 3, outcomes
    assert len(answers) >= 20
    for tensors, answer in answers:
        np.testing.assert_allclose(answer, features_of(tensors, ROWS[: len(answer)]), atol=1e-5)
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

    def patient_features():
        np.testing.assert_allclose(
            client.features("m", ROWS), features_of(tensors, ROWS), atol=1e-5
        )

    operations = [
        patient_features,
        lambda: hurried.features("m", ROWS[:1]),
        lambda: hurried.features("m", holes),
        lambda: hurried.sample("m", 100, steps=100_000),
        lambda: hurried.evaluate("m", ROWS),
        lambda: hurried.impute("m", holes),
        lambda: hurried.train_batch("n", ROWS),
    ]
    outcomes = in_threads(8, 400, operations, {"DEADLINE_EXCEEDED"})
    assert outcomes[0, "OK"] > 300 and outcomes[0, "DEADLINE_EXCEEDED"] == 0
    assert total(outcomes, "DEADLINE_EXCEEDED") > 300
    wait_until(
        lambda: server.metric("rbm_calls_in_flight") + server.metric("rbm_queue_length") == 0
    )
    patient_features()
