"""Inputs and small helpers for the tests and benchmarks of process clustering."""

import numpy as np
from scipy.signal import lfilter

from seqflock.state import snapshot
from seqflock.state.processes import StoredProcesses, restore_processes, store_processes

COEFFICIENTS = (-0.6, 0, 0.8)


def labels_of(model):
    return list(model.clustering().values())


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def packed(model):
    return snapshot.pack(store_processes(model))


def restored(model):
    return restore_processes(snapshot.unpack(packed(model), StoredProcesses))


def autoregression(coefficient, length, rng):
    return lfilter([1], [1, -coefficient], rng.normal(size=length + 50))[50:]


def three_classes(count, length, disguise=lambda x, rng: x, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    return [disguise(autoregression(COEFFICIENTS[label], length, rng), rng) for label in labels], labels


def sparse_chains(count, shortest, longest, symbols=40, seed=0):
    """Three Markov chains, in each of which a symbol has three successors."""
    rng, labels, sequences = np.random.default_rng(seed), np.arange(count) % 3, []
    successors = rng.integers(symbols, size=(3, symbols, 3))
    for label in labels:
        sequence = [rng.integers(symbols)]
        for choice in rng.integers(3, size=rng.integers(shortest, longest + 1) - 1):
            sequence.append(successors[label, sequence[-1], choice])
        sequences.append(np.array(sequence))
    return sequences, labels


def _off_in_runs(x, rng):
    return np.where(np.repeat(rng.random(len(x) // 100 + 1) < 1 / 3, 100)[: len(x)], 0, 1000 + x)


# What real sensors do to a signal x.
DISGUISES = {
    "off for a third of the time, in runs": _off_in_runs,
    "off for a third of the samples": lambda x, rng: np.where(rng.random(len(x)) < 1 / 3, 0, 1000 + x),
    "off in every third shift": lambda x, rng: np.where(np.arange(len(x)) // 480 % 3 == 0, 0, 1000 + x),
    "all shift by 100 halfway": lambda x, rng: x + 100 * (np.arange(len(x)) >= len(x) // 2),
    "each shifts at its own time": lambda x, rng: x + rng.normal(0, 100) * (np.arange(len(x)) >= rng.integers(len(x))),
    "a second channel of noise at a level of its own": lambda x, rng: np.column_stack(
        [x, rng.normal(0, 20) + rng.normal(size=len(x))]
    ),
    "a level and a gain of its own": lambda x, rng: rng.uniform(0, 100) + rng.lognormal() * x,
    "a slow drift": lambda x, rng: x + rng.normal(0, 0.01) * np.arange(len(x)),
    "rare glitches of -9999": lambda x, rng: np.where(rng.random(len(x)) < 0.002, -9999, x),
    "whole numbers about a level of its own": lambda x, rng: np.round(2 * x + rng.uniform(0, 500)),
}
