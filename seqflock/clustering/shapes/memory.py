"""Which sequences SeqClu remembers from one clustering to the next."""

import numpy as np


def remembered(labels: np.ndarray, is_old: np.ndarray, per_cluster: int, total: int) -> np.ndarray:
    """A mask over a sample in arrival order, true for at most `total` members.

    Old members go once their cluster has enough newer ones, which lets it drift. Then the largest clusters
    are thinned evenly over time, so that a group that was merged into one can still be split off later.
    """
    members = []
    for number in range(labels.max() + 1):
        inside = np.flatnonzero(labels == number)
        members.append(inside[-max(per_cluster, np.count_nonzero(~is_old[inside])) :])
    sizes = np.array([len(inside) for inside in members])
    quota = sizes.max()
    while np.minimum(sizes, quota).sum() > total:
        quota -= 1
    keep = np.zeros(len(labels), bool)
    for inside in members:
        keep[inside[np.linspace(len(inside) - 1, 0, min(len(inside), quota)).round().astype(int)]] = True
    return keep
