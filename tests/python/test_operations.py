import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from conftest import SERVER, bits, random_model, wait_until
from rbm_client import RbmError, messages


def test_metrics_count_calls_errors_rows_and_jobs(server, client):
    client.train("m", bits(30, 4), epochs=1)
    client.features("m", bits(3, 4))
    with pytest.raises(RbmError):
        client.features("n", bits(3, 4))
    assert server.metric('rbm_calls_total{method="ComputeFeatures"}') == 2
    assert server.metric('rbm_errors_total{code="NOT_FOUND",method="ComputeFeatures"}') == 1
    assert server.metric('rbm_call_duration_seconds_count{method="ComputeFeatures"}') == 2
    assert server.metric('rbm_rows_total{method="ComputeFeatures"}') == 3
    assert server.metric('rbm_rows_total{method="UploadDataset"}') == 30
    assert server.metric('rbm_jobs{state="succeeded"}') == 1
    assert (
        0
        < server.metric("rbm_memory_reserved_bytes")
        < server.metric("process_resident_memory_bytes")
    )
    assert {"model": "m", "version": 1, "level": "info"}.items() <= next(
        line for line in server.lines() if "version" in line
    ).items()


def test_a_stop_lets_calls_end_and_then_cancels_the_rest(serve):
    server = serve("--grace-seconds", 3)
    client = server.client(retry_seconds=0)
    client.import_model("m", random_model(100, 100)[1])
    job = client.start_job("n", client.upload_dataset(bits(50, 9)).name, epochs=10_000_000).id

    def batches():
        yield bits(1, 100)
        wait_until(lambda: server.get("/readyz").status_code == 503)
        yield bits(1, 100)

    with ThreadPoolExecutor() as pool:
        brief = pool.submit(lambda: list(client.stream_features("m", batches())))
        endless = pool.submit(client.sample, "m", 256, steps=10_000_000)
        wait_until(
            lambda: (
                server.metric('rbm_calls_in_flight{lane="inference"}') == 2
                and client.get_job(job).training.updates
            )
        )
        stopping = pool.submit(server.stop)
        assert len(brief.result()) == 2
        assert server.get("/livez").ok and not client.health()
        with pytest.raises(RbmError, match="stopping"):
            client.list_models()
        assert endless.exception().code in ("CANCELLED", "UNAVAILABLE")
        stopping.result()
    assert (server.data / f"jobs/{job}.checkpoint").exists()


def test_expired_calls_stop_using_the_processor(server, client):
    client.import_model("m", random_model(300, 300)[1])
    hurried, holes = server.client(timeout=0.2), np.full((4000, 300), np.nan)
    for call in (
        lambda: hurried.sample("m", 256, steps=10_000_000),
        lambda: hurried.impute("m", holes),
        lambda: hurried.evaluate("m", bits(9, 300)),
    ):
        with pytest.raises(RbmError, match="Deadline"):
            call()
        wait_until(lambda: server.metric("rbm_calls_in_flight") == 0, seconds=10)
    before = server.cpu_seconds()
    time.sleep(0.5)
    assert server.cpu_seconds() - before < 0.2


def test_limits_refuse_and_name_their_option(serve):
    client = serve("--memory", "100MiB", "--max-dataset-disk", "200KiB", "--max-jobs", 1).client(
        retry_seconds=0
    )
    client.create_model("m", 1000, 100)
    client.upload_dataset(bits(4000, 100), "rows")
    refused = {
        "memory raised": [
            lambda: client.create_model("n", 10_000, 10_000),
            lambda: client.import_model("n", random_model(2000, 2000)[1]),
            lambda: client.start_job("n", "rows", hidden_units=100_000),
            lambda: client.train_batch("m", bits(1, 1000), chains=100_000),
            lambda: client.sample("m", 1000, temperatures=256),
        ],
        "max_dataset_disk raised": [lambda: client.upload_dataset(bits(12_000, 100))],
        "max_jobs raised": [
            lambda: [client.start_job(name, "rows", epochs=10_000_000) for name in "ab"]
        ],
    }
    for option, calls in refused.items():
        for call in calls:
            with pytest.raises(RbmError, match=option) as raised:
                call()
            assert raised.value.code == "RESOURCE_EXHAUSTED"
    client.cancel_job(client.list_jobs()[0].id)
    client.delete_dataset("rows")
    assert client.upload_dataset(bits(12_000, 100)).rows == 12_000


def test_models_leave_memory_when_it_is_short_and_come_back(serve):
    server = serve("--memory", "100MiB")
    client, rows = server.client(), bits(1, 700)
    expected = {}
    for seed in range(15):
        client.import_model(f"m{seed}", random_model(700, 700, seed)[1])
        expected[f"m{seed}"] = client.features(f"m{seed}", rows)
    assert server.metric("rbm_loaded_versions") < 12
    for name, features in expected.items():
        np.testing.assert_array_equal(client.features(name, rows), features)


