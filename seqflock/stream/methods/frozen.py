"""Assigning a group's sequences with a process model that never changes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.kernels.ragged import number_by_appearance
from seqflock.stream.columns import Coded
from seqflock.stream.methods.clusterings import Member, Moment, clustering_records, latest_occurrences
from seqflock.stream.methods.method import Heading, Observation, Outcome
from seqflock.stream.results import Result
from seqflock.stream.work import Identity, Work

KEPT_VALUES = 2**15  # Of each sequence. Its cluster rests on these, its latest.
STRETCH = 1024  # Samples between two looks at whether a source has changed.


class Tail(Struct, eq=False):
    identity: Identity
    data: bytearray = bytearray()
    samples: int = 0
    time: int | None = None
    is_reported: bool = True


class FrozenProcesses:
    patience = 0

    def __init__(self, heading: Heading, named: NamedProcesses) -> None:
        self.heading, self.named, self.model = heading, named, named.model
        self._channels = named.channels or 1
        self.kept_values = KEPT_VALUES
        self.watches = True  # Whether to look for sources that change.
        self.tails: dict[int, Tail] = {}

    @property
    def suits(self) -> bool:
        return self.model.suits

    @property
    def cluster_count(self) -> int:
        return len(self.model.clustering().representatives)

    @property
    def nbytes(self) -> int:
        return sum(300 + len(tail.data) for tail in self.tails.values())

    def learn(self, work: Work) -> Outcome:
        outcome = Outcome([], [])
        for key, identity in work.identities.items():
            self.tails.setdefault(key, Tail(identity)).identity = identity
        codes, keys = number_by_appearance(np.zeros(0, np.int64), np.ascontiguousarray(work.keys))
        steps = Coded(keys.tolist(), np.repeat(codes, work.sizes))
        order = steps.order()
        values, times = work.values[order], None if work.times is None else np.repeat(work.times, work.sizes)[order]
        for key, rows in steps.runs():
            self._extend(self.tails[key], values[rows], None if times is None else times[rows], outcome)
        for end in work.ends:
            outcome.results.extend(self.retire([end.key], end.step, final=True))
        return outcome

    def retire(self, keys: list[int], step: int, final: bool) -> list[Result]:
        """The last clusters of these sequences, which have ended."""
        tails = [tail for tail in map(self.tails.pop, keys) if tail.samples]
        moment = Moment(step, _latest_time(tails), self._representatives, ended=True, final=final)
        return clustering_records(self.heading, self._members(tails), moment)

    def open_samples(self) -> dict[int, tuple[Identity, np.ndarray]]:
        """The latest samples of each open sequence, by its key in the group."""
        return {key: (tail.identity, self._values(tail)) for key, tail in self.tails.items() if tail.samples}

    def report(self, step: int) -> list[Result]:
        tails = [tail for tail in self.tails.values() if not tail.is_reported]
        members = latest_occurrences(self._members(tails)) if tails else []
        return clustering_records(self.heading, members, Moment(step, _latest_time(tails), self._representatives))

    def mark_reported(self) -> None:
        for tail in self.tails.values():
            tail.is_reported = True

    def finish(self, step: int) -> Outcome:
        return Outcome([], [])

    def renumber(self, numbers: Sequence[int]) -> None:
        """A frozen model's numbers are those of its file."""

    def _extend(self, tail: Tail, values: np.ndarray, times: np.ndarray | None, outcome: Outcome) -> None:
        step_bytes, start = 8 * self._channels, 0
        while start < len(values):
            stop = min(start + STRETCH - tail.samples % STRETCH, len(values))
            tail.data += values[start:stop].tobytes()
            del tail.data[: -max(self.kept_values // self._channels, STRETCH) * step_bytes]
            tail.samples += stop - start
            tail.time, tail.is_reported = None if times is None else int(times[stop - 1]), False
            if self.watches and tail.samples % STRETCH == 0:
                ((cluster, _, fits),) = self.model.assign([self._values(tail)[-STRETCH:]])
                outcome.observations.append(Observation(tail.identity.name, cluster if fits else None, tail.time))
            start = stop

    def _values(self, tail: Tail) -> np.ndarray:
        return np.frombuffer(tail.data).reshape(-1, self._channels).copy()

    def _members(self, tails: list[Tail]) -> list[Member]:
        found = zip(tails, self.model.assign([self._values(tail) for tail in tails]), strict=True)
        return [Member(tail.identity, cluster, novelty) for tail, (cluster, novelty, _) in found]

    @cached_property
    def _representatives(self) -> list[str | None]:
        return [None if key is None else self.named.names[key] for key in self.model.clustering().representatives]


def _latest_time(tails: list[Tail]) -> int | None:
    return max((tail.time for tail in tails if tail.time is not None), default=None)
