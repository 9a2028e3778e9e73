"""Prints the table of docs/performance.md and draws its chart. scripts/bench runs this."""

import sys
from importlib.metadata import version

import in_process
import interfaces
import matplotlib.pyplot as plt
import numpy as np
import served
from common import PROGRAMS, Row

PARTS = [
    in_process.kernels,
    in_process.threads,
    in_process.avx2,
    in_process.sizes,
    served.commands,
    interfaces.interfaces,
    served.serving,
    served.default,
    served.memory,
]


def figure(values, unit):
    median = np.median(values)
    return f"{float(f'{median:.3g}'):,.0f}" if unit == "/s" else f"{median:.3g} {unit}"


def draw(rows, path):
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    _, axes = plt.subplots(figsize=(8, 0.26 * len(rows) + 0.8), layout="constrained")
    labels = [f"{row.work} / {row.against}".replace("`", "") for row in rows]
    ratios = np.array([np.median(row.ratios) for row in rows])
    bars = axes.barh(labels, ratios - 1, left=1, color="#3a6ea5")
    axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlim=(0.7, 2 * ratios.max()), xlabel="Our speed over the peer's")
    axes.set_xticks([1, 2, 5, 10, 20], ["1×", "2×", "5×", "10×", "20×"])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    plt.savefig(path, metadata={"Date": None, "Creator": None, "Type": None, "Format": None})


print(
    ", ".join(
        f"{name} {version(name)}" for name in ("scikit-learn", "torch", "onnxruntime", "openvino")
    )
)
print("\n| Work | Against | rbm | Theirs | Ratio | Spread |\n|---|---|--:|--:|--:|---|")
charted = []
for name in sys.argv[4:] or [part.__name__ for part in PARTS]:
    for row in {part.__name__: part for part in PARTS}[name]():
        if not isinstance(row, Row):
            print(f"\n{row}")
            continue
        spread = (
            f"{row.ratios.min():.2f} to {row.ratios.max():.2f}" if len(row.ours) > 1 else "one run"
        )
        cells = (
            figure(row.ours, row.unit),
            figure(row.theirs, row.unit),
            f"{np.median(row.ratios):.2f}",
        )
        print(f"| {row.work} | {row.against} | {' | '.join(cells)} | {spread} |", flush=True)
        if (
            row.unit == "/s"
            and row.against not in ("one thread", "an empty gRPC service", "binary ones")
            and name != "interfaces"
        ):
            charted.append(row)
if charted:
    draw(charted, PROGRAMS / "performance.svg")
