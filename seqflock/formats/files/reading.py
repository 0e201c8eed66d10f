"""Reading a data set, whatever its format. Tables need Arrow, so their modules are imported on demand."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from seqflock.errors import UserError
from seqflock.formats.files.items import Item
from seqflock.formats.files.opening import (
    FORMATS,
    STDIN,
    NoRows,
    bare,
    blaming,
    format_of,
    is_json_lines,
    named_format,
    open_text,
    read_json_array,
    stdin_as_file,
    stdin_suffix,
    suffix_for,
)
from seqflock.formats.files.usage import refuse_unused
from seqflock.settings import ReadOptions

if TYPE_CHECKING:
    from seqflock.formats.files.recordings import Recordings
    from seqflock.formats.files.sources import Part

__all__ = [
    "STDIN",
    "is_jsonl",
    "open_events",
    "open_text",
    "read_items",
    "read_sequences",
    "refuse_unused",
    "stdin_as_file",
    "suffix_for",
]

_ARCHIVES = ("ts", "arff", "npy")


def read_sequences(path: str | os.PathLike[str], **options: Any) -> Iterator[Item]:
    """The sequences in a file, in a folder with one recording per file, or on standard input ("-").

    Each has `name`, `values`, `label`, `group`, `times` and `channels`. docs/files.md lists the formats and the
    options. A file that is unreadable or ambiguous raises ValueError.
    """
    return read_items(Path(path), ReadOptions.from_keywords(options))


def read_items(path: Path, options: ReadOptions) -> Iterator[Item]:
    if str(path) == STDIN:
        with stdin_as_file() as copy:
            yield from read_items(copy, options)
    elif path.is_dir():
        yield from _read_folder(path, options)
    else:
        yield from _read_file(path, options)


def is_jsonl(path: Path, options: ReadOptions | None = None) -> bool:
    """Whether this is JSON Lines of segment records. With `id_column`, JSON Lines are events."""
    if options and options.id_column:
        return False
    if str(path) == STDIN:
        return options is not None and stdin_suffix() == ".jsonl"
    with blaming(path):
        return path.is_file() and is_json_lines(path)


@contextmanager
def open_events(paths: Sequence[Path], options: ReadOptions) -> Iterator["Recordings | None"]:
    """The events of all the paths together, or None if one holds whole sequences, which `read_items` gives."""
    if any(is_jsonl(path, options) for path in paths):
        yield None
        return
    with ExitStack() as stack:
        files = [stack.enter_context(stdin_as_file()) if str(path) == STDIN else path for path in paths]
        if parts := _parts(files, options):
            from seqflock.formats.files.recordings import Recordings

            yield stack.enter_context(Recordings(parts, options))
            return
        for path, file in zip(paths, files, strict=True):
            if str(path) == STDIN:  # It was read to find out what it holds, so the next reader gets the copy.
                sys.stdin = file.open(encoding="utf-8")
    yield None


def _parts(paths: Sequence[Path], options: ReadOptions) -> "list[Part] | None":
    listed = {path: _files_in(path) if path.is_dir() else [path] for path in paths}
    if not all(_is_table(file, options) for files in listed.values() for file in files):
        return None
    from seqflock.formats.files import tables

    parts: list[Part] = []
    for path, files in listed.items():
        if path.is_dir():
            more = tables.folder_parts(path, _recordings_in(path, files, options), options)
        else:
            more = [part] if (part := tables.file_part(path, options)) else None
        if not more:
            return None
        parts += more
    return parts if tables.all_or_none_timed(parts) else None


def _is_table(path: Path, options: ReadOptions) -> bool:
    with blaming(path):
        if format_of(path) == "json" and not options.id_column:
            return not is_json_lines(path) and not _holds_segments(read_json_array(path, options))
        return format_of(path) not in _ARCHIVES


def _holds_segments(records: list[Any]) -> bool:
    return any(
        isinstance(record, dict) and "sequence" in record and isinstance(record.get("values"), list)
        for record in records[:1]
    )


def _read_file(path: Path, options: ReadOptions) -> Iterator[Item]:
    with blaming(path):
        if _is_table(path, options):
            from seqflock.formats.files.tables import read_table

            items = read_table(path, options)
        elif format_of(path) == "json":
            items = _read_segments(path, options)
        else:
            from seqflock.formats.files.archives import read_archive

            items = read_archive(path, options)
        if (first := next(items, None)) is None:
            raise NoRows("the file holds no sequence")
        yield first
        yield from items


def _read_segments(path: Path, options: ReadOptions) -> Iterator[Item]:
    from seqflock.formats.files.jsonl import read_jsonl

    refuse_unused(options, "segments")
    if is_json_lines(path):
        yield from read_jsonl(path, options)
        return
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "entries.jsonl")
        lines.write_bytes(msgspec.json.Encoder().encode_lines(read_json_array(path, options)))
        yield from read_jsonl(lines, ReadOptions())


def _files_in(folder: Path) -> list[Path]:
    visible = (
        path for path in folder.rglob("*") if not any(part[0] in "._~" for part in path.relative_to(folder).parts)
    )
    paths = sorted(
        path
        for path in visible
        if path.is_file() and named_format(path) and bare(path).name.lower() not in ("readme", "license")
    )
    if not paths:
        raise UserError(f"{folder}: the folder holds no file of {', '.join(FORMATS)}")
    return paths


def _recordings_in(folder: Path, paths: list[Path], options: ReadOptions) -> list[Path]:
    from seqflock.formats.files.tables import without_side_files

    tables = [path for path in paths if _is_table(path, options)]
    skipped = set(tables) - set(without_side_files(folder, tables, options))
    if len(skipped) == len(paths):
        raise NoRows(f"{folder}: the folder's files have no rows of data")
    return [path for path in paths if path not in skipped]


def _read_folder(folder: Path, options: ReadOptions) -> Iterator[Item]:
    """Tables are read together, to match their channels by name. A folder of other files is read one by one."""
    from seqflock.formats.files import tables
    from seqflock.formats.files.recordings import Recordings

    paths = _recordings_in(folder, _files_in(folder), options)
    parts = tables.folder_parts(folder, paths, options) if all(_is_table(path, options) for path in paths) else None
    if parts and tables.all_or_none_timed(parts):
        with Recordings(parts, options) as recordings:
            yield from recordings.items()
        return
    for path in paths:
        relative = path.relative_to(folder)
        has_layout = format_of(path) in ("delimited", "workbook", "npy")
        items = list(_read_file(path, tables.as_recording(options) if has_layout else options))
        for item in items:
            name = bare(relative).as_posix() + (f"/{item.name}" if len(items) > 1 else "")
            label = item.label if item.label is not None else relative.parent.name or None
            yield item._replace(name=name, label=label)
