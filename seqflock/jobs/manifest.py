"""job.json: which job a state folder belongs to, and how far that job has come."""

import uuid
from typing import Any

import msgspec

FORMAT = 2


class Manifest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT  # That of the checkpoints. Only an upgrade raises it.
    id: str = msgspec.field(default_factory=lambda: f"seqflock-{uuid.uuid4().hex[:16]}")
    fixed: dict[str, Any]  # The settings that the stored state depends on.
    model: str | None = None  # The digest of the model file that the job last started with.
    bounded: bool
    start: str | None = None  # What --from said.
    start_offsets: dict[str, dict[int, int]] = {}  # By topic and partition.
    output_offsets: dict[int, int] = {}  # Where the job's results begin.
    sink_generation: int = 0  # It grows whenever the sink starts without its state.
    committed_through: int = 0  # The output of the checkpoints up to this one is known to be committed.
    flink_job: str | None = None
    flink_address: str | None = None
    checkpointed: bool = False
    finished: bool = False
    format_1_settings: dict[str, Any] = {}  # What `fixed` was in release 0.1, if the job began there.
    upgrade: dict[str, Any] = {}  # Notes of an upgrade that is under way.

    @property
    def transaction_prefix(self) -> str:
        return f"{self.id}.{self.sink_generation}"

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self))

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        """Raises ValueError for a file that is damaged or too new."""
        stored = msgspec.json.decode(data, type=dict)
        if stored.get("format") not in range(1, FORMAT + 1):
            raise ValueError(f"it has format {stored.get('format')}, and this seqflock reads up to {FORMAT}")
        if stored["format"] == 1 and "upgrade" not in stored:
            stored |= _offsets_by_topic(msgspec.convert(stored, _Format1, str_keys=True))
        return msgspec.convert(stored, cls, str_keys=True)


class _Format1(msgspec.Struct):
    """Release 0.1 read one topic, and so kept offsets by partition alone."""

    fixed: dict[str, Any]
    start_offsets: dict[str, int]


def _offsets_by_topic(old: _Format1) -> dict[str, Any]:
    topic = str(old.fixed.get("input")).removeprefix("topic ")
    return {"start_offsets": {topic: old.start_offsets} if old.start_offsets else {}}
