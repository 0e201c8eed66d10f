"""Why a sequence is in its cluster."""

import numpy as np

from seqflock.clustering.shapes.nearest import Search
from seqflock.clustering.shapes.prototypes import Member
from seqflock.clustering.shapes.results import Explanation


def explain(search: Search, values: np.ndarray) -> Explanation:
    (point,) = search.distance.points([values])

    def nearest_prototype(number: int) -> Member:
        return search.clusters[number].prototypes[search.completed(point, number, np.empty(0)).argmin()]

    best, *others = search.remoteness(search.cluster_distances(point)).argsort(kind="stable").tolist()
    prototype = nearest_prototype(best)
    apart = search.distance.by_channel(values, prototype.values)
    if not others:
        return Explanation(best, None, 1.0, prototype.name, _shares(apart), _shares(0 * apart))
    runner_up = others[0]
    centres = search.centre_distances(point)
    margin = float(1 - centres[best] / centres[runner_up]) if centres[runner_up] else 0.0
    lead = search.distance.by_channel(values, nearest_prototype(runner_up).values) - apart
    return Explanation(best, runner_up, margin, prototype.name, _shares(apart), _shares(np.maximum(lead, 0)))


def _shares(parts: np.ndarray) -> list[float]:
    """Equal ones, if there is nothing to share."""
    parts = parts.astype(np.float64) if parts.any() else np.ones(len(parts))
    return (parts / parts.sum()).tolist()
