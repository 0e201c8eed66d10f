"""Model files of format 1."""

import numpy as np
from msgspec import Struct

from seqflock.state.format1.processes import Format1Processes, migrate_processes
from seqflock.state.format1.shapes import Format1Shapes, migrate_shapes
from seqflock.state.models import ModelFile, StoredNamedProcesses, StoredOpen, StoredTrained
from seqflock.state.snapshot import Reader, StoredStateError


class Format1Filler(Struct, eq=False, array_like=True):
    latest: np.ndarray | None = None
    held: np.ndarray | None = None


class Format1Named(Struct, eq=False):
    model: Format1Processes
    channels: int | None
    open: dict[str, tuple[int, Format1Filler]]
    names: dict[int, str]
    keys: int


class Format1Models(Struct, eq=False):
    seqclu: Format1Shapes | None
    process: Format1Named | None


class Format1ModelFile(Struct, eq=False):
    groups: dict[str, Format1Models]
    parameters: dict[str, bool | int | None]
    labels: np.ndarray | None


def read_model_file(reader: Reader) -> ModelFile:
    try:
        old = reader.read(Format1ModelFile)
    except StoredStateError:  # A pickled model holds one group's models alone.
        old = Format1ModelFile({"default": reader.read(Format1Models)}, {}, None)
    return ModelFile({name: migrate_models(models) for name, models in old.groups.items()}, old.parameters, old.labels)


def migrate_models(old: Format1Models) -> StoredTrained:
    processes = None
    if named := old.process:
        still_open = {name: StoredOpen(key, filler.latest, filler.held) for name, (key, filler) in named.open.items()}
        processes = StoredNamedProcesses(
            migrate_processes(named.model), named.channels, still_open, named.names, named.keys
        )
    cutting = {"method": "both"} if old.seqclu and old.process else {}
    shapes = migrate_shapes(old.seqclu) if old.seqclu else None
    return StoredTrained(shapes, processes, cutting, channel_names=None, symbols=None, lead=None, cluster_names=None)
