"""What a clustering method must do to run in a group."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from seqflock.stream.calendar import iso_time
from seqflock.stream.results import Result
from seqflock.stream.work import Work


class Observation(NamedTuple):
    """Where a named source's latest stretch belongs. Enough of these in a row make a change."""

    name: str
    cluster: int | None  # None if it fits no cluster.
    time: int | None


class Outcome(NamedTuple):
    results: list[Result]
    observations: list[Observation]


class Heading(NamedTuple):
    """What a method's records say about their group."""

    group: str
    timezone: str
    timed: bool

    def iso_time(self, time: int | None) -> str | None:
        return iso_time(time, self.timezone) if self.timed and time is not None else None


class Method(Protocol):
    """Its results must not depend on how the input is cut into `Work`, nor on calls of `report`."""

    heading: Heading

    @property
    def suits(self) -> bool:
        """Whether the group's data is of the kind that this method is for."""

    @property
    def cluster_count(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def patience(self) -> int:
        """Fewer samples than this give no result, unless a piece or an end comes with them."""

    def learn(self, work: Work) -> Outcome: ...

    def report(self, step: int) -> list[Result]:
        """The periodic results: what has changed since `mark_reported`."""

    def mark_reported(self) -> None: ...

    def finish(self, step: int) -> Outcome:
        """The final results. Every sequence has ended."""

    def renumber(self, numbers: Sequence[int]) -> None:
        """Cluster i becomes numbers[i]."""
