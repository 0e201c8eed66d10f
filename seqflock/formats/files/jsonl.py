"""JSON Lines files of segment records, or of events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from seqflock.errors import UserError
from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.formats.files.items import Item
from seqflock.formats.files.names import ROLE_NAMES
from seqflock.formats.files.opening import open_text
from seqflock.formats.segments import Record, decode
from seqflock.settings import ReadOptions
from seqflock.stream.columns import DEFAULT_GROUP, Events, Refusal, Segment
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.segments.collector import Collector

BATCH_EVENTS = 50_000

_refusals: ContextVar[list[Refusal] | None] = ContextVar("refusals", default=None)


class _Heading(msgspec.Struct, gc=False):
    sequence: str | int
    group: str | int | None = None
    offset: Any = None


def read_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    with open_text(path, options, errors="surrogateescape") as file:
        yield from as_records(file, f"{path}:")


def as_records(lines: Iterable[str], place: str) -> Iterator[Record]:
    """Lines that are not UTF-8 keep their bytes, so that each is rejected by itself."""
    for number, line in enumerate(lines, 1):
        if raw := line.strip().encode(errors="surrogateescape"):
            yield place, number, raw


def count_whole_sequences(path: Path, options: ReadOptions) -> int | None:
    """The number of sequences if each has a single line, and None for a file of segments."""
    seen: set[int] = set()
    decode_heading = msgspec.json.Decoder(_Heading).decode
    for _, _, raw in read_records(path, options):
        try:
            heading = decode_heading(raw or b"")
        except (ValueError, RecursionError):
            continue
        key = hash((str(DEFAULT_GROUP if heading.group is None else heading.group), str(heading.sequence)))
        if heading.offset or key in seen:
            return None
        seen.add(key)
    return len(seen)


def as_item(segment: Segment) -> Item:
    values = np.frombuffer(segment.data).reshape(-1, segment.channels or 1).copy()
    flat = np.array(segment.symbols, object) if segment.symbols else values[:, 0] if segment.channels == 1 else values
    return Item(segment.sequence, flat, segment.label, segment.group)


def read_jsonl(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Segments are put together as the job would. What it would reject is an error here."""
    return assemble(read_records(path, options), count_whole_sequences(path, options) is not None)


def assemble(records: Iterable[Record], each_is_whole: bool = False) -> Iterator[Item]:
    """Whole sequences in the order in which they end, with their missing readings left as they are."""

    def refuse(rejection: Rejection, origin: Origin) -> None:
        raise UserError(f"line {origin.position}: {rejection.reason}")

    groups: dict[str, Collector] = {}
    for place, position, raw in records:
        try:
            segment = decode(raw, place, position)
        except Rejection as rejection:
            raise UserError(f"line {position}: {rejection.reason}") from None
        segment.last |= each_is_whole
        collector = groups.get(segment.group) or groups.setdefault(segment.group, Collector(refuse))
        yield from _items(segment.group, collector.take(segment))
    for group, collector in groups.items():
        yield from _items(group, collector.finish())


def _items(group: str, wholes: list[Any]) -> Iterator[Item]:
    return (Item(identity.name, values, identity.label, group) for identity, values in wholes)


@contextmanager
def collecting_refusals() -> Iterator[list[Refusal]]:
    """Inside this, lines that are no events go in the list, as the job would reject them. Otherwise they are errors."""
    refusals: list[Refusal] = []
    _refusals.set(refusals)
    try:
        yield refusals
    finally:
        _refusals.set(None)


def read_jsonl_events(path: Path, options: ReadOptions) -> Iterator[Events]:
    """In the file's order. Without a time field, each event's time is its turn among those of its name."""
    records = read_records(path, options)
    head = list(islice(records, 20))
    time_field = options.time_column or _time_field(head)
    decoder, turns = Decoder(msgspec.structs.replace(options, time_column=time_field)), dict[tuple[str, str], int]()
    records = chain(head, records)
    while batch := list(islice(records, BATCH_EVENTS)):
        block = decoder.decode(RawBatch.of(batch))
        if (refusals := _refusals.get()) is not None and block.events:
            refusals += block.refusals
        elif block.refusals:
            raise UserError(f"line {block.refusals[0].position}: {block.refusals[0].reason}")
        if (events := block.events) and time_field == "none":
            for row, key in enumerate(zip(events.groups.tolist(), events.names.tolist(), strict=True)):
                events.times[row] = turns[key] = turns.get(key, -1) + 1
            events.timed = False
        if events:
            yield Events.joined([events])


def _time_field(head: list[Record]) -> str:
    fields: set[str] = set()
    for _, _, raw in head:
        try:
            fields.update(msgspec.json.decode(raw or b"", type=dict))
        except (ValueError, RecursionError):
            continue
    candidates = sorted(field for field in fields if ROLE_NAMES["time"].fullmatch(field.lower().lstrip("@_")))
    if len(candidates) > 1:
        raise UserError(f"the time could be {' or '.join(map(repr, candidates))}: name it with `time_column`")
    return candidates[0] if candidates else "none"
