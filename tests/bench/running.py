"""For benchmarks whose first arguments are the program, a scratch folder and the data folder."""

import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PROGRAM, SCRATCH, DATA = map(Path, sys.argv[1:4])
IMAGES, TEST_IMAGES = (DATA / f"mnist/{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
LABELS, TEST_LABELS = (DATA / f"mnist/{part}-labels-idx1-ubyte.gz" for part in ("train", "t10k"))


def rbm(*arguments):
    command = [PROGRAM, "--json", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def train(file, options, *more):
    """Returns the seconds."""
    began = time.monotonic()
    rbm("train", "m", file, *options.split(), *more, "--seed", 1)
    return time.monotonic() - began


def result(command, file):
    rbm(command, "m", file, "-o", SCRATCH / "out.npy")
    return np.load(SCRATCH / "out.npy")


def saved(name, array):
    np.save(SCRATCH / f"{name}.npy", array)
    return SCRATCH / f"{name}.npy"


def idx(path, header):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def split(name, part):
    return DATA / f"density/{name}/{name}.{part}.data.gz"


def table(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
