"""Tables of text: delimited files, and the sheets of workbooks."""

import csv
import datetime
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from seqflock.errors import UserError, keywords
from seqflock.formats.files.headers import is_data, split_head
from seqflock.formats.files.opening import NoRows, bare, encoding_of, open_bytes, open_text
from seqflock.formats.files.table import HEAD_ROWS, Chunk, Table
from seqflock.settings import ReadOptions

DELIMITERS = "\t;|,"  # A comma comes last, because it may be a decimal mark between the others.
BLOCK_BYTES = 2**22
CHUNK_CELLS = 2**19

TextRows = Iterator[tuple[int, list[str]]]  # With their line numbers.


def delimited_table(path: Path, options: ReadOptions) -> Table:
    with open_text(path, options) as file:
        lines = [line.strip("\r\n ") for line in islice(file, HEAD_ROWS) if line.strip()]
    delimiter = _delimiter(lines)

    def rows() -> TextRows:
        with open_text(path, options) as file:
            stripped = map(str.strip, file) if delimiter == " " else file
            reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
            try:
                yield from ((reader.line_num, row) for row in reader)
            except csv.Error as error:
                raise UserError(f"line {reader.line_num}: {error}") from None

    table = text_table(bare(path).name, rows)
    table.delimiter = delimiter
    table.position_word = "line"
    # Arrow's parser knows neither runs of spaces nor a space before a quote. It counts rows, not lines.
    plain = delimiter != " " and not any(f'{delimiter} "' in line or line.count('"') % 2 for line in lines)
    if plain and len(table.head) > HEAD_ROWS // 2:
        table.chunks = partial(_parsed_chunks, path, options, table)
    return table


def workbook_table(path: Path, options: ReadOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with open_bytes(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise UserError(f"there is no sheet {options.sheet!r}, only {', '.join(map(repr, book.sheet_names))}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name) for name in ([options.sheet] if options.sheet else visible)}
    except CalamineError as error:
        raise UserError(f"not a workbook that can be read: {error}") from None
    filled = [name for name in sheets if sheets[name].height]
    with_numbers = [
        name
        for name in filled
        if any(type(cell) in (int, float) for row in sheets[name].to_python(nrows=HEAD_ROWS) for cell in row)
    ]
    filled = sorted(with_numbers or filled, key=lambda name: -sheets[name].height)
    if len(filled) > 1:
        listed = ", ".join(map(repr, filled[:10]))
        raise UserError(f"the sheets {listed} all hold data: choose one, as in {keywords(sheet=filled[0])}")
    cells = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    left = (sheets[filled[0]].start or (0, 0))[1] if filled else 0
    return text_table(
        bare(path).name, lambda: ((number, list(map(_as_text, row[left:]))) for number, row in enumerate(cells, 1))
    )


def text_table(stem: str, all_rows: Callable[[], TextRows]) -> Table:
    header, head = split_head(list(islice((row for row in all_rows() if is_data(row[1])), HEAD_ROWS)))
    if not head:
        raise NoRows("the file has no rows of data")
    first = head[0][0]
    names = header or [str(number + 1) for number in range(max(len(row) for _, row in head))]

    def rows() -> TextRows:
        """Files that were joined repeat their header."""
        return ((line, row) for line, row in all_rows() if line >= first and row != header and is_data(row))

    return Table(stem, names, [row for _, row in head], rows, lambda: _chunks(rows(), len(names)), header is not None)


def evened(rows: Iterable[tuple[int, Any]], width: int) -> Iterator[tuple[int, Any]]:
    for line, row in rows:
        if len(row) != width and any(map(str.strip, row[width:])):
            raise UserError(f"line {line} has {len(row)} cells, but the table has {width} columns")
        yield line, row if len(row) == width else [*row, *[""] * width][:width]


def _delimiter(lines: list[str]) -> str:
    """The first that most lines hold, or most of those below a preamble. Spaces separate only where no other does."""
    for marks, voters in [(DELIMITERS, lines), (DELIMITERS + " ", lines[len(lines) // 2 :])]:
        for mark in marks:
            if 2 * sum(mark in line for line in voters) > len(voters):
                return mark
    return ","


def _as_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _chunks(rows: Iterable[tuple[int, Any]], width: int) -> Iterator[Chunk]:
    even = evened(rows, width)
    while batch := list(islice(even, CHUNK_CELLS // width + 1)):
        lines, cells = zip(*batch, strict=True)
        yield Chunk(np.array(lines), [pa.array(column, pa.string()) for column in zip(*cells, strict=True)])


def _parsed_chunks(path: Path, options: ReadOptions, table: Table) -> Iterator[Chunk]:
    """By Arrow's parser, as far as the rows are even. Python's reads the rest, and words any error."""
    line = next(table.rows())[0]
    names = [str(at) for at in range(len(table.names))]
    encoding = encoding_of(path, options).replace("_", "-")
    reading = arrow_csv.ReadOptions(skip_rows=line - 1, column_names=names, block_size=BLOCK_BYTES, encoding=encoding)
    parsing = arrow_csv.ParseOptions(delimiter=table.delimiter, ignore_empty_lines=False, newlines_in_values=True)
    converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    done = 0
    try:
        with open_bytes(path) as file, arrow_csv.open_csv(file, reading, parsing, converting) as batches:
            for batch in batches:
                chunk = _only_data(batch, np.arange(line, line + len(batch)), table)
                line += len(batch)
                done += len(chunk.positions)
                if len(chunk.positions):
                    yield chunk
    except (pa.ArrowInvalid, UnicodeError):
        yield from _chunks(islice(table.rows(), done, None), len(names))


def _only_data(batch: pa.RecordBatch, lines: np.ndarray, table: Table) -> Chunk:
    """Leaves out the rows that `Table.rows` does. The first and last cells clear nearly all others at once."""
    first, last = batch.column(0), batch.column(batch.num_columns - 1)
    doubtful = pc.or_(pc.starts_with(first, "#"), pc.and_(_is_blank(first), _is_blank(last)))
    if table.has_header:
        named = max(range(len(table.names)), key=lambda at: len(table.names[at]))
        doubtful = pc.or_(doubtful, pc.ends_with(batch.column(named), table.names[named]))
    if not doubtful.true_count:
        return Chunk(lines, batch.columns)
    rows = zip(*(column.to_pylist() for column in batch.filter(doubtful).columns), strict=True)
    keep = ~doubtful.to_numpy(zero_copy_only=False)
    keep[~keep] = [is_data(row) and [cell.strip() for cell in row] != table.names for row in rows]
    return Chunk(lines[keep], batch.filter(keep).columns)


def _is_blank(column: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
