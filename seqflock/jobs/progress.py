"""How a running job is doing, from its metrics: for the log, and for `seqflock status`."""

import logging
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from seqflock.jobs.flink_api import FlinkJob

_METRIC = re.compile(
    r"\.seqflock\.(?:cause\.(?P<cause>[\w-]+)\.)?(?P<ours>used|repeats|rejected|waiting|event_time_lag_ms)$"
    r"|^Source_[^.]*\.(?P<source>pendingRecords|numRecordsOutPerSecond)$"
)
LOOK_SECONDS, LATER_LOOK_SECONDS = 2, 5  # In a job's first minute, and after it.

logger = logging.getLogger("seqflock")


@dataclass
class Progress:
    """Records are counted since the workers last started."""

    at: float = field(default_factory=time.time)
    rate: float = 0.0  # Records a second.
    lag: int | None = None  # Records in the input topics that have not been read.
    event_time: float | None = None  # In seconds since 1970, on the worker that is furthest behind.
    used: int = 0
    repeats: int = 0
    waiting: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.used + self.repeats + self.rejected.total()

    @property
    def mostly_rejected(self) -> bool:
        return 2 * self.rejected.total() > self.total + self.waiting

    def since(self, earlier: "Progress") -> "Progress":
        """What was counted in between. Counts that have fallen belong to workers that started again."""
        if self.total < earlier.total:
            earlier = Progress(at=earlier.at)
        return Progress(
            rate=(self.total - earlier.total) / max(self.at - earlier.at, 1e-3),
            used=self.used - earlier.used,
            repeats=self.repeats - earlier.repeats,
            waiting=max(self.waiting - earlier.waiting, 0),
            rejected=self.rejected - earlier.rejected,
        )

    def __str__(self) -> str:
        """
        >>> print(Progress(at=70, rate=15, lag=12, event_time=60, used=9000, rejected=Counter(late=2)))
        15 records/s; lag 12; event time 1970-01-01T00:01:00Z, 10 s behind; 9,000 used, 0 waiting, 2 rejected (late 2)
        """
        parts = [f"{self.rate:,.0f} records/s"]
        if self.lag is not None:
            parts.append(f"lag {self.lag:,}")
        if self.event_time is not None:
            moment = datetime.fromtimestamp(self.event_time, UTC)
            parts.append(f"event time {moment:%Y-%m-%dT%H:%M:%SZ}, {max(self.at - self.event_time, 0):,.0f} s behind")
        counts = f"{self.used:,} used, {self.waiting:,} waiting, {self.rejected.total():,} rejected"
        return "; ".join([*parts, f"{counts} ({by_cause(self.rejected)})" if self.rejected else counts])


def by_cause(rejected: Counter[str]) -> str:
    return ", ".join(f"{cause} {count:,}" for cause, count in rejected.most_common())


def measure(job: FlinkJob) -> Progress:
    progress = Progress()
    for vertex in job.details().get("vertices", []):
        for metric in job.metrics(vertex["id"], _METRIC):
            found = _METRIC.search(metric["id"])
            assert found
            name = found["ours"] or found["source"]
            if name == "rejected":
                progress.rejected += Counter({found["cause"]: round(metric["sum"])})
            elif name == "event_time_lag_ms":
                if metric["max"]:  # It is 0 in an operator that has seen no event.
                    progress.event_time = progress.at - metric["max"] / 1000
            elif name == "pendingRecords":
                progress.lag = round(metric["sum"])
            elif name == "numRecordsOutPerSecond":
                progress.rate = metric["sum"]
            else:
                setattr(progress, name, getattr(progress, name) + round(metric["sum"]))
    return progress


class ProgressLog:
    """Logs a line every so often, and a warning as soon as most of the records since the last line are rejected."""

    def __init__(self, job: FlinkJob, every: float) -> None:
        self._job = job
        self._every = every
        self._logged = self.latest = Progress()
        self._began_at = time.time()
        self._warned = False

    def look(self) -> None:
        wait = LOOK_SECONDS if time.time() < self._began_at + 60 else LATER_LOOK_SECONDS
        if time.time() - self.latest.at >= min(wait, self._every):
            self.note(measure(self._job))

    def note(self, progress: Progress) -> None:
        self.latest = progress
        recent = progress.since(self._logged)
        if recent.mostly_rejected and not self._warned:
            self._warned = True
            logger.warning(
                "Most records are rejected: %s of the last %s (%s).",
                f"{recent.rejected.total():,}",
                f"{recent.total + recent.waiting:,}",
                by_cause(recent.rejected),
            )
        if progress.at - self._logged.at >= self._every:
            progress.rate = recent.rate  # Flink's own is a mean over a minute.
            logger.info("%s", progress)
            self._logged = progress
            self._warned = False
