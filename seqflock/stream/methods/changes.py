"""Noticing that a named source has moved to another cluster, or fits none, without flapping."""

from collections import OrderedDict
from collections.abc import Sequence

from msgspec import Struct

from seqflock.stream.methods.method import Observation

IN_A_ROW = 3  # Observations that share no samples, before a change is believed.
MOST_SOURCES = 250_000
UNKNOWN, NO_CLUSTER = -2, -1


class Standing(Struct, gc=False):
    cluster: int = UNKNOWN
    challenger: int = UNKNOWN
    streak: int = 0  # Observations of the challenger in a row.


class Changes:
    def __init__(self, overlap: float) -> None:
        self.overlap = overlap
        self._observations_per_window = round(1 / (1 - overlap))
        self.standings: OrderedDict[str, Standing] = OrderedDict()  # The longest unobserved first.

    def observe(self, observation: Observation) -> tuple[int | None, int | None] | None:
        """The clusters from and to which the source has moved, if this settles that. None is no cluster."""
        standing = self._standing(observation.name)
        seen = NO_CLUSTER if observation.cluster is None else observation.cluster
        standing.streak = 0 if seen == standing.cluster else standing.streak + 1 if seen == standing.challenger else 1
        standing.challenger = seen
        if standing.streak <= (self._needed(standing) - 1) * self._observations_per_window:
            return None
        before, standing.cluster, standing.streak = standing.cluster, seen, 0
        if before == UNKNOWN and seen != NO_CLUSTER:
            return None
        return before if before >= 0 else None, observation.cluster

    def renumber(self, numbers: Sequence[int]) -> None:
        new = dict(enumerate(numbers))
        for standing in self.standings.values():
            standing.cluster = new.get(standing.cluster, standing.cluster)
            standing.challenger = new.get(standing.challenger, standing.challenger)

    @staticmethod
    def _needed(standing: Standing) -> int:
        """A strange source may resemble a cluster now and then, so it takes longer to be trusted again."""
        if standing.cluster == UNKNOWN and standing.challenger != NO_CLUSTER:
            return IN_A_ROW - 1
        return 2 * IN_A_ROW if standing.cluster == NO_CLUSTER else IN_A_ROW

    def _standing(self, name: str) -> Standing:
        if name not in self.standings:
            self.standings[name] = Standing()
            if len(self.standings) > MOST_SOURCES:
                self.standings.popitem(last=False)
        self.standings.move_to_end(name)
        return self.standings[name]
