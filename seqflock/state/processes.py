"""How a model of processes is stored."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import Samples
from seqflock.clustering.processes.model import ProcessModel, Source
from seqflock.settings import ProcessSettings


class StoredProcesses(Struct, forbid_unknown_fields=True, eq=False):
    settings: dict[str, Any]
    k: int | None
    store: WordCounts | Samples | None
    sources: np.ndarray
    counters: list[int]
    due: list[int]
    suits: bool


def store_processes(model: ProcessModel) -> StoredProcesses:
    return StoredProcesses(
        settings=msgspec.structs.asdict(model.settings),
        k=model.k,
        store=model.store,
        sources=np.array([msgspec.structs.astuple(source) for source in model.sources], np.int64).reshape(-1, 5),
        counters=[model.ended, model.samples, model.sequences],
        due=[model.review_at_samples, model.review_at_sequences, model.anchor_at_samples],
        suits=model.suits,
    )


def restore_processes(stored: StoredProcesses) -> ProcessModel:
    sources = [Source(key, bool(ended), bool(retired), *rest) for key, ended, retired, *rest in stored.sources.tolist()]
    model = ProcessModel(ProcessSettings.checked(stored.settings), stored.k, stored.store, sources, suits=stored.suits)
    model.ended, model.samples, model.sequences = stored.counters
    model.review_at_samples, model.review_at_sequences, model.anchor_at_samples = stored.due
    return model
