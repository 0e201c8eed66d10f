"""Whether a group's sequences are stretches of stationary processes, or shapes with a beginning and an end.

Two things hold for processes. Each half of a sequence belongs to the cluster of the whole. And the start of a
sequence resembles the ends of the others as much as their starts.
"""

import numpy as np

from seqflock.clustering.processes.search import CLEAR
from seqflock.clustering.processes.solution import Solution, Spans

LONG = 2048  # In samples. Few shapes are so long.
OUTLINE_POINTS = 48
OUTLINE_SHARE = 0.7  # Of a sequence, that its start and its end each cover.


def suits(solution: Solution, latest: Spans, labels: np.ndarray, lengths: np.ndarray, separation: float) -> bool:
    """`latest`, `labels` and `lengths` belong to a sample of the sequences."""
    length = np.sort(lengths)[len(lengths) // 2]
    if solution.provisional or len(lengths) < 2 or length < 8:
        return False
    timeless = _timelessness(latest) > 0.8
    if length >= LONG and (timeless or separation > CLEAR):
        return True
    # Machines that start and stop together are not timeless, but their clusters hold throughout.
    if solution.k == 1 or not (timeless or (separation > 1 and length >= 256)):
        return False
    return _agreement_of_halves(solution, latest, labels) > (0.75 if timeless else 0.5 if length >= LONG else 0.92)


def _agreement_of_halves(solution: Solution, latest: Spans, labels: np.ndarray) -> float:
    """How often the worse of the two halves gets the whole's cluster: 0 by chance, and 1 if always."""
    middles = (latest.starts + latest.stops) // 2
    starts, stops = np.concatenate([latest.starts, middles]), np.concatenate([middles, latest.stops])
    halves = Spans(latest.values, starts, np.maximum(stops, starts + 1))
    agreeing = (solution.ruler.measure(halves).labels.reshape(2, -1) == labels).sum(axis=1).min() / len(labels)
    chance = float((np.bincount(labels) ** 2).sum()) / len(labels) ** 2
    return (agreeing - chance) / (1 - chance) if chance < 1 else 0.0


def _timelessness(latest: Spans) -> float:
    """The distance to the nearest other outline of the same part, over that to the nearest of the other part."""
    count = len(latest.starts)
    shares = np.arange(OUTLINE_POINTS) * (OUTLINE_SHARE / OUTLINE_POINTS) + [[0], [1 - OUTLINE_SHARE]]
    outlines = latest.values[latest.starts[:, None] + (shares[:, None] * latest.lengths[:, None]).astype(np.int64)]
    outlines -= outlines.sum(axis=2, keepdims=True) / OUTLINE_POINTS
    outlines /= np.abs(outlines).max(axis=2, keepdims=True) + 1e-300  # Or the squares of tiny values would vanish.
    outlines /= np.sqrt((outlines**2).sum(axis=2, keepdims=True) * outlines.shape[3]) + 1e-300
    flat = outlines.reshape(2 * count, -1)
    alike = np.einsum("ac,bc->ab", flat, flat).reshape(2, count, 2, count)
    alike[:, np.arange(count), :, np.arange(count)] = -1
    nearest = 1.02 - alike.max(axis=3)  # (part, sequence, other part)
    ratios = nearest[0, :, 0] * nearest[1, :, 1] / (nearest[0, :, 1] * nearest[1, :, 0])
    return float(np.sort(ratios)[count // 2] ** 0.5)
