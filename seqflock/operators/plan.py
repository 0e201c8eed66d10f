"""What the operators need to know about their job. It travels to every worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from seqflock.errors import UserError
from seqflock.kafka.client import Kafka
from seqflock.settings import Framing, ReadOptions, Settings
from seqflock.settings.durations import Duration, seconds

if TYPE_CHECKING:
    from seqflock.stream.engine import Setup

Stage = Literal["whole", "cut", "learn", "assign"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: Settings
    reading: ReadOptions = field(default_factory=ReadOptions)
    framing: Framing = field(default_factory=Framing)
    topics: Sequence[Kafka] = ()  # Asked whether a silent partition has been read to its end. None for a file.
    start_offsets: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # By topic and partition.
    consumer_group: str | None = None
    parallelism: int = 1
    emit_every: float = 5.0
    expire: Duration = 0.0
    cache_mb: int = 1024
    as_text: bool = False  # Lines for a file, in place of Row(key, value) for a topic.
    spooled: bool = False  # Each record is a block that a file's reader has decoded.
    seed: int = 0
    model: bytes | None = None  # A model file, from which groups start.
    frozen: bool = False
    final_models: str | None = None  # A folder for the models of a job that ends, whose state Flink deletes.
    inherited: str | None = None  # A folder of the groups that an upgrade has taken from an earlier format.

    def __post_init__(self) -> None:
        streams = [self.settings.stream, *(own.stream for own in self.settings.groups.values())]
        if len({stream.shards for stream in streams}) > 1:
            raise UserError("`shards` is the same for all groups")
        if len(self.stages) > 1 and seconds(self.expire):
            raise UserError("`expire` does not go with `shards`, which is for a few groups that live long")
        timed = [name for stream in streams for name in stream.timed_settings]
        if timed and not self.reading.id_column and not self.spooled:
            raise UserError(
                f"`{timed[0]}` as a duration needs events with times, and segments have none: set `id_column`"
            )

    @property
    def stages(self) -> list[Stage]:
        """A frozen model needs no learner, so its shards are groups like any other."""
        return ["cut", "learn", "assign"] if self.settings.stream.shards > 1 and not self.frozen else ["whole"]

    def setup(self, stage: Stage = "whole") -> "Setup":
        """This loads numba, which the submitting process can do without."""
        from seqflock.shards.assigner import Assigner
        from seqflock.shards.cutter import Cutter
        from seqflock.shards.learner import Learner
        from seqflock.state.starts import FileStart
        from seqflock.stream.engine import Setup
        from seqflock.stream.group import Group
        from seqflock.stream.rules import Rules

        rules = Rules.for_input(self.settings, self.reading, self.seed, is_file=self.spooled)
        start = FileStart(self.model, self.frozen) if self.model and stage in ("whole", "learn") else None
        kinds: dict[Stage, Any] = {"whole": Group, "cut": Cutter, "learn": Learner, "assign": Assigner}
        return Setup(rules, seconds(self.expire), start, kinds[stage])
