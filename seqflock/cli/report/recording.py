"""A second pass over the data that keeps the values of chosen rows, so that the first need keep none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seqflock.cli.rows import Row, RowKey
from seqflock.stream.columns import Block
from seqflock.stream.engine import Engine, Setup
from seqflock.stream.group import Group
from seqflock.stream.methods.method import Heading, Outcome
from seqflock.stream.results import Result
from seqflock.stream.trained import Trained
from seqflock.stream.work import Part, Work

STRETCH = 512  # Samples.
MOST_VALUES = 2**16  # Of one long sequence.


class Stretch(NamedTuple):
    offset: int
    values: np.ndarray
    times: np.ndarray | None


@dataclass
class Excerpts:
    """Stretches of one sequence, evenly spread however long it grows."""

    stretches: list[Stretch] = field(default_factory=list)
    length: int = 0
    spacing: int = STRETCH  # From one kept stretch's start to the next.

    def extend(self, values: np.ndarray, times: np.ndarray | None) -> None:
        used = 0
        while used < len(values):
            into = self.length % self.spacing
            some = slice(used, used + (STRETCH if into < STRETCH else self.spacing) - into)
            if into < STRETCH:
                self._keep(values[some], None if times is None else times[some], is_new=into == 0)
            self.length += len(values[some])
            used = some.stop

    def joined(self) -> np.ndarray:
        return np.concatenate([stretch.values for stretch in self.stretches])

    def _keep(self, values: np.ndarray, times: np.ndarray | None, is_new: bool) -> None:
        if not is_new:
            offset, before, earlier = self.stretches[-1]
            all_times = None if times is None or earlier is None else np.append(earlier, times)
            self.stretches[-1] = Stretch(offset, np.concatenate([before, values]), all_times)
            return
        self.stretches.append(Stretch(self.length, values.copy(), None if times is None else times.copy()))
        # With an odd count, the stretch that has just begun is among those that stay.
        if len(self.stretches) % 2 and len(self.stretches) > max(MOST_VALUES // (STRETCH * values.shape[1]), 4):
            del self.stretches[1::2]
            self.spacing *= 2


class Recorder:
    """Takes the place of a group's methods, and so sees what they saw. It learns nothing."""

    suits = True
    cluster_count = 0
    nbytes = patience = 0

    def __init__(self, rows: Iterable[Row], prototypes: Iterable[np.ndarray]) -> None:
        self.heading = Heading("", "UTC", timed=False)
        self.pieces: dict[RowKey, np.ndarray] = {}
        self.excerpts: dict[RowKey, Excerpts] = {}  # For Algorithm 2's rows, which have no offset.
        self._wanted = {row.key for row in rows}
        self._prototypes: dict[bytes, Part | None] = {values.tobytes(): None for values in prototypes}
        self._open: dict[int, Excerpts] = {}

    def values(self, row: Row) -> np.ndarray | None:
        excerpts = self.excerpts.get(row.key)
        return excerpts.joined() if excerpts and excerpts.length else self.pieces.get(row.key)

    def prototype_row(self, name: str, values: np.ndarray) -> Row | None:
        """A model knows a prototype only by its source's name. This says which window it was."""
        part = self._prototypes.get(values.tobytes())
        if part is None or part.name != name:
            return None
        start, end = self.heading.iso_time(part.start), self.heading.iso_time(part.end)
        return Row(name, -1, None, part.occurrence, part.offset, part.length, start, end)

    def learn(self, work: Work) -> Outcome:
        for piece in work.pieces:
            part = piece.part
            if (key := (part.name, part.occurrence, part.offset)) in self._wanted:
                self.pieces[key] = piece.values.copy()
            if self._prototypes and (data := piece.values.tobytes()) in self._prototypes:
                self._prototypes[data] = part
        for number, identity in work.identities.items():
            if (whole := (identity.name, identity.occurrence, None)) in self._wanted:
                self._open[number] = self.excerpts.setdefault(whole, Excerpts())
        if present := self._open.keys() & set(work.keys.tolist()):
            numbers = np.repeat(work.keys, work.sizes)
            times = None if work.times is None else np.repeat(work.times, work.sizes)
            for number in present:
                own = numbers == number
                self._open[number].extend(work.values[own], None if times is None else times[own])
        return Outcome([], [])

    def report(self, step: int) -> list[Result]:
        return []

    def mark_reported(self) -> None:
        """It reports nothing."""

    def finish(self, step: int) -> Outcome:
        return Outcome([], [])

    def renumber(self, numbers: Sequence[int]) -> None:
        """It has no clusters."""


def record(blocks: Iterable[Block], setup: Setup, recorders: dict[str, Recorder], models: dict[str, Trained]) -> None:
    """Run the engine with these recorders for methods. The other groups get idle ones."""
    engine = Engine(setup)
    for block in blocks:
        names = block.events.groups.values if block.events else [segment.group for segment in block.segments]
        for name in set(names) - engine.groups.keys():
            group = Group(name, setup.rules_of(name), has_events=block.events is not None)
            if name in recorders and name in models:  # For the order of its channels and the codes of its symbols.
                group.clusterer.adopt(models[name], "report", frozen=True, open_sequences={})
            group.clusterer.methods = {"recorder": recorders.get(name) or Recorder([], [])}
            engine.add(group)
        engine.receive(block)
        engine.advance(0.0)
    for _ in engine.finish():
        pass
    for name in recorders.keys() & engine.groups.keys():
        recorders[name].heading = engine.groups[name].clusterer.heading
