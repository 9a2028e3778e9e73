"""Prints tables of docs/quality.md. tests/bench/tables starts a server and runs this."""

import gzip
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from running import DATA, PROGRAM, SCRATCH, rbm
from table_quality import anomalies, imputation, labels, synthetic

HIDDEN_SHARE = 0.2


def split(rows, random):
    order = random.permutation(len(rows))
    cut = len(rows) * 4 // 5
    return rows[order[:cut]], rows[order[cut:]]


def with_holes(rows, random):
    return np.where(random.random(rows.shape) < HIDDEN_SHARE, np.nan, rows)


def impute(train, test):
    for name, rows in (("train", train), ("test", test)):
        pd.DataFrame(rows).to_csv(SCRATCH / f"{name}.csv", index=False, header=False)
    rbm("train", "holes", SCRATCH / "train.csv", "--seed", 1)
    rbm("impute", "holes", SCRATCH / "test.csv", "-o", SCRATCH / "filled.npy")
    return np.load(SCRATCH / "filled.npy")


def proteins():
    with gzip.open(DATA / "proteins/WW_domain_MSA.fasta.gz", "rt") as lines:
        distinct = sorted({line.strip() for line in lines if not line.startswith(">")})
    train, test = split(np.array([list(s) for s in distinct]), np.random.default_rng(1))
    for name, rows in (("train", train), ("test", test)):
        text = "".join(f">s{n}\n{''.join(row)}\n" for n, row in enumerate(rows))
        (SCRATCH / f"{name}.fasta").write_text(text)
    letters = np.unique(train)
    counts = (train[:, :, None] == letters).sum(axis=0) + 0.5
    log_rates = np.log(counts / counts.sum(axis=1, keepdims=True))
    independent = ((test[:, :, None] == letters) * log_rates).sum() / len(test)

    rbm("train", "ww", SCRATCH / "train.fasta", "--seed", 1)
    ours = rbm("evaluate", "ww", SCRATCH / "test.fasta", "--seed", 1)
    print("\n| WW, nats a test sequence | rbm | Interval | Independent sites | Gain |")
    print("|---|---|---|---|---|")
    print(
        f"| {len(train)} + {len(test)} sequences | {ours['log_likelihood']:.2f} "
        f"| {ours['low']:.2f} to {ours['high']:.2f} | {independent:.2f} "
        f"| {ours['log_likelihood'] - independent:.2f} |"
    )


def mushrooms():
    random = np.random.default_rng(1)
    train, test = (
        np.loadtxt(DATA / f"density/mushrooms/mushrooms.{part}.data.gz", delimiter=",")
        for part in ("train", "test")
    )
    train, holed = with_holes(train, random), with_holes(test, random)
    holes = np.isnan(holed)
    ours = (impute(train, holed).round() != test)[holes].mean()
    common = (np.nanmean(train, axis=0).round() != test)[holes].mean()
    print("\n| mushrooms, wrong cells | rbm | Most common value | Ratio |\n|---|---|---|---|")
    print(f"| {holes.sum()} hidden | {ours:.2%} | {common:.2%} | {ours / common:.3f} |")


def timed(*arguments):
    """Seconds, and the client's peak memory in MB."""
    report = SCRATCH / "memory"
    began = time.monotonic()
    command = ["time", "--format=%M", f"--output={report}", PROGRAM, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return f"{time.monotonic() - began:.1f} s, {int(report.read_text()) / 1024:.0f} MB"


def scaling():
    random = np.random.default_rng(1)
    block = pd.DataFrame(random.normal(size=(10_000, 18)) * 100).add_prefix("x")
    block["city"] = random.choice(["Oslo", "Rome", "New York"], len(block))
    block["member"] = random.choice(["yes", "no", ""], len(block))
    header, body = block.to_csv(index=False).split("\n", 1)
    path, out = SCRATCH / "large.csv", SCRATCH / "large.npy"
    print("\n| CSV | Rows | `rbm train --epochs 1` | `rbm features` |\n|---|---|---|---|")
    for copies in (60, 600):
        with path.open("w") as file:
            file.write(header + "\n")
            file.writelines([body] * copies)
        train = timed("train", "large", path, "--hidden", 16, "--epochs", 1, "--gibbs-steps", 1)
        features = timed("features", "large", path, "-o", out)
        size = os.path.getsize(path) / 1e9
        print(f"| {size:.2f} GB | {copies * len(block)} | {train} | {features} |")


PARTS = {
    part.__name__: part
    for part in (synthetic, imputation, anomalies, labels, proteins, mushrooms, scaling)
}
for chosen in sys.argv[4:] or PARTS:
    PARTS[chosen]()
    sys.stdout.flush()
