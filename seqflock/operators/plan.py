"""What the operators need to know about their job. It travels to every worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from seqflock.kafka.client import Kafka
from seqflock.settings import Framing, ReadOptions, Settings


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: Settings
    reading: ReadOptions = field(default_factory=ReadOptions)
    framing: Framing = field(default_factory=Framing)
    topics: Sequence[Kafka] = ()  # Asked whether a silent partition has been read to its end. None for a file.
    start_offsets: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # By topic and partition.
    parallelism: int = 1
    emit_every: float = 5.0
    expire: float = 0.0
    cache_mb: int = 1024
    as_text: bool = False  # Lines for a file, in place of Row(key, value) for a topic.
