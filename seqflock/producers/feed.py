"""From files to input records, in the order in which `cluster`, `replay` and `run` visit them."""

import io
import sys
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from seqflock.formats.files import jsonl
from seqflock.formats.files.items import Item
from seqflock.formats.files.reading import STDIN, is_jsonl, read_items, suffix_for
from seqflock.settings import ReadOptions
from seqflock.state import snapshot
from seqflock.stream.assembly import MAX_OPEN_SEQUENCES
from seqflock.stream.records import Record, Rejection, decode, group_of

MAX_SEGMENT_VALUES = 30_000  # Fits Kafka's default record size at 25 bytes a value.


class Whole(NamedTuple):
    """A sequence that is not cut into records yet, and where it came from."""

    place: str
    position: int
    item: Item


Entry = Whole | Record


def read_entries(
    paths: Sequence[Path], options: ReadOptions, seed: int | None, verbatim: bool = False
) -> Iterator[Entry]:
    """With a seed, the files of whole sequences come first and shuffled together; the others keep their order.

    `verbatim` passes JSON Lines on as they are, just as a job would receive them from Kafka.
    """
    counts = {path: jsonl.count_whole_sequences(path) for path in paths if is_jsonl(path)}
    unchanged = {path for path, count in counts.items() if count is None or (verbatim and count <= MAX_OPEN_SEQUENCES)}
    names: set[tuple[str | None, str]] = set()

    def entries(path: Path) -> Iterator[Entry]:
        if path in unchanged:
            yield from jsonl.read_records(path)
        elif str(path) == STDIN and suffix_for(sys.stdin.buffer.peek(2**16)) == ".jsonl":  # type: ignore[union-attr]
            yield from jsonl.as_records(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape"), "stdin:")
        else:
            for entry in _whole_lines(path) if path in counts else _wholes(path, options):
                yield (
                    _renamed_if_taken(entry, names)
                    if isinstance(entry, Whole) and (len(paths) > 1 or path not in counts)
                    else entry
                )

    mixed = [path for path in paths if seed is not None and path not in unchanged and str(path) != STDIN]
    if seed is not None:
        yield from _shuffled((entry for path in mixed for entry in entries(path)), seed)
    for path in paths:
        if path not in mixed:
            yield from entries(path)


def generated_entries(kind: str, classes: int, count: int, length: int, seed: int) -> Iterator[Whole]:
    from seqflock.producers.generators import generate

    return (Whole(f"{kind}:", at, item) for at, item in enumerate(generate(kind, classes, count, length, seed), 1))


def to_records(
    entries: Iterable[Entry], segment: int = MAX_SEGMENT_VALUES, concurrent: int = 1, group: str | None = None
) -> Iterator[Record]:
    """Cut whole sequences into segments, taking turns among `concurrent` of them."""
    active: list[Iterator[Record]] = []

    def take_turns(until_fewer_than: int) -> Iterator[Record]:
        while len(active) >= until_fewer_than:
            segments = active.pop(0)
            if record := next(segments, None):
                active.append(segments)
                yield record

    for entry in entries:
        if isinstance(entry, Whole):
            active.append(_segments(entry, segment, group))
            yield from take_turns(concurrent)
        else:
            yield entry if group is None else _regrouped(entry, group)
    yield from take_turns(1)


def _segments(whole: Whole, size: int, group: str | None) -> Iterator[Record]:
    item = whole.item
    heading: dict[str, Any] = {"group": group or item.group, "sequence": item.name, "label": item.label}
    heading = {name: value for name, value in heading.items() if value is not None}
    values = item.values
    if np.abs(values).max() < 2**53 and (values == np.round(values)).all():
        values = values.astype(np.int64)  # Symbols and counts are shorter without their ".0".
    size = max(min(size, MAX_SEGMENT_VALUES * len(values) // values.size), 1)
    for offset in range(0, len(values), size):
        fields = heading | {"offset": offset, "values": values[offset : offset + size].tolist()}
        if offset + size >= len(values):
            fields["last"] = True
        yield whole.place, whole.position, msgspec.json.encode(fields)


def _regrouped(record: Record, group: str) -> Record:
    try:
        return (
            record[0],
            record[1],
            msgspec.json.encode(msgspec.json.decode(record[2] or b"", type=dict) | {"group": group}),
        )
    except (ValueError, RecursionError):
        return record  # The job will reject it, with the cause.


def _wholes(path: Path, options: ReadOptions) -> Iterator[Entry]:
    return (Whole(f"{path}:", number, item) for number, item in enumerate(read_items(path, options), 1))


def _whole_lines(path: Path) -> Iterator[Entry]:
    for record in jsonl.read_records(path):
        try:
            segment = decode(record[2])
        except Rejection:
            yield record
        else:
            yield (Whole(*record[:2], jsonl.as_item(segment, group_of(record[2]))) if len(segment.values) else record)


def _renamed_if_taken(whole: Whole, names: set[tuple[str | None, str]]) -> Whole:
    """A second sequence of the same name would pass for a repeat of the first."""
    item, copy = whole.item, 1
    while (item.group, item.name) in names:
        copy += 1
        item = item._replace(name=f"{whole.item.name} ({copy})")
    names.add((item.group, item.name))
    return whole._replace(item=item)


class _Spooled(msgspec.Struct, array_like=True):
    place: str
    position: int
    raw: bytes | None
    item: Item | None


def _shuffled(entries: Iterable[Entry], seed: int) -> Iterator[Entry]:
    """By way of a temporary file, so that the data need not fit in memory."""
    with tempfile.TemporaryFile() as spool:
        starts = array("q", [0])
        for place, position, body in entries:
            spooled = (
                _Spooled(place, position, None, body)
                if isinstance(body, Item)
                else _Spooled(place, position, body, None)
            )
            starts.append(starts[-1] + spool.write(snapshot.pack(spooled)))
        for index in np.random.default_rng(seed).permutation(len(starts) - 1):
            spool.seek(starts[index])
            one = snapshot.unpack(spool.read(starts[index + 1] - starts[index]), _Spooled)
            yield Whole(one.place, one.position, one.item) if one.item else (one.place, one.position, one.raw)
