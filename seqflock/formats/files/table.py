"""A table from any source: its header, its first rows as text, and two ways to read all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqflock.errors import UserError
from seqflock.formats.files.cells import NumberStyle, as_name
from seqflock.settings import ReadOptions
from seqflock.stream.columns import Coded

HEAD_ROWS = 200

NumberedRow = tuple[int, Sequence[Any]]


class BadCell(UserError):
    def __init__(self, row: int, cause: object) -> None:
        super().__init__(str(cause))
        self.row = row  # Within its chunk.


class Chunk(NamedTuple):
    positions: np.ndarray  # Each row's line, or its number from 1.
    columns: list[pa.Array]


@dataclass
class Table:
    stem: str  # Names the sequences that have no id.
    names: list[str]
    head: list[list[str]]
    rows: Callable[[], Iterator[NumberedRow]]
    chunks: Callable[[], Iterator[Chunk]]
    has_header: bool = True
    delimiter: str = ""
    position_word: str = "row"
    lists: list[int] = field(default_factory=list)  # The columns with a whole sequence in each cell.
    roles: dict[str, list[int]] = field(default_factory=dict)  # What a data frame's index says of "id" and "time".

    def __post_init__(self) -> None:
        self.names = [as_name(name) for name in self.names]
        self.keys = [name.lower() for name in self.names]

    def cells(self, at: int) -> list[str]:
        """The first of a column."""
        return [row[at].strip() if at < len(row) else "" for row in self.head]

    def distinct(self, columns: Sequence[int]) -> int:
        """How many of the first rows differ in these columns."""
        return len(set(zip(*map(self.cells, columns), strict=True))) or 1

    def joined(self, columns: Sequence[int]) -> str:
        return ",".join(self.names[at] for at in columns)

    def number_style(self, values: Sequence[int], options: ReadOptions) -> NumberStyle:
        return NumberStyle.of((cell for at in values[:50] for cell in self.cells(at)), self.delimiter, options)


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    return (column if is_text(column) else column.cast(pa.string())).fill_null("")


def coded(column: pa.Array, convert: Callable[[str], Any]) -> Coded:
    """`convert` sees each distinct cell once. Cells that it makes equal keep different codes."""
    encoded = as_text(column).dictionary_encode()
    codes = encoded.indices.to_numpy()
    values = []
    for code, cell in enumerate(encoded.dictionary.to_numpy(zero_copy_only=False)):
        try:
            values.append(convert(cell))
        except UserError as error:
            raise BadCell(int((codes == code).argmax()), error) from None
    return Coded(values, codes)


def paired(first: Coded, second: Coded, join: Callable[[Any, Any], Any]) -> Coded:
    """One code for each pair that occurs, in order of first appearance."""
    width = len(second.values)
    if width == 1:
        return Coded([join(value, second.values[0]) for value in first.values], first.codes)
    pairs = pa.array(first.codes.astype(np.int64) * width + second.codes).dictionary_encode()
    left, right = np.divmod(pairs.dictionary.to_numpy(), width)
    values = [join(first.values[a], second.values[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
    return Coded(values, pairs.indices.to_numpy())


def numbers_of(column: pa.Array, style: NumberStyle) -> np.ndarray:
    """A column as floats, with NaN for missing readings. Only a messy column takes Python for each distinct cell."""
    for clean in (_as_it_is, _without_gaps):
        try:
            numbers = clean(column, style).cast(pa.float64(), safe=False)
            return style.without_codes(numbers.to_numpy(zero_copy_only=False))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    cells = coded(column, style.number)
    return style.without_codes(np.array(cells.values, np.float64)[cells.codes])


def _as_it_is(column: pa.Array, style: NumberStyle) -> pa.Array:
    if style.decimal_commas and is_text(column):
        return pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
    return column


def _without_gaps(column: pa.Array, style: NumberStyle) -> pa.Array:
    text = pc.ascii_trim_whitespace(as_text(column))
    missing = pc.is_in(pc.ascii_lower(text), pa.array(style.missing, text.type))
    return _as_it_is(pc.if_else(missing, None, text), style)
