"""A table with one time step in each row, as events in the file's order."""

from collections.abc import Hashable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqflock.errors import UserError
from seqflock.formats.files.cells import as_label, as_name, stated_missing, unit_of
from seqflock.formats.files.columns import Columns
from seqflock.formats.files.rows import by_code
from seqflock.formats.files.table import BadCell, Chunk, Table, as_text, coded, numbers_of, paired
from seqflock.formats.files.times import Clock
from seqflock.formats.files.usage import refuse_unused
from seqflock.sequences import MAX_MAGNITUDE
from seqflock.settings import ReadOptions
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, Coded, Events


class LongTable:
    def __init__(self, table: Table, columns: Columns, options: ReadOptions) -> None:
        if columns.layout == "columns":
            refuse_unused(options, "columns")
        if not columns.time:
            refuse_unused(options, "untimed")
        self.table = table
        self.columns = columns
        self.clock = Clock(table, columns.time, options) if columns.time else None
        self.channels = _numbered_if_repeated([table.names[at] for at in columns.values or columns.symbol])
        self.has_named_channels = table.has_header and columns.layout != "columns" and not columns.channel
        self.guessed_channels = self.has_named_channels and not (options.value_columns or columns.symbol)
        if columns.layout == "columns":
            self.channels = ["value"]
        style = table.number_style(columns.values, options)
        self._styles = [style._replace(unit=unit_of(table.cells(at))) for at in columns.values]
        self._missing_symbols = stated_missing(options)
        self._counts: dict[Hashable, int] = {}
        table.head = []  # A folder may hold many thousands of tables.

    def events(self) -> Iterator[Events]:
        """Without an id column, the name is empty."""
        self._counts = {}
        if self.clock:
            self.clock.rewind()
        ids = _Ids(self.table, self.columns)
        for chunk in self.table.chunks():
            try:
                events = self._events(chunk, ids)
            except BadCell as error:
                raise UserError(f"{self.table.position_word} {chunk.positions[error.row]}: {error}") from None
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise UserError(f"a column has values that cannot be used: {error}") from None
            yield self._one_for_each_column(events) if self.columns.layout == "columns" else events

    def _events(self, chunk: Chunk, ids: "_Ids") -> Events:
        count = len(chunk.positions)
        columns = self.columns
        names, groups = ids.of(chunk)
        channel = self._filled(chunk, columns.channel[0]) if columns.channel else Coded.constant("", count)
        symbols, values = self._symbols(chunk) if columns.symbol else (None, self._readings(chunk))
        channels = self.channels
        if columns.channel:
            channels, values = _spread(channel, channels, values)

        def source_of(row: int) -> Hashable:
            return tuple(part.values[part.codes[row]] for part in (groups, names, channel))

        if self.clock:
            times = self.clock.read(chunk, source_of)
        else:
            times = self._counted(paired(paired(names, groups, _pair), channel, _pair))
        return Events(
            groups=groups,
            names=names,
            times=times,
            values=values,
            channels=channels,
            places=Coded.constant("", count),
            positions=chunk.positions,
            symbols=symbols,
            labels=coded(chunk.columns[columns.label[0]], as_label) if columns.label else None,
            timed=self.clock is not None,
        )

    def _filled(self, chunk: Chunk, at: int) -> Coded:
        def name(cell: str) -> str:
            if text := as_name(cell):
                return text
            raise UserError(f"the row has no {self.table.names[at]!r}")

        return coded(chunk.columns[at], name)

    def _readings(self, chunk: Chunk) -> np.ndarray:
        values = np.empty((len(chunk.positions), len(self._styles)))
        for channel, (at, style) in enumerate(zip(self.columns.values, self._styles, strict=True)):
            try:
                values[:, channel] = numbers_of(chunk.columns[at], style)
            except BadCell as error:
                raise BadCell(error.row, f"{error} (column {self.table.names[at]!r})") from None
        if (huge := np.abs(values) > MAX_MAGNITUDE).any():
            cause = f"{values[huge][0]} is too large to compute with: if it marks a gap, add it to `missing`"
            raise BadCell(int(huge.any(axis=1).argmax()), cause)
        return values

    def _symbols(self, chunk: Chunk) -> tuple[list[str], np.ndarray]:
        """Words such as "none" and "NA" are categories like any other, unless the user lists them as missing."""
        cells = coded(chunk.columns[self.columns.symbol[0]], as_name)
        symbols = [symbol for symbol in dict.fromkeys(cells.values) if symbol.lower() not in self._missing_symbols]
        symbols = [symbol for symbol in symbols if symbol]
        index = {symbol: float(at) for at, symbol in enumerate(symbols)}
        return symbols, np.array([index.get(cell, np.nan) for cell in cells.values])[cells.codes, None]

    def _counted(self, sources: Coded) -> np.ndarray:
        """How many rows of the same source came before each row."""
        distinct = Coded.of(sources.values)
        codes = distinct.codes[sources.codes]
        order, starts = by_code(codes)
        sizes = np.diff(starts, append=len(codes))
        present = [distinct.values[code] for code in codes[order[starts]].tolist()]
        before = np.array([self._counts.get(source, 0) for source in present])
        self._counts.update(zip(present, (before + sizes).tolist(), strict=True))
        counts = np.empty(len(codes), np.int64)
        counts[order] = np.arange(len(codes)) + np.repeat(before - starts, sizes)
        return counts

    def _one_for_each_column(self, events: Events) -> Events:
        count, width = events.values.shape
        rows = np.repeat(np.arange(count), width)
        headers = _numbered_if_repeated([self.table.names[at] for at in self.columns.values])
        column = Coded(headers, np.tile(np.arange(width, dtype=np.int32), count))
        return Events(
            groups=events.groups.take(rows),
            names=paired(events.names.take(rows), column, lambda name, header: f"{name}/{header}" if name else header),
            times=events.times[rows],
            values=events.values.reshape(-1, 1),
            channels=self.channels,
            places=events.places.take(rows),
            positions=events.positions[rows],
            labels=events.labels and events.labels.take(rows),
            timed=events.timed,
        )


