"""Sequences from a table with one time step a row, in any order and of any size."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter

import duckdb
import numpy as np

from seqflock.errors import UserError
from seqflock.producers.cells import MISSING, as_label, not_a_number
from seqflock.producers.columns import Columns
from seqflock.producers.items import Item, trimmed


def read_long(
    relation: duckdb.DuckDBPyRelation,
    columns: Columns,
    names: Sequence[str],
    stem: str,
    decimal_commas: bool,
    time_format: str | None,
) -> Iterator[Item]:
    """One sequence for each id, in order of first appearance. Without ids, the table is one recording."""

    # Columns go by position, and the time format as a value, so no text of the user's enters the SQL.
    def text(at: int | None) -> str:
        return "null::varchar" if at is None else f"trim(#{at + 1}::varchar)"

    def number(at: int) -> str:
        if relation.types[at].id not in ("varchar", "enum"):
            return f"try_cast(#{at + 1} as double)"
        return f"try_cast({f'translate({text(at)}, {_SWAP})' if decimal_commas else text(at)} as double)"

    time = "0"
    if columns.time is not None:
        stamp = text(columns.time)
        if time_format:
            time = f"epoch({duckdb.FunctionExpression('try_strptime', duckdb.SQLExpression(stamp), duckdb.ConstantExpression(time_format))})"
        else:  # DuckDB would read 01/02/03 as a year first.
            iso = f"case when regexp_matches({stamp}, '^\\d{{4}}') then {stamp} end"
            forms = [f"{iso} as timestamptz", f"{iso} || '-01' as timestamptz", f"{stamp} as interval"]
            time = (
                f"coalesce({number(columns.time)}, {', '.join(f'epoch(try_cast({form}))' for form in forms)})"
            )
    unreadable = ", ".join(
        f"case when {number(at)} is null and lower({text(at)}) not in {MISSING} then {text(at)} end"
        for at in columns.values
    )
    readings = ", ".join(f"{number(at)} as v{at}" for at in columns.values)
    rows = relation.project(
        f"{text(columns.id)} as id, {time} as time, row_number() over () as row, {text(columns.label)} as label, "
        f"coalesce({unreadable}) as fault, case when {time} is null then coalesce({text(columns.time)}, '') end as bad_time, {readings}"
    )
    ordered = rows.query("steps", "from steps order by min(row) over (partition by id), time, row")
    for name, steps in groupby(
        chain.from_iterable(iter(lambda: ordered.fetchmany(10_000), [])), itemgetter(0)
    ):
        _, times, numbers, labels, faults, bad_times, *channels = zip(*steps, strict=True)
        if columns.id is not None and not name:
            raise UserError(f"data row {numbers[0]} has no {names[columns.id]!r}")
        _check(numbers, faults, bad_times)
        if ((np.diff(times) == 0) & (np.diff(numbers) != 1)).any() and (np.diff(numbers) < 0).any():
            raise UserError(
                f"rows of {name or stem!r} that lie apart have the same time: if they are several sequences, "
                "set --id-column; to keep the rows' order, set --time-column none"
            )
        classes = set(map(as_label, set(labels))) - {None}
        yield Item(
            name or stem,
            trimmed(np.array(channels, np.float64).T),
            classes.pop() if len(classes) == 1 else None,
        )


_SWAP = "'.,', '?.'"


def _check(numbers: Sequence[int], faults: Sequence[str | None], bad_times: Sequence[str | None]) -> None:
    if faults.count(None) == bad_times.count(None) == len(numbers):
        return
    for row, fault, bad_time in zip(numbers, faults, bad_times, strict=True):
        if fault is not None:
            raise UserError(f"data row {row}: {not_a_number(fault)}")
        if bad_time is not None:
            raise UserError(
                f"data row {row}: the time {bad_time[:40]!r} is neither a number nor ISO 8601: "
                "give its form with --time-format, or keep the rows' order with --time-column none"
            )
