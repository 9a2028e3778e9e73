import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAMS, customers, wait_until

PROGRAM = PROGRAMS / "rbm-train-mpi"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="built without MPI")
# Shared memory and loopback only, on any number of cores.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader"
SETTINGS = {"PMIX_MCA_ptl_base_if_include": "lo", "OMPI_MCA_mpi_yield_when_idle": "1"}


def start(ranks, *arguments):
    command = [*MPIRUN.split(), "-n", ranks, PROGRAM, *arguments, "--threads", 1, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(list(map(str, command)), text=True, env=os.environ | SETTINGS, **pipes)


def train(ranks, *arguments):
    process = start(ranks, *arguments)
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return json.loads(out) | {"log": err}


def refusal(ranks, *arguments):
    process = start(ranks, *arguments)
    err = process.communicate(timeout=60)[1]
    (message,) = [line for line in err.splitlines() if line.startswith("rbm-train-mpi:")]
    assert process.returncode != 0
    return message


@pytest.fixture
def rows(tmp_path):
    """Sorted, so that halves of the file would differ."""
    random = np.random.default_rng(0)
    patterns = np.repeat(random.random((4, 16)) < 0.5, 501, axis=0)
    np.save(tmp_path / "rows.npy", patterns ^ (random.random(patterns.shape) < 0.2))
    return tmp_path / "rows.npy"


def test_one_rank_makes_the_servers_model_and_three_one_as_good(rows, server, client, tmp_path):
    options = rows, "--hidden", 8, "--epochs", 100, "--seed", 1
    assert server.rbm("train", "served", *options).returncode == 0
    for ranks in (1, 3):
        assert train(ranks, *options, "-o", tmp_path / "m.safetensors")["ranks"] == ranks
        client.import_model(f"on{ranks}", tmp_path / "m.safetensors")
    assert client.export_model("on1") == client.export_model("served")
    one, three = (client.evaluate(name, np.load(rows)).log_likelihood for name in ("on1", "on3"))
    assert abs(one - three) < 0.05 and client.export_model("on3") != client.export_model("on1")


@pytest.mark.parametrize("kind", ["dbm", "autoencoder"])
def test_deep_kinds_train_on_a_table(kind, client, tmp_path):
    frame = customers()
    frame.assign(age=frame.age.where(frame.index != 7)).to_csv(tmp_path / "rows.csv", index=False)
    labels = ("--label-column", "city") if kind == "dbm" else ()
    train(
        2,
        tmp_path / "rows.csv",
        "--kind",
        kind,
        "--hidden",
        "8,3",
        "--effort",
        0.2,
        *labels,
        "--seed",
        1,
        "-o",
        tmp_path / "m.safetensors",
    )
    client.import_model("m", tmp_path / "m.safetensors")
    cities = client.predict("m", frame) if labels else client.reconstruct("m", frame).city
    assert (cities == frame.city).all()


def test_a_stack_of_filters_trains_on_pictures(client, tmp_path):
    random = np.random.default_rng(0)
    bars = np.repeat(random.random((600, 10, 1)) < 0.2, 10, axis=2).astype("f")
    np.save(tmp_path / "bars.npy", bars)
    options = "--kind", "conv", "--hidden", "8,4", "--epochs", 30, "--seed", 1
    train(2, tmp_path / "bars.npy", *options, "-o", tmp_path / "m.safetensors")
    client.import_model("m", tmp_path / "m.safetensors")
    assert np.mean((client.reconstruct("m", bars) - bars.reshape(600, -1)) ** 2) < bars.var() / 4


def test_a_bad_row_ends_all_ranks_with_one_message(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "1.5,2\n3,4.5\n" * 50 + "1,2\n7,oops\n")
    message = refusal(2, tmp_path / "rows.csv", "-o", tmp_path / "m.safetensors")
    assert "rows.csv: line 103, column 2" in message
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_too_small_a_batch_is_refused(rows, tmp_path):
    assert "too small to share" in refusal(
        2, rows, "--batch-size", 1, "-o", tmp_path / "m.safetensors"
    )


def test_after_a_rank_dies_the_run_goes_on_from_its_checkpoint(rows, client, tmp_path):
    out, checkpoint = tmp_path / "m.safetensors", tmp_path / "m.safetensors.checkpoint"
    options = rows, "--hidden", 8, "--epochs", 1500, "--checkpoint-seconds", 0.05, "-o", out
    process = start(2, *options)
    wait_until(checkpoint.exists)
    ranks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    process.communicate(timeout=60)
    assert process.returncode != 0 and not out.exists()

    assert "other rows, options" in refusal(2, *options, "--gibbs-steps", 3)
    assert "goes on from its checkpoint" in train(2, *options)["log"]
    client.import_model("m", out)
    assert client.evaluate("m", np.load(rows)).log_likelihood > -9.6 and not checkpoint.exists()
