"""A file's format, and its bytes or text whatever its compression and encoding."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from seqflock.errors import UserError
from seqflock.settings import ReadOptions

STDIN = "-"
START_BYTES = 2**16

FORMATS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
    **dict.fromkeys([".csv", ".tsv", ".txt"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    ".parquet": "parquet",
    ".ts": "ts",
    ".arff": "arff",
    ".npy": "npy",
}
_MARKS = {
    b"PAR1": ".parquet",
    b"\x93NUMPY": ".npy",
    b"\x1f\x8b": ".gz",
    b"BZh9": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
}


class NoRows(UserError):
    """The file is empty, or has only a header."""


def _open_zstandard(path: Path) -> IO[bytes]:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(path, compression="zstd"))


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise UserError(f"the archive holds {len(names)} files: unpack it, and name the folder")
        return archive.open(names[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _DECOMPRESSORS


def bare(path: Path) -> Path:
    """Without the suffixes of its format and compression.

    >>> bare(Path("v1.2.csv.gz")).name
    'v1.2'
    """
    plain = path.with_suffix("") if is_compressed(path) else path
    return plain.with_suffix("") if plain.suffix.lower() in FORMATS else plain


def named_format(path: Path) -> str | None:
    return FORMATS.get((path.with_suffix("") if is_compressed(path) else path).suffix.lower())


def format_of(path: Path) -> str:
    """From the suffix. For a compressed file without one, from the first bytes."""
    if not path.exists():
        raise UserError("no such file")
    if known := named_format(path):
        return known
    if is_compressed(path):
        return FORMATS.get(suffix_for(first_bytes(path)), "delimited")
    raise UserError(f"cannot read {path.suffix or 'a file without a suffix'}; use {', '.join(FORMATS)}")


def suffix_for(start: bytes) -> str:
    """The suffix of a stream that has no name, from its first bytes."""
    if suffix := next((suffix for mark, suffix in _MARKS.items() if start.startswith(mark)), None):
        return suffix
    if start.startswith(b"PK\x03\x04"):
        return ".xlsx" if b"xl/" in start else ".zip"
    text = _ascii_start(start).lower()
    if is_json_array(start):
        return ".json"
    if not text or text.startswith(b"{") or (b'"sequence"' in text and b'"values"' in text and b"{" in text):
        return ".jsonl"
    return ".arff" if b"@attribute" in text else ".ts" if b"@data" in text else ".csv"


def is_json_lines(path: Path) -> bool:
    return format_of(path) == "json" and not is_json_array(first_bytes(path))


def is_json_array(start: bytes) -> bool:
    """Whether the text opens one array of objects or arrays. A stray array on the first line of JSON Lines is none."""
    text = _ascii_start(start)
    return text[:1] == b"[" and text[1:].lstrip()[:1] in (b"{", b"[")


def _ascii_start(start: bytes) -> bytes:
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if not is_compressed(path):
        with path.open("rb") as file:
            yield file
        return
    try:
        with _DECOMPRESSORS[path.suffix.lower()](path) as file:
            yield file
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise
        raise UserError(f"the file is damaged, cut short or not {path.suffix}: {error}") from None


def first_bytes(path: Path) -> bytes:
    """The decompressed start of a file, which does not end inside a character."""
    with open_bytes(path) as file:
        start = file.read(START_BYTES)
        while not start[-1:].isascii() and len(start) < 2 * START_BYTES and (more := file.read(2)):
            start += more
        return start


def encoding_of(path: Path, options: ReadOptions) -> str:
    if options.encoding:
        return options.encoding
    start = first_bytes(path)
    if start.isascii() and b"\0" not in start:
        return "utf_8"
    from charset_normalizer import from_bytes

    # JSON is never Latin-1, so a stray byte there spoils only its own line.
    narrow = ["utf_8"] if named_format(path) == "json" else ["utf_8", "cp1252"]
    candidates = ["utf_16", "utf_16_le"] if b"\0" in start[:4] else [*narrow, "utf_16"]
    matches = from_bytes(start, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in candidates if name in possible), "utf_8")


@contextmanager
def open_text(path: Path, options: ReadOptions, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
    """The decompressed, decoded text, without a byte-order mark and with its line ends as they are."""
    if str(path) == STDIN:
        with stdin_as_file() as copy, open_text(copy, options, errors) as text:
            yield text
        return
    encoding = encoding_of(path, options)
    if encoding.lower().replace("_", "-") in ("utf-8", "utf8"):
        encoding = "utf-8-sig"
    with open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, encoding, errors, newline="")
        except UnicodeError:
            name = encoding.removesuffix("-sig").upper()
            raise UserError(f"the text is not {name}: save it as UTF-8, or set `encoding`, such as cp1252") from None


def read_json_array(path: Path, options: ReadOptions) -> list[Any]:
    with open_text(path, options) as file:
        try:
            return json.load(file)  # Unlike msgspec, it takes the NaN that Python writes.
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"not a JSON array: {error}") from None


def stdin_suffix() -> str:
    """Leaves standard input unread."""
    return suffix_for(sys.stdin.buffer.peek(START_BYTES))  # type: ignore[union-attr]


@contextmanager
def stdin_as_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        start = sys.stdin.buffer.read(START_BYTES)
        copy = Path(folder, "stdin" + suffix_for(start))
        with copy.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield copy


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Start the message of an error with the file or line that it is about."""
    try:
        yield
    except UserError as error:
        if not str(place) or str(error).startswith(f"{place}:"):
            raise
        raise (NoRows if isinstance(error, NoRows) else UserError)(f"{place}: {error}") from None
