"""A model file: what `save` and `seqflock cluster --save` write, and either can read."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.state import snapshot


class Models(Struct, eq=False):
    """One group's."""

    seqclu: SeqCluModel | None = None
    process: NamedProcesses | None = None


class ModelFile(Struct, eq=False):
    groups: dict[str, Models]
    parameters: dict[str, bool | int | None] = {}  # Those of the Python classes that are no settings.
    labels: np.ndarray | None = None


def write_models(path: Path, models: ModelFile) -> None:
    snapshot.write_file(path, snapshot.dumps(models))


def read_models(path: Path) -> ModelFile:
    try:
        return snapshot.loads(path.read_bytes(), ModelFile)
    except snapshot.StoredStateError as error:
        raise snapshot.StoredStateError(f"cannot load {path}: {error}") from None
