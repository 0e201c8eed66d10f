"""Watching a running job until it ends, is told to stop, or must be stopped to keep its promises."""

import logging
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from seqflock.errors import UserError
from seqflock.jobs.flink_api import FlinkJob

MOST_FAILURES_IN_A_ROW = 6
SAVEPOINT_SECONDS = 120

# Restarting cannot mend these.
_FATAL = {
    "OffsetOutOfRangeException": "input that the job has not read has expired from Kafka: start over with --fresh",
    "StoredStateError": "the stored state cannot be read",
    "AuthenticationException": "Kafka refused the credentials or certificates",
    "AuthorizationException": "Kafka refused access",
    "RecordTooLargeException": "the output topic takes less than Kafka's default 1 MB: raise its max.message.bytes",
    "ModuleNotFoundError": "the cluster's Python lacks a package: install seqflock[flink] there, and see --python",
}

logger = logging.getLogger("seqflock")


def supervise(job: FlinkJob, savepoints: str | None, stall_seconds: float, on_progress: Callable[[int], bool]) -> bool:
    """True if the job reached the end of its input, and False if a signal stopped it.

    `on_progress` gets the number of completed checkpoints when it grows, and returns True to end the input.
    """
    with _first_signal_noted() as signals:
        if _follow(job, signals, savepoints, stall_seconds, on_progress) or job.state() == "FINISHED":
            return True
        if savepoints:
            logger.info("Stopping with a savepoint.")
            if not job.stop(savepoints, False, SAVEPOINT_SECONDS):
                logger.warning("No savepoint could be taken; the next run resumes from the last checkpoint.")
    return False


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


def _follow(
    job: FlinkJob, signals: list[int], savepoints: str | None, stall_seconds: float, on_progress: Callable[[int], bool]
) -> bool:
    checkpoints, progressed_at, failed_at, failures = 0, time.time(), 0, 0
    while not signals:
        time.sleep(0.25)
        # Wall time counts a suspended machine too. This comes first, before checkpoints hide such a pause.
        if time.time() - progressed_at > stall_seconds:
            raise UserError(
                f"no checkpoint for {stall_seconds:.0f} s, so the job stopped before Kafka's transaction timeout "
                "could lose output: check the broker, then run this command again to resume"
            )
        state = job.state()
        if state == "FINISHED":
            return True
        for moment, trace in job.failures():
            if moment > failed_at:
                failed_at, failures = moment, failures + 1
                if job.embedded and "The TaskExecutor is shutting down" in trace:  # Nothing would start another.
                    raise UserError("Flink's TaskManager failed (see flink.log): run this command again to resume")
                _react(trace, last_chance=failures >= MOST_FAILURES_IN_A_ROW or state == "FAILED")
        if state in ("CANCELED", "FAILED", None):
            raise UserError(f"the Flink job is {(state or 'gone').lower()}: run this command again to resume")
        if (completed := job.checkpoints()) > checkpoints:
            checkpoints, progressed_at, failures = completed, time.time(), 0
            if on_progress(completed) and savepoints and job.stop(savepoints, True, stall_seconds):
                return True
    return False


def _react(trace: str, last_chance: bool) -> None:
    errors = re.findall(r"^(?:Caused by: )?([\w.$]+(?:Exception|Error)\b.*)", trace, re.MULTILINE)
    for mark, advice in _FATAL.items():
        if found := [error for error in errors if mark in error]:
            raise UserError(f"{advice} ({_short(found[-1])})")
    cause = _short(errors[-1] if errors else trace)
    if last_chance:
        raise UserError(f"the job keeps failing: {cause}")
    logger.warning("The job restarts from its last checkpoint, after %s", cause)


def _short(error: str) -> str:
    return re.sub(r"^[\w.]+\.(?=[A-Z])", "", error.splitlines()[0])[:300]
