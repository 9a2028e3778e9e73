"""What the parts of the benchmark share: the programs, the data, and interleaved rounds."""

import contextlib
import functools
import gzip
import json
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PROGRAMS, MLSERVER, DATA = (Path(word).resolve() for word in sys.argv[1:4])
HOLDER = tempfile.TemporaryDirectory()
SCRATCH = Path(HOLDER.name)
IMAGES = {
    "mnist": DATA / "mnist/train-images-idx3-ubyte.gz",
    "fashion": Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"),
}


@dataclass
class Row:
    work: str
    against: str
    ours: list
    theirs: list
    unit: str = "/s"

    @property
    def ratios(self):
        return np.array(self.ours) / np.array(self.theirs)


def interleaved(contestants, rounds=5):
    """Each contestant's figures, taken in turn so that all meet the same noise."""
    figures = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, measure in contestants.items():
            figures[name].append(measure())
    return figures


def run(program, *arguments):
    command = [PROGRAMS / program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def started(command, address, **options):
    """Runs a server for the length of a block."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0:
                        break
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


class Server:
    def __init__(self, address, http, pid):
        self.address, self.http, self.pid = address, http, pid

    def rbm(self, *arguments):
        return json.loads(run("rbm", "--json", "--server", self.address, *arguments))

    def megabytes(self, field):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


@contextlib.contextmanager
def our_server(threads=2):
    address, http = free_address(), free_address()
    with tempfile.TemporaryDirectory() as folder:
        command = [
            PROGRAMS / "rbm-server",
            "--listen",
            address,
            "--http-listen",
            http,
            "--data-dir",
            folder,
            "--threads",
            threads,
        ]
        with started(command, address) as process:
            yield Server(address, http, process.pid)


@functools.cache
def grey(name):
    pixels = np.frombuffer(gzip.open(IMAGES[name]).read()[16:], np.uint8)
    return pixels.reshape(-1, 784).astype(np.float32) / 255


def saved(name, rows):
    np.save(SCRATCH / f"{name}.npy", rows)
    return SCRATCH / f"{name}.npy"


@functools.cache
def binary(name, rows=2560):
    return saved(f"{name}-{rows}", (grey(name)[:rows] > 0.5).astype(np.float32))


@functools.cache
def model_of(name):
    """Trained, since the speed of a Gibbs step depends on how many units are on."""
    with our_server() as server:
        server.rbm(
            "train", name, binary(name, 60_000), "--hidden", 500, "--effort", 0.1, "--seed", 1
        )
        server.rbm("export", name, "-o", SCRATCH / f"{name}.safetensors")
    return SCRATCH / f"{name}.safetensors"
