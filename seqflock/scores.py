"""How well clusters match known labels. Nothing that learns imports this."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

MOST_CLASSES = 1000  # More labels than this are measurements or names, not classes.

Confusion = Counter[tuple[int, Any]]  # Sequences by cluster and label; a label of None is unknown.


class Scores(NamedTuple):
    accuracy: float  # After the best one-to-one matching of clusters to classes.
    ari: float
    clusters: list[int]
    classes: list[Any]  # Matched ones first, in their clusters' order.
    table: np.ndarray


def score(confusion: Confusion) -> Scores | None:
    known = {pair: count for pair, count in confusion.items() if pair[1] is not None}
    clusters, classes = sorted({pair[0] for pair in known}), sorted({pair[1] for pair in known}, key=str)
    if not 2 <= len(classes) <= MOST_CLASSES:
        return None
    from scipy.optimize import linear_sum_assignment  # Slow to load, and most runs have no labels.

    table = np.array([[known.get((cluster, label), 0) for label in classes] for cluster in clusters])
    rows, columns = linear_sum_assignment(table, maximize=True)
    order = [*columns, *(at for at in range(len(classes)) if at not in columns)]
    matched = float(table[rows, columns].sum() / table.sum())
    return Scores(matched, _adjusted_rand(table), clusters, [classes[at] for at in order], table[:, order])


def accuracy(clusters: Iterable[int], labels: Iterable[Hashable]) -> float:
    """
    >>> accuracy([1, 1, 0, 0], "aabc")
    0.75
    """
    scores = score(Counter(zip(clusters, labels, strict=True)))
    if scores is None:
        raise ValueError("a score needs at least two classes")
    return scores.accuracy


def _adjusted_rand(table: np.ndarray) -> float:
    """From the table alone, as a stream's labels are not kept."""
    both, rows, columns, everything = (
        float((counts * (counts - 1.0)).sum()) for counts in (table, table.sum(1), table.sum(0), table.sum())
    )
    expected = rows * columns / everything
    return (both - expected) / room if (room := (rows + columns) / 2 - expected) else 1.0
