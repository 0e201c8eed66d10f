"""What a job is, however it is launched: its places and settings, checked against each other and its stored state."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from seqflock.errors import UserError
from seqflock.jobs import upgrade
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.options import JobOptions
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Place, Topic
from seqflock.kafka.security import Security
from seqflock.settings import Framing, ReadOptions, Settings

if TYPE_CHECKING:
    from seqflock.operators.plan import Plan
    from seqflock.state.starts import FileStart


def final_models(state: str | None) -> Path | None:
    """Where a job that reaches the end of its input leaves its models. Workers can write only to a disk."""
    if not state or state.startswith("s3://"):
        return None
    return StateFolder(state).checkpoints / "final-models"


@dataclass
class JobSpec:
    source: Place | Sequence[Place]
    sink: Place
    settings: Settings
    options: JobOptions
    security: Security = field(default_factory=Security)
    reading: ReadOptions = field(default_factory=ReadOptions)
    jar_folder: Path | None = None
    framing: Framing = field(default_factory=Framing)
    model: "FileStart | None" = None  # What `options.read_model()` gave. The settings include the model's.

    def __post_init__(self) -> None:
        stream = self.settings.stream
        if self.model and self.reading.timezone == "UTC" and stream.timed_settings:  # Its windows bring their zone.
            self.reading = msgspec.structs.replace(self.reading, timezone=stream.timezone)

    @property
    def inputs(self) -> list[Place]:
        return [self.source] if isinstance(self.source, Topic | Path) else list(self.source)

    @property
    def files(self) -> list[Path]:
        return [place for place in self.inputs if isinstance(place, Path)]

    @property
    def topics(self) -> list[Kafka]:
        return [Kafka(place, self.security) for place in self.inputs if isinstance(place, Topic)]

    @property
    def output_topic(self) -> Kafka | None:
        return Kafka(self.sink, self.security) if isinstance(self.sink, Topic) else None

    @property
    def bounded(self) -> bool:
        return self.options.bounded or bool(self.files)

    def consumer_group(self, manifest: Manifest) -> str:
        return self.options.consumer_group or self.security.group or manifest.id

    def new_manifest(self) -> Manifest:
        manifest = Manifest(fixed=self._fixed(), bounded=self.bounded, start=self.options.start)
        manifest.model = self.model.digest if self.model else None
        manifest.start_offsets = {kafka.topic.name: self._start_offsets(kafka, manifest) for kafka in self.topics}
        if sink := self.output_topic:
            manifest.output_offsets = sink.offsets(latest=True)
        return manifest

    def _start_offsets(self, kafka: Kafka, manifest: Manifest) -> dict[int, int]:
        if moment := self.options.start_time(self.reading.timezone):
            return kafka.offsets_at(moment)
        offsets = kafka.offsets(latest=self.options.start == "latest")
        if self.options.start == "committed":
            group = self.consumer_group(manifest)
            committed = kafka.committed_offsets(group)
            if not committed:
                raise UserError(
                    f"the group {group} has no offsets in {kafka.topic}: check it, or choose another --from"
                )
            return offsets | committed
        return offsets

    def adopt(self, manifest: Manifest, folder: StateFolder) -> None:
        """Take the stored job as this one's past, or refuse if it does not fit."""
        way_out = "or start over with --fresh"
        if manifest.finished:
            raise UserError(f"the job in {folder} reached the end of its input: use another --state, {way_out}")
        self.settings = upgrade.adjusted_settings(self.settings, manifest, has_model=bool(self.model))
        model, fixed = self.model.digest if self.model else None, self._fixed()
        # Another model file may bring other settings. The workers check those against the state itself.
        free = self.settings.fixed() if model != manifest.model else {}
        changes = [
            f"{'k (n_clusters)' if name == 'n_clusters' else name} is {value}, but was {manifest.fixed[name]}"
            for name, value in fixed.items()
            if manifest.fixed.get(name, value) != value and name not in free
        ]
        if manifest.bounded and not self.bounded:
            changes.append("bounded is False, but was True")
        if changes:
            raise UserError(f"the state in {folder} does not fit: {'; '.join(changes)}. Restore that, {way_out}")
        if self.options.start not in (manifest.start or self.options.start, "earliest"):
            raise UserError(f"the job in {folder} goes on from where it stopped: leave out --from, {way_out}")
        manifest.fixed |= {name: fixed[name] for name in free}
        manifest.model = model

    def _fixed(self) -> dict[str, Any]:
        """A broker may move, and an output file too. The topics and the input files may not."""
        fixed = self.settings.fixed()
        for name, value in fixed.items():
            if name.endswith("seeds") and value:
                fixed[name] = hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
        if self.files:  # They are read once, before the first run.
            fixed |= msgspec.structs.asdict(self.reading)
        else:
            fixed["each record"] = "an event" if self.reading.id_column else "a segment"
        names = [path.name for path in self.files] or sorted(place.name for place in self.inputs)
        fixed["input"] = f"{'file' if self.files else 'topic'} {', '.join(names)}"
        fixed["output"] = f"topic {self.sink.name}" if isinstance(self.sink, Topic) else "a file"
        return msgspec.json.decode(msgspec.json.encode(fixed))  # As the manifest holds them.

    def rewind_input(self, manifest: Manifest) -> None:
        """A source without a checkpoint starts from its consumer group's offsets."""
        for kafka in self.topics:
            kafka.commit_offsets(self.consumer_group(manifest), manifest.start_offsets[kafka.topic.name])

    def lend_registry_login(self) -> None:
        """Confluent's file of properties may hold the login for its schema registry, whose client reads variables."""
        login, url = self.security.registry_login, self.security.registry_url
        is_for_ours = self.framing.schema_registry and (not url or url.rstrip("/") in self.framing.registry_urls)
        variables = [f"SEQFLOCK_REGISTRY_{name}" for name in ("USERNAME", "PASSWORD", "TOKEN")]
        if login and is_for_ours and not any(map(os.environ.get, variables)):
            os.environ.update(zip(variables, login.split(":", 1), strict=False))

    def plan(self, manifest: Manifest) -> "Plan":
        from seqflock.operators.plan import Plan

        self.lend_registry_login()
        return Plan(
            settings=self.settings,
            reading=self.reading,
            framing=self.framing,
            topics=self.topics,
            start_offsets=manifest.start_offsets,
            parallelism=self.options.parallelism,
            emit_every=self.options.emit_every,
            expire=self.options.expire_seconds(),
            cache_mb=self.options.cache_mb,
            as_text=isinstance(self.sink, Path),
            model=self.model.data if self.model else None,
            frozen=self.options.frozen,
            final_models=str(kept) if (kept := final_models(self.options.state)) else None,
            spooled=bool(self.files),
            consumer_group=self.consumer_group(manifest) if self.topics else None,
        )
