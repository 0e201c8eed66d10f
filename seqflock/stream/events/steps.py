"""From released events to time steps: in order, without repeats, and resampled if that is asked for."""

from typing import NamedTuple

import numpy as np

from seqflock.stream.calendar import Calendar
from seqflock.stream.columns import Coded, Events


class Steps(NamedTuple):
    """Sorted by source, and then by time."""

    sources: np.ndarray  # Indices into the sorted names.
    times: np.ndarray
    values: np.ndarray
    rows: np.ndarray  # The event that each came from, or the first of those.

    def take(self, which: np.ndarray) -> "Steps":
        return Steps(*(column[which] for column in self))

    def is_first_of_its_time(self) -> np.ndarray:
        return np.append(True, (self.sources[1:] != self.sources[:-1]) | (self.times[1:] != self.times[:-1]))


def sorted_steps(events: Events, values: np.ndarray) -> tuple[list[str], Steps]:
    """The sources' names, and a step for each event. Events of one source and time keep their order."""
    names = sorted(events.names.values)
    rank = {name: number for number, name in enumerate(names)}
    sources = np.array([rank[name] for name in events.names.values], np.int32)[events.names.codes]
    by_time = events.times.argsort(kind="stable")
    order = by_time[Coded(names, sources[by_time]).order()]
    return names, Steps(sources[order], events.times[order], values[order], order)


def without_repeats(steps: Steps, order_by_value: bool) -> Steps:
    """Of equal events only the first stays. Ordering the rest by value makes their arrival order irrelevant."""
    is_first = steps.is_first_of_its_time()
    if is_first.all():
        return steps
    tied = np.flatnonzero(~is_first | np.append(~is_first[1:], False))
    moments = is_first.cumsum()[tied]
    values = np.nan_to_num(steps.values[tied], nan=np.inf)
    by_value = np.lexsort([*values.T[::-1], moments])
    is_repeat = np.append(False, (np.diff(moments) == 0) & (values[by_value][1:] == values[by_value][:-1]).all(axis=1))
    order = np.arange(len(is_first))
    if order_by_value:
        order[tied] = tied[by_value]
    return steps.take(np.delete(order, tied[is_repeat] if order_by_value else tied[by_value][is_repeat]))


def merged(steps: Steps) -> Steps:
    """Events of one source and time that hold different channels become one step."""
    is_first = steps.is_first_of_its_time()
    if is_first.all():
        return steps
    starts = is_first.nonzero()[0]
    can_merge = (np.add.reduceat(~np.isnan(steps.values), starts, dtype=np.int32) <= 1).all(axis=1)
    starts = (is_first | ~can_merge[is_first.cumsum() - 1]).nonzero()[0]
    return steps.take(starts)._replace(values=np.fmax.reduceat(steps.values, starts))


def resampled(steps: Steps, calendar: Calendar) -> Steps:
    """Each channel's mean in each of the calendar's steps."""
    distinct, where = np.unique(steps.times, return_inverse=True)
    steps = steps._replace(times=calendar.floors(distinct)[where])
    starts = steps.is_first_of_its_time().nonzero()[0]
    counts = np.add.reduceat(~np.isnan(steps.values), starts, dtype=np.float64)
    sums = np.add.reduceat(np.nan_to_num(steps.values), starts)
    return steps.take(starts)._replace(values=sums / np.where(counts, counts, np.nan))


def carried_forward(values: np.ndarray, starts: np.ndarray, carries: np.ndarray) -> np.ndarray:
    """Each missing reading as its channel's previous one. Each run of rows goes on from its row of `carries`."""
    values = values.copy()
    values[starts] = np.where(np.isnan(values[starts]), carries, values[starts])
    is_source = ~np.isnan(values)
    is_source[starts] = True
    previous = np.maximum.accumulate(np.where(is_source, np.arange(len(values))[:, None], 0))
    return np.take_along_axis(values, previous, axis=0)
