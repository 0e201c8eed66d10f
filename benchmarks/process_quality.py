"""Process clustering with default settings, fed as a stream, beside the other ways to count."""

from itertools import pairwise

import numpy as np

from benchmarks.common import heading, row
from seqflock import ProcessClustering
from seqflock.producers.generators import markov
from seqflock.scores import accuracy
from tests.process_data import DISGUISES, labels_of, sparse_chains, three_classes
from tests.support import data_set, streamed

DEFAULT, JOINT, EXACT, PAPER = {}, {"counting": "joint"}, {"exact": True}, {"algorithm": "paper"}


def mean_error(sets, k, size, options):
    return np.mean([1 - accuracy(labels_of(streamed(X, k, size, **options)), y) for X, y in sets])


def generated():
    heading("Error: 20 sequences, 5 classes, 30 runs", "data", "default", "joint", "exact")
    for kind in ("das", "markov", "ar"):
        for length in (100, 300, 1000):
            sets = [data_set(kind, 5, 20, length, seed) for seed in range(30)]
            row(f"{kind}, length {length:,}", *(mean_error(sets, 5, 100, one) for one in (DEFAULT, JOINT, EXACT)))


def sensors():
    heading("Error: 24 sequences of 6,000, 3 classes, 20 runs", "data", "default", "joint")
    for name, disguise in DISGUISES.items():
        sets = [three_classes(24, 6000, disguise, seed) for seed in range(100, 120)]
        row(name, *(mean_error(sets, 3, 500, one) for one in (DEFAULT, JOINT)))
    for symbols in (16, 40, 200, 1000):
        sets = [sparse_chains(150, 10, 30, symbols, seed) for seed in range(100, 120)]
        row(f"150 of 10 to 30 symbols, out of {symbols}", *(mean_error(sets, 3, 30, one) for one in (DEFAULT, JOINT)))


def chosen_k():
    heading("Runs of 20 in which `auto` finds the number of classes: 30 sequences", "data", "300", "1,000", "3,000")

    def hits(sets, classes):
        return sum(ProcessClustering("auto").fit(X).n_clusters_ == classes for X in sets)

    lengths, seeds = (300, 1000, 3000), range(100, 120)
    for kind in ("das", "markov", "ar"):
        for classes in (3, 5):
            cells = [
                hits((data_set(kind, classes, 30, length, seed)[0] for seed in seeds), classes) for length in lengths
            ]
            row(f"{kind}, {classes} classes", *cells)
    cells = [hits((np.random.default_rng(seed).normal(size=(30, length)) for seed in seeds), 1) for length in lengths]
    row("white noise", *cells)


def hard_orders():
    heading("Error on 1,000 Markov chains of 3,000, 10 runs", "order", "default", "joint", "paper's weights")
    shuffled = [data_set("markov", 5, 1000, 3000, seed) for seed in range(10)]
    by_class = [([X[at] for at in y.argsort()], np.sort(y)) for X, y in shuffled]
    for title, sets in (("random", shuffled), ("sorted by class", by_class)):
        row(title, *(mean_error(sets, 5, 3000, one) for one in (DEFAULT, JOINT, PAPER)))


def late_process():
    heading(
        "400 Markov chains, 3 classes, one first at 200: runs of 10 in which it gets its own cluster",
        "length",
        "a third of the rest",
        "that one alone",
    )

    def is_found(length, alone, seed):
        rng = np.random.default_rng(seed)
        earlier = 2 * rng.integers(2, size=199)
        kinds = np.concatenate([earlier, [1], 2 * rng.integers(2, size=200) if alone else rng.integers(3, size=200)])
        labels = np.array(labels_of(streamed([markov(kind, 3, length, rng) for kind in kinds], 3, length)))
        return np.mean((labels == labels[199]) != (kinds == 1)) <= (0 if alone else 0.02)

    for length in (100, 250, 500, 1000, 2000, 5000):
        row(length, *(sum(is_found(length, alone, seed) for seed in range(10)) for alone in (False, True)))


def stability():
    changes = []
    for seed in range(10):
        sequences, model, history = data_set("das", 5, 300, 1500, seed)[0], ProcessClustering(5), []
        for t in range(300):
            for name in range(t + 1):
                model.update(name, sequences[name][5 * (t - name) :][:5])
            if t >= 199:
                history.append(labels_of(model)[: t - 100])
        changes += [np.not_equal(before, after[:-1]).mean() for before, after in pairwise(history)]
    print(
        f"\nExperiment 2 from t = 200 to 300: {np.mean(changes):.3%} of the labels past 500 samples change in a step."
    )


def main():
    generated()
    sensors()
    chosen_k()
    hard_orders()
    late_process()
    stability()