def test_the_configuration_preloads_models_and_those_never_idle_out(serve, tmp_path):
    (tmp_path / "m.safetensors").write_bytes(random_model(3, 2, seed=1)[1])
    settings = {
        "idle_seconds": 0,
        "threads": 7,
        "memory": "1GiB",
        "preload": [{"name": "m", "file": "m.safetensors"}],
    }
    (tmp_path / "rbm.json").write_text(json.dumps(settings))
    server = serve("--config", tmp_path / "rbm.json", "--threads", 1)
    assert "1 threads, 1024 MiB" in server.log.read_text()
    client = server.client()
    client.create_model("idle", 3)
    wait_until(lambda: server.metric("rbm_loaded_versions") == 1)
    time.sleep(1.2)
    assert server.metric("rbm_loaded_versions") == 1
    for seed, version in ((1, 1), (2, 2)):
        (tmp_path / "m.safetensors").write_bytes(random_model(3, 2, seed)[1])
        server.stop()
        server.start()
        assert client.get_model("m").version.number == version
    assert client.get_model("m").version.source == messages.Version.SOURCE_IMPORT


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{\n"token": "secret",,}', "line 2 is not JSON"),
        ('{"thread": 1}', '"thread" is no setting'),
        ('{"threads": "many"}', "--threads"),
        ('{"threads": 0}', "--threads must be"),
        ('{"memory": "lots"}', "lots"),
        ('{"memory": -1}', "--memory"),
        ('{"preload": ["absent"]}', "there is no model absent"),
        ('{"preload": [{"name": "m"}]}', "preload is a list"),
        ('{"no_auth": true, "token": "secret"}', "--no-auth"),
        ('{"tls_key": "x"}', "needs both"),
        ('{"http_listen": "127.0.0.1"}', "--http-listen"),
    ],
)
def test_a_bad_configuration_stops_the_server_with_its_cause(tmp_path, text, cause):
    (tmp_path / "rbm.json").write_text(text)
    command = [SERVER, "--config", "rbm.json", "--listen", "127.0.0.1:0"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1 and cause in ended.stderr and "secret" not in ended.stderr


def test_a_second_server_cannot_share_the_http_port(server, tmp_path):
    environment = os.environ | {"RBM_LISTEN": "127.0.0.1:0", "RBM_HTTP_LISTEN": server.http}
    ended = subprocess.run(
        [SERVER], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=30
    )
    assert ended.returncode == 1 and "in use" in ended.stderr


def test_bench_reports_rates_and_latency(server, client):
    client.import_model("m", random_model(20, 5)[1])
    result = json.loads(
        server.rbm("bench", "m", "--seconds", 0.2, "--rows", 4, "--reply", "uint8").stdout
    )
    assert result["rows_per_second"] == 4 * result["calls_per_second"] > 0
    assert 0 < result["p50_ms"] <= result["p99_ms"]
    assert (
        server.metric('rbm_rows_total{method="ComputeFeatures"}') >= 0.2 * result["rows_per_second"]
    )


def test_a_change_that_expires_while_it_waits_is_not_made(server, client):
    client.create_model("m", 200, 200)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(
            server.client(timeout=3).train_batch, "m", bits(3200, 200), gibbs_steps=100_000
        )
        wait_until(lambda: server.metric('rbm_calls_in_flight{lane="training"}'))
        time.sleep(0.1)
        with pytest.raises(RbmError, match="Deadline"):
            server.client(timeout=0.1).delete_model("m")
        assert slow.exception().code == "DEADLINE_EXCEEDED"
    wait_until(lambda: server.metric("rbm_calls_in_flight") == 0)
    assert len(client.list_models()) == 1


def test_jobs_that_fit_one_at_a_time_all_end_and_one_that_never_fits_is_refused(serve):
    client = serve("--memory", "128MiB").client(retry_seconds=30)
    client.upload_dataset(bits(3000, 784), "rows")
    jobs = [client.start_job(name, "rows", mode="online", hidden_units=350).id for name in "abc"]
    assert [client.wait_for_job(job).version for job in jobs] == [1, 1, 1]
    with pytest.raises(RbmError, match="the job needs"):
        client.start_job("d", "rows", mode="online", hidden_units=800)


def test_names_and_encoded_rows_count_as_disk(serve):
    client = serve("--max-dataset-disk", "100KiB").client(retry_seconds=0)
    with pytest.raises(RbmError, match="max_dataset_disk raised"):
        client.upload_dataset(pd.DataFrame([[0]], columns=["x" * 200_000]))
    with pytest.raises(RbmError, match="encoded rows"):
        client.train("m", scipy.sparse.eye(100, 20_000) / 2, hidden_units=1)
