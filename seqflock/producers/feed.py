"""From files to input records, in the order in which `cluster`, `replay` and `run` visit them."""

import io
import os
import pickle
import sys
import tempfile
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
import numpy as np

from seqflock.formats.files import jsonl
from seqflock.formats.files.items import Item
from seqflock.formats.files.reading import STDIN, is_jsonl, read_items, refuse_unused
from seqflock.formats.segments import Record, decode
from seqflock.settings import ReadOptions
from seqflock.stream.rejections import Rejection

MAX_SEGMENT_VALUES = 30_000  # Fits Kafka's default record size at 25 bytes a value.
MOST_LEFT_OPEN = 50_000  # Whole sequences that may lack `last` without filling their group.

T = TypeVar("T")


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
    counts = {path: _count_wholes(path, options) for path in paths if is_jsonl(path, options)}
    unchanged = {path for path, count in counts.items() if count is None or (verbatim and count <= MOST_LEFT_OPEN)}
    names: set[tuple[str | None, str]] = set()

    def entries(path: Path) -> Iterator[Entry]:
        if path in unchanged:
            yield from _lines(path, options)
        else:
            for entry in map(_as_whole, _lines(path, options)) if path in counts else _wholes(path, options):
                yield (
                    _renamed_if_taken(entry, names)
                    if isinstance(entry, Whole) and (len(paths) > 1 or path not in counts)
                    else entry
                )

    mixed = [path for path in paths if seed is not None and path not in unchanged and str(path) != STDIN]
    if seed is not None and len(paths) == 1 and mixed and counts:
        # No name can be taken, so lines are decoded afterwards. They are much cheaper to put aside than arrays.
        yield from map(_as_whole, _shuffled(_lines(paths[0], options), seed))
    elif seed is not None:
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
    for is_whole, some in groupby(entries, lambda entry: isinstance(entry, Whole)):
        if is_whole:
            yield from in_turns((_segments(cast(Whole, whole), segment, group) for whole in some), concurrent)
        else:
            yield from (
                record if group is None else _regrouped(record, group) for record in cast(Iterator[Record], some)
            )


def in_turns(sequences: Iterable[Iterator[T]], together: int) -> Iterator[T]:
    """The sequences' parts, one of each in turn, with up to this many under way."""
    active: deque[Iterator[T]] = deque()

    def take_turns(until_fewer_than: int) -> Iterator[T]:
        while len(active) >= until_fewer_than:
            parts = active.popleft()
            if (part := next(parts, None)) is not None:
                active.append(parts)
                yield part

    for sequence in sequences:
        active.append(sequence)
        yield from take_turns(together)
    yield from take_turns(1)


def _segments(whole: Whole, size: int, group: str | None) -> Iterator[Record]:
    item = whole.item
    heading: dict[str, Any] = {"group": group or item.group, "sequence": item.name, "label": item.label}
    heading = {name: value for name, value in heading.items() if value is not None}
    values = item.values
    if values.dtype != object and np.abs(values).max() < 2**53 and (values == np.round(values)).all():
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


def _count_wholes(path: Path, options: ReadOptions) -> int | None:
    refuse_unused(options, "segments")
    return None if str(path) == STDIN else jsonl.count_whole_sequences(path, options)


def _lines(path: Path, options: ReadOptions) -> Iterator[Record]:
    """Standard input is read as it comes, as a pipe may never end."""
    if str(path) != STDIN:
        return jsonl.read_records(path, options)
    return jsonl.as_records(
        io.TextIOWrapper(sys.stdin.buffer, options.encoding or "utf-8-sig", "surrogateescape"), "stdin:"
    )


def _as_whole(record: Record) -> Entry:
    try:
        segment = decode(record[2])
    except Rejection:
        return record
    return Whole(*record[:2], jsonl.as_item(segment)) if segment.data or segment.symbols else record


def _renamed_if_taken(whole: Whole, names: set[tuple[str | None, str]]) -> Whole:
    """A second sequence of the same name would pass for a repeat of the first."""
    item, copy = whole.item, 1
    while (item.group, item.name) in names:
        copy += 1
        item = item._replace(name=f"{whole.item.name} ({copy})")
    names.add((item.group, item.name))
    return whole._replace(item=item)


def _shuffled(entries: Iterable[T], seed: int) -> Iterator[T]:
    """By way of a temporary file that only this process can reach, so that the data need not fit in memory."""
    with tempfile.TemporaryFile() as spool:
        starts = array("q", [0])
        for entry in entries:
            starts.append(starts[-1] + spool.write(pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)))
        spool.flush()
        for index in np.random.default_rng(seed).permutation(len(starts) - 1).tolist():
            yield pickle.loads(os.pread(spool.fileno(), starts[index + 1] - starts[index], starts[index]))
