"""Sequences from tables: delimited text, Parquet and data frames."""

import csv
import glob
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from seqflock.errors import UserError
from seqflock.producers.cells import as_label, has_decimal_commas, kind_of, numbers
from seqflock.producers.columns import Columns, find_columns, find_unnamed_columns, is_header
from seqflock.producers.items import Item, trimmed
from seqflock.producers.long_tables import read_long
from seqflock.settings import ReadOptions

HEAD_ROWS = 200
DELIMITERS = "\t;|,"  # A comma comes last, because it may be a decimal mark between the others.

logger = logging.getLogger("seqflock")


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Item]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = [line for line in islice(file, HEAD_ROWS) if line.strip() and not line.startswith("#")]
        delimiter = next(
            (mark for mark in DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines)), " "
        )
        if (
            not any(delimiter in line.strip() for line in lines[1:])
            or ":" in "".join(lines[-1:])
            and delimiter == " "
        ):
            delimiter = delimiter.replace(" ", ",")  # A single column, or times with a space in them.
        file.seek(0)
        rows = _rows(file, delimiter)
        head = _without_title(list(islice(rows, HEAD_ROWS)))
        if head and is_header(head[0][1], [row for _, row in head[1:]]):
            (skip, names), head = head[0], head[1:]
        else:
            skip, names = head[0][0] - 1 if head else 0, []
        if not head:
            raise UserError("the file has no rows of data")
        sample = [row for _, row in head]
        columns = find_columns(names, sample, options) if names else find_unnamed_columns(sample, options)
        cells = (row[at] for row in sample for at in columns.values[:50] if at < len(row))
        commas = has_decimal_commas(cells, delimiter, options.decimal)
        width = len(names) or max(map(len, sample))
        shown = names or [str(number) for number in range(1, width + 1)]
        logger.info("%s: %s", path.name, columns.describe(shown))
        if columns.wide:
            open_ended = not names and not options.value_columns
            yield from _read_wide(
                chain(head, rows), columns, None if open_ended else width, path.stem, commas
            )
            return
    with _database() as database, tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="") as copy:
        relation = _scan(database, path, copy, delimiter, skip, width)
        yield from read_long(relation, columns, shown, path.stem, commas, options.time_format)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Item]:
    with _database() as database:
        yield from _read_relation(database.read_parquet(_literal(path)), path.stem, options)


def read_frame(frame: Any, options: ReadOptions | None = None) -> list[Item]:
    """A pandas DataFrame. A named or multi-level index counts as columns."""
    if any(frame.index.names) or frame.index.nlevels > 1 or frame.index.dtype.kind in "MO":
        frame = frame.reset_index(
            names=frame.index.name or "id"
            if frame.index.dtype.kind == "O" and frame.index.nlevels == 1
            else None
        )
    with _database() as database:
        return list(
            _read_relation(database.from_df(frame.rename(columns=str)), "row", options or ReadOptions())
        )


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, without empty rows and comments."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(map(str.strip, row)) and not row[0].startswith("#"):
            yield reader.line_num, row


def _without_title(head: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Drop the lines above the last row of text alone that comes before the data: that one is the header."""
    for at, (_, row) in enumerate(head):
        filled = [kind_of(cell) for cell in row if cell.strip()]
        below = max((sum(map(bool, map(str.strip, later))) for _, later in head[at + 1 : at + 6]), default=0)
        if filled[0] != "text" or (len(filled) > 1 and (len(filled) > 2 or len(filled) >= below)):
            return head[at:]
        if below == 1 and kind_of(head[at + 1][1][0]) != "text":
            return head[at:]
    return head


def _read_wide(
    rows: Iterable[tuple[int, Sequence[Any]]], columns: Columns, width: int | None, stem: str, commas: bool
) -> Iterator[Item]:
    """Without a `width`, each row's values run to its end."""
    for index, (line, row) in enumerate(rows):
        try:
            if width and any(row[width:]):
                raise UserError(f"the row has {len(row)} cells, but the header has {width}")
            cells = [row[at] for at in columns.values if at < len(row)] if width else row[columns.values[0] :]
            name, label = (
                None if at is None or at >= len(row) else row[at] for at in (columns.id, columns.label)
            )
            name = f"{stem}-{index}" if columns.id is None else "" if name is None else str(name).strip()
            if not name:
                raise UserError("the row has no id")
            yield Item(name, trimmed(numbers(cells, commas)), as_label(label))
        except UserError as error:
            raise UserError(f"line {line}: {error}") from None


def _read_relation(relation: duckdb.DuckDBPyRelation, stem: str, options: ReadOptions) -> Iterator[Item]:
    names, head = relation.columns, relation.limit(HEAD_ROWS).project("columns(*)::varchar").fetchall()
    if not head:
        raise UserError("the table has no rows")
    lists = [at for at, kind in enumerate(relation.types) if kind.id in ("list", "array")]
    if len(lists) == 1:  # A whole sequence in each cell, as in the JSON records.
        head = [[0 if at in lists else cell for at, cell in enumerate(row)] for row in head]
        options = ReadOptions(
            layout="wide",
            id_column=options.id_column,
            label_column=options.label_column,
            value_columns=names[lists[0]],
        )
    columns = find_columns(names, head, options)
    logger.info("%s: %s", stem, columns.describe(names))
    if not columns.wide:
        yield from read_long(relation, columns, names, stem, False, options.time_format)
        return
    rows: Iterable[Sequence[Any]] = chain.from_iterable(iter(lambda: relation.fetchmany(1000), []))
    for item in _read_wide(enumerate(rows, 1), columns, len(names), stem, False):
        yield item._replace(values=trimmed(item.values[0])) if len(lists) == 1 else item


def _scan(
    database: duckdb.DuckDBPyConnection, path: Path, copy: Any, delimiter: str, skip: int, width: int
) -> duckdb.DuckDBPyRelation:
    """The rows as text columns. They pass through one reader first, so DuckDB sees the rows that `_rows` does."""
    writer = csv.writer(copy)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line, row in _rows(file, delimiter):
            if line > skip:
                if len(row) != width and any(map(str.strip, row[width:])):
                    raise UserError(f"line {line}: the row has {len(row)} cells, but the header has {width}")
                writer.writerow(row if len(row) == width else (row + [""] * width)[:width])
    copy.flush()
    types = {f"c{at}": "VARCHAR" for at in range(width)}
    return database.read_csv(
        copy.name, columns=types, header=False, auto_detect=False, quotechar='"', escapechar='"'
    )


def _literal(path: Path) -> str:
    """DuckDB would take brackets and stars in a file's name for a pattern."""
    return glob.escape(str(path.resolve()))


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    """In memory, spilling to a temporary folder when a sort does not fit."""
    with tempfile.TemporaryDirectory() as folder:
        config: dict[str, Any] = {
            "temp_directory": folder,
            "memory_limit": "1GB",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            try:
                yield database
            except duckdb.Error as error:
                raise UserError(str(error).splitlines()[0]) from None
