"""The settings of a job that do not shape its final results."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta

from seqflock.errors import UserError
from seqflock.settings import Checked, durations

if TYPE_CHECKING:
    from seqflock.state.starts import FileStart

MAX_PARALLELISM = 120  # Fixed for good, as stored state is split by it. Many parallelisms divide it evenly.
RETAINED_CHECKPOINTS = 5

# Resuming finds the checkpoints in the state folder, and reads the sink's state out of their metadata.
_RESERVED_FLINK_SETTINGS = (
    "execution.checkpointing.dir",
    "execution.checkpointing.data-inline-threshold",
    "execution.checkpointing.snapshot-compression",
    "pipeline.max-parallelism",
)


class JobOptions(Checked, kw_only=True, frozen=True):
    state: Annotated[
        str | None, Meta(description="The folder for checkpoints, or s3://BUCKET/PATH. A job resumes from it.")
    ] = None
    bounded: Annotated[bool, Meta(description="Stop at the input's present end, with final results.")] = False
    fresh: Annotated[bool, Meta(description="Delete what --state holds, and start over.")] = False
    start: Annotated[
        str, Meta(description="Where a new job starts: earliest, latest, committed, a time, or a duration ago.")
    ] = "earliest"
    consumer_group: Annotated[str | None, Meta(description="The group under which the job's offsets show.")] = None
    parallelism: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM, description="Workers that share the groups.")] = 1
    emit_every: Annotated[
        float, Meta(ge=0.1, le=1e6, description="Seconds from a group's change to its periodic results.")
    ] = 5.0
    checkpoint_every: Annotated[
        float, Meta(ge=0.1, le=60, description="Seconds between checkpoints, which commit the output.")
    ] = 0.5
    log_every: Annotated[float, Meta(ge=1, description="Seconds between lines on the job's progress.")] = 30.0
    expire: Annotated[
        durations.Duration, Meta(description="Finish and forget a group that is silent this long. 0 is never.")
    ] = 0
    model: Annotated[str | None, Meta(description="A model file, from which the groups start.")] = None
    frozen: Annotated[bool, Meta(description="Assign with --model as it is, and learn nothing.")] = False
    cache_mb: Annotated[int, Meta(ge=1, description="Memory for each worker's live groups.")] = 1024
    cluster: Annotated[str | None, Meta(description="HOST:PORT of a Flink cluster's REST API.")] = None
    python: Annotated[str | None, Meta(description="The cluster's Python, if its path differs from this one's.")] = None
    flink: Annotated[list[str], Meta(description="A Flink setting as KEY=VALUE. Can be repeated.")] = []

    def __post_init__(self) -> None:
        if not (self.bounded or self.state):
            raise ValueError("a job needs --state DIR to resume from, or --bounded to stop at the input's end")
        if self.cluster and not re.fullmatch(r"[\w.-]+:\d+", self.cluster):
            raise ValueError("--cluster takes HOST:PORT")
        if self.cluster and not self.state:
            raise ValueError("--cluster needs --state: a folder at the same path on all of its machines, or in S3")
        if reserved := flink_settings(self.flink).keys() & set(_RESERVED_FLINK_SETTINGS):
            raise ValueError(f"--flink cannot set {min(reserved)}, as resuming depends on it")
        if self.frozen and not self.model:
            raise ValueError("--frozen needs the --model to assign with")
        self.start_time("UTC")
        self.expire_seconds()

    def start_time(self, timezone: str) -> datetime | None:
        """None if `start` names a position.

        >>> print(JobOptions(bounded=True, start="2027-01-04 10:00").start_time("Europe/Paris"))
        2027-01-04 10:00:00+01:00
        """
        if self.start in ("earliest", "latest", "committed"):
            return None
        try:
            if self.start[-1:].islower():
                return datetime.fromtimestamp(datetime.now().timestamp() - durations.seconds(self.start)).astimezone()
            moment = datetime.fromisoformat(self.start)
        except ValueError:
            raise ValueError(
                "--from takes earliest, latest, committed, a time such as 2027-01-04T10:00Z, or a duration such as 2h"
            ) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))

    def expire_seconds(self) -> float:
        is_number = isinstance(self.expire, str) and self.expire[-1:].isdecimal()  # An option is always text.
        return durations.seconds(float(self.expire) if is_number else self.expire)

    def read_model(self) -> "FileStart | None":
        if not self.model:
            return None
        from seqflock.state.starts import read_start

        return read_start(Path(self.model), self.frozen)


def flink_settings(options: list[str]) -> dict[str, str]:
    if not all("=" in setting for setting in options):
        raise UserError("--flink takes KEY=VALUE")
    return dict(setting.split("=", 1) for setting in options)
