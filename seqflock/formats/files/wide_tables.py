"""Sequences from a table with one in each row."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from string import digits
from typing import Any

import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files.cells import CLOCK, NumberStyle, as_label, as_name, kind_of, stated_missing, unit_of
from seqflock.formats.files.codes import LoneCodes
from seqflock.formats.files.columns import Columns
from seqflock.formats.files.dates import day_formats
from seqflock.formats.files.delimited import evened
from seqflock.formats.files.items import Item, trimmed
from seqflock.formats.files.names import NUMBERED
from seqflock.formats.files.opening import blaming
from seqflock.formats.files.table import Table
from seqflock.formats.files.usage import refuse_unused
from seqflock.settings import ReadOptions

_TOTALS = ("total", "totals", "grand total")


def read_wide(table: Table, columns: Columns, options: ReadOptions) -> Iterator[Item]:
    refuse_unused(options, "wide")
    if options.time_format and (options.value_columns or kind_of(table.keys[columns.values[0]]) != "date"):
        raise UserError("`time_format` does not apply, as no dates in the header put the columns in order")
    style = table.number_style(columns.values, options)
    style = style._replace(unit=unit_of(cell for at in columns.values[:5] for cell in table.cells(at)))
    steps = columns.values if options.value_columns else _in_time_order(columns.values, table, options)
    in_lists = columns.values[0] in table.lists
    channels = [table.names[at] for at in columns.values] if in_lists and len(columns.values) > 1 else None
    codes = LoneCodes(options)
    rows = table.rows() if columns.to_the_end else evened(table.rows(), len(table.names))
    for index, (line, row) in enumerate(rows):
        name = "/".join(filter(None, (_name(row[at]) for at in columns.id))) if columns.id else f"{table.stem}-{index}"
        if name.lower() in _TOTALS and table.has_header and not options.id_column:
            raise UserError(
                f"{table.position_word} {line} looks like a row of totals: delete it, or set `id_column` to keep it"
            )
        with blaming(f"{table.position_word} {line}"):
            if not name:
                raise UserError("the row has no id")
            if in_lists:
                values = _from_lists([row[at] for at in columns.values], style, options)
            else:
                values = style.numbers(row[steps[0] :] if columns.to_the_end else [row[at] for at in steps])
            values = trimmed(values)
        if values.dtype != object:
            codes.add(values.reshape(len(values), -1))
        label = as_label(_name(row[columns.label[0]])) if columns.label else None
        group = "/".join(_name(row[at]) for at in columns.group) or None
        yield Item(name, values, label, group, None, channels)
    codes.check(channels)


def _name(cell: Any) -> str:
    return "" if cell != cell else as_name(cell)  # A data frame's NaN is an empty cell.


def _from_lists(lists: list[Any], style: NumberStyle, options: ReadOptions) -> np.ndarray:
    """Each list is a channel, unless there is one that holds a list for each time step."""
    lists = [[] if cells is None else cells for cells in lists]
    if len(lists) == 1 and isinstance(lists[0], list) and any(isinstance(cell, str) for cell in lists[0]):
        missing = stated_missing(options)
        return np.array([None if as_name(cell).lower() in missing else as_name(cell) for cell in lists[0]], object)
    channels = [NumberStyle(codes=style.codes).numbers(cells) for cells in lists]
    if len(channels) == 1:
        return channels[0]
    if any(channel.ndim > 1 for channel in channels):
        raise UserError("a column holds a list for each time step, so it must be the only one of `value_columns`")
    values = np.full((max(map(len, channels)), len(channels)), np.nan)
    for at, channel in enumerate(channels):
        values[: len(channel), at] = channel
    return values


def _in_time_order(values: list[int], table: Table, options: ReadOptions) -> list[int]:
    """A pivot table sorts its columns as text, which puts t10 before t2, and 1/10/20 before 1/2/20."""
    keys = [table.keys[at] for at in values]
    if len(set(keys)) < len(keys):
        return values
    order: Sequence[Any] = values
    if all(kind_of(key) == "date" and not CLOCK.fullmatch(key) for key in keys):
        order = _as_dates(keys, options) or values
    elif len({key.rstrip(digits) for key in keys}) == 1 and all(map(NUMBERED.fullmatch, keys)):
        order = [int(key[len(key.rstrip(digits)) :]) for key in keys]
    return [at for _, at in sorted(zip(order, values, strict=True))]


def _as_dates(keys: list[str], options: ReadOptions) -> list[Any] | None:
    """None where they can be read in more than one way, so that the file's order stands."""
    if not options.time_format and all(key[:4].isdigit() and key[4:5] == "-" and len(key) in (7, 10) for key in keys):
        return keys
    readings = []
    for form in [options.time_format] if options.time_format else day_formats(keys[0]):
        try:
            readings.append([datetime.strptime(key, form) for key in keys])
        except ValueError as error:
            if options.time_format:
                raise UserError(f"the header does not fit `time_format`: {error}") from None
    return readings[0] if len(readings) == 1 else None
