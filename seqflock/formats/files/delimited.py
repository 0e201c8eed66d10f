"""Tables of text: delimited files, and the sheets of workbooks."""

import csv
import datetime
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from seqflock.errors import UserError, keywords
from seqflock.formats.files.cells import as_name
from seqflock.formats.files.headers import is_data, split_head
from seqflock.formats.files.opening import NoRows, bare, open_bytes, open_text
from seqflock.formats.files.table import HEAD_ROWS, Chunk, Table
from seqflock.settings import ReadOptions

DELIMITERS = "\t;|,"  # A comma comes last, because it may be a decimal mark between the others.
BLOCK_SIZE = 2**22
MOST_LINES_IN_A_CELL = 1000
CHUNK_CELLS = 2**19

TextRows = Iterator[tuple[int, list[str]]]  # With their line numbers.


def delimited_table(path: Path, options: ReadOptions) -> Table:
    with open_text(path, options) as file:
        lines = [line.strip("\r\n ") for line in islice(file, HEAD_ROWS) if line.strip()]
        has_line_feeds = file.newlines != "\r"
    delimiter = _delimiter(lines)

    def rows() -> TextRows:
        with open_text(path, options) as file:
            yield from _split(file, delimiter)

    table = text_table(bare(path).name, rows)
    table.delimiter = delimiter
    table.position_word = "line"
    # Blocks are cut at line feeds, and Arrow's parser knows neither runs of spaces nor a space before a quote.
    if has_line_feeds and delimiter != " " and not any(f'{delimiter} "' in line for line in lines):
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
    header = header and list(map(as_name, header))
    names = header or [str(number + 1) for number in range(max(len(row) for _, row in head))]

    def rows() -> TextRows:
        return ((line, row) for line, row in all_rows() if line >= first and _is_reading(row, header))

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
    """Arrow parses each block that has an even row on every line. Python parses the others, and words any error."""
    line = next(table.rows())[0]
    names = [str(at) for at in range(len(table.names))]
    header = table.names if table.has_header else None
    reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30)
    parsing = arrow_csv.ParseOptions(delimiter=table.delimiter, ignore_empty_lines=False)
    converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with open_text(path, options) as file:
        for block in _blocks(file, line):
            try:
                parsed = arrow_csv.read_csv(pa.py_buffer(block), reading, parsing, converting)
            except pa.ArrowInvalid:
                parsed = None
            if parsed and (b'"' not in block or len(parsed) == block.count(b"\n", 0, -1) + 1):
                chunk = _only_data(parsed.combine_chunks().to_batches()[0], np.arange(len(parsed)) + line, table)
                yield from [chunk] if len(chunk.positions) else []
                line += len(parsed)
            else:
                lines = io.StringIO(block.decode("utf-8-sig"), newline="").readlines()
                rows = _split(lines, table.delimiter, line)
                yield from _chunks((row for row in rows if _is_reading(row[1], header)), len(names))
                line += len(lines)


def _blocks(text: io.TextIOWrapper, first_line: int) -> Iterator[bytes]:
    """Whole lines in UTF-8. A block goes on while a quote is open, but not for ever, as one may stand for inches."""
    file: Any = text.buffer if text.encoding == "utf-8-sig" else text

    def as_bytes(piece: str | bytes) -> bytes:
        return piece.encode() if isinstance(piece, str) else piece

    for _ in range(first_line - 1):
        file.readline()
    while start := file.read(BLOCK_SIZE):
        pieces = [as_bytes(start), as_bytes(file.readline())]
        quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
        while quotes % 2 and len(pieces) < MOST_LINES_IN_A_CELL:
            pieces.append(as_bytes(file.readline()))
            quotes += pieces[-1].count(b'"')
        yield b"".join(pieces)


def _split(lines: Iterable[str], delimiter: str, first: int = 1) -> TextRows:
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )
    line = first
    try:
        for row in reader:
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise UserError(f"line {line}: {error}") from None


def _is_reading(row: Sequence[str], header: list[str] | None) -> bool:
    """Files that were joined repeat their header."""
    repeats = header and len(row) == len(header) and all(map(eq, map(as_name, row), header))
    return is_data(row) and not repeats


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
    keep[~keep] = [_is_reading(row, table.names if table.has_header else None) for row in rows]
    return Chunk(lines[keep], batch.filter(keep).columns)


def _is_blank(column: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
