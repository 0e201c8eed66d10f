"""Clustering a sample of sequences from the Gram matrices of their views, for a given k or the best one."""

from typing import NamedTuple

import numpy as np

from seqflock.clustering.processes.solution import ClusterCount
from seqflock.kernels.view_search import find_clusters, stray_clusters

MOST_AUTO_CLUSTERS = 20
ALWAYS_TRIED = 12
PATIENCE = 3  # Beyond those, the numbers of clusters that are tried after the last good one.
ENOUGH = 1.1  # A little more separation than is real, since many numbers get their chance.
CLEAR = 1.5  # A separation that is enough in any case.
SETTLED_LENGTH = 1024


class Found(NamedTuple):
    labels: np.ndarray  # -1 for strays.
    shares: np.ndarray  # Each view's weight in the distance.
    merit: float  # About the number of real splits.
    separation: float  # Of the two closest clusters. Above 1, all are real.


def weights_of(lengths: np.ndarray) -> tuple[np.ndarray, float]:
    """As in Algorithm 2, a short sequence has little say. Also the noise of one with full weight, along one axis."""
    ordered = np.sort(lengths)
    full = float(min(max(ordered[len(ordered) // 2], SETTLED_LENGTH), ordered[-1]))
    return np.minimum(lengths / full, 1.0), 1 / full


def search(
    grams: np.ndarray, priors: np.ndarray, weights: np.ndarray, noise: float, k: ClusterCount, attempts: int
) -> Found:
    """With "auto", the most clusters that are all real and have several members each, or else one."""
    if k != "auto":
        return Found(*find_clusters(grams, priors, weights, k, noise, attempts))
    best, best_k = search(grams, priors, weights, noise, 1, 1), 1
    for count in range(2, min(len(weights) // 2, MOST_AUTO_CLUSTERS) + 1):
        found = search(grams, priors, weights, noise, count, attempts)
        # After clear clusters, more of them must be clear too.
        bar = min(max(best.separation / 2, ENOUGH), CLEAR)
        if found.separation > bar and found.labels.max() == count - 1 and not stray_clusters(found.labels).any():
            best, best_k = found, count
        elif count >= max(best_k + PATIENCE, ALWAYS_TRIED):
            break
    return best
