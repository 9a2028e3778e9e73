"""Client.local() and `rbm --data-dir`: who can reach their server, and when it ends."""

import contextlib
import gc
import json
import os
import pickle
import re
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import (
    INTERRUPTIBLE,
    PROGRAMS,
    ROOT,
    bits,
    customers,
    features_of,
    private_servers,
    random_model,
    wait_until,
)
from rbm_client import Client, RbmError
from rbm_client.local import find_program

TENSORS, MODEL = random_model(6, 3)
ROWS = bits(4, 6)
# Each would break a private server or its client, or open it up, if it were heeded.
FOREIGN_VARIABLES = {
    "RBM_SERVER": "127.0.0.1:0",
    "RBM_LISTEN": "127.0.0.1:0",
    "RBM_HTTP_LISTEN": "127.0.0.1:0",
    "RBM_DATA_DIR": "foreign",
    "RBM_READ_ONLY": "1",
    "RBM_CONFIG": "absent.json",
    "RBM_TOKEN_FILE": "absent",
    "RBM_READ_TOKEN": "secret",
    "RBM_TLS": "1",
    "RBM_TLS_CERT": "absent.pem",
    "RBM_CA": "absent.pem",
    "RBM_MEMORY": "1",
}


@pytest.fixture(autouse=True)
def nothing_is_left(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    wait_until(lambda: not private_servers(installed), 20)
    assert list(installed.iterdir()) == []


def serves(client):
    client.import_model("m", MODEL)
    return np.allclose(client.features("m", ROWS), features_of(TENSORS, ROWS), atol=1e-4)


def rbm(*words):
    return subprocess.run(["rbm", *map(str, words)], capture_output=True, text=True)


def python(script):
    """Starts it in a process group of its own, and waits for its first line."""
    process = subprocess.Popen(
        [
            *INTERRUPTIBLE,
            sys.executable,
            "-c",
            f"import os, sys, time\nfrom rbm_client import Client\n{script}",
        ],
        env=os.environ | {"PYTHONPATH": str(ROOT / "client/python")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert process.stdout.readline() == "ready\n"
    return process


def listens_at(process):
    """The paths of its listening sockets. One for TCP gives its address instead."""
    own = {os.readlink(link) for link in Path(f"/proc/{process}/fd").iterdir()}
    found = []
    for table in Path("/proc/net").glob("tcp*"):
        rows = map(str.split, table.read_text().splitlines()[1:])
        found += [row[1] for row in rows if f"socket:[{row[9]}]" in own]
    rows = map(str.split, Path("/proc/net/unix").read_text().splitlines()[1:])
    return found + [row[7] for row in rows if f"socket:[{row[6]}]" in own and int(row[3], 16)]


def test_only_its_user_can_reach_it_whatever_the_variables_say(installed, monkeypatch):
    for name, value in FOREIGN_VARIABLES.items():
        monkeypatch.setenv(name, value)
    with Client.local() as client:
        assert serves(client)
        (socket,) = listens_at(*private_servers(installed))
        assert client.address == f"unix://{socket}" and Path(socket).parents[1] == installed
        assert {stat.S_IMODE(folder.stat().st_mode) for folder in installed.iterdir()} == {0o700}
        with pickle.loads(pickle.dumps(client)) as copy:
            assert serves(copy)
        assert client.health()
    assert not private_servers(installed) and not list(installed.iterdir())
    assert rbm("--data-dir", "kept", "list").returncode == 0
    assert os.listdir() == ["kept"]


@pytest.mark.parametrize("option", ["--listen", "--http-listen", "--config"])
def test_no_option_opens_it_up(option):
    run = subprocess.run(["rbm-server", "--private", option, "127.0.0.1:0"], capture_output=True)
    assert run.returncode == 1 and b"cannot go with --private" in run.stderr


def test_its_folder_is_an_ordinary_data_directory(serve, tmp_path):
    with Client.local("kept") as client:
        assert serves(client)
    customers().to_csv("rows.csv", index=False)
    assert rbm("--data-dir", "kept", "train", "shop", "rows.csv", "--epochs", 1).returncode == 0
    listed = json.loads(rbm("list", "--json", "--data-dir", "kept").stdout)
    assert [model["name"] for model in listed["models"]] == ["m", "shop"]
    with serve(data=tmp_path / "kept").client() as client:
        assert np.allclose(client.features("m", ROWS), features_of(TENSORS, ROWS), atol=1e-4)


def test_a_folder_in_use_says_by_whom(serve, tmp_path):
    with Client.local("kept"):
        with pytest.raises(RbmError, match="another server is using kept; this program started it"):
            Client.local("kept")
        assert f"private server of process {os.getpid()}," in rbm("--data-dir=kept", "list").stderr
    serve(data=tmp_path / "kept")
    with pytest.raises(RbmError, match="another server is using kept; connect to it"):
        Client.local("kept")


def test_a_failed_start_has_the_servers_own_words():
    Path("file").touch()
    with pytest.raises(RbmError, match="^cannot open file/LOCK: Not a directory$"):
        Client.local("file")
    with pytest.raises(RbmError, match="^--memory must be at least 64MiB$"):
        Client.local(memory="1MiB")
    with pytest.raises(RbmError, match="must not be empty"):
        Client.local("")
    failed = rbm("--data-dir", "file", "list")
    assert failed.returncode == 1
    assert failed.stderr == "rbm: cannot open file/LOCK: Not a directory\n"


def test_a_missing_server_is_named(monkeypatch, tmp_path):
    assert find_program("rbm-server") == PROGRAMS / "rbm-server"
    shutil.copy(PROGRAMS / "rbm", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_program("rbm-server") is None
    with pytest.raises(RbmError, match="needs the package rbm-server"):
        Client.local()
    assert f"cannot start {tmp_path}/rbm-server: No such" in rbm("--data-dir=kept", "list").stderr


@pytest.mark.parametrize(
    "words, error",
    [
        (["--server", "127.0.0.1:0", "--data-dir", "kept", "list"], "--server cannot go with"),
        (["--data-dir", "", "list"], "must not be empty"),
        (["--data-dir", "kept", "train", "m", "rows.csv", "--detach"], "ends with the command"),
        (["--data-dir", "it's kept", "show", "m"], r"(`rbm --data-dir 'it'\''s kept' list` shows"),
    ],
)
def test_mistakes_on_the_command_line(words, error):
    failed = rbm(*words)
    assert failed.returncode == 1 and error in failed.stderr


def test_plain_rbm_starts_no_server(monkeypatch):
    monkeypatch.setenv("RBM_DATA_DIR", "foreign")
    monkeypatch.setenv("RBM_SERVER", "unix:absent")
    assert "no server answers" in rbm("list").stderr
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["long" * 40, "a b,c%41?d#é"], ids=["long", "punctuation"])
def test_any_path_will_do(name, monkeypatch, tmp_path):
    (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / name))
    with Client.local() as client:
        assert serves(client) and list((tmp_path / name).glob("*/data/models/m"))
    assert not os.listdir(name) and not Path(client.address.removeprefix("unix://")).parent.exists()
    assert rbm("--data-dir", tmp_path / name / name, "list").returncode == 0


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core cannot be shared out")
def test_it_keeps_to_a_workers_share_of_the_cores(installed, monkeypatch):
    def count_threads(**options):
        with Client.local(**options):
            (server,) = private_servers(installed)
            return len(os.listdir(f"/proc/{server}/task"))

    # gRPC starts a thread now and then, hence the least of several counts.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    one, two = (min(count_threads(threads=n) for _ in range(5)) for n in (None, 2))
    assert one < two - 1


def test_it_outlives_its_thread_but_not_its_client(installed):
    clients = []
    thread = threading.Thread(target=lambda: clients.append(Client.local()))
    thread.start()
    thread.join()
    assert serves(clients[0])
    clients.clear()
    gc.collect()
    assert not private_servers(installed)


def test_it_ends_with_a_killed_parent_whose_forked_child_lives_on(installed):
    with python(
        "client = Client.local()\n"
        "if os.fork(): print('ready', flush=True)\n"
        "os.read(0, 1); os._exit(0)"
    ) as parent:
        assert len(private_servers(installed)) == 1
        parent.kill()
        wait_until(lambda: not private_servers(installed), 20)
        assert list(installed.iterdir()) == []


def test_it_outlasts_ctrl_c_and_the_end_of_a_forked_child():
    with python(
        "from rbm_client.local import PrivateServer\n"
        "server = PrivateServer([])\n"
        "if not os.fork(): sys.exit()\n"
        "os.wait()\n"
        "try: print('ready', flush=True); time.sleep(60)\n"
        "except KeyboardInterrupt: time.sleep(0.3); print(Client(server.address).health())"
    ) as parent:
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read() == "True\n"


def test_a_killed_server_is_reported_and_the_next_deletes_its_files(installed):
    with Client.local() as bystander:
        (living,) = private_servers(installed)
        with Client.local() as client:
            assert serves(client)
            (killed,) = set(private_servers(installed)) - {living}
            os.kill(killed, signal.SIGKILL)
            with pytest.raises(RbmError, match="the private server ended with signal 9"):
                client.list_models()
        assert len(list(installed.iterdir())) == 4
        Client.local().close()
        assert len(list(installed.iterdir())) == 2 and serves(bystander)


def interrupt_training(by):
    """Signals the command's process group once it shows progress. Returns what it then prints."""
    np.save("rows.npy", bits(2000, 50))
    screen, terminal = os.openpty()
    words = ["rbm", "--data-dir", "kept", "train", "m", "rows.npy", "--epochs", "100000"]
    with subprocess.Popen(words, stderr=terminal, start_new_session=True) as command:
        os.close(terminal)
        try:
            wait_until(lambda: b"training" in os.read(screen, 1000))
        finally:
            os.killpg(command.pid, by)
    printed = b""
    with contextlib.suppress(OSError):  # As a terminal does at its end.
        while piece := os.read(screen, 1000):
            printed += piece
    os.close(screen)
    return printed.decode()


def test_the_folder_opens_straight_after_its_command_was_killed():
    interrupt_training(signal.SIGKILL)
    (job,) = json.loads(rbm("--data-dir", "kept", "--json", "jobs").stdout)["jobs"]
    assert rbm("--data-dir", "kept", "cancel", "m").stdout == f"cancelled {job['id']}\n"


def test_an_interrupt_pauses_a_commands_job_and_the_hint_drops_it():
    hint = interrupt_training(signal.SIGTERM)
    assert "the job is paused" in hint
    assert "cancelled" in rbm(*shlex.split(re.findall("`rbm (.*?)`", hint)[1])).stdout
