"""Round ticks for numbers, durations and dates."""

import math
from datetime import datetime, timedelta
from itertools import count, takewhile
from typing import NamedTuple

MINUTE, HOUR, DAY, YEAR = 60, 3600, 86_400, 31_557_600
_UNITS = {"years": YEAR, "days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1, "ms": 0.001}
_CLOCK_STEPS = [1, 2, 5, 10, 15, 30]
_DATE_STEPS = [
    *_CLOCK_STEPS,
    *(step * MINUTE for step in _CLOCK_STEPS),
    *(step * HOUR for step in (1, 2, 3, 6, 12)),
    *(step * DAY for step in (1, 2, 7, 14)),
]


class Tick(NamedTuple):
    at: float  # From 0 to 1 along the axis.
    text: str


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[Tick]
    title: str = ""


def number(value: float) -> str:
    """
    >>> [number(value) for value in (0.25, 1500, 30_000, 2e9)]
    ['0.25', '1.5k', '30k', '2G']
    """
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.6g}{suffix}"
    return f"{value + 0.0:.6g}"


def linear(low: float, high: float, title: str = "", step: float = 0) -> Axis:
    """
    >>> [tick.text for tick in linear(-0.3, 10.2).ticks]
    ['0', '5', '10']
    """
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        room = abs(low) / 10 or 1
        return Axis(low - room, low + room, [Tick(0.5, number(low))], title)
    step = step or _round_step((high - low) / 5)
    values = [step * at for at in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
    return Axis(low, high, [Tick((value - low) / (high - low), number(value)) for value in values], title)


def logarithmic(low: float, high: float) -> Axis:
    """For the values' logarithms to base 10, which `low` and `high` are too."""
    powers = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / 4))
    return Axis(low, high, [Tick((power - low) / (high - low), number(10.0**power)) for power in powers])


def elapsed(samples: float, seconds: float | None) -> Axis:
    """From 0, in a unit of time if the duration is known, and otherwise in samples.

    >>> axis = elapsed(48, 86_400)
    >>> axis.title, [tick.text for tick in axis.ticks]
    ('hours', ['0', '6', '12', '18', '24'])
    """
    if not seconds:
        return linear(0, max(samples, 1), "samples", max(_round_step(max(samples, 1) / 6), 1))
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 3 * size), "ms")
    length = seconds / _UNITS[unit]
    step = 6 * math.ceil(length / 36) if unit == "hours" and length > 12 else _round_step(length / 7)
    return linear(0, length, unit, step)


def dates(first: datetime, last: datetime, most_ticks: int = 8) -> Axis:
    """In seconds since 1970, with ticks on the clock of `first`'s zone."""
    low, high = first.timestamp(), last.timestamp()
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    step = next((step for step in _DATE_STEPS if high - low <= most_ticks * step), None)
    if step:
        skipped = int((first - midnight).total_seconds() // step)
        moments = (midnight + timedelta(seconds=step * at) for at in count(skipped))
        layout = "%Y-%m-%d" if step >= DAY else "%H:%M:%S" if step < MINUTE else "%H:%M"
        layout = "%m-%d %H:%M" if step < DAY < high - low else layout
    else:
        months = next(n for n in (1, 2, 3, 6, 12, 24, 60, 120, 240, 1200) if high - low <= most_ticks * n * YEAR / 12)
        start = (12 * first.year + first.month - 1) // months * months
        moments = (midnight.replace(at // 12, at % 12 + 1, 1) for at in count(start, months))
        layout = "%Y" if months >= 12 else "%Y-%m"
    inside = [moment for moment in takewhile(lambda moment: moment <= last, moments) if moment >= first]
    return Axis(low, high, [Tick((one.timestamp() - low) / (high - low), one.strftime(layout)) for one in inside])


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.999)
