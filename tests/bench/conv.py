"""The convolutional RBM's features, motifs and speed. tests/bench/conv starts a server for it."""

import os
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
from rbm_client import Client
from running import DATA, PROGRAM, SCRATCH, idx, rbm, result, row, saved, table, train
from safetensors.numpy import load_file, save_file
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

FOLDERS = {"mnist": DATA / "mnist", "fashion": Path("/usr/share/datasets/fashion-mnist")}
DRAWS_OF_LABELS = 5


def pictures(name, part):
    pixels = idx(FOLDERS[name] / f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    return pixels / np.float32(255), idx(FOLDERS[name] / f"{part}-labels-idx1-ubyte.gz", 8)


def tensors():
    rbm("export", "m", "-o", SCRATCH / "m.safetensors")
    return load_file(SCRATCH / "m.safetensors")


def randomize_filters(rows):
    """Each keeps its size, and gets the bias that keeps its mean feature."""
    trained, random = tensors(), np.random.default_rng(0)
    changed = dict(trained)

    def means(layer):
        save_file(changed, SCRATCH / "random.safetensors")
        rbm("import", "m", SCRATCH / "random.safetensors")
        rbm("features", "m", rows, "--layer", layer, "-o", SCRATCH / "out.npy")
        filters = len(trained[f"layer{layer}.hidden_bias"])
        return np.load(SCRATCH / "out.npy").reshape(-1, filters).mean(axis=0)

    layers = range(1, 1 + sum(name.endswith(".filters") for name in trained))
    for layer, wanted in [(layer, means(layer)) for layer in layers]:
        filters = trained[f"layer{layer}.filters"]
        noise = random.normal(size=filters.shape) * filters.std(axis=0)
        changed[f"layer{layer}.filters"] = noise.astype("f")
        low, high = np.full((2, len(wanted)), [[-100], [100]], "f")
        for _ in range(14):
            middle = changed[f"layer{layer}.hidden_bias"] = (low + high) / 2
            too_active = means(layer) > wanted
            low, high = np.where(too_active, low, middle), np.where(too_active, middle, high)


def svm_error(known, labels, unseen, truth, kernel):
    """SVC's own kernels would take hours on so many features, so BLAS computes them."""
    mean = known.mean(axis=0)
    known, unseen = known - mean, unseen - mean
    sizes = np.einsum("ij,ij->i", known, known)

    def gram(rows):
        products = rows @ known.T / sizes.mean()
        if kernel == "linear":
            return products
        own = np.einsum("ij,ij->i", rows, rows)
        return np.exp(2 * products - (own[:, None] + sizes) / sizes.mean())

    svm = SVC(kernel="precomputed", C=10).fit(gram(known), labels)
    return np.mean(svm.predict(gram(unseen)) != truth)


def kernel_ridge_error(known, labels, unseen, truth):
    kernel = Nystroem(gamma=0.25 / known.var(axis=0).sum(), n_components=len(known))
    model = make_pipeline(kernel, RidgeClassifier(alpha=0.003))
    return 1 - model.fit(known.astype(float), labels).score(unseen, truth)


def quality(name, models, with_more_kernels):
    (rows, labels), (test_rows, truth) = pictures(name, "train"), pictures(name, "t10k")
    file, test_file, few = saved("x", rows), saved("test", test_rows), saved("few", rows[:500])

    def report(title, seconds=""):
        known, unseen = result("features", file), result("features", test_file)
        parts = [slice(1000 * draw, 1000 * (draw + 1)) for draw in range(DRAWS_OF_LABELS)]
        errors = [
            np.mean([svm_error(known[part], labels[part], unseen, truth, kernel) for part in parts])
            for kernel in ("linear", "rbf")
        ]
        if with_more_kernels:
            errors.append(
                np.mean([kernel_ridge_error(known[at], labels[at], unseen, truth) for at in parts])
            )
        mean = known.mean(axis=0)
        known -= mean
        linear = LogisticRegression(max_iter=150).fit(known, labels)
        errors.append(1 - linear.score(unseen - mean, truth))
        if with_more_kernels:
            svm = make_pipeline(PCA(100, random_state=0), SVC(C=10, cache_size=2000))
            errors.append(1 - svm.fit(known, labels).score(unseen - mean, truth))
        row(title, str(known.shape[1]), seconds, *(f"{100 * error:.2f}" for error in errors))

    classifiers = ["1,000, linear SVM", "1,000, RBF SVM", "60,000, logistic"]
    if with_more_kernels:
        classifiers[2:] = "1,000, kernel ridge", classifiers[2], "60,000, RBF SVM"
    table(name, "Features", "Training", *classifiers)
    for options in models:
        seconds = train(file, options)
        report(f"`{options}`" if options else "A dense RBM", f"{seconds:.0f} s")
        if options == models[0]:
            randomize_filters(few)
            report("The same with random filters")


def motifs():
    table("Seed", "Training", "Filters with the octamer")
    for seed in 1, 2, 3:
        command = "train", "m", DATA / "motifs/oct4.fa.gz", "--kind", "conv", "--seed", seed
        seconds = timeit.timeit(lambda command=command: rbm(*command), number=1)
        consensus = rbm("filters", "m", "-o", SCRATCH / "logos.png")["consensus"]
        found = [one for one in consensus if "ATGCAAAT" in one.upper() or "ATTTGCAT" in one.upper()]
        row(str(seed), f"{seconds:.0f} s", ", ".join(found))


def compare(title, against, count, ours, theirs):
    ours(), theirs()
    seconds = [[timeit.timeit(call, number=1) for call in (ours, theirs)] for _ in range(3)]
    print_rates(title, against, count / np.array(seconds))


def print_rates(title, against, rates):
    ratios = rates[:, 0] / rates[:, 1]
    speeds = (f"{float(f'{rate:.3g}'):,.0f}" for rate in np.median(rates, axis=0))
    row(
        title,
        against,
        *speeds,
        f"{np.median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    )


def torch_features(weights):
    """Pooling by a sum of exponentials is PyTorch's quickest, and fields this small allow it."""
    import torch
    from torch.nn.functional import avg_pool2d, conv2d

    height, width, channels, _, side, pool = weights["layer1.shape"].astype(int).tolist()
    filters = torch.tensor(weights["layer1.filters"].T).reshape(-1, side, side, channels)
    filters, bias = filters.permute(0, 3, 1, 2), torch.tensor(weights["layer1.hidden_bias"])

    @torch.inference_mode()
    def features(rows):
        rows = torch.from_numpy(rows).reshape(-1, height, width, channels).permute(0, 3, 1, 2)
        sums = avg_pool2d(
            conv2d(rows, filters, bias).exp_(), pool, ceil_mode=True, divisor_override=1
        )
        return sums.div_(sums + 1).permute(0, 2, 3, 1).flatten(1).numpy()

    return features


def speed():
    import torch
    from learnergy.models.bernoulli import ConvRBM

    threads = len(os.sched_getaffinity(0))
    grey = pictures("mnist", "train")[0][:8192]
    colour = np.random.default_rng(0).random((2048, 48, 48, 3), "f")
    table("Work", "Against", "rbm", "Theirs", "Ratio", "Spread")
    for rows, filters, side, pool in (grey, 32, 5, 2), (grey, 64, 7, 4), (colour, 48, 6, 3):
        shape = f"{'x'.join(map(str, rows.shape[1:]))}, {filters} filters of {side}, pool {pool}"
        options = {"kind": "conv", "hidden_units": filters, "filter": side, "pool": pool}
        options |= {"epochs": 1, "batch_size": 64, "sampler": "cd", "gibbs_steps": 1}
        channels = rows[0, 0, 0].size
        peer = ConvRBM(rows.shape[1:3], (side, side), filters, channels, learning_rate=1e-5)
        planes = torch.from_numpy(rows).reshape(*rows.shape[:3], -1).permute(0, 3, 1, 2)
        dataset = torch.utils.data.TensorDataset(planes.contiguous(), torch.zeros(len(rows)))
        torch.set_num_threads(threads)
        with Client() as client:
            compare(
                f"Training, {shape}",
                "learnergy",
                len(rows),
                lambda rows=rows, options=options: client.train(
                    "m", rows, valid_fraction=0, **options
                ),
                lambda peer=peer, dataset=dataset: peer.fit(dataset, 64, 1),
            )
        features = torch_features(tensors())
        some = saved("some", rows[:1024].reshape(1024, -1))
        np.testing.assert_allclose(result("features", some), features(rows[:1024]), atol=1e-5)
        for count in 1, threads:
            torch.set_num_threads(count)
            in_process(f"Features, {shape}, {count} thread(s)", features, rows[:1024], some, count)


def in_process(title, features, rows, file, threads):
    """PyTorch gets whichever size of batch suits it best."""
    command = [PROGRAM.with_name("rbm-speed-bench"), "features", SCRATCH / "m.safetensors", file]
    command = list(map(str, [*command, SCRATCH / "out.npy", 256, threads, "best", 0.2]))

    def theirs(batch):
        parts = np.split(rows, len(rows) // batch)
        return len(rows) / timeit.timeit(lambda: [features(part) for part in parts], number=1)

    rates = np.array(
        [
            [float(subprocess.check_output(command)), max(map(theirs, (8, 32, 128)))]
            for _ in range(5)
        ]
    )
    print_rates(title, "PyTorch", rates)


PARTS = {
    "mnist": lambda: quality("mnist", ["--kind conv", "--kind conv --hidden 40,40", ""], True),
    "fashion": lambda: quality("fashion", ["--kind conv", ""], False),
    "motifs": motifs,
    "speed": speed,
}
for part in sys.argv[4:] or PARTS:
    PARTS[part]()
