"""Whatever was acknowledged outlasts kill -9, damage to other files, and a full disk."""

import random
import resource
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from conftest import FULL_LENGTH, SERVER, bits, customers, random_model, wait_until
from rbm_client import RbmError, messages

ROWS = bits(200, 40)
FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"


def files_of(client, name):
    """Of every version, which must all be readable. None if there is no such model."""
    if name not in [model.name for model in client.list_models()]:
        return None
    return {
        version.number: client.export_model(f"{name}@{version.number}")
        for version in client.list_versions(name)
    }


class Updates:
    """Each step is one of a kind of change. check() follows a kill that may have cut one short."""

    def __init__(self, client):
        client.create_model("online", 40, 30, seed=1)
        self.sent = 0

    def step(self, client):
        version = client.train_batch("online", bits(20, 40, self.sent), request_id=str(self.sent))
        assert version == self.sent + 2
        self.sent += 1

    def check(self, client):
        assert max(files_of(client, "online")) - 1 in (self.sent, self.sent + 1)


class ImportsAndDeletes:
    def __init__(self, client):
        self.known = self.pending = None
        self.count = 0

    def step(self, client):
        self.count += 1
        if self.known and len(self.known) >= 3:
            self.pending = None if self.count % 3 == 0 else self.known[1:]
            client.delete_version(
                f"imported@{self.known[0][0]}"
            ) if self.pending else client.delete_model("imported")
        else:
            tensors, file = random_model(300, 200, self.count)
            self.pending = [
                *(self.known or []),
                (self.known[-1][0] + 1 if self.known else 1, tensors["weights"].tobytes()),
            ]
            client.import_model("imported", file)
        self.known = self.pending

    def check(self, client):
        files = files_of(client, "imported")
        found = files and [
            (number, safetensors.numpy.load(file)["weights"].tobytes())
            for number, file in files.items()
        ]
        assert found in (self.known, self.pending)
        self.known = self.pending = found


class Jobs:
    OPTIONS = {"epochs": 40, "gibbs_steps": 2, "seed": 1}

    def __init__(self, client):
        client.train("trained", ROWS, **self.OPTIONS)
        self.expected, self.started = client.export_model("trained"), []

    def step(self, client):
        dataset = client.upload_dataset(ROWS).name
        self.started.append(
            client.start_job("trained", dataset, delete_datasets=True, **self.OPTIONS).id
        )
        client.wait_for_job(self.started[-1])

    def check(self, client):
        jobs = {
            job.id: client.wait_for_job(job.id)
            for job in client.list_jobs()[: len(self.started) + 1]
        }
        assert jobs.keys() >= set(self.started)
        assert len(client.list_versions("trained")) == max(job.version for job in jobs.values())
        assert len({job.version for job in jobs.values()}) == len(jobs)
        for job in jobs.values():
            assert client.export_model(f"trained@{job.version}") == self.expected
        self.started.clear()


def run_until_killed(work, server):
    with server.client(retry_seconds=0) as client, pytest.raises(RbmError) as raised:
        while True:
            work.step(client)
    assert raised.value.code == "UNAVAILABLE", raised.value


def test_kills_at_random_moments_lose_nothing(serve):
    server, moments = serve("--checkpoint-seconds", 0), random.Random(1)
    works = [kind(server.client()) for kind in (Updates, ImportsAndDeletes, Jobs)]
    for _ in range(200 if FULL_LENGTH else 15):
        with ThreadPoolExecutor() as pool:
            running = [pool.submit(run_until_killed, work, server) for work in works]
            time.sleep(moments.uniform(0.01, 0.2))
            server.kill()
        for future in running:
            future.result()
        with server.start().client() as client:
            for work in works:
                work.check(client)
        # The server may be pruning just now, with a draft of its own. A leftover would never go.
        wait_until(lambda: not list(server.data.rglob("*.draft")), seconds=5)
        assert [line for line in server.lines() if line["level"] != "info"] == []

    with server.client() as client:
        works[0].step(client)
        client.create_model("calm", 40, 30, seed=1)
        client.train_batch("calm", np.vstack([bits(20, 40, seed) for seed in range(works[0].sent)]))
        assert client.export_model("calm") == client.export_model("online")


@pytest.mark.parametrize(
    "rows, options",
    [
        (bits(300, 2).repeat(15, axis=1), {"hidden_units": "auto", "effort": 0.01}),
        (customers().mask(bits(300, 4) == 1), {"sampler": "pt", "epochs": 1500}),
        (bits(100_000, 60), {"mode": "online"}),
    ],
)
def test_a_job_goes_on_from_its_checkpoint_to_the_same_model(serve, rows, options):
    server = serve("--checkpoint-seconds", 0.02)
    client = server.client()
    client.upload_dataset(rows, "rows")
    job = client.start_job("stopped", "rows", seed=1, **options).id
    for share, stop in ((0.06, server.stop), (0.13, server.kill)):
        wait_until(lambda share=share: client.get_job(job).progress > share)
        stop()
        server.start()
        wait_until(lambda: "goes on from its checkpoint" in server.log.read_text())
    client.wait_for_job(job)
    client.wait_for_job(client.start_job("calm", "rows", seed=1, **options).id)
    assert client.export_model("stopped") == client.export_model("calm")
    assert not list(server.data.rglob("*.checkpoint"))


