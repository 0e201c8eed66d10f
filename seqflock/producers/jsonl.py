"""JSON Lines files of input records."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from seqflock.errors import UserError
from seqflock.operators.assembly import Assembler, Track
from seqflock.operators.horizon import Horizon
from seqflock.operators.records import DEFAULT_GROUP, Record, Rejection, Segment, decode, group_of
from seqflock.producers.items import Item
from seqflock.settings import ReadOptions


class _Heading(msgspec.Struct, gc=False):
    sequence: str | int
    group: str | int | None = None
    offset: Any = None


def read_records(path: Path) -> Iterator[Record]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from as_records(file, f"{path}:")


def as_records(lines: Iterable[str], place: str) -> Iterator[Record]:
    """Lines that are not UTF-8 keep their bytes, so that each is rejected by itself."""
    for number, line in enumerate(lines, 1):
        raw = line.strip().encode(errors="surrogateescape")
        if number == 1 and b"\0" in raw[:4]:
            raise UserError(f"{place} the file is UTF-16 or binary: save it as UTF-8")
        if raw:
            yield place, number, raw


def count_whole_sequences(path: Path) -> int | None:
    """The number of sequences if each has a single line, and None for a file of segments."""
    seen: set[int] = set()
    decode_heading = msgspec.json.Decoder(_Heading).decode
    for _, _, raw in read_records(path):
        try:
            heading = decode_heading(raw or b"")
        except (ValueError, RecursionError):
            continue
        key = hash((str(DEFAULT_GROUP if heading.group is None else heading.group), str(heading.sequence)))
        if heading.offset or key in seen:
            return None
        seen.add(key)
    return len(seen)


def as_item(segment: Segment, group: str) -> Item:
    values = segment.values
    return Item(segment.sequence, values[:, 0] if values.shape[1] == 1 else values, segment.label, group)


def read_jsonl(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Segments are put together as the job would. What it would reject is an error here."""
    whole = count_whole_sequences(path) is not None
    groups: dict[str, _Collector] = {}
    for record in read_records(path):
        name = group_of(record[2])
        group = groups.get(name) or groups.setdefault(name, _Collector(name))
        try:
            segment = decode(record[2])
        except Rejection as rejection:
            group.reject(rejection, record)
        segment.last, segment.gaps = segment.last or whole, False  # Missing readings stay NaN.
        group.assembler.accept(segment, record, 0.0, group)
        yield from group.take()
    for group in groups.values():
        group.assembler.end_silent(np.inf, group)
        yield from group.take()


class _Collector:
    def __init__(self, group: str) -> None:
        self.assembler, self._group = Assembler(Horizon()), group
        self._pieces: dict[int, list[np.ndarray]] = {}
        self._done: list[Item] = []

    def extend(self, track: Track, values: np.ndarray, record: Record) -> None:
        self._pieces.setdefault(track.key, []).append(values)

    def end(self, track: Track) -> None:
        whole = Segment(
            track.name, np.concatenate(self._pieces.pop(track.key)), False, None, True, track.label
        )
        self._done.append(as_item(whole, self._group))

    def reject(self, rejection: Rejection, record: Record) -> None:
        raise UserError(f"line {record[1]}: {rejection.reason}")

    def take(self) -> list[Item]:
        done, self._done = self._done, []
        return done
