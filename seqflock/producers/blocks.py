"""From files to blocks for the engine, as `cluster`, `report` and `run` take them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from seqflock.errors import UserError
from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.formats.files.jsonl import collecting_refusals
from seqflock.formats.files.reading import STDIN, open_events
from seqflock.producers.feed import Entry, Whole, in_turns, read_entries
from seqflock.sequences import MAX_MAGNITUDE, check_several
from seqflock.settings import ReadOptions, Settings
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, MAX_NAME_LENGTH, SYMBOLS, Block, Refusal, Segment

if TYPE_CHECKING:
    from seqflock.formats.files.recordings import Recordings

BLOCK_RECORDS, BLOCK_BYTES = 5000, 2**22
MOST_OPEN_SEQUENCES, MOST_OPEN_VALUES = 100_000, 2**26  # A table with more is read one whole sequence at a time.
WINDOWED_TOGETHER = 2000


class Visit(NamedTuple):
    """The order in which whole sequences are visited."""

    seed: int = 0
    in_order: bool = False  # JSON Lines then go on line by line, as a job would get them.
    learns: bool = True  # A frozen model takes the files' own order, and may be given a single sequence.


def read_blocks(paths: Sequence[Path], reading: ReadOptions, settings: Settings, visit: Visit) -> Iterator[Block]:
    """Long tables go as events in order of time. Anything else goes as segments."""
    each = [settings.stream, *(own.stream for own in settings.groups.values())]
    timed = next((name for stream in each for name in stream.timed_settings), None)
    is_cut = bool(timed) or any(stream.windowed for stream in each)
    with collecting_refusals() as refusals, open_events(paths, reading) as table:
        if timed and not (table and table.timed):
            raise UserError(f"`{timed}` as a duration needs readings with times: a long table with a `time_column`")
        if table and not is_cut and visit.learns:
            check_several(table.sequences, settings.seqclu.n_clusters, table.channels)
        if table and (is_cut or _fits_in_memory(table)):
            yield from (Block(events=events) for events in table.batches())
            yield Block(refusals=refusals)
            return
    entries = read_entries(
        paths, reading, visit.seed if visit.learns and not visit.in_order else None, verbatim=visit.in_order
    )
    one_by_one = Path(STDIN) in paths  # A pipe may be slow.
    for is_whole, some in groupby(entries, lambda entry: isinstance(entry, Whole)):
        if is_whole:
            yield from _whole_blocks(some, settings)
        else:
            yield from _record_blocks(some, 1 if one_by_one else BLOCK_RECORDS)


def _fits_in_memory(table: "Recordings") -> bool:
    return table.sequences <= MOST_OPEN_SEQUENCES and table.rows * (2 + len(table.channels or ".")) <= MOST_OPEN_VALUES


def _record_blocks(records: Iterator[Entry], size: int) -> Iterator[Block]:
    decoder = Decoder(ReadOptions())
    while True:
        batch, room = [], BLOCK_BYTES
        for record in islice(records, size):
            batch.append(record)
            if (room := room - len(record[2] or b"")) < 0:
                break
        if not batch:
            return
        yield decoder.decode(RawBatch.of(batch))  # type: ignore[arg-type]


def _whole_blocks(wholes: Iterable[Entry], settings: Settings) -> Iterator[Block]:
    """With windows, sequences take turns, so that the first windows are not all from one of them."""
    window = settings.stream.window if isinstance(settings.stream.window, int) else 0
    parts = (_segments(whole, window) for whole in wholes)  # type: ignore[arg-type]
    block, room = Block(), BLOCK_BYTES
    for part in in_turns(parts, WINDOWED_TOGETHER if window else 1):
        if isinstance(part, Refusal):
            block.refusals.append(part)
        else:
            block.segments.append(part)
            room -= len(part.data) + 500
        if room < 0:
            yield block
            block, room = Block(), BLOCK_BYTES
    yield block


def _segments(whole: Whole, size: int) -> Iterator[Segment | Refusal]:
    place, position, item = whole
    group, is_text = item.group or DEFAULT_GROUP, item.values.dtype == object
    values = item.values if is_text else np.asarray(item.values, np.float64).reshape(len(item.values), -1)
    if fault := _fault_in(item.name, None if is_text else values):
        yield Refusal(group, item.name[:MAX_NAME_LENGTH], *fault, place, position, b"")
        return
    has_missing = None in values.tolist() if is_text else bool(np.isnan(values).any())
    span = None if item.times is None else (int(item.times[0]), int(item.times[-1]))
    for offset in range(0, len(values), size or len(values)):
        some = values[offset : offset + (size or len(values))]
        data, channels, symbols = (b"", SYMBOLS, some.tolist()) if is_text else (some.tobytes(), some.shape[1], None)
        is_last = offset + len(some) == len(values)
        yield Segment(
            group,
            item.name,
            data,
            channels,
            has_missing,
            offset,
            is_last,
            item.label,
            place,
            position,
            b"",
            0.0,
            symbols,
            span,
        )


def _fault_in(name: str, values: np.ndarray | None) -> tuple[str, str] | None:
    if len(name) > MAX_NAME_LENGTH:
        return "bad-field", f"a name is over {MAX_NAME_LENGTH} characters long"
    if values is not None and values.shape[1] > MAX_CHANNELS:
        return "bad-value", f"a time step has {values.shape[1]} channels; from 1 to {MAX_CHANNELS} are allowed"
    if values is not None and (np.abs(values) > MAX_MAGNITUDE).any():
        return "bad-value", f"a reading is beyond ±{MAX_MAGNITUDE:g}"
    return None
