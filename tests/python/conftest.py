import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import safetensors.numpy
from rbm_client import Client

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.getenv("RBM_PROGRAMS") or ROOT / "build").resolve()
SERVER = Path(os.getenv("RBM_SERVER_PROGRAM") or PROGRAMS / "rbm-server").resolve()
# With RBM_FULL_LENGTH=1, the tests that repeat something run at their full length.
FULL_LENGTH = bool(os.getenv("RBM_FULL_LENGTH"))
# Goes before a command that is to get SIGINT, which background jobs inherit as ignored. preexec_fn
# would fork this process, and gRPC's threads can then abort the child.
INTERRUPTIBLE = "env", "--default-signal=INT"

for variable in ("RBM_SERVER", "RBM_TOKEN", "RBM_TOKEN_FILE"):
    os.environ.pop(variable, None)
os.environ["no_proxy"] = "127.0.0.1,localhost"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


class Server:
    """The real program on free loopback ports, which it keeps across restarts."""

    def __init__(self, folder, *options, data=None, launcher=()):
        folder.mkdir(exist_ok=True)
        self.data, self.log = data or folder / "data", folder / "log"
        self.options, self.launcher = list(map(str, options)), launcher
        self.address = self.http = "127.0.0.1:0"
        self.process = None

    def start(self):
        command = [
            *self.launcher,
            SERVER,
            "--data-dir",
            self.data,
            "--listen",
            self.address,
            "--http-listen",
            self.http,
            *self.options,
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(
            lambda: "kernels and data in" in self.whole_lines() or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log.read_text()
        fields = {key: value for line in self.lines() for key, value in line.items()}
        self.address, self.http = fields["address"], fields["http_address"]
        return self

    def whole_lines(self):
        """The server may be in the middle of writing the last."""
        return self.log.read_text().rpartition("\n")[0]

    def lines(self):
        return [json.loads(line) for line in self.whole_lines().splitlines()]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log.read_text()

    def client(self, **options):
        return Client(self.address, **options)

    def get(self, path, **options):
        return requests.get(f"http://{self.http}{path}", timeout=30, **options)

    def metric(self, series):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(series))

    def status(self, field):
        """In MB."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def rbm(self, *arguments, address=None):
        command = [
            PROGRAMS / "rbm",
            "--json",
            "--server",
            address or self.address,
            *map(str, arguments),
        ]
        return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def serve(tmp_path):
    """Starts servers. Each that still runs at the end must stop in good order."""
    servers = []

    def start(*options, **more):
        servers.append(Server(tmp_path / f"server{len(servers)}", *options, **more))
        return servers[-1].start()

    yield start
    for server in servers:
        if server.process.returncode is None:
            try:
                server.stop()
            finally:
                server.kill()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected


@pytest.fixture
def installed(monkeypatch):
    """Puts the programs on PATH. Gives the empty folder that TMPDIR then names."""
    # Short, since a private server would otherwise put its socket in /tmp.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("PATH", f"{PROGRAMS}:{os.environ['PATH']}")
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def private_servers(folder):
    """The process ids of the private servers that run with this TMPDIR."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"\0--private\0" in (process / "cmdline").read_bytes():
                if os.fsencode(f"TMPDIR={folder}") in (process / "environ").read_bytes().split(
                    b"\0"
                ):
                    found.append(int(process.name))
    return found


def random_model(visible, hidden, seed=0, spread=0.3):
    """Its tensors, and its file."""
    random = np.random.default_rng(seed)
    shapes = {"weights": (visible, hidden), "visible_bias": visible, "hidden_bias": hidden}
    tensors = {
        name: random.normal(0, spread, shape).astype(np.float32) for name, shape in shapes.items()
    }
    return tensors, safetensors.numpy.save(tensors)


def features_of(tensors, rows):
    return 1 / (1 + np.exp(-(rows @ tensors["weights"].astype(float) + tensors["hidden_bias"])))


def bits(rows, columns, seed=0):
    return (np.random.default_rng(seed).random((rows, columns)) < 0.3).astype(np.float32)


def customers(count=300):
    random = np.random.default_rng(0)
    old = random.random(count) < 0.5
    return pd.DataFrame(
        {
            "id": 10**15 + np.arange(count),
            "age": np.where(old, 60, 30) + random.normal(0, 3, count),
            "city": np.where(old, "Rome", "Oslo"),
            "member": old,
        }
    )
