"""Reading a data set, whatever its format."""

import csv
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from seqflock.errors import UserError
from seqflock.formats.files.items import Item
from seqflock.formats.files.opening import open_text as open_text
from seqflock.settings import ReadOptions

STDIN = "-"

# Module and function by suffix. They are imported on demand, as DuckDB and SciPy take a while to load.
_READERS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], ("jsonl", "read_jsonl")),
    **dict.fromkeys([".csv", ".tsv", ".txt"], ("tables", "read_delimited")),
    ".parquet": ("tables", "read_parquet"),
    ".ts": ("archives", "read_ts"),
    ".arff": ("archives", "read_arff"),
    ".npy": ("archives", "read_npy"),
}


def read_sequences(path: str | os.PathLike[str], **options: Any) -> Iterator[Item]:
    """The sequences in a file, in a folder with one recording per file, or on standard input ("-").

    Each has `name`, `values` and `label`. docs/files.md lists the formats and the options. A file that is
    unreadable or ambiguous raises ValueError.
    """
    return read_items(Path(path), ReadOptions.checked(options))


def read_items(path: Path, options: ReadOptions) -> Iterator[Item]:
    if str(path) == STDIN:
        with stdin_as_file() as copy:
            yield from read_items(copy, options)
    elif path.is_dir():
        yield from _read_folder(path, options)
    else:
        yield from _read_file(path, options)


def is_jsonl(path: Path) -> bool:
    return _READERS.get(path.suffix.lower()) == _READERS[".jsonl"] and path.is_file()


def suffix_for(start: bytes) -> str:
    """The format of a stream that has no name, from its first bytes."""
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    marks = {b"par1": ".parquet", b"\x93numpy": ".npy", b"{": ".jsonl"}
    if suffix := next((suffix for mark, suffix in marks.items() if text.startswith(mark)), None):
        return suffix
    if b'"sequence"' in text and b'"values"' in text and b"{" in text:
        return ".jsonl"
    return ".arff" if b"@attribute" in text else ".ts" if b"@data" in text else ".csv" if text else ".jsonl"


@contextmanager
def stdin_as_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        start = sys.stdin.buffer.read(2**16)
        copy = Path(folder, "stdin" + suffix_for(start))
        with copy.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield copy


def _read_file(path: Path, options: ReadOptions) -> Iterator[Item]:
    if not path.exists():
        raise UserError(f"{path}: no such file")
    if path.suffix.lower() not in _READERS:
        raise UserError(f"{path}: cannot read {path.suffix or 'a file without a suffix'}; use {', '.join(_READERS)}")
    module, function = _READERS[path.suffix.lower()]
    reader: Callable[[Path, ReadOptions], Iterator[Item]] = getattr(
        import_module(f"seqflock.formats.files.{module}"), function
    )
    empty = True
    try:
        for item in reader(path, options):
            empty = False
            yield item
    except UnicodeDecodeError:
        raise UserError(f"{path}: the text is not UTF-8: save it as UTF-8") from None
    except (UserError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None
    if empty:
        raise UserError(f"{path}: the file holds no sequence")


def _read_folder(folder: Path, options: ReadOptions) -> Iterator[Item]:
    """A recording is named by its path, and labelled by its subfolder."""
    visible = (
        path for path in folder.rglob("*") if not any(part[0] in "._" for part in path.relative_to(folder).parts)
    )
    paths = sorted(
        path
        for path in visible
        if path.is_file() and path.suffix.lower() in _READERS and path.stem.lower() not in ("readme", "license")
    )
    if not paths:
        raise UserError(f"{folder}: the folder holds no file of {', '.join(_READERS)}")
    if options.layout == "auto":
        options = msgspec.structs.replace(options, layout="long")
    for path in paths:
        relative, items = path.relative_to(folder), list(_read_file(path, options))
        for item in items:
            name = relative.with_suffix("").as_posix() + (f"/{item.name}" if len(items) > 1 else "")
            label = item.label if item.label is not None else relative.parent.name or None
            yield item._replace(name=name, label=label)
