"""From files, folders and data frames to sequences or events, by way of tables."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from seqflock.errors import UserError
from seqflock.formats.files import jsonl
from seqflock.formats.files.cells import column_kind
from seqflock.formats.files.columns import positions
from seqflock.formats.files.delimited import delimited_table, workbook_table
from seqflock.formats.files.frames import frame_table, json_table, parquet_table
from seqflock.formats.files.items import Item
from seqflock.formats.files.long_tables import LongTable
from seqflock.formats.files.opening import NoRows, bare, blaming, format_of, is_json_lines, read_json_array
from seqflock.formats.files.recordings import Recordings
from seqflock.formats.files.roles import find_columns
from seqflock.formats.files.sources import Part, warn_of_case
from seqflock.formats.files.table import Table
from seqflock.formats.files.usage import refuse_unused
from seqflock.formats.files.wide_tables import read_wide
from seqflock.settings import ReadOptions

logger = logging.getLogger("seqflock")


def read_table(path: Path, options: ReadOptions) -> Iterator[Item]:
    if is_json_lines(path):
        return _items([_json_part(path, options)], options)
    return _table_items(open_table(path, options), str(path), options)


def read_frame(frame: Any, options: ReadOptions, known: Sequence[str] = ()) -> list[Item]:
    """A pandas, polars or Arrow table. Channels that a model has as `known` are not doubted."""
    refuse_unused(options, "frame")
    return list(_table_items(frame_table(frame), "", options, known))


def read_frames(frames: Mapping[str, Any], options: ReadOptions, known: Sequence[str] | None = ()) -> list[Item]:
    """Each frame is a recording, as a file in a folder is. If `known` is None, no channel is doubted."""
    refuse_unused(options, "frame")
    parts = []
    for name, frame in frames.items():
        with blaming(f"frame {name}"):
            table = frame_table(frame, name)
            long = LongTable(table, find_columns(table, as_recording(options)), options)
            parts.append(Part(f"frame {name}", name, long.events, long, is_recording=True))
    if not all_or_none_timed(parts):
        raise UserError("only some of the frames have a time column: set `time_column` to none")
    return list(_items(parts, options, known))


def open_table(path: Path, options: ReadOptions) -> Table:
    refuse_unused(options, path)
    match format_of(path):
        case "parquet":
            return parquet_table(path)
        case "workbook":
            return workbook_table(path, options)
        case "json":
            return json_table(read_json_array(path, options), bare(path).name)
    return delimited_table(path, options)


def file_part(path: Path, options: ReadOptions) -> Part | None:
    """None if the table has a sequence in each row."""
    with blaming(path):
        if is_json_lines(path):
            return _json_part(path, options)
        table = open_table(path, options)
        columns = find_columns(table, options)
        if columns.layout == "wide":
            return None
        logger.info("%s: %s", path.name, columns.describe(table))
        long = LongTable(table, columns, options)
    return Part(str(path), table.stem, long.events, long)


def folder_parts(folder: Path, paths: list[Path], options: ReadOptions) -> list[Part] | None:
    """A recording is named by its path, and labelled by its subfolder. None if a table has a sequence in each row."""
    parts = []
    described: set[str] = set()
    for path in paths:
        relative = path.relative_to(folder)
        with blaming(path):
            if is_json_lines(path):
                part = _json_part(path, options)
            else:
                table = open_table(path, options)
                columns = find_columns(table, as_recording(options), lenient=True)
                if columns.layout == "wide":
                    return None
                if (description := columns.describe(table)) not in described and len(described) < 3:
                    described.add(description)
                    logger.info("%s: %s", relative, description)
                long = LongTable(table, columns, options)
                part = Part(str(path), "", long.events, long)
        parts.append(
            part._replace(stem=bare(relative).as_posix(), is_recording=True, label=relative.parent.name or None)
        )
    found = {name.lower() for part in parts if part.table for name in part.table.table.names}
    wanted = [name.strip() for name in (options.value_columns or "").split(",")]
    if found and (absent := [name for name in wanted if not any(name.lower() in column for column in found)]):
        raise UserError(f"{folder}: no file has a column {absent[0]!r}")
    return parts


def without_side_files(folder: Path, paths: list[Path], options: ReadOptions) -> list[Path]:
    """Loggers leave empty files and notes beside recordings. A note shares no column with the bulk of the data."""
    empty = []
    headers: dict[Path, frozenset[str]] = {}
    slight = set()
    sizes: Counter[frozenset[str]] = Counter()
    unwanted = []
    for path in paths:
        try:
            with blaming(path):
                table = None if is_json_lines(path) else open_table(path, options)
        except NoRows:
            empty.append(path)
            continue
        if table and table.has_header:
            headers[path] = frozenset(table.keys)
            sizes[headers[path]] += path.stat().st_size * (len(table.head) > 1)
            kinds = {column_kind(table.cells(at)) for at in range(len(table.names))}
            if len(table.head) == 1 or ("text" in kinds and "date" not in kinds):
                slight.add(path)
            if options.value_columns and not positions(table, options.value_columns, lenient=True):
                unwanted.append(path)
    bulk = max(sizes, key=sizes.__getitem__, default=frozenset())
    notes = [path for path in slight if not headers[path] & bulk]
    skipped = {*empty, *notes, *(unwanted if len(unwanted) < len(headers) else ())}
    if skipped:
        listed = ", ".join(sorted({path.name for path in skipped})[:5])
        logger.warning("%s: skipped %d files that are empty or hold no readings: %s", folder, len(skipped), listed)
    return [path for path in paths if path not in skipped]


def all_or_none_timed(parts: list[Part]) -> bool:
    return len({part.table is None or part.table.clock is not None for part in parts}) == 1


def as_recording(options: ReadOptions) -> ReadOptions:
    return msgspec.structs.replace(options, layout="long") if options.layout == "auto" else options


def _json_part(path: Path, options: ReadOptions) -> Part:
    refuse_unused(options, path)
    return Part(str(path), bare(path).name, partial(jsonl.read_jsonl_events, path, options))


def _table_items(table: Table, place: str, options: ReadOptions, known: Sequence[str] = ()) -> Iterator[Item]:
    columns = find_columns(table, options)
    logger.info("%s: %s", Path(place).name or "table", columns.describe(table))
    if columns.layout != "wide":
        long = LongTable(table, columns, options)
        yield from _items([Part(place, table.stem, long.events, long)], options, known)
        return
    names = []
    for item in read_wide(table, columns, options):
        names += [item.name] * bool(columns.id)
        yield item
    warn_of_case(names)


def _items(parts: list[Part], options: ReadOptions, known: Sequence[str] | None = ()) -> Iterator[Item]:
    for part in parts:
        if part.table and (known is None or set(part.table.channels) == set(known)):
            part.table.guessed_channels = False
    with Recordings(parts, options) as recordings:
        yield from recordings.items()
