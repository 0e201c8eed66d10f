"""What a SeqClu model tells its callers."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct


class Assignment(Struct, frozen=True):
    """The cluster of one whole sequence."""

    sequence: str
    arrival: int  # How many sequences came before it.
    cluster: int
    distance: float  # The average distance to the cluster's prototypes.
    novelty: float  # From 0 to 1: how unusual it is for the cluster.
    approximate: bool = False  # Only the representatives were asked.
    cluster_name: str | None = None
    fits: bool = True  # False if it is too far from even this, its nearest cluster, to be one of its kind.


class Portrait(NamedTuple):
    """One cluster, for people to read."""

    representative: str  # The name of the most central prototype.
    prototypes: list[str]
    votes: list[float]
    values: np.ndarray  # The representative's.


class Explanation(NamedTuple):
    """Why a sequence is in its cluster."""

    cluster: int
    runner_up: int | None  # None if there is one cluster.
    margin: float  # From 0 to 1: how much nearer the cluster is than the runner-up.
    nearest_prototype: str
    channel_shares: list[float]  # Each channel's share of the distance to that prototype.
    margin_shares: list[float]  # Each channel's share of that prototype's lead over the runner-up's nearest.
