"""Release 0.1's model of processes. These structs must never change."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.state.processes import StoredCounts, StoredJoint, StoredProcesses, StoredSamples, StoredSource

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
    """0.1 made no judgement of its clusters, so one is due with the next segment."""
    store: StoredCounts | StoredSamples | None = None
    if isinstance(kept := old.store, Format1Counts):
        grid = kept.grid.centre, kept.grid.scale, kept.grid.alphabets
        store = StoredCounts(kept.half_life, *grid, kept.counts, kept.tails, kept.lengths, kept.past, kept.restarts)
    elif kept:
        store = StoredSamples(kept.channels, kept.segments, kept.lengths)
    lengths = store.lengths.tolist() if store else []
    sources = [
        StoredSource(one.key, one.ended, one.retired, one.mass, one.anchor, length, home=-1, away=0, fits=True)
        for one, length in zip(old.sources, lengths, strict=True)
    ]
    return StoredProcesses(
        settings=msgspec.structs.asdict(old.settings) | FORMAT_1_PROCESS_SETTINGS,
        k=old.k,
        chooses_k=False,
        symbols=False,
        stretch=0,
        method=StoredJoint(store, old.sequences, old.review_at_samples, old.review_at_sequences, old.anchor_at_samples),
        sources=sources,
        watch=None,
        samples=old.samples,
        ended=old.ended,
        suits=False,
        found_groups=False,
        separation=0.0,
        checkpoint_at=old.samples + 1,
        review_at_samples=0,
        review_at_sources=0,
    )
