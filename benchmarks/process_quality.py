"""Process clustering with default settings, fed as a stream."""

from itertools import pairwise

import numpy as np

from benchmarks.common import heading, row
from seqflock import ProcessClustering
from seqflock.producers.generators import markov
from seqflock.scores import accuracy
from tests.support import data_set, streamed


def error(sequences, labels, k, size=100, **options):
    return 1 - accuracy(streamed(sequences, k, size, **options).clustering().values(), labels)


def bounded_against_exact():
    heading(
        "Error of bounded counts and of the exact mode: 20 sequences, 5 classes, 30 runs", "data", "bounded", "exact"
    )
    for kind in ("das", "markov", "ar"):
        for length in (300, 1000, 3000):
            sets = [data_set(kind, 5, 20, length, seed) for seed in range(30)]
            row(
                f"{kind}, length {length:,}",
                *(np.mean([error(*one, 5, exact=on) for one in sets]) for on in (False, True)),
            )


def hard_orders():
    heading("Error where the order is hard, 10 runs", "data", "default", "paper's weights")

    def show(title, sets, k):
        row(title, *(np.mean([error(*one, k, 10**6, algorithm=name) for one in sets]) for name in ("refined", "paper")))

    sets = [data_set("markov", 5, 1000, 3000, seed) for seed in range(10)]
    show("1,000 Markov chains of 3,000, random order", sets, 5)
    show("the same, sorted by class", [([X[at] for at in y.argsort()], np.sort(y)) for X, y in sets], 5)

    heading(
        "400 Markov chains, 3 classes, one first at 200: runs of 10 in which it gets its own cluster",
        "length",
        "a third of the rest",
        "that one alone",
    )
    for length in (100, 250, 500, 1000, 2000, 5000):
        cells = []
        for alone in (False, True):
            found = 0
            for seed in range(10):
                rng = np.random.default_rng(seed)
                kinds = np.concatenate(
                    [
                        2 * rng.integers(2, size=199),
                        [1],
                        2 * rng.integers(2, size=200) if alone else rng.integers(3, size=200),
                    ]
                )
                labels = np.array(
                    list(streamed([markov(kind, 3, length, rng) for kind in kinds], 3, length).clustering().values())
                )
                found += np.mean((labels == labels[199]) != (kinds == 1)) <= (0 if alone else 0.02)
            cells.append(found)
        row(length, *cells)


def stability():
    changes = []
    for seed in range(10):
        sequences, model, history = data_set("das", 5, 300, 1500, seed)[0], ProcessClustering(5), []
        for t in range(300):
            for name in range(t + 1):
                model.update(name, sequences[name][5 * (t - name) :][:5])
            if t >= 199:
                history.append(list(model.clustering().values())[: t - 100])
        changes += [np.not_equal(before, after[:-1]).mean() for before, after in pairwise(history)]
    print(
        f"\nExperiment 2 from t = 200 to 300: {np.mean(changes):.3%} of the labels past 500 samples change in a step."
    )


def main():
    bounded_against_exact()
    hard_orders()
    stability()
