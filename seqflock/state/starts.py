"""The models from which a run's groups start: those of a model file, or those that stored state kept of one."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from seqflock.errors import UserError
from seqflock.state import snapshot
from seqflock.state.models import StoredTrained, loaded, parse_models, restore_trained, settings_of
from seqflock.stream.trained import Start, Trained

EVERY_GROUP = ""  # No group has this name.


class PackedStart:
    def __init__(self, models: dict[str, bytes], digest: str, frozen: bool) -> None:
        self.models = models  # Each a packed StoredTrained, by group or for EVERY_GROUP.
        self.digest = digest
        self.frozen = frozen
        self._shared: dict[str, Trained] = {}  # Frozen models, which no group changes.

    def packed(self, group: str) -> dict[str, bytes]:
        key = group if group in self.models else EVERY_GROUP
        return {key: self.models[key]} if key in self.models else {}

    def trained(self, group: str) -> Trained | None:
        for key, data in self.packed(group).items():
            if not self.frozen:
                return restore_trained(snapshot.unpack(data, StoredTrained))
            if key not in self._shared:
                self._shared[key] = _ready_to_assign(restore_trained(snapshot.unpack(data, StoredTrained)))
            return self._shared[key]
        return None


class FileStart(PackedStart):
    """A file of one group serves every group."""

    def __init__(self, data: bytes, frozen: bool) -> None:
        groups = parse_models(data).groups
        if not groups:
            raise UserError("the model file holds no model")
        models = {name if len(groups) > 1 else EVERY_GROUP: snapshot.pack(one) for name, one in groups.items()}
        super().__init__(models, hashlib.sha256(data).hexdigest()[:16], frozen)
        self.data = data

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that the file's models were made with, by name. `groups` has what differs for each of several."""
        each = {name: settings_of(snapshot.unpack(data, StoredTrained)) for name, data in self.models.items()}
        if EVERY_GROUP in each:
            return each[EVERY_GROUP] | {"groups": {}}
        # A group that the file lacks begins with the first one's settings, but not with the names of its clusters.
        common = next(iter(each.values())) | {"cluster_names": None}
        differences = {
            name: {key: value for key, value in own.items() if common.get(key) != value} for name, own in each.items()
        }
        return common | {"groups": differences}


class UsedModels:
    """One bucket's use of a start. Its state keeps the models that it used, as the next run may have another file."""

    def __init__(self, start: Start) -> None:
        self.digest = start.digest
        self.frozen = start.frozen
        self.packed = start.packed
        self._start = start
        self._stored: set[str] = set()
        self._unstored: dict[str, bytes] = {}

    def trained(self, group: str) -> Trained | None:
        self._unstored |= {key: data for key, data in self.packed(group).items() if key not in self._stored}
        return self._start.trained(group)

    def for_log(self) -> dict[str, bytes]:
        """Those that neither the snapshot nor the log has yet."""
        models, self._unstored = self._unstored, {}
        self._stored.update(models)
        return models

    def for_snapshot(self, groups: Iterable[str]) -> dict[str, bytes]:
        """A group that learns has its own copy."""
        models = {key: data for group in groups for key, data in self.packed(group).items()} if self.frozen else {}
        self._stored = set(models)
        self._unstored = {}
        return models


def read_start(path: Path, frozen: bool) -> FileStart:
    return loaded(path, lambda data: FileStart(data, frozen))


def _ready_to_assign(trained: Trained) -> Trained:
    """With its warm-up ended, and without a method that has no clusters."""
    if trained.shapes:
        trained.shapes.flush()
    if trained.shapes and not trained.shapes.started:
        trained.shapes = None
    if trained.processes and not (trained.processes.model.samples and trained.processes.model.k):
        trained.processes = None
    return trained
