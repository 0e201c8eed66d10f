"""Figure 2 of Khaleghi et al. over 100 runs, and their motion-capture tasks. Draws docs/figure2.png."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import heading, row, shared_file
from seqflock import ProcessClustering, read_sequences
from seqflock.producers.generators import das
from seqflock.scores import accuracy, score
from tests.support import ROOT

RUNS = range(100)
VARIANTS = {
    "Algorithm 1": {"exact": True, "algorithm": "offline"},
    "Algorithm 2": {"exact": True, "algorithm": "paper"},
    "seqflock's default": {},
}
MOTION_VARIANTS = VARIANTS | {"joint counts": {"counting": "joint"}}
MOTIONS = {
    "walk_vs_run_35": "entropy 0",
    "run09_vs_jog35": "accuracy 1.00",
    "walk07_vs_jog35": "accuracy 1.00",
    "jump_vs_fwd_13": "accuracy 1.00",
}


def errors(lengths, balanced):
    found = []
    for run in RUNS:
        rng = np.random.default_rng(run)
        kinds = rng.permutation(len(lengths)) % 5 if balanced else rng.integers(5, size=len(lengths))
        X = [das(kind, 5, length, rng) for kind, length in zip(kinds, lengths, strict=True)]
        found.append([1 - accuracy(ProcessClustering(5, **one).fit_predict(X), kinds) for one in VARIANTS.values()])
    return np.mean(found, axis=0)


def figure_2():
    experiments = [
        ("Experiment 1: 20 sequences", "length", [50, 100, 200, 300, 400, 500, 1000, 2000], lambda n: [n] * 20),
        ("Experiment 2: a new sequence each step", "t", [25, 50, 100, 150, 200], lambda t: range(5 * t - 4, 0, -5)),
    ]
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (title, unit, points, lengths) in zip(figure.subplots(1, 2), experiments, strict=True):
        curves = np.array([errors(lengths(point), balanced=unit == "length") for point in points])
        heading(f"{title}; error rate", unit, *map(str, points))
        for name, curve in zip(VARIANTS, curves.T, strict=True):
            row(name, *curve)
            axes.plot(points, curve, marker=".", label=name)
        axes.set(title=title, xlabel=unit, ylabel="error rate", ylim=(-0.01, 0.65))
    figure.axes[0].legend(frameon=False)
    figure.savefig(ROOT / "docs" / "figure2.png", dpi=100)


def entropy(labels, classes):
    """Of the classes given the clusters, as in the paper's Table 1."""
    table = score(Counter(zip(labels, classes, strict=True))).table
    shares = table / table.sum(axis=1, keepdims=True)
    return -(table * np.log(np.where(table, shares, 1))).sum() / table.sum()


def motions():
    heading("Motion capture: accuracy (entropy), mean of 30 orders", "task", "coordinates", "paper", *MOTION_VARIANTS)
    for task, published in MOTIONS.items():
        for suffix, coordinates in (("_rootrel", "hip-relative"), ("", "world")):
            items, cells = list(read_sequences(shared_file(f"data/mocap/{task}{suffix}.jsonl"))), []
            for options in MOTION_VARIANTS.values():
                scores = []
                for seed in range(30):
                    turn = [items[at] for at in np.random.default_rng(seed).permutation(len(items))]
                    pair = ProcessClustering(2, **options).fit_predict(turn), [item.label for item in turn]
                    scores.append([accuracy(*pair), entropy(*pair)])
                cells.append("{:.2f} ({:.2f})".format(*np.abs(np.mean(scores, axis=0))))
            row(task, coordinates, published, *cells)


def main():
    figure_2()
    motions()
