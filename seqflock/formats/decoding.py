"""From a batch of raw records to a block for the engine."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
import numpy as np

from seqflock.formats import segments
from seqflock.formats.fields import FieldMapping
from seqflock.formats.framing import Deserialiser
from seqflock.formats.segments import Record
from seqflock.settings import Framing, ReadOptions
from seqflock.stream.columns import NO_GROUP, Block, Coded, Mark, Refusal
from seqflock.stream.rejections import EXCERPT_BYTES, Rejection


class RawBatch(NamedTuple):
    places: Coded
    positions: np.ndarray
    values: list[bytes | None]
    stamps: np.ndarray | None = None  # Kafka's timestamps, in ms. A file has none.

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        places, positions, values = zip(*records, strict=True)
        return cls(Coded.of(places), np.array(positions, np.int64), list(values))

    def refusal(self, row: int, group: str, rejection: Rejection) -> Refusal:
        place, position, excerpt = (
            self.places.at(row),
            int(self.positions[row]),
            (self.values[row] or b"")[:EXCERPT_BYTES],
        )
        return Refusal(group, rejection.sequence, rejection.code, rejection.reason, place, position, excerpt)


class Decoder:
    """With `id_column` the records are events, and otherwise segments."""

    def __init__(self, reading: ReadOptions, framing: Framing | None = None) -> None:
        self._deserialiser = Deserialiser(framing or Framing())
        self._mapping = FieldMapping(reading) if reading.id_column else None

    def decode(self, batch: RawBatch, now: float = 0.0) -> Block:
        """`now` is the wall clock, past which no record can have arrived."""
        arrivals, marks = _arrivals(batch, now)
        block = self._events(batch, self._mapping, arrivals) if self._mapping else self._segments(batch, arrivals)
        block.marks = marks
        return block

    def _segments(self, batch: RawBatch, arrivals: np.ndarray | None) -> Block:
        block, decode, raws = Block(), segments.decode, batch.values
        unreadable: dict[int, Rejection] = {}
        if self._deserialiser.framing != Framing():
            documents = self._deserialiser.documents(raws)
            unreadable = {row: one for row, one in enumerate(documents) if isinstance(one, Rejection)}
            raws = [None if isinstance(one, Rejection) else msgspec.json.encode(one) for one in documents]
        times = [0.0] * len(raws) if arrivals is None else arrivals.tolist()
        records = zip(raws, batch.places.tolist(), batch.positions.tolist(), times, strict=True)
        for record in records:
            try:
                block.segments.append(decode(*record))
            except Rejection as rejection:
                row, raw = len(block.segments) + len(block.refusals), record[0]
                cause = unreadable.get(row) or self._framing_fault(raw, rejection)
                block.refusals.append(batch.refusal(row, segments.group_of(raw), cause))
        return block

    def _framing_fault(self, raw: bytes | None, rejection: Rejection) -> Rejection:
        """The deserialiser knows other formats by their first bytes."""
        is_foreign = rejection.code == "bad-json" and raw and not raw.lstrip().startswith(b"{")
        found = self._deserialiser.documents([raw])[0] if is_foreign else None
        return found if isinstance(found, Rejection) else rejection

    def _events(self, batch: RawBatch, mapping: FieldMapping, arrivals: np.ndarray | None) -> Block:
        found = self._deserialiser.documents(batch.values)
        unreadable = {row: one for row, one in enumerate(found) if type(one) is not dict}
        documents = [one if isinstance(one, dict) else {} for one in found] if unreadable else found
        stamps = np.zeros(len(found), np.int64) if batch.stamps is None else batch.stamps * 10**6
        events, faults = mapping.events(documents, batch.places, batch.positions, stamps)  # type: ignore[arg-type]
        events.arrivals = arrivals
        faults |= unreadable  # type: ignore[arg-type]
        if not faults:
            return Block(events=events)
        refusals = []
        for row, rejection in sorted(faults.items()):
            named = Rejection(rejection.code, rejection.reason, events.names.at(row) or None)
            refusals.append(batch.refusal(row, NO_GROUP if row in unreadable else events.groups.at(row), named))
        usable = np.delete(np.arange(len(found)), list(faults))
        return Block(events=events.take(usable) if len(usable) else None, refusals=refusals)


def _arrivals(batch: RawBatch, now: float) -> tuple[np.ndarray | None, dict[str, Mark]]:
    """Each record's time on the input's clock, which within a partition never goes back, and each partition's last."""
    if batch.stamps is None:
        return None, {}
    arrivals, marks, order = np.minimum(batch.stamps / 1000, now), {}, batch.places.order()
    for place, run in batch.places.runs():
        rows = order[run]
        arrivals[rows] = np.maximum.accumulate(arrivals[rows])
        marks[place] = Mark(int(batch.positions[rows[-1]]), float(arrivals[rows[-1]]))
    return arrivals, marks
