"""Sharing a worker's time between records, which come first, and periodic results."""

import math
from collections.abc import Callable

BUSY_SHARE, QUIET_SHARE = 0.1, 0.9  # The most of a worker's time that goes to periodic results.
RECENT_SECONDS = 3.0


class Pacer:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self.free_at = 0.0  # No report starts before this.
        self._recent_work, self._worked_at = 0.0, 0.0  # Seconds on records, which fade from that time.

    @property
    def share(self) -> float:
        """Decoding and the JVM need about twice what the records take here. Reports get what is left."""
        return max(QUIET_SHARE - 3 * self._faded_work() / RECENT_SECONDS, BUSY_SHARE)

    def note_work(self, seconds: float) -> None:
        self._recent_work, self._worked_at = self._faded_work() + seconds, self._now()

    def note_report(self, seconds: float) -> None:
        """Up to a second's worth goes out at once. A first report, which compiles kernels, must not delay the next."""
        self._worked_at = min(self._worked_at + seconds, self._now())  # Records had to wait, so that was no quiet time.
        share = self.share
        self.free_at = max(self.free_at, self._now() - 1 / share) + min(seconds, 1.0) / share

    def _faded_work(self) -> float:
        return self._recent_work * math.exp(min(self._worked_at - self._now(), 0) / RECENT_SECONDS)
