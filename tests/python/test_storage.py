"""Nothing that a user may still want is deleted, and what they ask to delete goes."""

import json
import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from conftest import INTERRUPTIBLE, PROGRAMS, SERVER, bits, random_model, wait_until
from rbm_client import RbmError, messages

ROWS = bits(20, 40)


def numbers(client, name="m"):
    return [version.number for version in client.list_versions(name)]


def import_versions(client, count):
    for seed in range(count):
        client.import_model("m", random_model(40, 3, seed)[1])


def set_aside(data):
    folder = data / "set-aside"
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def back_up(server, copy):
    subprocess.run([SERVER, "--data-dir", server.data, "--backup", copy], check=True)
    return copy


@pytest.mark.parametrize("later", [1, 3])
def test_an_older_manifest_loses_no_version_and_reuses_no_number(server, client, tmp_path, later):
    manifest = server.data / "models/m/manifest"
    import_versions(client, 1)
    older = manifest.read_bytes()
    import_versions(client, later)
    expected = {
        f"models/m/{number}.safetensors": client.export_model(f"m@{number}")
        for number in range(2, 2 + later)
    }
    server.stop()
    manifest.write_bytes(b"damaged")
    server.start()
    with pytest.raises(RbmError) as damage:
        client.get_model("m")
    server.stop()
    manifest.write_bytes(older)
    server.start()
    assert set_aside(server.data) == expected
    assert "later versions are set aside" in str(damage.value)
    assert all(name in server.log.read_text() for name in expected)
    assert set_aside(back_up(server, tmp_path / "copy")) == expected

    server.stop()
    shutil.rmtree(server.data / "set-aside")
    server.start()
    assert client.import_model("m", expected["models/m/2.safetensors"]) == 2 + later


def test_files_saved_by_hand_outlast_changes_restarts_and_deletion(server, client):
    import_versions(client, 2)
    client.delete_version("m@1")
    client.upload_dataset(ROWS, "rows")
    saved = {(server.data / "datasets/rows.rows").read_bytes()}
    for name in (
        *(f"models/m/{file}" for file in ("best.safetensors", "1.safetensors", "3.safetensors")),
        *(f"{folder}/notes.draft" for folder in ("models", "models/m", "datasets", "jobs")),
        "datasets/next.rows",
    ):
        (server.data / name).write_text(name)
        saved.add(name.encode())
    import_versions(client, 1)
    client.upload_dataset(bits(3, 3), "next")
    server.stop()
    (server.data / "datasets/rows.record").unlink()
    server.start()
    client.delete_model("m")
    client.upload_dataset(bits(3, 3), "rows")
    assert saved <= {path.read_bytes() for path in server.data.rglob("*") if path.is_file()}
    assert "rows.rows aside" in server.log.read_text()


def test_a_tag_goes_with_its_version_only_by_force(server, client):
    import_versions(client, 3)
    client.tag_version("m@1", "prod")
    client.tag_version("m@2", "test")
    for delete in (lambda: client.delete_model("m"), lambda: client.delete_version("m@1")):
        with pytest.raises(RbmError, match="has the tag prod") as refusal:
            delete()
        assert refusal.value.code == "FAILED_PRECONDITION" and "--" not in str(refusal.value)
    assert "--force" in server.rbm("delete", "m").stderr
    assert "current" in server.rbm("delete", "m@3", "--force").stderr
    client.delete_version("m@test", force=True)
    assert numbers(client) == [1, 3]
    assert server.rbm("delete", "m", "--force").returncode == 0
    assert client.list_models() == []


def test_a_model_whose_tags_cannot_be_read_goes_only_by_force(server, client):
    import_versions(client, 1)
    server.stop()
    (server.data / "models/m/manifest").write_bytes(b"damaged")
    server.start()
    with pytest.raises(RbmError, match="may have tags"):
        client.delete_model("m")
    client.delete_model("m", force=True)
    assert list((server.data / "models").iterdir()) == []


def test_an_online_version_that_is_being_read_outlives_pruning(server, client):
    client.create_model("m", 40, 3, seed=1)
    client.train_batch("m", ROWS)
    pinned = json.loads(server.rbm("show", "m").stdout)["version"]
    for _ in range(30):
        last = client.train_batch("m", ROWS)
    assert numbers(client) == [1, pinned, *range(last - 9, last + 1)]
    assert client.sample(f"m@{pinned}", 2, steps=2, seed=1).shape == (2, 40)
    with pytest.raises(RbmError, match="tag a version to keep it"):
        client.get_model(f"m@{pinned + 1}")


def test_a_job_whose_end_was_not_recorded_does_not_run_on_other_rows(server, client):
    client.upload_dataset(ROWS, "rows")
    job = client.start_job("m", "rows", epochs=10_000_000).id
    record = server.data / "jobs" / job
    unfinished = record.read_bytes()
    client.cancel_job(job)
    client.delete_dataset("rows")
    client.upload_dataset(bits(20, 40, seed=1), "rows")
    server.stop()
    record.write_bytes(unfinished)
    server.start()
    wait_until(lambda: client.get_job(job).state != messages.Job.STATE_QUEUED)
    assert "holds other rows" in client.get_job(job).error_message


def test_a_version_can_be_deleted_when_not_a_byte_can_be_written(serve, server, client, tmp_path):
    import_versions(client, 3)
    replica = serve("--read-only", data=server.data).client()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    with pytest.raises(RbmError, match="cannot write"):
        client.tag_version("m", "prod")
    client.delete_version("m@1")
    assert numbers(client) == [2, 3] and not (server.data / "models/m/1.safetensors").exists()
    with pytest.raises(RbmError, match="has no version 1"):
        replica.get_model("m@1")
    assert numbers(serve(data=back_up(server, tmp_path / "copy")).client()) == [2, 3]
    server.kill()
    server.start()
    assert numbers(client) == [2, 3]
    assert sorted(os.listdir(server.data / "models/m")) == [
        "2.safetensors",
        "3.safetensors",
        "manifest",
    ]


def test_an_interrupt_between_upload_and_job_leaves_no_dataset(server, client, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    # Nobody writes the labels, so the program waits for them just after its upload.
    os.mkfifo(tmp_path / "labels.csv")
    command = [PROGRAMS / "rbm", "--server", server.address, "train", "m", "rows.npy"]
    with subprocess.Popen(
        [*INTERRUPTIBLE, *command, "--labels", "labels.csv"],
        cwd=tmp_path,
    ) as program:
        try:
            wait_until(client.list_datasets)
            program.send_signal(signal.SIGINT)
            assert program.wait(30) == -signal.SIGINT
        finally:
            program.kill()
    assert client.list_datasets() == []


def test_an_interrupt_as_an_upload_is_answered_leaves_no_dataset(client, monkeypatch):
    stream = client._stream

    def interrupted(method, *arguments, **options):
        yield from stream(method, *arguments, **options)
        if method == "UploadDataset":
            raise KeyboardInterrupt

    monkeypatch.setattr(client, "_stream", interrupted)
    with pytest.raises(KeyboardInterrupt):
        client.train("m", ROWS)
    assert client.list_datasets() == []


def test_request_ids_outlast_every_other_change(server, client):
    client.create_model("m", 40, 3, seed=1)
    assert client.train_batch("m", ROWS, request_id="once") == 2
    for change in (
        lambda: client.tag_version("m", "prod"),
        lambda: client.delete_version("m@1"),
        lambda: import_versions(client, 1),
        lambda: (server.kill(), server.start()),
    ):
        change()
        assert client.train_batch("m", ROWS, request_id="once") == 2
