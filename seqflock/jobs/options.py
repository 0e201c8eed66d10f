"""The settings of a job that do not shape its final results."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings import Checked

MAX_PARALLELISM = 120  # Fixed for good, as stored state is split by it. Many parallelisms divide it evenly.


class JobOptions(Checked, kw_only=True, frozen=True):
    state: Annotated[str | None, Meta(description="The folder for checkpoints. A job resumes from it.")] = None
    bounded: Annotated[bool, Meta(description="Stop at the input's present end, with final results.")] = False
    fresh: Annotated[bool, Meta(description="Delete what --state holds, and start over.")] = False
    start: Annotated[Literal["earliest", "latest"], Meta(description="Where a new job starts reading.")] = "earliest"
    parallelism: Annotated[int, Meta(ge=1, le=MAX_PARALLELISM, description="Workers that share the groups.")] = 1
    emit_every: Annotated[
        float, Meta(ge=0.1, le=1e6, description="Seconds from a group's change to its periodic results.")
    ] = 5.0
    checkpoint_every: Annotated[
        float, Meta(ge=0.1, le=60, description="Seconds between checkpoints, which commit the output.")
    ] = 0.5
    expire: Annotated[
        float, Meta(ge=0, le=1e9, description="Finish and forget a group after this many silent seconds. 0 is never.")
    ] = 0.0
    cache_mb: Annotated[int, Meta(ge=1, description="Memory for each worker's live groups.")] = 1024
    cluster: Annotated[str | None, Meta(description="HOST:PORT of a Flink cluster's REST API.")] = None
    python: Annotated[str | None, Meta(description="The cluster's Python, if its path differs from this one's.")] = None
    flink: Annotated[list[str], Meta(description="A Flink setting as KEY=VALUE. Can be repeated.")] = []

    def __post_init__(self) -> None:
        if not (self.bounded or self.state):
            raise ValueError("a job needs --state DIR to resume from, or --bounded to stop at the input's end")
        if self.cluster and not re.fullmatch(r"[\w.-]+:\d+", self.cluster):
            raise ValueError("--cluster takes HOST:PORT")
        if not all("=" in setting for setting in self.flink):
            raise ValueError("--flink takes KEY=VALUE")
