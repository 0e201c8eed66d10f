"""Inputs for SeqClu's tests and benchmarks."""

import numpy as np


def pump_windows(folder):
    """For each run, its windows of 20 readings, and whether the valve was closed for most of each."""
    for path in sorted(folder.glob("*.csv")):
        table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
        windows = table[: len(table) // 20 * 20].reshape(-1, 20, 9)
        yield list(windows[:, :, :8]), windows[:, :, 8].mean(axis=1) > 0.5


def taxi_days(path):
    """The days from Tuesday 1 July 2014, and which are at a weekend."""
    days = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1).reshape(-1, 48)
    return days, (np.arange(len(days)) + 1) % 7 >= 5


def sparse_chains(count, seed=0):
    """Walks of 10 to 30 steps on three Markov chains over 40 symbols, each of which has three successors."""
    rng = np.random.default_rng(seed)
    successors = [[rng.choice(40, 3, replace=False) for _ in range(40)] for _ in range(3)]
    labels = rng.permutation(np.arange(count) % 3)
    walks = [[rng.integers(40)] for _ in labels]
    for walk, label in zip(walks, labels, strict=True):
        for _ in range(rng.integers(9, 30)):
            walk.append(rng.choice(successors[label][walk[-1]]))
    return [[f"page-{symbol}" for symbol in walk] for walk in walks], labels


FAMILIES = {
    "waves": lambda kind, cycles: [np.sin(2 * np.pi * cycles), np.sign(cycles % 1 - 0.5), 2 * (cycles % 1) - 1][kind],
    "frequencies": lambda kind, cycles: np.sin(np.pi * 2**kind * cycles),
    "amplitudes": lambda kind, cycles: 2**kind * np.sin(2 * np.pi * cycles),
    "levels": lambda kind, cycles: np.full(len(cycles), 2.0 * kind),
}
FAULTS = {
    "rattle": lambda size, rng: rng.normal(scale=2, size=size),
    "far off": lambda size, rng: rng.normal(50, 20, size),
    "stuck": lambda size, rng: np.full(size, 9.0),
}


def device_windows(family, fault, change_at, rounds=24, size=70):
    """Names, windows and kinds of 18 devices. At a round, the first takes kind 1, and the last gets a fault: -1."""
    rng = np.random.default_rng(0)
    phases = rng.random(18)
    for number in range(rounds):
        for device, phase in enumerate(phases):
            kind = {0: 1, 17: -1}.get(device, device % 3) if number >= change_at else device % 3
            cycles = phase + np.arange(number * size, (number + 1) * size) / 23
            clean = FAULTS[fault](size, rng) if kind < 0 else FAMILIES[family](kind, cycles)
            yield f"device-{device}", (clean + rng.normal(scale=0.1, size=size))[:, None], kind
