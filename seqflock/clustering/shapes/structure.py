"""Questions about a sample: do its sequences have shapes, are they in step, and do they fall into groups?"""

from collections.abc import Sequence

import numpy as np

from seqflock.clustering.shapes.grouping import k_means, silhouette
from seqflock.clustering.shapes.series import stretched
from seqflock.kernels.features import profile
from seqflock.kernels.vectors import euclidean

MOST_ASKED = 128  # Sequences.
LONGEST_STRETCH = 512
LONG = 256  # Shorter sequences are too short to tell a process by.
MANY_CROSSINGS = 60
NOISY_CROSSINGS = 0.2  # For each sample.
SHORTEST_NOISE = 32
ALIGNED = 0.8
LASTING = 0.6

CURVE_POINTS = 64
IN_STEP = 0.7

REFERENCES = 5
CLEAR_LEAD = 1.25
AMPLE_SAMPLE = 128


def has_shapes(sample: Sequence[np.ndarray], symbols: bool) -> bool:
    """False for stretches of stationary processes: long, with no time that matters, and each the same throughout."""
    sample = sample[:: -(-len(sample) // MOST_ASKED)]
    length = int(np.median([len(values) for values in sample]))
    if symbols:
        return length < LONG
    if length < LONG or len(sample) < 2:
        return True
    shapes = [_standardised(values) for values in sample if len(values) >= length]
    return bool(_crossings(shapes) < MANY_CROSSINGS or _are_aligned(shapes, length) or not _habits_last(shapes))


def is_noise(sample: Sequence[np.ndarray]) -> bool:
    """Whether even short sequences are all texture: they cross their means often, and not at the same times."""
    sample = sample[:: -(-len(sample) // MOST_ASKED)]
    length = int(np.median([len(values) for values in sample]))
    shapes = [_standardised(values) for values in sample if len(values) >= length]
    if length < SHORTEST_NOISE or len(shapes) < 2:
        return False
    return bool(_crossings(shapes) >= NOISY_CROSSINGS * length and not _are_aligned(shapes, length))


def _crossings(shapes: list[np.ndarray]) -> float:
    return float(np.median([np.count_nonzero(np.diff(values > 0, axis=0), axis=0).max() for values in shapes]))


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return (centred / np.maximum(centred.std(axis=0), 1e-200)).astype(np.float32)


def _are_aligned(shapes: list[np.ndarray], length: int) -> bool:
    """Whether a stretch is nearer to others from the same time than to others from a later time."""
    shift = length // 5
    step = -(-length // LONGEST_STRETCH)
    early = np.array([values[: length - shift : step].ravel() for values in shapes])
    late = np.array([values[shift:length:step].ravel() for values in shapes])
    itself = np.diag(np.full(len(shapes), np.inf))
    same_time = (euclidean(early, early) + itself).min(axis=1)
    other_time = (euclidean(early, late) + itself).min(axis=1)
    return bool(np.median(same_time) < ALIGNED * np.median(other_time))


def _habits_last(shapes: list[np.ndarray]) -> bool:
    """Whether sequences that differ in the texture of their first halves differ likewise in their second."""
    first = np.array([profile(_standardised(values[: len(values) // 2])) for values in shapes])
    second = np.array([profile(_standardised(values[len(values) // 2 :])) for values in shapes])
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    concordance = 2 * (first * second).mean(axis=0) / (first.var(axis=0) + second.var(axis=0) + 1e-6)
    return bool(concordance.max() > LASTING)


def are_in_step(sample: Sequence[np.ndarray], labels: np.ndarray) -> bool:
    """Whether each group's members rise and fall together, so that their mean keeps most of their variance."""
    curves = np.array([_standardised(one.T).ravel() for one in stretched(sample, CURVE_POINTS)])
    kept = [(curves[labels == number].mean(axis=0) ** 2).mean() for number in range(labels.max() + 1)]
    return bool(np.mean(kept) > IN_STEP * (curves**2).mean())


def has_groups(vectors: np.ndarray, k: int) -> bool:
    """Whether k-means parts some unit vectors clearly better than it does one normal cloud of the same spread.

    This is the idea of SigClust (Liu, Hayes, Nobel and Marron, 2008).
    """
    rng = np.random.default_rng(0)
    centred = vectors - vectors.mean(axis=0)
    clouds = [rng.standard_normal((len(vectors), len(vectors)), np.float32) @ centred for _ in range(REFERENCES)]
    by_chance = np.mean([_separation(cloud / np.linalg.norm(cloud, axis=1, keepdims=True), k) for cloud in clouds])
    # A small sample exaggerates its longest axes, so its clouds part too easily.
    needed = CLEAR_LEAD * min(len(vectors) / AMPLE_SAMPLE, 1) ** 0.5
    return bool(_separation(vectors, k) > needed * by_chance)


def _separation(vectors: np.ndarray, k: int) -> float:
    return silhouette(euclidean(vectors, vectors), k_means(vectors, k, 3))
