"""Sharing a worker's time between records, which come first, and periodic results."""

import math
from collections.abc import Callable

BUSY_SHARE, QUIET_SHARE = 0.1, 1.0  # The most of a worker's time that goes to periodic results.
RECENT_SECONDS = 3.0
STINT_SECONDS, PAUSE_SECONDS = 3.0, 0.2


class Pacer:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self.paused_until = 0.0  # Nothing that can wait starts before this.
        self._stint = 0.0  # Seconds on such things since the last pause.
        self._since_input = 0.0  # The same, since the last block came.
        self._repaid_at = 0.0  # When reports are within their share again.
        self._recent_work, self._worked_at = 0.0, 0.0  # Seconds on records, which fade from that time.

    @property
    def share(self) -> float:
        """Decoding and the JVM need about twice what the records take here. Reports get what is left."""
        return max(QUIET_SHARE - 3 * self._faded_work() / RECENT_SECONDS, BUSY_SHARE)

    @property
    def is_busy(self) -> bool:
        return self.share == BUSY_SHARE

    @property
    def free_at(self) -> float:
        """No report starts before this."""
        return max(self._repaid_at, self.paused_until)

    def note_input(self) -> None:
        """It may have waited for the chores before it, so their time does not count as quiet."""
        self._worked_at, self._since_input = min(self._worked_at + self._since_input, self._now()), 0.0

    def note_work(self, seconds: float) -> None:
        self._recent_work, self._worked_at = self._faded_work() + seconds, self._now()

    def note_chore(self, seconds: float) -> None:
        """A report, or a visit outside the cache. Pauses let a checkpoint pass, which waits for all fired timers."""
        self._since_input += seconds
        self._stint += seconds
        if self._stint >= STINT_SECONDS:
            self._stint, self.paused_until = 0.0, self._now() + PAUSE_SECONDS

    def note_report(self, seconds: float) -> None:
        """Up to a second's worth goes out at once. A first report, which compiles kernels, must not delay the next."""
        share = self.share
        self._repaid_at = max(self._repaid_at, self._now() - 1 / share) + min(seconds, 1.0) / share

    def _faded_work(self) -> float:
        return self._recent_work * math.exp(min(self._worked_at - self._now(), 0) / RECENT_SECONDS)
