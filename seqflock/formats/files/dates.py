"""Dates and clock times in text, as nanoseconds."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqflock.errors import UserError

UNREAD = np.iinfo(np.int64).min
FIRST_YEAR = 1690  # Nanoseconds reach a little further, which leaves room for windows.
LAST_YEAR = 2250

_DAYS = [
    *(mark.join(order) for mark in "/.-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *(mark.join(order) for mark in "/-" for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%y", "%m", "%d"))),
    "%d.%m.%y",
    *(mark.join(("%d", "%b", year)) for mark in (" ", "-", "") for year in ("%Y", "%y")),
    *("%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y", "%b-%Y"),
]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%I:%M:%S.%f %p"]
_CLOCKS += [f"{clock}{mark}%z" for clock in _CLOCKS[:3] for mark in ("", " ")]
_CLOCK_PART = re.compile(r",?[ T]\s*\d+:\d\d.*")
_HAS_OFFSET = r":\d\d([.,]\d+)? ?([-+]\d\d(:?\d\d)?|[A-Z][A-Z]{2,3}|Z|\w+/[\w/]+)$"
_MICROSECONDS = [np.datetime64(str(year), "us").astype(np.int64) for year in (FIRST_YEAR, LAST_YEAR + 1)]

_ISO = r"""coalesce(
    case when regexp_matches(cell, '^\d{4}') then
        epoch_us(coalesce(try_cast(cell as timestamptz), try_cast(cell || '-01' as timestamptz))) end,
    epoch_us(try_cast(cell as interval)),
    epoch_us(try_strptime(cell, $1)::timestamptz))"""


def day_formats(cell: str) -> list[str]:
    """The ways to read the date that a cell starts with, if it does not start with its year.

    >>> day_formats("15 May 2005 10:00"), day_formats("01/02/2005")
    (['%d %b %Y'], ['%d/%m/%Y', '%m/%d/%Y'])
    """
    fitting = []
    for form in _DAYS:
        try:
            datetime.strptime(_CLOCK_PART.sub("", cell), form)
        except ValueError:
            continue
        if not form.startswith("%Y") and form.replace("%B", "%b") not in fitting:
            fitting.append(form)
    return fitting


def with_clocks(days: Iterable[str]) -> list[str]:
    """Spreadsheets leave out midnight and whole minutes, so one column may need several formats."""
    spellings = dict.fromkeys(form for day in days for form in (day, day.replace("%b", "%B"), day.replace("%B", "%b")))
    return [day + clock for day in spellings for clock in [*(" " + clock for clock in _CLOCKS), "", ", %H:%M:%S"]]


def parse(cells: pa.Array, formats: list[str] | None) -> tuple[np.ndarray, np.ndarray]:
    """Nanoseconds, or UNREAD; and which cells have no offset, and were read as UTC. Without formats, as ISO 8601."""
    if formats is None and _within_range(cells):
        with_offset = bool(re.search(_HAS_OFFSET, cells[0].as_py()))
        try:
            stamps = cells.cast(pa.timestamp("ns", "UTC" if with_offset else None))
            return stamps.view(pa.int64()).to_numpy(), np.full(len(cells), not with_offset)
        except pa.ArrowInvalid:
            pass
    distinct = cells.dictionary_encode()
    texts = pc.utf8_trim_whitespace(distinct.dictionary)
    if formats is None:
        micros = _query(_ISO, texts, [*with_clocks(day for day in _DAYS if day.startswith("%Y")), "%Y%m%dT%H%M%S"])
    else:
        micros = _query("epoch_us(try_strptime(cell, $1)::timestamptz)", texts, formats)
    read = (micros >= _MICROSECONDS[0]) & (micros < _MICROSECONDS[1])
    local = ~pc.match_substring_regex(texts, _HAS_OFFSET).to_numpy(zero_copy_only=False)
    codes = distinct.indices.to_numpy()
    return np.where(read, micros * 1000, UNREAD)[codes], local[codes]


def _within_range(cells: pa.Array) -> bool:
    """Arrow wraps a year that nanoseconds cannot hold, without a word."""
    ends = pc.min_max(cells).as_py()
    return ends["min"] >= str(FIRST_YEAR) and ends["max"] < str(LAST_YEAR + 1)


def _query(expression: str, cells: pa.Array, formats: list[str]) -> np.ndarray:
    """The cells and formats go in as data, so no text of the user's enters the SQL."""
    import duckdb

    with _database().cursor() as cursor:
        cursor.execute("set TimeZone = 'UTC'")
        cursor.register("cells", pa.table({"cell": cells}))
        try:
            result = cursor.execute(f"select {expression} as micros from cells", [formats]).fetchnumpy()
        except duckdb.Error as error:
            raise UserError(f"`time_format` cannot be used: {str(error).splitlines()[0]}") from None
    return np.ma.filled(result["micros"], UNREAD)


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"autoinstall_known_extensions": False})
