import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import SERVER, bits, features_of, random_model, wait_until
from rbm_client import Client, RbmError, messages, tables

ROWS = bits(3, 40)


def version_of(client, model):
    try:
        return client.get_model(model).version.number
    except RbmError as error:
        return error.code


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_no_call_fails_while_versions_come_and_replicas_restart(serve, server, client, tmp_path):
    models = {number: random_model(40, 7, number) for number in range(1, 52)}
    client.import_model("m", models[1][1])
    replicas = [serve("--read-only", "--connection-seconds", 1, data=server.data) for _ in range(2)]
    addresses = ",".join(replica.address for replica in replicas)
    np.save(tmp_path / "rows.npy", ROWS)
    done = threading.Event()

    def with_python():
        # Its own retries are off, so that only the balancing can save a call.
        balanced, seen = Client(addresses, retry_seconds=0), set()
        request = messages.ComputeFeaturesRequest(model="m", rows=tables.Rows(ROWS).message())
        while not done.is_set():
            reply = balanced._call("ComputeFeatures", request, messages.ComputeFeaturesResponse)
            expected = features_of(models[reply.version][0], ROWS)
            np.testing.assert_allclose(tables.to_array(reply.features), expected, atol=1e-5)
            seen.add(reply.version)
        return seen

    def with_the_program():
        # It pins a version at one replica, and asks the other for it.
        seen, out = set(), tmp_path / "out.npy"
        while not done.is_set():
            ended = server.rbm("features", "m", tmp_path / "rows.npy", "-o", out, address=addresses)
            assert ended.returncode == 0, ended.stderr
            seen.add(version := json.loads(ended.stdout)["version"])
            np.testing.assert_allclose(
                np.load(out), features_of(models[version][0], ROWS), atol=1e-5
            )
        return seen

    def with_many_callers():
        while not done.is_set():
            ended = server.rbm("bench", "m@1", "--callers", 8, "--seconds", 1, address=addresses)
            assert ended.returncode == 0, ended.stderr
            assert json.loads(ended.stdout)["refused"] == 0

    with ThreadPoolExecutor(4) as pool:
        callers = [
            pool.submit(f) for f in (with_python, with_python, with_the_program, with_many_callers)
        ]
        try:
            for number in range(2, 52):
                client.import_model("m", models[number][1])
                time.sleep(0.05)
                if number in (15, 35):
                    replica = replicas[number // 20]
                    replica.stop()
                    replica.start()
                    wait_until(lambda back=replica: back.metric("rbm_rows_total") > 0)
                    # Every client has had the time to reconnect.
                    time.sleep(2)
        finally:
            done.set()
        assert all(len(caller.result()) > 5 for caller in callers[:3])
        callers[3].result()
    wait_until(lambda: all(version_of(replica.client(), "m") == 51 for replica in replicas))


def test_a_replica_follows_every_kind_of_change_and_writes_nothing(serve, server, client):
    reader = serve("--read-only", data=server.data).client()
    assert version_of(reader, "m") == "NOT_FOUND"
    for seed in (1, 2, 3):
        assert client.import_model("m", random_model(40, 30, seed)[1]) == version_of(
            reader, f"m@{seed}"
        )
    client.tag_version("m@1", "prod")
    assert version_of(reader, "m@prod") == 1
    client.tag_version("m@2", "prod")
    client.restore_version("m@2")
    client.delete_version("m@1")
    wait_until(
        lambda: [version_of(reader, m) for m in ("m", "m@prod", "m@1")] == [2, 2, "NOT_FOUND"], 10
    )

    before = files_in(server.data)
    scores = reader.score("m", ROWS, normalized=True)
    np.testing.assert_array_equal(reader.score("m", ROWS, normalized=True), scores)
    for write in (
        lambda: reader.delete_model("m"),
        lambda: reader.train_batch("m", ROWS),
        lambda: reader.train("m", ROWS),
        reader.list_jobs,
    ):
        with pytest.raises(RbmError, match="read-only replica") as refusal:
            write()
        assert refusal.value.code == "FAILED_PRECONDITION"
    assert files_in(server.data) == before

    client.delete_model("m", force=True)
    tensors, file = random_model(40, 30, 4)
    client.import_model("m", file)
    client.import_model("m", file)
    wait_until(
        lambda: np.allclose(reader.features("m", ROWS), features_of(tensors, ROWS), atol=1e-5), 10
    )
    client.delete_model("m")
    wait_until(lambda: reader.list_models() == [], 10)


def test_without_its_volume_a_replica_serves_what_it_holds(serve, server, client, tmp_path):
    tensors, file = random_model(40, 3)
    client.import_model("m", file)
    client.import_model("m", file)
    mount = tmp_path / "mount"
    mount.symlink_to(server.data)
    replica = serve("--read-only", "--idle-seconds", 0, data=mount)
    reader = replica.client(retry_seconds=0)
    assert replica.metric("rbm_volume_available") == 1
    mount.unlink()
    mount.mkdir()
    wait_until(lambda: replica.metric("rbm_volume_age_seconds") > 1.5)
    assert replica.metric("rbm_volume_available") == 0 and replica.get("/readyz").ok
    np.testing.assert_allclose(reader.features("m", ROWS), features_of(tensors, ROWS), atol=1e-5)
    assert version_of(reader, "m@1") == "UNAVAILABLE"
    client.import_model("m", file)
    mount.rmdir()
    mount.symlink_to(server.data)
    wait_until(lambda: replica.metric("rbm_volume_available") == 1)
    assert [version_of(reader, model) for model in ("m", "m@1")] == [3, 1]


def test_a_damaged_new_version_is_reported_and_no_older_one_answers(
    serve, server, client, tmp_path
):
    client.import_model("m", random_model(40, 3)[1])
    copy = shutil.copytree(server.data, tmp_path / "copy")
    replica = serve("--read-only", data=copy)
    client.import_model("m", random_model(40, 3, 2)[1])
    (copy / "models/m/2.safetensors").write_bytes(b"damaged")
    os.replace(shutil.copy(server.data / "models/m/manifest", tmp_path), copy / "models/m/manifest")
    (copy / "models/empty").mkdir()
    wait_until(lambda: replica.metric("rbm_damaged_models") == 2)
    assert replica.metric("rbm_volume_available") == 1
    assert [version_of(replica.client(), model) for model in ("m", "m@1")] == ["DATA_LOSS", 1]


def test_a_replica_makes_no_folder(tmp_path):
    command = [SERVER, "--read-only", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "typo"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (
        ended.returncode == 1 and "no folder" in ended.stderr and not (tmp_path / "typo").exists()
    )
