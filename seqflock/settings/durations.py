"""Durations, such as "15m"."""

import re
from fractions import Fraction

SECOND = 10**9  # Event times are whole nanoseconds.
HOUR, DAY, WEEK = 3600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
LONGEST = 3660 * DAY

Duration = float | str  # Seconds, or a number with a unit.

_UNITS = {"ms": SECOND // 1000, "s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY, "w": WEEK}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)")


def nanoseconds(duration: Duration) -> int:
    """
    >>> nanoseconds("1.5s"), nanoseconds(2)
    (1500000000, 2000000000)
    """
    if not isinstance(duration, str):
        length = duration * SECOND
    elif match := _DURATION.fullmatch(duration):
        length = Fraction(match[1]) * _UNITS[match[2]]  # type: ignore[assignment]
    else:
        raise ValueError(f"{duration!r} is not a duration: give a number with ms, s, m, h, d or w, as in 15m")
    if not 0 <= length <= LONGEST:
        raise ValueError(f"{duration!r} is not a duration from 0 to ten years")
    return round(length)


def seconds(duration: Duration) -> float:
    return nanoseconds(duration) / SECOND
