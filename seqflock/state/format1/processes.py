"""Release 0.1's model of processes. These structs must never change."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import Samples
from seqflock.clustering.processes.joint.grid import Grid
from seqflock.state.processes import StoredProcesses

# Under these, a new model counts and clusters as 0.1's did.
FORMAT_1_PROCESS_SETTINGS: dict[str, Any] = {"counting": "joint"}


class Format1ProcessSettings(Struct, frozen=True):
    exact: bool
    algorithm: str
    half_life: int


class Format1Grid(Struct, frozen=True, eq=False):
    centre: np.ndarray
    scale: np.ndarray
    alphabets: np.ndarray


class Format1Counts(Struct, frozen=True, eq=False, tag="counts"):
    half_life: int
    grid: Format1Grid
    counts: np.ndarray
    tails: np.ndarray
    lengths: np.ndarray
    past: np.ndarray
    restarts: int


class Format1Samples(Struct, frozen=True, eq=False, tag="samples"):
    channels: int
    segments: list[list[np.ndarray]]
    lengths: np.ndarray


class Format1Source(Struct, frozen=True, array_like=True):
    key: int
    ended: bool
    retired: bool
    mass: int
    anchor: int


class Format1Processes(Struct, frozen=True, eq=False):
    """The stored rows of the distance matrix were a cache, and are skipped."""

    settings: Format1ProcessSettings
    k: int | None
    store: Format1Counts | Format1Samples | None
    sources: list[Format1Source]
    ended: int
    samples: int
    sequences: int
    review_at_samples: int
    review_at_sequences: int
    anchor_at_samples: int


def migrate_processes(old: Format1Processes) -> StoredProcesses:
    store: WordCounts | Samples | None = None
    if isinstance(kept := old.store, Format1Counts):
        grid = Grid(kept.grid.centre, kept.grid.scale, kept.grid.alphabets)
        store = WordCounts(kept.half_life, grid, kept.counts, kept.tails, kept.lengths, kept.past, kept.restarts)
    elif kept:
        store = Samples(kept.channels, kept.segments, kept.lengths)
    return StoredProcesses(
        settings=msgspec.structs.asdict(old.settings) | FORMAT_1_PROCESS_SETTINGS,
        k=old.k,
        store=store,
        sources=np.array([msgspec.structs.astuple(source) for source in old.sources], np.int64).reshape(-1, 5),
        counters=[old.ended, old.samples, old.sequences],
        due=[old.review_at_samples, old.review_at_sequences, old.anchor_at_samples],
        suits=False,
    )
