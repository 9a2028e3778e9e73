"""The peers, each in its own process, which main.py asks for one measurement after another.

A request is a JSON line with `peer`, `work`, `model`, `rows`, `out`, `batch` and `seconds`. The
answer is rows or chain steps a second, and `out` gets the result of the first pass, as from
rbm-speed-bench.
"""

import json
import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import scipy.sparse
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

THREADS = int(sys.argv[1])
GIBBS_STEPS = 10
RATE = 0.01


def scikit_learn(work, weights, visible, hidden, batch):
    model = BernoulliRBM(len(hidden), learning_rate=RATE, batch_size=batch, random_state=0)
    model.components_ = np.asfortranarray(weights.T)
    model.intercept_visible_, model.intercept_hidden_ = visible, hidden
    model.h_samples_ = np.zeros((batch, len(hidden)), np.float32)
    random = np.random.RandomState(0)

    def gibbs(rows):
        for _ in range(GIBBS_STEPS):
            # Its own gibbs() turns to float64 after the first half step.
            states = model._sample_hiddens(rows, random).astype(np.float32)
            rows = model._sample_visibles(states, random).astype(np.float32)
        return rows

    def train(rows):
        # The body of fit(), without the checks of the input.
        model._fit(rows, random)
        model.h_samples_ = model.h_samples_.astype(np.float32, copy=False)
        return model.components_.T

    return {"features": model._mean_hiddens, "gibbs": gibbs, "train": train}[work]


def pytorch(work, weights, visible, hidden, batch, openblas):
    """PyPI's build multiplies with MKL, which is slow on some processors, so NumPy's OpenBLAS is
    tried too, on the same memory."""
    w, a, b = map(torch.from_numpy, (weights, visible, hidden))
    up, down = torch.empty(batch, len(b)), torch.empty(batch, len(a))
    chains, slope = torch.zeros(batch, len(b)), torch.empty_like(w)
    noise = [torch.empty(batch * max(w.shape)) for _ in range(2)]
    random = np.random.default_rng(0)
    back = w.T.contiguous() if work == "gibbs" else w.T

    def means(x, matrix, bias, out):
        if openblas:
            np.matmul(x.numpy(), matrix.numpy(), out=out.numpy())
            return out.add_(bias).sigmoid_()
        return torch.addmm(bias, x, matrix, out=out).sigmoid_()

    def draw(chances):
        uniforms = noise[chances.data_ptr() == up.data_ptr()][: chances.numel()].view_as(chances)
        # NumPy's generator is the faster one.
        random.random(dtype=np.float32, out=uniforms.numpy())
        return uniforms.lt_(chances)

    def features(rows):
        if scipy.sparse.issparse(rows):
            ones, starts = torch.from_numpy(rows.indices), torch.from_numpy(rows.indptr[:-1])
            sums = torch.nn.functional.embedding_bag(ones, w, starts, mode="sum")
            return sums.add_(b).sigmoid_().numpy()
        return means(torch.from_numpy(rows), w, b, up).numpy()

    def gibbs(rows):
        v = torch.from_numpy(rows)
        for _ in range(GIBBS_STEPS):
            v = draw(means(draw(means(v, w, b, up)), back, a, down))
        return v.numpy().copy()

    def train(rows):
        both = torch.cat([torch.from_numpy(rows), draw(means(chains, back, a, down))])
        h = means(both, w, b, torch.empty(2 * batch, len(b)))
        chains.copy_(draw(h[batch:]))
        h[batch:].neg_()
        if openblas:
            np.matmul(both.T.numpy(), h.numpy(), out=slope.numpy())
            w.add_(slope, alpha=RATE / batch)
        else:
            w.addmm_(both.T, h, alpha=RATE / batch)
        a.add_(both[:batch].sum(0) - both[batch:].sum(0), alpha=RATE / batch)
        b.add_(h.sum(0), alpha=RATE / batch)
        return weights

    return {"features": features, "gibbs": gibbs, "train": train}[work]


def onnx_model(weights, hidden):
    nodes = [
        helper.make_node("Gemm", ["v", "w", "b"], ["f"]),
        helper.make_node("Sigmoid", ["f"], ["h"]),
    ]
    v, h = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name, width in zip("vh", weights.shape, strict=True)
    )
    constants = [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(hidden, "b")]
    graph = helper.make_graph(nodes, "rbm", [v], [h], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


def in_int8(model):
    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(model, Path(folder, "int8.onnx"))
        return Path(folder, "int8.onnx").read_bytes()


def open_vino(model):
    """As it comes, which is bfloat16 on a processor that has that."""
    core = openvino.Core()
    options = {"INFERENCE_NUM_THREADS": THREADS}
    request = core.compile_model(core.read_model(model, b""), "CPU", options).create_infer_request()
    return lambda rows: request.infer([rows], share_inputs=True, share_outputs=True)[0]


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options)
    return lambda rows: session.run(None, {"v": rows})[0]


def measure(peer, work, model, rows, out, batch, seconds):
    tensors = load_file(model)
    weights, visible, hidden = (
        tensors[name].copy() for name in ("weights", "visible_bias", "hidden_bias")
    )
    if peer == "ONNX Runtime":
        run = onnx_runtime(onnx_model(weights, hidden).SerializeToString())
    elif peer == "int8 ONNX Runtime":
        run = onnx_runtime(in_int8(onnx_model(weights, hidden)))
    elif peer == "OpenVINO":
        run = open_vino(onnx_model(weights, hidden).SerializeToString())
    elif peer == "scikit-learn":
        run = scikit_learn(work, weights, visible, hidden, batch)
    else:
        run = pytorch(work, weights, visible, hidden, batch, openblas=peer.endswith("OpenBLAS"))
    table = scipy.sparse.load_npz(rows) if rows.endswith(".npz") else np.load(rows)
    if scipy.sparse.issparse(table) and not peer.startswith(("PyTorch", "scikit")):
        table = table.toarray()
    batches = [
        table[first : first + batch] for first in range(0, table.shape[0] - batch + 1, batch)
    ]
    if work == "features":
        np.save(out, np.concatenate([run(rows).copy() for rows in batches]))
    else:
        np.save(out, [run(rows) for rows in batches][-1])
    began, done = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        run(batches[done % len(batches)])
        done += 1
    return done * batch * (GIBBS_STEPS if work == "gibbs" else 1) / spent


# The quantizer advises steps that a single product does not need.
logging.disable(logging.WARNING)
torch.set_num_threads(THREADS)
torch.set_flush_denormal(True)
with threadpool_limits(THREADS), torch.inference_mode():
    for line in sys.stdin:
        print(measure(**json.loads(line)), flush=True)
