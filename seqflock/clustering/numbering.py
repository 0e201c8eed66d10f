"""Keeping cluster numbers meaningful from one clustering to the next."""

import numpy as np


def matching_numbers(new: np.ndarray, old: np.ndarray, k: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """For each of k new clusters, the number that leaves the most weight with its old one.

    An old number of -1 means none.

    >>> matching_numbers(np.array([0, 0, 1, 2]), np.array([2, 2, 0, -1]), k=3)
    array([2, 0, 1])
    """
    shared = np.zeros((k, k + 1))
    np.add.at(shared, (new, old), weights)
    ranks = np.arange(k)
    low_numbers_first = 1e-6 / k**3 * np.outer(ranks, ranks)
    gains = shared[:, :k] + low_numbers_first
    favourites = gains.argmax(axis=1)
    if len(set(favourites.tolist())) == k:  # The usual case needs no solver, which is slow to import.
        return favourites
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(gains, maximize=True)[1]
