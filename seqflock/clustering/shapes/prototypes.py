"""One SeqClu-PV cluster: its prototypes, their votes, and the paper's definitions over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.shapes.distance import Point
from seqflock.settings import SeqCluSettings


@dataclass(eq=False, slots=True)
class Member:
    """A whole sequence that the model holds on to."""

    name: str
    arrival: int
    values: np.ndarray
    cluster: int = -1  # Where it was last placed.


class Placement(NamedTuple):
    """A member in a cluster."""

    member: Member
    point: Point
    cluster: int
    distance: float  # The average to the cluster's prototypes.
    approximate: bool = False


def representativeness(distances: np.ndarray) -> np.ndarray:
    """Definition 9. Prototypes that are all the same represent each other fully."""
    sums = distances.sum(axis=1)
    return sums.sum() / (2 * len(sums) * sums) if sums.all() else np.ones(len(sums))


def vote_shares(votes: np.ndarray) -> np.ndarray:
    """Definition 15: the prototypes' weights."""
    return votes / (votes.sum() or 1.0)


def prototype_values(distances: np.ndarray, votes: np.ndarray, ratio: float) -> np.ndarray:
    """Definition 16."""
    return (vote_shares(votes) + ratio * representativeness(distances)) / (1 + ratio)


def inherited_votes(distances_to_heirs: np.ndarray, votes: float) -> np.ndarray:
    """Algorithm 1, without its rounding: the nearer heirs of a discarded prototype get more."""
    fractions = 1 - distances_to_heirs / (distances_to_heirs.sum() or 1.0)
    return votes * fractions / fractions.sum() if len(fractions) > 1 else np.array([votes])


@dataclass(eq=False)
class Cluster:
    """Votes change in place. A change of prototypes makes a new Cluster, so no statistic goes stale."""

    prototypes: list[Member]  # The representatives come first: Definition 5.
    distances: np.ndarray  # Between the prototypes.
    votes: np.ndarray

    @cached_property
    def mean_distance(self) -> float:
        """Definition 4: the average distance between two prototypes."""
        count = len(self.prototypes)
        return float(self.distances.sum()) / max(count * (count - 1), 1)

    @property
    def medoid(self) -> Member:
        return self.prototypes[self.distances.sum(axis=1).argmin()]

    def mean_representativeness(self, representatives: int) -> float:
        """Definition 10."""
        return float(representativeness(self.distances)[:representatives].mean())

    def approximation_error(self, representatives: int) -> float:
        """Theorem 1, as a mean over the representatives."""
        to_the_rest = self.distances[:representatives, representatives:]
        if not to_the_rest.size:
            return 0.0
        return max(1 - self.mean_representativeness(representatives), 0) * float(to_the_rest.mean())

    def after_judging(self, candidates: list[Member], rows: np.ndarray, settings: SeqCluSettings) -> Self:
        """The cluster of the p best among prototypes and candidates; itself, if nothing moves.

        `rows` holds each candidate's distances to the prototypes and then to the candidates.
        """
        count = len(self.prototypes)
        pool = self.prototypes + candidates
        distances = np.empty((len(pool), len(pool)))
        distances[:count, :count] = self.distances
        distances[count:] = rows
        distances[:, count:] = rows.T
        votes = np.append(self.votes, np.zeros(len(candidates)))
        if settings.voting:
            merit = prototype_values(distances, votes, settings.ratio)
        else:  # The baseline admits every newcomer, in place of the most remote prototype.
            merit = np.append(-self.distances.sum(axis=1), np.full(len(candidates), np.inf))
        ranking = np.argsort(-merit, kind="stable")  # Incumbents win ties.
        kept = ranking[: settings.prototypes]
        if len(kept) == count and kept.max() < count and not settings.approximate:
            return self  # Only approximation cares for the order.
        for discarded in ranking[settings.prototypes :]:
            votes[kept] += inherited_votes(distances[discarded, kept], votes[discarded])
        return type(self)([pool[index] for index in kept], distances[kept][:, kept], votes[kept])


def cluster_around(members: list[Member], distances: np.ndarray, chosen: np.ndarray) -> Cluster:
    """A cluster with the chosen members as prototypes, each voted for by the others nearest to it."""
    voters = np.setdiff1d(np.arange(len(members)), chosen)
    votes = np.bincount(distances[np.ix_(voters, chosen)].argmin(axis=1), minlength=len(chosen))
    among = distances[np.ix_(chosen, chosen)].astype(np.float64)
    return Cluster([members[index] for index in chosen], among, votes.astype(np.float64))


def most_central(distances: np.ndarray, count: int) -> np.ndarray:
    return distances.sum(axis=1).argsort(kind="stable")[:count]


def remoteness(means: np.ndarray, spreads: np.ndarray, squared: bool) -> np.ndarray:
    """What the nearest cluster has least of: the squared distance to its centre, were the space Euclidean.

    `means` are mean distances to each cluster's prototypes, and `spreads` the mean distances among them. By the
    means alone, a tight cluster is nearer to a loose one's members than their own is.
    """
    return means - spreads / 2 if squared else means * means - spreads**2 / 2


def nearest_clusters(matrix: np.ndarray, labels: np.ndarray, settings: SeqCluSettings, squared: bool) -> np.ndarray:
    """Where a grouped sample's members would go if they arrived again. Prototypes stay where they are."""
    groups = [np.flatnonzero(labels == number) for number in range(labels.max() + 1)]
    chosen = [inside[most_central(matrix[np.ix_(inside, inside)], settings.prototypes)] for inside in groups]
    means = np.column_stack([matrix[:, some].mean(axis=1) for some in chosen])
    spreads = np.array([matrix[np.ix_(some, some)].sum() / max(len(some) * (len(some) - 1), 1) for some in chosen])
    nearest = remoteness(means, settings.correct_spread * spreads, squared).argmin(axis=1)
    for number, some in enumerate(chosen):
        nearest[some] = number
    return nearest
