"""JSON Lines files of input records."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files.items import Item
from seqflock.settings import ReadOptions
from seqflock.stream.assembly import Assembler, Track
from seqflock.stream.horizon import Horizon
from seqflock.stream.records import DEFAULT_GROUP, Record, Rejection, Segment, decode, group_of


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

    def refuse(rejection: Rejection, record: Record) -> None:
        raise UserError(f"line {record[1]}: {rejection.reason}")

    whole = count_whole_sequences(path) is not None
    return (assembled.item for assembled in assemble(read_records(path), refuse, whole))


class Assembled(NamedTuple):
    group: str
    occurrence: int
    start: int
    item: Item


def assemble(
    records: Iterable[Record], reject: Callable[[Rejection, Record], None], whole: bool = False
) -> Iterator[Assembled]:
    """Whole sequences in the order in which they end, with NaN for missing readings."""
    done: list[Assembled] = []
    groups: dict[str, _Collector] = {}
    for record in records:
        name = group_of(record[2])
        group = groups.get(name) or groups.setdefault(name, _Collector(name, done, reject))
        try:
            segment = decode(record[2])
        except Rejection as rejection:
            reject(rejection, record)
            continue
        segment.last, segment.gaps = segment.last or whole, False
        group.assembler.accept(segment, record, 0.0, group)
        yield from done
        done.clear()
    for group in groups.values():
        group.assembler.end_silent(np.inf, group)
    yield from done


class _Collector:
    def __init__(self, group: str, done: list[Assembled], reject: Callable[[Rejection, Record], None]) -> None:
        self.assembler, self._group, self._done, self._reject = Assembler(Horizon()), group, done, reject
        self._pieces: dict[int, list[np.ndarray]] = {}

    def extend(self, track: Track, values: np.ndarray, record: Record) -> None:
        self._pieces.setdefault(track.key, []).append(values)

    def end(self, track: Track) -> None:
        whole = Segment(track.name, np.concatenate(self._pieces.pop(track.key)), False, None, True, track.label)
        self._done.append(Assembled(self._group, track.occurrence, track.start, as_item(whole, self._group)))

    def reject(self, rejection: Rejection, record: Record) -> None:
        self._reject(rejection, record)
