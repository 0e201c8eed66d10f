"""Timing a warm job on a backlog that appears at once, until the results of all of it are committed."""

import time
from collections import defaultdict
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from benchmarks.jobs.running import running, seqflock_job

MARKER = "marker", b'{"group":"marker"}'  # seqflock rejects it, and quotes it.
# Longer than the time from a change to its periodic results, and than the 5 s for which seqflock holds new events.
QUIET_SECONDS = 7


class Result(msgspec.Struct, gc=False):
    """The fields of seqflock's results that the checks use."""

    type: str
    group: str = ""
    sequence: str | None = None
    provisional: bool = False
    offset: int = 0
    cluster: int | None = None
    step: int = 0
    clusters: Any = None
    excerpt: str = ""
    reason: str = ""


class Measured(NamedTuple):
    rate: float  # Records a second.
    ari: float
    stale_seconds: float  # The longest that any group went without a clustering.
    peak_bytes: int


def results(run):
    """Those that have come since the last call. Only the marker may be rejected."""
    decoded = [msgspec.json.decode(value, type=Result) for value in run.poll()]
    for result in decoded:
        assert result.type != "rejected" or "marker" in result.excerpt, result
    return decoded


def warm_up(run, records, marker=MARKER):
    """Send records, and wait until the job has answered the marker after them. Returns how many."""
    with run.transaction() as producer:
        count = run.send(producer, chain(records, [marker])) - 1
    while not any(b"marker" in value for value in run.poll()):
        pass
    return count


def await_silence(run):
    """The work that a warm-up leaves behind should not count against what follows."""
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < QUIET_SECONDS:
        if results(run):
            heard_at = time.monotonic()


def measure_seqflock(servers, load, *more_options):
    load.reset()
    with running(servers, seqflock_job([*load.options, *more_options])) as run:
        warm_up(run, load.warm_up())
        with run.transaction() as producer:
            count = run.send(producer, chain(load.backlog(), [MARKER])) - 1
            producer.flush()
            await_silence(run)
        began, answered = time.perf_counter(), False
        clustered_at = defaultdict(lambda: [began])
        while not (answered and load.is_done()):
            for result in results(run):
                load.take(result)
                answered |= result.type == "rejected"
                if result.type == "clustering":
                    clustered_at[result.group].append(time.perf_counter())
        ended = time.perf_counter()
    # A group that had no clustering at all was stale throughout.
    gaps = [np.diff([*times, ended]).max() for times in clustered_at.values()]
    return Measured(count / (ended - began), load.checked_ari(), max(gaps, default=ended - began), run.peak_bytes)


def measure_peer(servers, load, job, check):
    """Records a second. `check` gets the peer's output for the backlog, and the number of all records."""
    marker = "marker", load.marker
    with running(servers, job) as run:
        warm_up_count = warm_up(run, load.warm_up(), marker)
        with run.transaction() as producer:
            count = run.send(producer, chain(load.backlog(), [marker])) - 1
        began, output = time.perf_counter(), []
        while not (output and b"marker" in output[-1]):
            output += run.poll()
        seconds = time.perf_counter() - began
    check([msgspec.json.decode(value) for value in output], warm_up_count + count)
    return count / seconds
