"""Algorithms 1 and 2 of Khaleghi et al., on rows of a distance matrix that are made on demand.

Both end in a Vote: weights for the sequences that stand for each cluster.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

DistanceRow = Callable[[int], np.ndarray]  # From one sequence to all.
Vote = list[dict[int, float]]


class Offline(NamedTuple):
    """Algorithm 1's result on a prefix of the sequences."""

    centres: list[int]  # In the order of their choice.
    radii: list[float]  # Each later centre's distance from those before it.
    representatives: list[int]  # Each cluster's first member, sorted.
    centres_by_cluster: list[int]


def algorithm1(row: DistanceRow, members: np.ndarray, k: int) -> Offline:
    """Farthest-point clustering. Earlier members win ties; copies of a centre open no cluster."""
    chosen = [0]
    radii = []
    to_centres = row(members[0])[members]
    while len(chosen) < k and to_centres.any():
        chosen.append(int(to_centres.argmax()))
        radii.append(float(to_centres[chosen[-1]]))
        to_centres = np.minimum(to_centres, row(members[chosen[-1]])[members])
    centres = members[sorted(chosen)]
    nearest = np.array([row(centre)[members] for centre in centres]).argmin(axis=0)
    firsts = (nearest == np.arange(len(centres))[:, None]).argmax(axis=1)
    return Offline(
        members[chosen].tolist(), radii, members[np.sort(firsts)].tolist(), centres[firsts.argsort()].tolist()
    )


def separation(row: DistanceRow, representatives: list[int], k: int) -> float:
    """Algorithm 2's gamma: the least distance between two representatives, and 0 if there are fewer than k."""
    if len(representatives) < max(k, 2):
        return 0.0
    return min(float(row(first)[representatives[at + 1 :]].min()) for at, first in enumerate(representatives[:-1]))


def offline_vote(row: DistanceRow, count: int, k: int) -> Vote:
    """Algorithm 1 on all sequences: each goes to its nearest centre."""
    return [{centre: 1.0} for centre in algorithm1(row, np.arange(count), k).centres_by_cluster]


def weighted_prefixes(row: DistanceRow, count: int, k: int) -> Iterator[tuple[list[int], float]]:
    """The representatives of the first j sequences with weight gamma / j^2, summed over runs of equal results."""
    size = k
    while size <= count:
        result = algorithm1(row, np.arange(size), k)
        # The result holds until a newcomer is farther from the first centres than the next centre was.
        to_centres = np.minimum.accumulate([row(centre)[size:] for centre in result.centres])
        radii = np.array([*result.radii, 0.0 if len(result.centres) < k else np.inf])
        displacing = np.append((to_centres > radii[:, None]).any(axis=0), True)
        following = size + int(displacing.argmax()) + 1
        weight = float((np.arange(size, following) ** -2.0).sum())
        yield result.representatives, weight * separation(row, result.representatives, k)
        size = following


def online_vote(row: DistanceRow, count: int, k: int) -> Vote | None:
    """Algorithm 2: the prefixes' weights, summed by representative. None if no k sequences differ."""
    vote: Vote = [defaultdict(float) for _ in range(k)]
    for representatives, weight in weighted_prefixes(row, count, k):
        if weight > 0:
            for weights, representative in zip(vote, representatives, strict=True):
                weights[representative] += weight
    return vote if vote[0] else None


def cluster_distances(row: DistanceRow, vote: Vote) -> np.ndarray:
    """Line 12 of Algorithm 2: each sequence's weighted mean distance to each cluster's representatives."""
    return np.column_stack(
        [sum(weight * row(index) for index, weight in weights.items()) / sum(weights.values()) for weights in vote]
    )
