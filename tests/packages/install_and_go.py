"""Uses both installed packages as a new user would, in the fresh root of scripts/test-packages."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from rbm_client import RBM, Client, RBMImputer

# Each row is one of two patterns, so that any of its cells tells the others.
PATTERNS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], dtype=np.float32)
ROWS = PATTERNS[np.random.default_rng(0).integers(2, size=400)]
HOLES = np.where(np.eye(2, 6), np.nan, PATTERNS)


def command(name: str, *words: str) -> str:
    return subprocess.check_output([Path(sys.executable).with_name(name), *words], text=True)


with Client.local("models") as client:
    client.train("halves", ROWS, hidden_units=4, seed=1)
    features = client.features("halves", PATTERNS)
    assert np.array_equal(np.round(client.impute("halves", HOLES)), PATTERNS)
    samples = client.sample("halves", 200, seed=1)
    # By chance, one in 32 would be.
    assert np.mean([(sample == PATTERNS).all(axis=1).any() for sample in samples]) > 0.8

with Client.local("models") as client:
    assert np.array_equal(client.features("halves", PATTERNS), features)
listed = json.loads(command("rbm", "--data-dir", "models", "--json", "list"))
assert [model["name"] for model in listed["models"]] == ["halves"]
assert command("rbm-server", "--version").startswith("rbm-server ")

assert RBM(n_components=4, random_state=1).fit_transform(ROWS).shape == (400, 4)
assert np.array_equal(np.round(RBMImputer(random_state=1).fit(ROWS).transform(HOLES)), PATTERNS)

assert not list(Path(tempfile.gettempdir()).glob("rbm-*"))
with contextlib.suppress(ChildProcessError):
    os.waitpid(-1, os.WNOHANG)
    sys.exit("a server was left running")
print("The installed packages work.")
