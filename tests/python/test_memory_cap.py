"""Models and jobs stay within --memory, and neither waits for memory that cannot come."""

import json
import os
import shutil
import time

import pandas as pd
import pytest
from conftest import bits, random_model, wait_until
from rbm_client import RbmError, messages


def named_columns(count):
    return [
        f"concentration_of_the_compound_with_the_catalogue_number_{number:06}"
        for number in range(count)
    ]


def assert_served_after_a_restart(server, client, name):
    server.stop()
    server.start()
    file = client.export_model(name)
    assert client.export_model(name, "onnx")
    assert server.status("VmHWM") < 256
    return file


def test_a_model_of_many_named_columns_loads_exports_and_imports(serve):
    server = serve("--memory", "256MiB")
    client = server.client(retry_seconds=0)
    frame = pd.DataFrame(bits(60, 30_000), columns=named_columns(30_000))
    client.train("m", frame, hidden_units=16, epochs=1, seed=1)
    assert server.status("VmHWM") < 256
    client = server.client()
    assert client.import_model("copy", assert_served_after_a_restart(server, client, "m")) == 1
    assert server.status("VmHWM") < 256


def test_a_model_that_could_not_be_loaded_again_is_refused(serve):
    server = serve("--memory", "256MiB")
    client, outcomes = server.client(retry_seconds=0), []
    for count in (60_000, 120_000, 400_000):
        columns = messages.Columns(list=[{"name": f"c{number}"} for number in range(count)])
        try:
            client.create_model(f"m{count}", hidden_units=1, columns=columns, seed=1)
            outcomes.append("created")
        except RbmError as error:
            assert "setting memory raised" in str(error) and "try again" not in str(error)
            outcomes.append("refused")
    assert server.status("VmHWM") < 256
    assert outcomes == ["created", "refused", "refused"]
    assert_served_after_a_restart(server, server.client(), "m60000")


def test_a_file_whose_header_is_all_nesting_stays_within_the_cap(serve):
    server = serve("--memory", "256MiB")
    header = b'{"a":' + b"[" * 10_000_000
    with pytest.raises(RbmError):
        server.client().import_model("m", len(header).to_bytes(8, "little") + header)
    assert server.status("VmHWM") < 256


def test_very_narrow_models_take_turns_in_memory(serve):
    server = serve("--memory", "256MiB")
    client = server.client()
    for name in "abcd":
        client.import_model(name, random_model(1 << 20, 1)[1])
    for name in "abcd":
        assert client.export_model(name)
    assert server.status("VmHWM") < 256


def test_request_ids_of_many_models_stay_on_disk(serve):
    server = serve("--memory", "256MiB")
    client, row = server.client(), bits(1, 2)
    client.create_model("m", 2, 1, seed=1)
    for number in range(1000):
        client.train_batch("m", row, request_id=f"{number:032}")
    server.stop()
    for number in range(2500):
        shutil.copytree(
            server.data / "models/m", server.data / f"models/m{number}", copy_function=os.link
        )
    server.start()
    assert client.train_batch("m", row, request_id=f"{0:032}") == 2
    assert server.status("VmHWM") < 256
    assert serve("--memory", "256MiB", "--read-only", data=server.data).status("VmHWM") < 256


def test_a_job_that_waits_for_memory_leaves_the_models_loaded(serve):
    server = serve("--memory", "128MiB")
    client = server.client()
    client.upload_dataset(bits(50, 784), "rows")
    options = {"hidden_units": 300, "epochs": 10_000_000, "seed": 1}
    running = client.start_job("a", "rows", **options).id
    wait_until(lambda: client.get_job(running).state == messages.Job.STATE_RUNNING)
    waiting = client.start_job("b", "rows", **options).id
    client.import_model("m", random_model(40, 3)[1])
    # Several of the job's tries.
    time.sleep(0.7)
    assert client.get_job(waiting).state == messages.Job.STATE_QUEUED
    assert server.metric("rbm_loaded_versions") == 1
    client.cancel_job(running)
    wait_until(lambda: client.get_job(waiting).state == messages.Job.STATE_RUNNING)


@pytest.mark.parametrize("mode", ["from_scratch", "online"])
def test_a_job_that_never_fits_beside_the_preloaded_models_fails(serve, tmp_path, mode):
    (tmp_path / "large.safetensors").write_bytes(random_model(2000, 2200)[1])
    preload = [{"name": "large", "file": "large.safetensors"}]
    (tmp_path / "rbm.json").write_text(json.dumps({"preload": preload}))
    server = serve("--memory", "128MiB")
    client = server.client(retry_seconds=0)
    client.upload_dataset(bits(2000, 784), "rows")
    options = {"mode": mode, "hidden_units": 350, "gibbs_steps": 100_000, "seed": 1}
    accepted = client.start_job("a", "rows", **options).id
    server.kill()
    server.options += ["--config", str(tmp_path / "rbm.json")]
    client = server.start().client()
    wait_until(lambda: client.get_job(accepted).state == messages.Job.STATE_FAILED, 20)
    assert "beside its preloaded models" in client.get_job(accepted).error_message
    with pytest.raises(RbmError, match="beside its preloaded models"):
        client.start_job("b", "rows", **options)
