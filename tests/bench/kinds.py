"""Prints tables of docs/quality.md. tests/bench/kinds starts a server and runs this."""

import itertools
import json
import struct
import sys

import numpy as np
from running import (
    IMAGES,
    LABELS,
    PROGRAM,
    SCRATCH,
    TEST_IMAGES,
    TEST_LABELS,
    idx,
    rbm,
    result,
    row,
    saved,
    split,
    table,
    train,
)
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def on_mnist(options, seconds, measure, ours):
    table("MNIST", "Measure", "rbm", "Minutes")
    row(f"`{options}`", measure, ours, f"{seconds / 60:.1f}")


def autoencoder():
    options = "--kind autoencoder --hidden 1000,500,250,30"
    seconds = train(IMAGES, options)
    errors = result("reconstruct", TEST_IMAGES) - idx(TEST_IMAGES, 16).reshape(-1, 784) / 255
    on_mnist(options, seconds, "Squared error an image", f"{np.square(errors).sum(1).mean():.2f}")


def classifier(more=""):
    options = f"--kind dbn --hidden 500,500,2000{more}"
    seconds = train(IMAGES, options, "--labels", LABELS)
    wrong = (result("predict", TEST_IMAGES) != idx(TEST_LABELS, 8)).mean()
    on_mnist(f"{options} --labels FILE", seconds, "Wrong labels", f"{wrong:.2%}")


def longer_classifier():
    classifier(" --effort 3 --valid-fraction 0")


def likelihood(file):
    found = rbm("evaluate", "m", file, "--seed", 1)
    doubt = "" if found["reliable"] else ", unreliable"
    return f"{found['log_likelihood']:.2f} ({found['low']:.2f} to {found['high']:.2f}{doubt})"


def dbm():
    options = "--kind dbm --hidden 500,1000"
    seconds = train(IMAGES, options)
    on_mnist(options, seconds, "Likelihood bound", likelihood(split("binarized_mnist", "test")))
    picture = PROGRAM.parent / "dbm-samples.png"
    rbm("sample", "m", "-n", 100, "--probabilities", "--seed", 1, "-o", picture)


def ising():
    """E = -sum of J s s over pairs, less the sum of h s, for spins of -1 and 1."""
    random = np.random.default_rng(1)
    couplings, fields = np.triu(random.normal(0, 0.3, (12, 12)), 1), random.normal(0, 0.2, 12)
    spins = np.array(list(itertools.product([-1, 1], repeat=12)))
    weights = np.exp(((spins @ couplings) * spins).sum(1) + spins @ fields)
    samples = random.choice(spins, 100_000, p=weights / weights.sum())
    seconds = train(saved("ising", samples > 0), "--kind bm --hidden 0")
    rbm("export", "m", "-o", SCRATCH / "m.safetensors")
    file = (SCRATCH / "m.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", file)
    start = 8 + length + json.loads(file[8 : 8 + length])["couplings"]["data_offsets"][0]
    learned = np.frombuffer(file, "<f4", 144, start).reshape(12, 12) / 4
    table("12 spins, 100,000 exact samples", "Largest error of a coupling J", "Seconds")
    error = np.abs(learned - couplings - couplings.T).max()
    row("`--kind bm --hidden 0`", f"{error:.3f}", f"{seconds:.0f}")


def small_tables():
    yield "digits", datasets.load_digits().data / 16, datasets.load_digits().target
    for name in ("breast_cancer", "wine", "iris"):
        rows, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name.replace("_", " "), rows, classes


def codes():
    table("Squared error an unseen row", "Code", "`--kind autoencoder`", "PCA", "Seconds")
    for name, rows, _ in small_tables():
        rows, size = (rows, 4) if name == "digits" else (StandardScaler().fit_transform(rows), 2)
        figures = []
        for known, unseen in KFold(5, shuffle=True, random_state=1).split(rows):
            seconds = train(saved("train", rows[known]), f"--kind autoencoder --hidden {size}")
            pca = PCA(size).fit(rows[known])
            ours = result("reconstruct", saved("test", rows[unseen]))
            both = ours, pca.inverse_transform(pca.transform(rows[unseen]))
            figures.append([*(np.square(x - rows[unseen]).sum(1).mean() for x in both), seconds])
        ours, linear, seconds = np.mean(figures, 0)
        row(name, str(size), f"{ours:.3f}", f"{linear:.3f}", f"{seconds:.0f}")


def labels():
    kinds = "rbm", "dbn", "dbm"
    table(
        "Wrong labels", "Rows", *(f"`{kind}`" for kind in kinds), "Logistic regression", "Seconds"
    )
    for name, rows, classes in small_tables():
        wrong, seconds = np.zeros(4, int), []
        for known, unseen in StratifiedKFold(5, shuffle=True, random_state=1).split(rows, classes):
            # A column that stayed within [0, 1] in training is binary, and refuses a value past 1.
            test = np.where(rows[known].max(0) <= 1, np.minimum(rows[unseen], 1), rows[unseen])
            files = saved("train", rows[known]), saved("labels", classes[known])
            for k, kind in enumerate(kinds):
                seconds.append(train(files[0], f"--kind {kind}", "--labels", files[1]))
                wrong[k] += (result("predict", saved("test", test)) != classes[unseen]).sum()
            linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            linear.fit(rows[known], classes[known])
            wrong[3] += (linear.predict(test) != classes[unseen]).sum()
        row(name, str(len(rows)), *map(str, wrong), f"{min(seconds):.0f} to {max(seconds):.0f}")


def densities():
    table("Test likelihood on adult", "Nats a row", "Seconds")
    for kind in ("dbn", "dbm", "bm"):
        valid = "--valid", split("adult", "valid")
        seconds = train(split("adult", "train"), f"--kind {kind}", *valid)
        row(f"`--kind {kind}`", likelihood(split("adult", "test")), f"{seconds:.0f}")


ALL = autoencoder, classifier, longer_classifier, dbm, ising, codes, labels, densities
PARTS = {part.__name__: part for part in ALL}
for chosen in sys.argv[4:] or PARTS:
    PARTS[chosen]()
