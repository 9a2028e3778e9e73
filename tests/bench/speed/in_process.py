"""The kernels beside their peers, without a server."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
from common import SCRATCH, Row, binary, grey, interleaved, model_of, our_server, run, saved
from safetensors.numpy import load_file, save_file
from sklearn.datasets import dump_svmlight_file

PEERS = ["scikit-learn", "PyTorch", "PyTorch on OpenBLAS", "ONNX Runtime"]
INEXACT_PEERS = ["OpenVINO", "int8 ONNX Runtime"]
SECONDS = 0.15
# ONNX Runtime has no such switch, and is left out where the others are held to AVX2.
AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@functools.cache
def worker(instruction_set):
    command = [sys.executable, Path(__file__).with_name("peers.py"), "1"]
    environment = os.environ | (AVX2 if instruction_set == "avx2" else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes)


def theirs(peer, work, model, rows, batch, instruction_set="best"):
    rows = rows.with_suffix(".npz") if rows.suffix == ".svm" else rows
    request = {"peer": peer, "work": work, "model": str(model), "rows": str(rows), "batch": batch}
    request |= {"out": str(SCRATCH / f"{peer}.npy"), "seconds": SECONDS}
    print(json.dumps(request), file=worker(instruction_set).stdin)
    return float(worker(instruction_set).stdout.readline())


def ours(work, model, rows, batch, instruction_set="best", threads=1):
    out = SCRATCH / "rbm.npy"
    return float(
        run("rbm-speed-bench", work, model, rows, out, batch, threads, instruction_set, SECONDS)
    )


def check_agreement(work, model, rows, peers):
    """Features must match float64. Chains and training are random, so their statistics must."""
    result, start = np.load(SCRATCH / "rbm.npy"), load_file(model)
    if work == "features":
        table = (
            scipy.sparse.load_npz(rows.with_suffix(".npz"))
            if rows.suffix == ".svm"
            else np.load(rows)
        )
        fields = table @ start["weights"].astype(np.float64) + start["hidden_bias"]
        np.testing.assert_allclose(result, 1 / (1 + np.exp(-fields)), rtol=0, atol=1e-5)
    for peer in peers:
        other = np.load(SCRATCH / f"{peer}.npy")
        if work == "features":
            np.testing.assert_allclose(result, other, rtol=0, atol=5e-5, err_msg=peer)
        elif work == "gibbs":
            difference = np.abs(result.mean(0) - other.mean(0)).mean()
            assert difference < 1 / np.sqrt(len(result)), f"{peer} draws other samples"
        else:
            steps = [(weights - start["weights"]).ravel() for weights in (result, other)]
            cosine = steps[0] @ steps[1] / np.linalg.norm(steps[0]) / np.linalg.norm(steps[1])
            assert cosine > 0.9, f"{peer} learns something else"


def compare(title, work, model, rows, batch, against, instruction_set="best", rounds=5):
    """One row for each of `against`, which names the fastest peer whose name begins so."""
    peers = [peer for peer in PEERS if peer.startswith(tuple(against))]
    if work != "features" or instruction_set == "avx2":
        peers = [peer for peer in peers if peer != "ONNX Runtime"]
    arguments = work, model, rows, batch, instruction_set
    contestants = {peer: functools.partial(theirs, peer, *arguments) for peer in peers}
    figures = interleaved({"rbm": functools.partial(ours, *arguments)} | contestants, rounds)
    if work == "train":
        # From a trained model the steps are mostly noise.
        tensors = {name: tensor / 100 for name, tensor in load_file(model).items()}
        save_file(tensors, model := SCRATCH / "untrained.safetensors")
        ours(work, model, rows, batch, instruction_set)
        for peer in peers:
            theirs(peer, work, model, rows, batch, instruction_set)
    check_agreement(work, model, rows, peers)
    for prefix in against:
        best = max(
            (peer for peer in peers if peer.startswith(prefix)),
            key=lambda peer: np.median(figures[peer]),
        )
        yield Row(title, best, figures["rbm"], figures[best])


def beside_inexact(title, model, rows):
    """These peers may trade digits for speed, so each row says how far their features are off."""
    arguments = "features", model, rows, 256
    peers = {peer: functools.partial(theirs, peer, *arguments) for peer in INEXACT_PEERS}
    figures = interleaved({"rbm": functools.partial(ours, *arguments)} | peers)
    check_agreement("features", model, rows, [])
    for peer in peers:
        error = np.abs(np.load(SCRATCH / f"{peer}.npy") - np.load(SCRATCH / "rbm.npy")).max()
        yield Row(title, f"{peer}, off by {error:.0e}", figures["rbm"], figures[peer])


def categorical_steps():
    """98 columns of 8 categories, beside 784 binary columns that are trained on the same rows."""
    levels = np.round(7 * grey("fashion")[:20_000, 4::8]).astype(np.float32)
    rows = {
        "categorical": levels,
        "binary": np.eye(8, dtype="f")[levels.astype(int)].reshape(-1, 784),
    }
    contestants = {}
    with our_server() as server:
        for kind, table in rows.items():
            # Every column gets every category.
            table[:8] = np.arange(8)[:, None] if kind == "categorical" else table[:8]
            file, model = saved(kind, table), SCRATCH / f"{kind}.safetensors"
            server.rbm("train", kind, file, "--type", f"*={kind}", "--hidden", 500, "--epochs", 5)
            server.rbm("export", kind, "-o", model)
            contestants[kind] = functools.partial(ours, "gibbs", model, file, 256)
    figures = interleaved(contestants)
    return Row("Gibbs steps, categorical", "binary ones", figures["categorical"], figures["binary"])


def cases():
    mnist = model_of("mnist"), binary("mnist")
    return {
        "Features, binary MNIST": ("features", *mnist, 256),
        "Features, binary Fashion-MNIST": ("features", model_of("fashion"), binary("fashion"), 256),
        "Gibbs steps": ("gibbs", *mnist, 256),
        "Training": ("train", *mnist, 100),
    }


def kernels():
    for title, case in cases().items():
        yield from compare(
            title, *case, [""] if case[0] == "features" else ["PyTorch", "scikit-learn"]
        )
    yield from beside_inexact("Features, binary MNIST", model_of("mnist"), binary("mnist"))
    pixels = saved("grey", grey("mnist")[:2560])
    yield from beside_inexact("Features, grey MNIST", model_of("mnist"), pixels)
    yield categorical_steps()
    real = saved("real", grey("fashion")[:2560])
    yield from compare(
        "Features, grey Fashion-MNIST", "features", model_of("fashion"), real, 256, [""]
    )


def threads():
    for title, case in cases().items():
        figures = interleaved(
            {count: functools.partial(ours, *case, threads=count) for count in (1, 2)}, 9
        )
        yield Row(f"{title}, two threads", "one thread", figures[2], figures[1])


def avx2():
    for title, case in cases().items():
        yield from compare(f"{title}, AVX2", *case, [""], "avx2", rounds=3)


def sizes():
    random = np.random.default_rng(1)
    for visible, hidden, density in ((64, 64, 0.3), (4096, 4096, 0.3), (20_000, 256, 0.005)):
        weights = random.normal(size=(visible, hidden)) / np.sqrt(visible)
        # The model draws as many ones as the rows have. Training has something to learn from each
        # column's own rate.
        biases = np.full(visible, np.log(density / (1 - density))) - weights.sum(1) / 2
        tensors = {"weights": weights, "visible_bias": biases, "hidden_bias": np.zeros(hidden)}
        model = SCRATCH / "sized.safetensors"
        save_file({name: tensor.astype(np.float32) for name, tensor in tensors.items()}, model)
        rates = density * random.choice([0.1, 1.9], visible)
        table = (random.random((2560 if visible == 64 else 256, visible)) < rates).astype(
            np.float32
        )
        dense = listed = saved("sized", table)
        if density < 0.01:
            listed = SCRATCH / "sized.svm"
            dump_svmlight_file(table, np.zeros(len(table)), str(listed))
            scipy.sparse.save_npz(listed.with_suffix(".npz"), scipy.sparse.csr_array(table))
        size = f"{visible} by {hidden}" + (", sparse" if density < 0.01 else "")
        yield from compare(f"Features, {size}", "features", model, listed, 256, [""], rounds=3)
        yield from compare(
            f"Gibbs steps, {size}",
            "gibbs",
            model,
            dense,
            64 if visible > 64 else 256,
            [""],
            rounds=3,
        )
        yield from compare(f"Training, {size}", "train", model, dense, 100, [""], rounds=3)
