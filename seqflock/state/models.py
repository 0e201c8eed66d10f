"""A model file: what `save`, `cluster --save` and `export` write, and what `load` and `--model` read."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from seqflock.clustering.processes.named import NamedProcesses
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
    cluster_names: list[str] | None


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
    about = trained.cutting, trained.channel_names, trained.symbols, trained.lead, trained.cluster_names
    return StoredTrained(shapes, processes, *about)


def restore_trained(stored: StoredTrained) -> Trained:
    processes = None
    if named := stored.processes:
        still_open = {name: (one.key, GapFiller(one.latest, one.held)) for name, one in named.open.items()}
        processes = NamedProcesses(restore_processes(named.model), named.channels, still_open, named.names, named.keys)
    shapes = restore_shapes(stored.shapes) if stored.shapes else None
    about = stored.cutting, stored.channel_names, stored.symbols, stored.lead, stored.cluster_names
    return Trained(shapes, processes, *about)


def write_models(path: Path, models: ModelFile) -> None:
    snapshot.write_file(path, models.chunks())


def read_models(path: Path) -> ModelFile:
    return loaded(path, parse_models)


def loaded(path: Path, parse: Callable[[bytes], T]) -> T:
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


def settings_of(stored: StoredTrained) -> dict[str, Any]:
    """Those that a group's models were made with, by name."""
    shapes, processes = stored.shapes, stored.processes
    settings: dict[str, Any] = {"method": "process" if not shapes else "seqclu" if not processes else "auto"}
    if processes:
        model = processes.model
        settings |= model.settings | {"n_clusters": "auto" if model.chooses_k else model.k or "auto"}
    if shapes:
        settings |= shapes.settings
    if stored.cluster_names:
        settings["n_clusters"] = len(stored.cluster_names)
    return settings | stored.cutting | {"cluster_names": stored.cluster_names}
