"""Synthetic sequences with known classes."""

from collections.abc import Callable, Iterator

import numpy as np

from seqflock.formats.files.items import Item

Generator = Callable[[int, int, int, np.random.Generator], np.ndarray]  # class, classes, length, randomness


def das(kind: int, kinds: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """The paper's rotation by an irrational angle near .31, .33, ... .39, thresholded at one half."""
    alpha = 0.31 + 0.1 * kind / max(kinds, 5) + np.sqrt(2) / 1000
    return ((rng.random() + alpha * np.arange(1, length + 1)) % 1 > 0.5).astype(float)


def markov(kind: int, kinds: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """A chain of two states that changes state with probability .1, .3, ... .9 (for five classes)."""
    changes = rng.random(length) < (kind + 0.5) / kinds
    return (rng.integers(2) + changes.cumsum()) % 2.0


def ar(kind: int, kinds: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """An autoregression of unit variance, with a coefficient from -.8 to .8."""
    from scipy.signal import lfilter  # It takes a second to load.

    coefficient = np.linspace(-0.8, 0.8, kinds)[kind]
    noise = rng.normal(size=length + 50) * np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], noise)[50:].round(3)


def shapes(kind: int, kinds: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Five bumps whose heights come in an order set by the class, warped in time, of varying length."""
    heights = np.roll([2, -1, 0.5, 1.2, -2] if kind // 5 % 2 else [2, 1.2, -1, -2, 0.5], kind % 5)
    heights = heights * (-1) ** (kind // 10)
    time = np.linspace(0, 1, max(round(length * rng.uniform(0.8, 1.2)), 1)) ** rng.uniform(0.85, 1.15)
    bumps = np.exp(-(((time[:, None] - np.linspace(0.1, 0.9, 5)) / 0.06) ** 2))
    return (bumps @ heights + rng.normal(scale=0.1, size=len(time))).round(3)


GENERATORS: dict[str, Generator] = {"das": das, "markov": markov, "ar": ar, "shapes": shapes}


def generate(name: str, kinds: int, count: int, length: int, seed: int = 0) -> Iterator[Item]:
    """Sequences of equally many of each class, in random order.

    >>> [(item.name, item.label) for item in generate("das", kinds=2, count=2, length=9)]
    [('das-0', '0'), ('das-1', '1')]
    """
    rng = np.random.default_rng(seed)
    for index, kind in enumerate(rng.permutation(np.arange(count) % kinds).tolist()):
        yield Item(f"{name}-{index}", GENERATORS[name](kind, kinds, length, rng), str(kind))
