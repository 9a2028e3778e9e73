"""Compares the populations of samples with those of the rows. tests/bench/modes runs this."""

import gzip
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from running import DATA, IMAGES, LABELS, SCRATCH, TEST_IMAGES, idx, rbm, row, saved, table, train
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min

COUNT = 2000
FASHION = Path("/usr/share/datasets/fashion-mnist")


def sample(file):
    """Returns the seconds."""
    began = time.monotonic()
    rbm("sample", "m", "-n", COUNT, "-o", file, "--seed", 1)
    return time.monotonic() - began


def compare(name, file, rows, unseen, group_of):
    """`rows` and `unseen` are bits, as samples are."""
    seconds = train(file, "")
    sampling = sample(SCRATCH / "samples.npy")
    samples = np.load(SCRATCH / "samples.npy")
    wanted = np.bincount(group_of(rows)) / len(rows)
    found = np.bincount(group_of(samples), minlength=len(wanted)) / COUNT
    own, usual = (
        np.median(pairwise_distances_argmin_min(some[:1000], rows)[1] ** 2)
        for some in (samples, unseen)
    )
    variation = np.abs(found - wanted).sum() / 2
    row(name, f"{variation:.3f}", f"{own / usual:.2f}", f"{seconds:.0f}", f"{sampling:.1f}")


def drawn(images):
    pixels = idx(images, 16).reshape(-1, 784)
    return (
        np.random.default_rng(0).integers(255, size=pixels.shape, dtype=np.uint8) < pixels
    ).astype(np.float32)


def classifier(rows, labels):
    return LogisticRegression(C=0.01, max_iter=300).fit(rows[:10_000], labels[:10_000]).predict


def genome():
    with gzip.open(DATA / "genome/805_SNP_1000G_real.hapt.gz", "rt") as lines:
        people = np.array([line.split()[2:] for line in lines], np.float32)
    rows, unseen = np.split(np.random.default_rng(0).permutation(people), [4000])
    clusters = KMeans(4, n_init=3, random_state=0).fit(rows)
    compare(
        "1000 Genomes, four k-means clusters", saved("rows", rows), rows, unseen, clusters.predict
    )
    began = time.monotonic()
    found = rbm("evaluate", "m", saved("unseen", unseen), "--seed", 1)
    print(
        f"Its unseen rows score {found['log_likelihood']:.2f}, from {found['low']:.2f} to "
        f"{found['high']:.2f}, in {time.monotonic() - began:.0f} s.",
        file=sys.stderr,
    )


def telco():
    file = DATA / "tables/telco.csv.gz"
    rows = pd.read_csv(file)
    seconds, sampling = train(file, ""), sample(SCRATCH / "samples.csv")
    samples = pd.read_csv(SCRATCH / "samples.csv")
    offline, found = (some.InternetService == "No" for some in (rows, samples))
    variation = abs(offline.mean() - found.mean())
    row(
        "Telco, with internet or without",
        f"{variation:.3f}",
        "",
        f"{seconds:.0f}",
        f"{sampling:.1f}",
    )
    asked = pd.DataFrame({"InternetService": ["No"] * 200}).reindex(columns=rows.columns)
    asked.to_csv(SCRATCH / "asked.csv", index=False)
    for option in ([], ["--sampled", "--seed", 1]):
        rbm("impute", "m", SCRATCH / "asked.csv", "-o", SCRATCH / "filled.csv", *option)
        charge = pd.read_csv(SCRATCH / "filled.csv").MonthlyCharges.mean()
        true = rows.MonthlyCharges[offline].mean()
        print(f"Without internet {option}: {charge:.1f} for {true:.1f}.", file=sys.stderr)


def zeros_and_ones():
    def cut(images):
        labels = idx(Path(str(images).replace("images-idx3", "labels-idx1")), 8)
        pixels = idx(images, 16).reshape(-1, 784)[labels < 2]
        return (pixels > 127).astype(np.float32), labels[labels < 2]

    (rows, labels), (unseen, _) = cut(IMAGES), cut(TEST_IMAGES)
    compare(
        "MNIST's zeros and ones, cut at 0.5",
        saved("rows", rows),
        rows,
        unseen,
        classifier(rows, labels),
    )


def pictures(name, folder):
    rows = drawn(folder / IMAGES.name)
    group_of = classifier(rows, idx(folder / LABELS.name, 8))
    compare(name, folder / IMAGES.name, rows, drawn(folder / TEST_IMAGES.name), group_of)


def mnist():
    pictures("MNIST, ten classes", IMAGES.parent)


def fashion():
    pictures("Fashion-MNIST, ten classes", FASHION)


table("Rows", "Total variation", "Distance", "Seconds to train", "To sample")
for part in sys.argv[4:] or ["genome", "telco", "zeros_and_ones", "mnist", "fashion"]:
    globals()[part]()
