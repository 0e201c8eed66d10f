"""Windows and steps of a duration, aligned to the clock of a time zone."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from seqflock.settings.durations import DAY, HOUR, SECOND, WEEK

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_MONDAY = 4 * DAY


@lru_cache(maxsize=4096)
def iso_time(time: int, zone: str) -> str:
    """
    >>> iso_time(1_799_056_800 * SECOND, "Europe/Oslo")
    '2027-01-04T11:00:00+01:00'
    """
    return _moment(time).astimezone(ZoneInfo(zone)).isoformat()


def _moment(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time // 1000)


class Calendar:
    """Boundaries a step apart. A day runs from midnight to midnight, so it may have 23 or 25 hours.

    Steps of up to an hour are all equally long, and weeks start on Monday.
    """

    def __init__(self, step: int, zone: str) -> None:
        self.step, self._zone = step, ZoneInfo(zone)
        self._origin = FIRST_MONDAY if step % WEEK == 0 else 0
        self._is_even = step <= HOUR or zone == "UTC"
        if self._is_even:
            self._origin -= self._offset(50 * 365 * DAY)

    def floor(self, time: int) -> int:
        """The latest boundary that is not after this time."""
        if self._is_even:
            return time - (time - self._origin) % self.step
        local = self._local_floor(time)
        while (boundary := self._instant(local)) > time:  # The clocks skipped that local time.
            local -= self.step
        return boundary

    def after(self, boundary: int, duration: int) -> int:
        """When the clock shows this much more than at the boundary."""
        if self._is_even:
            return boundary + duration
        return max(self._instant(self._local_floor(boundary) + duration), boundary + 1)

    def floors(self, times: np.ndarray) -> np.ndarray:
        """`floor` of each of these sorted times."""
        if self._is_even:
            return times - (times - self._origin) % self.step
        floors, start = np.empty_like(times), 0
        while start < len(times):
            boundary = self.floor(int(times[start]))
            stop = max(int(times.searchsorted(self.after(boundary, self.step))), start + 1)
            floors[start:stop], start = boundary, stop
        return floors

    def _offset(self, time: int) -> int:
        return round((_moment(time).astimezone(self._zone).utcoffset() or timedelta()).total_seconds()) * SECOND

    def _local_floor(self, time: int) -> int:
        local = time + self._offset(time)
        return local - (local - self._origin) % self.step

    def _instant(self, local: int) -> int:
        return (_moment(local).replace(tzinfo=self._zone) - EPOCH) // timedelta(microseconds=1) * 1000
