"""Watching a running job until it ends, is told to stop, or must be stopped to keep its promises."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from seqflock.errors import UserError
from seqflock.jobs.failures import explain
from seqflock.jobs.flink_api import FlinkJob
from seqflock.jobs.progress import ProgressLog

MOST_FAILURES_IN_A_ROW = 6
SAVEPOINT_SECONDS = 120
POLL_SECONDS = 0.25
STEADY_CHECKPOINTS, STEADY_POLL_SECONDS = 30, 2.0  # Each look costs Flink and this process several milliseconds.

logger = logging.getLogger("seqflock")


@dataclass
class Supervisor:
    job: FlinkJob
    savepoints: str | None
    stall_seconds: float
    progress: ProgressLog
    # It gets the number of new checkpoints seen since the job last started or failed. True ends the input.
    on_checkpoint: Callable[[int], bool]
    # Whether a job that was just submitted has yet to write. Until it does, a slow start puts no output at risk.
    is_unwritten: Callable[[], bool] = lambda: False

    def __post_init__(self) -> None:
        self._checkpoint = 0
        self._checkpoints_in_a_row = 0
        self._checkpointed_at = time.time()
        self._failed_at = 0
        self._failures_in_a_row = 0

    def run(self) -> bool:
        """True if the job reached the end of its input, and False if a signal stopped it."""
        with _first_signal_noted() as signals:
            look_at = 0.0
            while not signals:
                time.sleep(POLL_SECONDS)
                if time.monotonic() < look_at:
                    continue
                if self.look():
                    return True
                if self._checkpoints_in_a_row >= STEADY_CHECKPOINTS:
                    look_at = time.monotonic() + min(STEADY_POLL_SECONDS, self.stall_seconds / 10)
            if self.job.state() == "FINISHED":
                return True
            if self.savepoints:
                logger.info("Stopping with a savepoint.")
                if not self.job.stop(self.savepoints, False, SAVEPOINT_SECONDS):
                    logger.warning("No savepoint could be taken; the next run resumes from the last checkpoint.")
        return False

    def look(self) -> bool:
        """True once the job has finished."""
        # Wall time counts a suspended machine too. This comes first, before checkpoints hide such a pause.
        if time.time() - self._checkpointed_at > self.stall_seconds:
            raise UserError(
                f"no checkpoint for {self.stall_seconds:.0f} s, so the job stopped before Kafka's transaction timeout "
                "could lose output: check the broker, then run this command again to resume"
            )
        if not self._checkpoint and time.time() - self._checkpointed_at > self.stall_seconds / 4:
            asked_at = time.time()
            if self.is_unwritten():
                self._checkpointed_at = asked_at
        state = self.job.state()
        if state == "FINISHED":
            return True
        for moment, trace in self.job.failures():
            if moment > self._failed_at:
                self._failed_at = moment
                self._react(trace, state)
        if state in ("CANCELED", "FAILED", None):
            raise UserError(f"the Flink job is {(state or 'gone').lower()}: run this command again to resume")
        self.progress.look()
        checkpoint = self.job.last_checkpoint()
        if not checkpoint or checkpoint.number <= self._checkpoint:
            return False
        self._checkpoint = checkpoint.number
        self._checkpointed_at = time.time()
        self._checkpoints_in_a_row += 1
        self._failures_in_a_row = 0
        at_end = self.on_checkpoint(self._checkpoints_in_a_row)
        return bool(at_end and self.savepoints and self.job.stop(self.savepoints, True, self.stall_seconds))

    def _react(self, trace: str, state: str | None) -> None:
        self._checkpoints_in_a_row = 0
        self._failures_in_a_row += 1
        if self.job.embedded and "The TaskExecutor is shutting down" in trace:  # Nothing would start another.
            raise UserError("Flink's TaskManager failed (see flink.log): run this command again to resume")
        failure = explain(trace)
        if failure.fatal:
            raise UserError(failure.message)
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW or state == "FAILED":
            raise UserError(f"the job keeps failing: {failure.message}")
        logger.warning("The job restarts from its last checkpoint, after %s", failure.message)


@contextmanager
def _first_signal_noted() -> Iterator[list[int]]:
    """A second signal interrupts."""
    signals: list[int] = []

    def note(number: int, _: object) -> None:
        if signals:
            raise KeyboardInterrupt
        signals.append(number)

    earlier = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield signals
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