class _Ids:
    """Numbers the sources of a table across its chunks, so that Python sees each only once, however many there are."""

    _BETWEEN = "\x1f"

    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self._columns = columns
        self._seen = pa.array([], pa.string())  # The cells of each source, joined.
        self._names: list[str] = []
        self._groups: list[str] = []

    def of(self, chunk: Chunk) -> tuple[Coded, Coded]:
        """The names and the groups. They share their codes, and their lists only ever grow."""
        cells = [as_text(chunk.columns[at]).cast(pa.string()) for at in self._columns.id + self._columns.group]
        if not cells:
            cells = [pa.repeat("", len(chunk.positions))]
        keys = pc.binary_join_element_wise(*cells, self._BETWEEN) if len(cells) > 1 else cells[0]
        encoded = pa.concat_arrays([self._seen, keys]).dictionary_encode()
        codes = encoded.indices.to_numpy()[len(self._seen) :]
        for key in encoded.dictionary[len(self._seen) :].to_pylist():
            parts = [as_name(cell) for cell in key.split(self._BETWEEN, len(cells) - 1)]
            id_parts = parts[: len(self._columns.id)]
            if id_parts and not any(id_parts):
                row = int((codes == len(self._names)).argmax())
                raise BadCell(row, f"the row has no {self._table.joined(self._columns.id)!r}")
            self._groups.append("/".join(parts[len(id_parts) :]) or DEFAULT_GROUP)
            self._names.append("/".join(id_parts))
        self._seen = encoded.dictionary
        return Coded(self._names, codes), Coded(self._groups, codes)


def _pair(first: Hashable, second: Hashable) -> Hashable:
    return first, second


def _spread(channel: Coded, fields: list[str], readings: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Each row's readings in its channel's columns, with the others missing."""
    distinct = Coded.of(channel.values)
    if len(distinct.values) * len(fields) > MAX_CHANNELS:
        raise UserError(
            f"the channel column names over {MAX_CHANNELS} channels: if they are sequences, add it to `id_column`"
        )
    values = np.full((len(readings), len(distinct.values), len(fields)), np.nan)
    values[np.arange(len(readings)), distinct.codes[channel.codes]] = readings
    suffixes = [f".{field}" for field in fields] if len(fields) > 1 else [""]
    return [name + suffix for name in distinct.values for suffix in suffixes], values.reshape(len(readings), -1)


def _numbered_if_repeated(names: list[str]) -> list[str]:
    counts: dict[str, int] = {}
    numbered = []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        numbered.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return numbered
