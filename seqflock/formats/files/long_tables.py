"""Sequences from a table with one time step a row, in any order and of any size."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import duckdb
import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files.cells import MISSING, as_label, not_a_number
from seqflock.formats.files.columns import Columns
from seqflock.formats.files.items import Item, trimmed


class Table(NamedTuple):
    database: duckdb.DuckDBPyConnection
    relation: duckdb.DuckDBPyRelation
    names: Sequence[str]
    stem: str
    decimal_commas: bool = False

    def rows(self, query: str, parameters: Sequence[Any] = ()) -> Iterator[tuple[Any, ...]]:
        """The result of a query on `source`, a piece at a time."""
        self.relation.create_view("source")
        cursor = self.database.execute(query, parameters)
        return chain.from_iterable(iter(lambda: cursor.fetchmany(2048), []))


def read_long(table: Table, columns: Columns, time_format: str | None) -> Iterator[Item]:
    """One sequence for each id, in order of first appearance. Without ids, the table is one recording."""
    parameters = [time_format] if time_format and columns.time is not None else []
    for name, steps in groupby(table.rows(_query(table, columns, bool(parameters)), parameters), itemgetter(0)):
        _, times, rows, labels, faults, bad_times, *channels = zip(*steps, strict=True)
        if columns.id is not None and not name:
            raise UserError(f"data row {rows[0]} has no {table.names[columns.id]!r}")
        _check(rows, faults, bad_times)
        if ((np.diff(times) == 0) & (np.diff(rows) != 1)).any() and (np.diff(rows) < 0).any():
            raise UserError(
                f"rows of {name or table.stem!r} that lie apart have the same time: if they are several "
                "sequences, set --id-column; to keep the rows' order, set --time-column none"
            )
        classes = set(map(as_label, set(labels))) - {None}
        values = trimmed(np.array(channels, np.float64).T)
        yield Item(name or table.stem, values, classes.pop() if len(classes) == 1 else None)


def _query(table: Table, columns: Columns, has_time_format: bool) -> str:
    """Columns go by position and the time format as a parameter, so no text of the user's enters the SQL."""

    def text(at: int | None) -> str:
        return "null::varchar" if at is None else f"trim(#{at + 1}::varchar)"

    def number(at: int) -> str:
        if table.decimal_commas:
            return f"try_cast(translate({text(at)}, '.,', '?.') as double)"
        return f"try_cast({text(at) if table.relation.types[at].id == 'varchar' else f'#{at + 1}'} as double)"

    time, stamp = "0", text(columns.time)
    if has_time_format:
        time = f"epoch(try_strptime({stamp}, $1))"
    elif columns.time is not None:
        iso = rf"case when regexp_matches({stamp}, '^\d{{4}}') then {stamp} end"  # Not 01/02/03.
        forms = [f"{iso} as timestamp", f"{iso} || '-01' as timestamp", f"{stamp} as interval"]
        time = f"coalesce({number(columns.time)}, {', '.join(f'epoch(try_cast({form}))' for form in forms)})"
    faults = ", ".join(
        f"case when {number(at)} is null and lower({text(at)}) not in {MISSING} then {text(at)} end"
        for at in columns.values
    )
    fields = [
        f"{text(columns.id)} as _id",
        f"{time} as _time",
        "row_number() over () as _row",
        text(columns.label),
        f"coalesce({faults})",
        f"case when {time} is null then coalesce({stamp}, '') end",
        *map(number, columns.values),
    ]
    return f"from (select {', '.join(fields)} from source) order by min(_row) over (partition by _id), _time, _row"


def _check(rows: Sequence[int], faults: Sequence[str | None], bad_times: Sequence[str | None]) -> None:
    if faults.count(None) == bad_times.count(None) == len(rows):
        return
    for row, fault, bad_time in zip(rows, faults, bad_times, strict=True):
        if fault is not None:
            raise UserError(f"data row {row}: {not_a_number(fault)}")
        if bad_time is not None:
            raise UserError(
                f"data row {row}: the time {bad_time[:40]!r} is neither a number nor ISO 8601: "
                "give its form with --time-format, or keep the rows' order with --time-column none"
            )
