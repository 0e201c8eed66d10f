"""What the learner and the assigners have in common: they take parcels in place of records."""

import math

from seqflock.shards.batches import Batch, Bulletin
from seqflock.shards.feeds import Feed
from seqflock.state import snapshot
from seqflock.stream.columns import Parcel
from seqflock.stream.group import Group
from seqflock.stream.rules import Rules


class Receiver(Group):
    def __init__(self, name: str, rules: Rules, has_events: bool = False) -> None:
        super().__init__(name, rules, has_events=False)  # Its sequencer stays empty.
        self.rules = rules
        self.feeds: dict[int, Feed] = {}  # By the bucket of the shard that each comes from.

    @property
    def due(self) -> float:
        return math.inf

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(feed.nbytes for feed in self.feeds.values())

    def totals(self) -> tuple[int, ...]:
        """The cutters count the records, samples and pieces."""
        return 0, 0, 0, 0, super().totals()[-1]

    def take_parcels(self, parcels: list[Parcel]) -> None:
        for one in parcels:
            content = snapshot.unpack(one.data, Batch | Bulletin)  # type: ignore[arg-type]
            if isinstance(content, Batch):
                self.feeds.setdefault(one.sender, Feed.empty()).receive(content)
            else:
                self.take_bulletin(content)

    def take_bulletin(self, bulletin: Bulletin) -> None:
        raise NotImplementedError