@pytest.mark.parametrize("damage", ["flipped", "cut", "swapped", "gone", "manifest"])
def test_damage_is_reported_and_left_while_other_models_are_served(server, client, damage):
    for seed, name in enumerate(("bad", "bad", "good")):
        client.import_model(name, random_model(40, 3, seed)[1])
    server.stop()
    path = server.data / "models/bad" / ("manifest" if damage == "manifest" else "2.safetensors")
    whole = path.read_bytes()
    damaged = {"cut": whole[:100], "swapped": path.with_name("1.safetensors").read_bytes()}.get(
        damage, whole[:-1] + bytes([whole[-1] ^ 1])
    )
    path.unlink() if damage == "gone" else path.write_bytes(damaged)
    server.start()
    with pytest.raises(RbmError, match=path.name) as raised:
        client.features("bad", ROWS[:1])
    assert raised.value.code == "DATA_LOSS"
    assert client.features("good", ROWS).shape == (200, 3)
    assert server.metric("rbm_damaged_models") == 1 and "error" in [
        line["level"] for line in server.lines()
    ]
    assert damage == "gone" or path.read_bytes() == damaged


def test_a_write_that_the_disk_refuses_fails_alone(serve):
    server = serve(launcher=["prlimit", "--fsize=200000"])
    client = server.client()
    client.import_model("m", random_model(40, 3)[1])
    for change in (
        lambda: client.import_model("m", random_model(400, 400)[1]),
        lambda: client.upload_dataset(np.full((999, 99), 0.5)),
    ):
        with pytest.raises(RbmError, match="cannot write") as raised:
            change()
        assert raised.value.code == "RESOURCE_EXHAUSTED"
    assert client.train_batch("m", ROWS) == 2
    assert not list(server.data.rglob("*.draft"))


def test_a_backup_of_a_busy_server_restores(serve, tmp_path):
    server = serve("--checkpoint-seconds", 0.05)
    client = server.client()
    updates, stop = Updates(client), threading.Event()
    job = client.start_job("endless", client.upload_dataset(ROWS).name, epochs=10_000_000).id
    wait_until(lambda: list(server.data.rglob("*.checkpoint")))

    def keep_updating():
        while not stop.is_set():
            updates.step(client)

    with ThreadPoolExecutor() as pool:
        updating = pool.submit(keep_updating)
        try:
            for number in range(5):
                acknowledged = wait_until(lambda: updates.sent)
                subprocess.run(
                    [SERVER, "--data-dir", server.data, "--backup", tmp_path / f"copy{number}"],
                    check=True,
                )
                restored = serve(data=tmp_path / f"copy{number}")
                with restored.client() as other:
                    assert max(files_of(other, "online")) > acknowledged
                    other.train_batch("online", ROWS)
                    wait_until(lambda: other.get_job(job).state == messages.Job.STATE_RUNNING)
                restored.stop()
        finally:
            stop.set()
    updating.result()


def test_data_of_format_1_keeps_opening(serve, tmp_path):
    client = serve(data=shutil.copytree(FIXTURE / "data", tmp_path / "data")).client()
    rows = customers(5)
    for model in ("shop@prod", "shop@2"):
        np.testing.assert_allclose(
            client.features(model, rows), np.load(FIXTURE / f"{model}.npy"), atol=1e-5
        )
    for kind in ("dbn", "autoencoder", "dbm", "bm"):
        np.testing.assert_allclose(
            client.features(kind, rows), np.load(FIXTURE / f"{kind}.npy"), atol=1e-5
        )
    assert list(client.predict("dbn", rows)) == list(rows.city)
    assert client.train_batch("shop", rows, request_id="stored") == 2
    assert client.train_batch("shop", rows) == 3
    assert client.wait_for_job(client.list_jobs("resumed")[0].id).version == 1
    assert [(dataset.name, dataset.rows) for dataset in client.list_datasets()] == [("rows", 60)]


def test_data_of_format_2_keeps_opening(serve, tmp_path):
    fixture = FIXTURE.with_name("format-2")
    client = serve(data=shutil.copytree(fixture / "data", tmp_path / "data")).client()
    for model in ("shop@1", "shop@2", "dbn"):
        np.testing.assert_allclose(
            client.features(model, customers(5)), np.load(fixture / f"{model}.npy"), atol=1e-5
        )
    # The trainer has kept the clusters too, and five rows are too few to change them.
    assert client.train_batch("shop", customers(5)) == 3
    stored = safetensors.numpy.load_file(fixture / "data/models/shop/2.safetensors")
    updated = safetensors.numpy.load(client.export_model("shop"))
    for name in ("clusters.means", "clusters.shares", "clusters.variances"):
        np.testing.assert_array_equal(updated[name], stored[name])


def test_damage_does_not_stop_a_backup(serve, server, client, tmp_path):
    for name in ("bad", "good"):
        client.import_model(name, random_model(40, 3)[1])
    (server.data / "models/bad/1.safetensors").write_bytes(b"damaged")
    command = [SERVER, "--data-dir", server.data, "--backup", tmp_path / "copy"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1 and "bad/1.safetensors is damaged" in ended.stderr
    assert (tmp_path / "copy/models/bad/1.safetensors").read_bytes() == b"damaged"
    assert serve(data=tmp_path / "copy").client().export_model("good") == client.export_model(
        "good"
    )


def test_running_out_of_descriptors_is_no_damage(server, client):
    client.import_model("m", random_model(40, 3)[1])
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    with pytest.raises(RbmError, match="Too many open files"):
        client.tag_version("m", "prod")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, usual)
    assert list(client.tag_version("m", "prod").tags) == ["prod"]


def test_an_upload_that_lacks_its_promised_end_makes_no_dataset(client):
    first = messages.UploadDatasetRequest(rows={"rows": 1, "columns": 1, "values": [1]}, more=True)
    with pytest.raises(RbmError, match="cut off"):
        list(client._stream("UploadDataset", iter([first]), messages.UploadDatasetResponse))
    assert client.list_datasets() == []
