"""A table's time columns, as instants: nanoseconds since 1970."""

import re
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqflock.errors import UserError, keywords
from seqflock.formats.files import dates
from seqflock.formats.files.cells import CLOCK, NumberStyle, column_kind
from seqflock.formats.files.names import CALENDARS
from seqflock.formats.files.table import BadCell, Chunk, Table, as_text, coded, is_text, numbers_of
from seqflock.settings import ReadOptions
from seqflock.settings.durations import DAY, HOUR, SECOND

_UNIT_LIMITS = np.array([9e9, 9e12, 9e15])  # The largest times since 1970 in seconds, ms and µs.
_UNITS = np.array([SECOND, 10**6, 10**3, 1])
_RECENT = 6e8 * SECOND  # 1989. Smaller numbers are taken to count from a recording's start.
_PACKED_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d(\d{4}|\d{6})?")
_PACKED_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DATE = re.compile(r"[34]\d{4}([.,]\d+)?")  # Days since 1899, as a spreadsheet shows 1982 to 2036.
_SERIAL_OF_1970 = 25569
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_QUARTER_HOUR = HOUR // 4  # Clocks change on these.


class UnitTooLarge(Exception):
    """The times outgrew their unit. The clock now has a smaller one, and the table must be read again."""


class Clock:
    def __init__(self, table: Table, columns: list[int], options: ReadOptions) -> None:
        self._table = table
        self._columns = columns
        self._zone = None if options.timezone == "UTC" else ZoneInfo(options.timezone)
        self._formats = [options.time_format] if options.time_format else None
        self._unit: int | None = None  # For numbers. None takes each one's unit from its size.
        self._latest: dict[Hashable, int] = {}  # Each source's last time in an hour that comes twice.
        self.day_formats: list[str] = []  # The possible readings of dates that are not ISO 8601.
        self.dated = True  # Whether the times are on the calendar, and not counted from a start.

        cells = [cell for cell in table.cells(columns[0]) if cell] or [""]
        keys = tuple(table.keys[at] for at in columns)
        self._style = NumberStyle(any("," in cell for cell in cells))
        numeric = column_kind(cells) == "number" and not self._formats
        is_calendar = any(keys == calendar[: len(keys)] for calendar in CALENDARS)
        self._calendar = numeric and is_calendar and all(map(_is_year, cells))
        if numeric and all(map(_PACKED_DATE.fullmatch, cells)) and len(columns) == 1:
            self._formats = [_PACKED_FORMATS[len(cells[0])]]
        self._numeric = numeric and not self._calendar and not self._formats
        if self._numeric and len(columns) > 1:
            raise UserError(f"several columns of `time_column` are a date and a time, or {', '.join(CALENDARS[0])}")
        self._serial = self._numeric and keys[0].startswith("date") and all(map(_SERIAL_DATE.fullmatch, cells))
        if self._numeric and not self._serial:
            self._choose_unit(cells)
        elif not numeric and not self._formats:
            self.dated = not CLOCK.fullmatch(cells[0])
            self.day_formats = next(filter(None, map(dates.day_formats, cells[:5])), [])
            self._rule_out_day_formats()

    def read(self, chunk: Chunk, source_of: Callable[[int], Hashable]) -> np.ndarray:
        """`source_of` says whose a row is, as only their order tells apart the rows of an hour that comes twice."""
        column = chunk.columns[self._columns[0]]
        local = np.zeros(len(column), bool)
        if self._calendar:
            times, local = self._from_calendar(chunk), ~local
        elif self._serial:
            days = numbers_of(column, self._style) - _SERIAL_OF_1970
            milliseconds = np.round(np.nan_to_num(days) * (DAY // 10**6)).astype(np.int64)
            times, local = np.where(np.abs(days) < 10**5, milliseconds * 10**6, dates.UNREAD), ~local
        elif self._numeric:
            times = self._from_numbers(column)
        elif len(self._columns) == 1 and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            zone = getattr(column.type, "tz", None)
            times = column.cast(pa.timestamp("ns", zone)).view(pa.int64()).fill_null(dates.UNREAD).to_numpy()
            local[:] = zone is None
        else:
            times, local = dates.parse(self._text(chunk), self._text_formats())
        if (unread := times == dates.UNREAD).any():
            row = int(unread.argmax())
            raise BadCell(row, self._complaint(self._text(chunk)[row].as_py().strip()))
        if self._zone and self.dated and local.any():
            return self._from_local(times, np.flatnonzero(local), source_of)
        return times

    def _complaint(self, cell: str) -> str:
        if not cell:
            return "the row has no time: delete it, or keep the rows' order by setting `time_column` to none"
        return (
            f"the time {cell[:40]!r} is not like the others, or not a number or a date from {dates.FIRST_YEAR} to "
            f"{dates.LAST_YEAR}: give its form with `time_format`, or keep the rows' order with "
            f"{keywords(time_column='none')}"
        )

    def _text(self, chunk: Chunk) -> pa.Array:
        parts = [as_text(chunk.columns[at]).cast(pa.string()) for at in self._columns]
        if len(parts) == 1:
            return parts[0]
        day = pc.replace_substring_regex(parts[0], r" 00:00:00(\.0+)?$", "")
        return pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, [day, *parts[1:]]), " ")

    def _text_formats(self) -> list[str] | None:
        if len(self.day_formats) > 1:
            example = self._table.joined(self._columns)
            first, second = self.day_formats[:2]
            raise UserError(
                f"the dates in {example!r} could be {first} or {second}: say which, as in {keywords(time_format=first)}"
            )
        if self._formats and ":" not in self._formats[0]:  # A date's format serves with a time of day too.
            return self._formats + dates.with_clocks(self._formats) if "%H" not in self._formats[0] else self._formats
        return self._formats or dates.with_clocks(self.day_formats) or None

    def _rule_out_day_formats(self) -> None:
        """Reads on until a date such as 15/09 decides. A broken cell, which fits none, is reported later."""
        chunks = self._table.chunks()
        while len(self.day_formats) > 1 and (chunk := next(chunks, None)):
            days = pc.replace_substring_regex(as_text(chunk.columns[self._columns[0]]), r",?[ T]\s*\d+:.*", "").unique()
            unread = {form: (dates.parse(days, [form])[0] == dates.UNREAD).sum() for form in self.day_formats}
            self.day_formats = [form for form in unread if unread[form] == min(unread.values())]

    def _choose_unit(self, cells: list[str]) -> None:
        """A count from a start keeps one unit throughout, although it passes through several sizes."""
        sizes = np.abs(self._style.numbers([cell for cell in cells if column_kind([cell]) == "number"]))
        self.dated = bool(np.mean(sizes * _units_of(sizes) > _RECENT) >= 0.9)
        self._unit = None if self.dated else int(_units_of(sizes).min())

    def _from_numbers(self, column: pa.Array) -> np.ndarray:
        try:
            whole = column.cast(pa.int64()).fill_null(dates.UNREAD).to_numpy()  # A float would lose nanoseconds.
            sizes = np.where(whole == dates.UNREAD, np.nan, np.abs(whole))
            fractions = None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            numbers = numbers_of(column, self._style if is_text(column) else NumberStyle())
            sizes = np.where(np.abs(numbers) < 2.0**63, np.abs(numbers), np.nan)
            fractions, floats = np.modf(np.where(np.isnan(sizes), 0, numbers))
            whole = floats.astype(np.int64)
        unread = np.isnan(sizes)
        units = _units_of(np.where(unread, 0, sizes))
        if self._unit and units.min() < self._unit:
            self._unit = int(units.min())
            self.dated = bool(np.nanmedian(sizes) * self._unit > _RECENT)
            raise UnitTooLarge
        unit = self._unit or units
        times = whole * unit
        if fractions is not None:  # A float of today's date is only good to a microsecond.
            times += np.round(fractions * unit, -3 if self.dated else 0).astype(np.int64)
        return np.where(unread, dates.UNREAD, times)

    def _from_calendar(self, chunk: Chunk) -> np.ndarray:
        parts = {self._table.keys[at]: _calendar_numbers(chunk.columns[at]) for at in self._columns}
        year = parts["year"]
        zero = np.zeros(len(year))
        month = parts.get("month", 3 * parts.get("quarter", zero + 1) - 2)
        day = parts.get("day", zero + 1)
        hour, minute, second = (parts.get(key, zero) for key in ("hour", "minute", "second"))
        hour = hour + 7 * 24 * np.maximum(parts.get("week", zero + 1) - 1, 0)
        seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
        read = (
            (year >= dates.FIRST_YEAR)
            & (year <= dates.LAST_YEAR)
            & (month >= 1)
            & (month <= 12)
            & (seconds >= 0)
            & (day <= 31)
        )
        months = np.where(read, (year - 1970) * 12 + month - 1, 0).astype("datetime64[M]")
        within = np.round(np.where(read, seconds, 0) * SECOND).astype(np.int64)
        return np.where(read, months.astype("datetime64[ns]").view(np.int64) + within, dates.UNREAD)

    def _from_local(self, times: np.ndarray, rows: np.ndarray, source_of: Callable[[int], Hashable]) -> np.ndarray:
        quarters, quarter_of = np.unique(times[rows] // _QUARTER_HOUR, return_inverse=True)
        starts = [datetime(1970, 1, 1, tzinfo=self._zone) + timedelta(minutes=15 * at) for at in quarters.tolist()]
        before, after = (np.array([_offset(start, fold) for start in starts])[quarter_of] for fold in (0, 1))
        instants = times.copy()
        instants[rows] -= before
        # When clocks go back, a row takes the reading that is nearer to its source's last one.
        for row, shift in zip(rows[before > after].tolist(), (before - after)[before > after].tolist(), strict=True):
            source = source_of(row)
            early = int(instants[row])
            behind = self._latest.get(source, early - 1) - early
            if shift <= 2 * behind <= 4 * shift or (behind == 0 and early % HOUR == 0):
                instants[row] += shift
            self._latest[source] = int(instants[row])
        return instants

    def rewind(self) -> None:
        self._latest.clear()


def _calendar_numbers(column: pa.Array) -> np.ndarray:
    def number(cell: str) -> float:
        text = cell.strip().lower()
        return _MONTHS.index(text[:3]) + 1 if text[:3] in _MONTHS else NumberStyle().number(text)

    cells = coded(column, number)
    return np.array(cells.values, np.float64)[cells.codes]


def _is_year(cell: str) -> bool:
    digits = cell.removesuffix(".0")
    return digits.isdecimal() and dates.FIRST_YEAR <= int(digits) <= dates.LAST_YEAR


def _units_of(sizes: np.ndarray) -> np.ndarray:
    return _UNITS[np.searchsorted(_UNIT_LIMITS, sizes, side="right")]


def _offset(time: datetime, fold: int) -> int:
    return (time.replace(fold=fold).utcoffset() or timedelta()) // timedelta(seconds=1) * SECOND
