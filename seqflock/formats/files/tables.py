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
import msgspec

from seqflock.errors import UserError
from seqflock.formats.files.cells import as_label, has_decimal_commas, kind_of, numbers
from seqflock.formats.files.columns import Columns, find_columns, find_unnamed_columns, is_header
from seqflock.formats.files.items import Item, trimmed
from seqflock.formats.files.long_tables import Table, read_long
from seqflock.settings import ReadOptions

HEAD_ROWS = 200
DELIMITERS = "\t;|,"  # A comma comes last, because it may be a decimal mark between the others.

Rows = Iterable[tuple[int, Sequence[Any]]]  # With their line numbers.

logger = logging.getLogger("seqflock")


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Item]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        delimiter = _delimiter([line.strip("\r\n ") for line in islice(file, HEAD_ROWS) if line.strip()])
        file.seek(0)
        rows = _rows(file, delimiter)
        head = _without_title(list(islice(rows, HEAD_ROWS)))
        header = head.pop(0)[1] if head and is_header(head[0][1], [row for _, row in head[1:]]) else None
        if not head:
            raise UserError("the file has no rows of data")
        sample = [row for _, row in head]
        columns = find_columns(header, sample, options) if header else find_unnamed_columns(sample, options)
        cells = (row[at] for row in sample for at in columns.values[:50] if at < len(row))
        commas = has_decimal_commas(cells, delimiter, options.decimal)
        names = header or [str(number + 1) for number in range(max(map(len, sample)))]
        logger.info("%s: %s", path.name, columns.describe(names))
        if columns.wide and not header and not options.value_columns:
            yield from _read_wide(chain(head, rows), columns, path.stem, commas, to_the_end=True)
            return
        rows = _evened(chain(head, rows), len(names))
        if columns.wide:
            rows = rows if options.id_column or columns.id is None else _refusing_totals(rows, columns.id)
            yield from _read_wide(rows, columns, path.stem, commas)
            return
        with _database() as (database, folder):
            with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as copy:
                csv.writer(copy, lineterminator="\n").writerows(row for _, row in rows)
            types = {f"c{at}": "VARCHAR" for at in range(len(names))}
            relation = database.read_csv(copy.name, columns=types, auto_detect=False, escapechar='"', strict_mode=False)
            yield from read_long(Table(database, relation, names, path.stem, commas), columns, options.time_format)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Item]:
    with _database() as (database, _):
        relation = database.read_parquet(glob.escape(str(path.resolve())))  # DuckDB takes a pattern.
        yield from _read_table(Table(database, relation, relation.columns, path.stem), options)


def read_frame(frame: Any, options: ReadOptions) -> list[Item]:
    """A pandas DataFrame. An index that is more than row numbers counts as columns."""
    if frame.index.nlevels > 1 or frame.index.name:
        frame = frame.reset_index()
    elif frame.index.dtype.kind in "MO":
        frame = frame.reset_index(names="time" if frame.index.dtype.kind == "M" else "id")
    with _database() as (database, _):
        relation = database.from_df(frame.rename(columns=str))
        return list(_read_table(Table(database, relation, relation.columns, "row"), options))


def _read_table(table: Table, options: ReadOptions) -> Iterator[Item]:
    head = list(table.rows(f"select columns(*)::varchar from source limit {HEAD_ROWS}"))
    if not head:
        raise UserError("the table has no rows")
    lists = [at for at, kind in enumerate(table.relation.types) if kind.id in ("list", "array")]
    if lists:  # A whole sequence in each cell, as in the JSON records.
        options = msgspec.structs.replace(options, layout="wide", value_columns=table.names[lists[0]])
    columns = find_columns(table.names, head, options)
    logger.info("%s: %s", table.stem, columns.describe(table.names))
    if not columns.wide:
        yield from read_long(table, columns, options.time_format)
        return
    if len(lists) > 1:
        raise UserError("several columns hold lists: keep one, with a list of channels for each time step")
    rows = enumerate(table.rows("from source"), 1)
    if lists:
        rows = ((line, (*row, *(row[lists[0]] or ()))) for line, row in rows)  # type: ignore[assignment]
        columns = columns._replace(values=[len(table.names)])
    yield from _read_wide(rows, columns, table.stem, False, to_the_end=bool(lists))


def _delimiter(lines: list[str]) -> str:
    """The first that most lines hold. Spaces separate only where there is no other."""
    return next((mark for mark in DELIMITERS + " " if 2 * sum(mark in line for line in lines) > len(lines)), ",")


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Without empty rows and comments."""
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )
    for row in reader:
        if any(map(str.strip, row)) and not (row[0].startswith("#") and not any(row[1:])):
            yield reader.line_num, row


def _without_title(head: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """A title is text in one or two cells, above a wider row or above another row of text alone."""
    filled = [[kind_of(cell) for cell in row if cell.strip()] for _, row in head]
    for at, kinds in enumerate(filled[:-1]):
        below = filled[at + 1 :][:5]
        narrower = len(kinds) <= 2 and len(kinds) < max(map(len, below))
        above_header = len(kinds) == 1 and set(below[0]) == {"text"}
        names_a_column = len(kinds) + 1 == len(below[0]) and not head[at][1][0].strip()
        if kinds[0] != "text" or "number" in kinds or names_a_column or not (narrower or above_header):
            return head[at:]
    return head[-1:]


def _evened(rows: Rows, width: int) -> Iterator[tuple[int, list[str]]]:
    for line, row in rows:
        if len(row) != width and any(map(str.strip, row[width:])):
            raise UserError(f"line {line} has {len(row)} cells, but the table has {width} columns")
        yield line, row if len(row) == width else [*row, *[""] * width][:width]  # type: ignore[misc]


def _refusing_totals(rows: Rows, id_column: int) -> Iterator[tuple[int, list[str]]]:
    for line, row in rows:
        if row[id_column].strip().lower() in ("total", "totals", "grand total"):
            raise UserError(f"line {line} looks like a row of totals: delete it, or set --id-column to keep it")
        yield line, row  # type: ignore[misc]


def _read_wide(rows: Rows, columns: Columns, stem: str, commas: bool, to_the_end: bool = False) -> Iterator[Item]:
    for index, (line, row) in enumerate(rows):
        try:
            cells = row[columns.values[0] :] if to_the_end else [row[at] for at in columns.values]
            name = f"{stem}-{index}" if columns.id is None else row[columns.id]
            if name is None or not str(name).strip():
                raise UserError("the row has no id")
            label = None if columns.label is None or columns.label >= len(row) else as_label(row[columns.label])
            yield Item(str(name).strip(), trimmed(numbers(cells, commas)), label)
        except UserError as error:
            raise UserError(f"line {line}: {error}") from None


@contextmanager
def _database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """In memory, with a temporary folder to spill to when a sort does not fit."""
    with tempfile.TemporaryDirectory() as folder:
        config: dict[str, Any] = {
            "temp_directory": folder,
            "memory_limit": "1GB",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            try:
                yield database, Path(folder)
            except duckdb.Error as error:
                raise UserError(str(error).splitlines()[0]) from None
