"""The default form of Algorithm 2, for finite samples.

The paper clusters each prefix of the sequences by Algorithm 1, and trusts a prefix more the earlier it ends
and the farther apart its clusters are. Three changes keep that idea where sequences are noisy, or where a
process comes late: prefixes go by length instead of arrival, Algorithm 1's centres move to medoids, and the
prefix with the most evidence decides alone.
"""

import numpy as np

from seqflock.clustering.processes.joint.khaleghi import DistanceRow, Vote, algorithm1
from seqflock.kernels.medoids import swap_medoids

CANDIDATES_PER_CLUSTER = 8  # Only these get a row of the matrix, so the time is linear in the sequences.
ENOUGH_MEMBERS = 32  # More add no evidence, so that a crowd's noise cannot outvote one distinct sequence.
SETTLED_LENGTH = 1024


def refined_vote(row: DistanceRow, lengths: np.ndarray, masses: np.ndarray, k: int) -> Vote | None:
    """`masses` count the sequences that each stands for. None if no k of them differ."""
    octaves = np.frexp(lengths)[1]
    order = np.argsort(-octaves, kind="stable")
    is_candidate = np.zeros(len(order), bool)
    if len(order) <= CANDIDATES_PER_CLUSTER * k:
        is_candidate[:] = True
    else:  # The golden ratio spreads them over the order without following any period in it.
        spread = np.arange(CANDIDATES_PER_CLUSTER * k) * 0.6180339887498949 % 1
        is_candidate[order[(spread * len(order)).astype(np.int64)]] = True

    best, most_evidence = None, 0.0
    for size in np.flatnonzero(np.diff(octaves[order], append=-1)) + 1:
        members = order[:size]
        start = algorithm1(row, members, k) if size >= k else None
        if start is None or len(start.centres) < k:
            continue
        is_candidate[start.centres + start.representatives] = True
        positions = is_candidate[members].nonzero()[0]
        candidates = members[positions]
        distances = np.array([row(candidate) for candidate in candidates])[:, members]
        costs = np.ascontiguousarray(distances * masses[members])
        nearest = np.array([row(centre)[members] for centre in start.centres_by_cluster]).argmin(axis=0)
        inside = nearest[:, None] == np.arange(k)
        local = np.where(inside[positions], np.einsum("cm,mk->ck", costs, inside), np.inf).argmin(axis=0)
        # The local medoids keep a lone, distinct sequence. Swapping undoes a split of one noisy process.
        for medoids in (local, swap_medoids(costs, local)):
            sizes = np.bincount(distances[medoids].argmin(axis=0), masses[members], k)
            among = distances[medoids][:, positions[medoids]]
            found = evidence(among, lengths[candidates[medoids]], sizes)
            if found > most_evidence or best is None:
                best, most_evidence = candidates[medoids], found
    return None if best is None else [{medoid: 1.0} for medoid in best.tolist()]


def evidence(among: np.ndarray, lengths: np.ndarray, sizes: np.ndarray) -> float:
    """Algorithm 2's gamma, as a multiple of what chance would put between the two closest clusters.

    Chance gives about 1 / sqrt(n) at length n. Short sequences get less credit than that, because
    deterministic processes settle like 1 / n.
    """
    precision = np.minimum(lengths, np.sqrt(SETTLED_LENGTH * lengths))
    variance = 1 / np.clip(sizes, 1e-9, ENOUGH_MEMBERS)
    pairs = among * np.minimum.outer(precision, precision) / np.sqrt(np.add.outer(variance, variance))
    np.fill_diagonal(pairs, np.inf)
    return float(pairs.min())
