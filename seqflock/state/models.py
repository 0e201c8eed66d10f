"""A model file: what `save`, `cluster --save` and `export` write, and what `load` and `--model` read."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.errors import UserError
from seqflock.sequences import GapFiller
from seqflock.state import snapshot
from seqflock.state.processes import StoredProcesses, restore_processes, store_processes
from seqflock.state.shapes import StoredShapes, restore_shapes, store_shapes
from seqflock.state.snapshot import Schema, StoredStateError
from seqflock.stream.trained import Trained

T = TypeVar("T")


class StoredOpen(Schema):
    key: int
    latest: np.ndarray | None
    held: np.ndarray | None


class StoredNamedProcesses(Schema):
    model: StoredProcesses
    channels: int | None
    open: dict[str, StoredOpen]
    names: dict[int, str]
    keys: int


class StoredTrained(Schema):
    shapes: StoredShapes | None
    processes: StoredNamedProcesses | None
    cutting: dict[str, Any]
    channel_names: list[str] | None
    symbols: list[str] | None
    lead: str | None


class ModelFile(Schema):
    groups: dict[str, StoredTrained]
    parameters: dict[str, bool | int | None]  # Those of the Python classes that are no settings.
    labels: np.ndarray | None

    @classmethod
    def of(cls, groups: Mapping[str, Trained]) -> "ModelFile":
        return cls({name: store_trained(trained) for name, trained in groups.items()}, {}, None)

    def chunks(self) -> Iterator[bytes]:
        return snapshot.chunks([self])


def store_trained(trained: Trained) -> StoredTrained:
    processes = None
    if named := trained.processes:
        still_open = {name: StoredOpen(key, filler.latest, filler.held) for name, (key, filler) in named.open.items()}
        processes = StoredNamedProcesses(
            store_processes(named.model), named.channels, still_open, named.names, named.keys
        )
    shapes = store_shapes(trained.shapes) if trained.shapes else None
    return StoredTrained(shapes, processes, trained.cutting, trained.channel_names, trained.symbols, trained.lead)


def restore_trained(stored: StoredTrained) -> Trained:
    processes = None
    if named := stored.processes:
        still_open = {name: (one.key, GapFiller(one.latest, one.held)) for name, one in named.open.items()}
        processes = NamedProcesses(restore_processes(named.model), named.channels, still_open, named.names, named.keys)
    shapes = restore_shapes(stored.shapes) if stored.shapes else None
    return Trained(shapes, processes, stored.cutting, stored.channel_names, stored.symbols, stored.lead)


def write_models(path: Path, models: ModelFile) -> None:
    snapshot.write_file(path, models.chunks())


def read_models(path: Path) -> ModelFile:
    return _loaded(path, parse_models)


def read_start(path: Path, frozen: bool) -> "FileStart":
    return _loaded(path, lambda data: FileStart(data, frozen))


def _loaded(path: Path, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(path.read_bytes())
    except StoredStateError as error:
        raise StoredStateError(f"cannot load {path}: {error}") from None


def parse_models(data: bytes) -> ModelFile:
    reader = snapshot.Reader(data)
    if reader.version == 1:
        from seqflock.state.format1.models import read_model_file

        return read_model_file(reader)
    models = reader.read(ModelFile)
    reader.finish()
    return models


class FileStart:
    """A model file as the start of a run's groups. A file of one group serves every group."""

    def __init__(self, data: bytes, frozen: bool) -> None:
        self.data = data
        self.frozen, self.digest = frozen, hashlib.sha256(data).hexdigest()[:16]
        self._groups = {name: snapshot.pack(stored) for name, stored in parse_models(data).groups.items()}
        self._shared: dict[str, Trained] = {}
        if not self._groups:
            raise UserError("the model file holds no model")

    def trained(self, group: str) -> Trained | None:
        name = group if len(self._groups) > 1 else next(iter(self._groups))
        if name not in self._groups:
            return None
        trained = self._shared.get(name) or restore_trained(snapshot.unpack(self._groups[name], StoredTrained))
        if self.frozen and name not in self._shared:
            self._shared[name] = trained
            if trained.shapes:
                trained.shapes.flush()
            if trained.shapes and not trained.shapes.started:
                trained.shapes = None
            if trained.processes and not (trained.processes.model.samples and trained.processes.model.k):
                trained.processes = None
        return trained

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that the file's models were made with, as `Settings.from_flat` takes them."""
        each = {name: _settings(snapshot.unpack(data, StoredTrained)) for name, data in self._groups.items()}
        common = next(iter(each.values()))
        differences = {
            name: {key: value for key, value in own.items() if common.get(key) != value} for name, own in each.items()
        }
        return common | {"groups": {name: own for name, own in differences.items() if own}}


def _settings(stored: StoredTrained) -> dict[str, Any]:
    shapes, processes = stored.shapes, stored.processes
    settings: dict[str, Any] = {"method": "process" if not shapes else "seqclu" if not processes else "auto"}
    if processes:
        model = restore_processes(processes.model)
        settings |= msgspec.structs.asdict(model.settings) | {"n_clusters": model.k or "auto"}
    if shapes:
        settings |= shapes.settings
    return settings | stored.cutting
