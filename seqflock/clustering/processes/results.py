"""What a model of processes tells its caller. Sequences go by the caller's keys."""

from typing import NamedTuple


class Clustering(NamedTuple):
    clusters: dict[int, int]  # By key.
    representatives: list[int | None]  # The key that stands most for each cluster number.
    provisional: bool  # Fewer than k different sequences have been seen.
    novelty: dict[int, float]  # By key. From 0 to 1, and about 0.5 for a typical member.


class Judgement(NamedTuple):
    """On the clusters as a whole."""

    separation: float  # Of the two closest clusters, over what chance can give.
    found_groups: bool  # All clusters are really apart.
    suits: bool  # The sequences are stretches of stationary processes.


class Verdict(NamedTuple):
    """On a sequence's recent samples. If they fit no cluster, `cluster` is the one that they have left."""

    key: int
    cluster: int
    fits: bool


class Explanation(NamedTuple):
    """Why a sequence is in its cluster."""

    cluster: int
    runner_up: int | None
    margin: float  # From 0 to 1: how much nearer the cluster is than the runner-up.
    nearest: int  # The key of the cluster's representative.
    channel_shares: list[float]  # How much each channel speaks for the cluster. They add up to 1.
    novelty: float
