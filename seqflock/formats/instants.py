"""The times of events, as nanoseconds since 1970."""

from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from seqflock.stream.columns import Coded

NO_TIME = np.iinfo(np.int64).min
_UNIT_LIMITS = np.array([9e9, 9e12, 9e15])  # The largest times since 1970 in seconds, ms and µs.
_UNITS = np.array([10**9, 10**6, 10**3, 1])
_LATEST = 8.9e18  # In the year 2252, which leaves room for the longest window.
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def instants(cells: list[Any], zone: ZoneInfo) -> np.ndarray:
    """From ISO 8601, datetimes, or numbers whose size tells their unit. NO_TIME for anything else.

    >>> instants(["1970-01-01T01:00:01+01:00", 1.5, 1_799_056_800_000], ZoneInfo("UTC"))
    array([         1000000000,          1500000000, 1799056800000000000])
    """
    kinds = set(map(type, cells))
    if kinds == {int} and min(cells) > -_LATEST and max(cells) < _LATEST:
        numbers = np.array(cells, np.int64)
        units = _UNITS[_UNIT_LIMITS.searchsorted(np.abs(numbers), "right")]
        return np.where(np.abs(numbers) < _LATEST / units, numbers * units, NO_TIME)
    distinct = Coded.of(
        [None if type(cell) in (list, dict) else cell for cell in cells] if kinds & {list, dict} else cells
    )
    return np.array([_instant(cell, zone) for cell in distinct.values], np.int64)[distinct.codes]


def _instant(cell: Any, zone: ZoneInfo) -> int:
    try:
        if type(cell) is str:
            cell = _parsed(cell)
        if type(cell) is date:
            cell = datetime(cell.year, cell.month, cell.day)
        if isinstance(cell, datetime):
            time = ((cell if cell.tzinfo else cell.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND * 1000
        elif type(cell) in (int, float):
            size = abs(cell)
            unit = 10**9 if size < 9e9 else 10**6 if size < 9e12 else 1000 if size < 9e15 else 1
            # A float of today's seconds holds microseconds and no more.
            time = cell * unit if type(cell) is int or size < 1e6 else round(cell * unit / 1000) * 1000
        else:
            return NO_TIME
        return round(time) if abs(time) < _LATEST else NO_TIME
    except (ValueError, OverflowError):
        return NO_TIME


def _parsed(text: str) -> datetime | int | float:
    if text.isdecimal():
        return int(text)
    try:
        return datetime.fromisoformat(text.strip().removesuffix(" UTC") + "Z" * text.endswith(" UTC"))
    except ValueError:
        return float(text)
