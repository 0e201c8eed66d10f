"""SeqClu as release 0.1 stored it, and its migration. These structs never change."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.state.shape_distances import StoredScaling, StoredWarping
from seqflock.state.shapes import (
    StoredBaseline,
    StoredCandidate,
    StoredCluster,
    StoredMember,
    StoredMemory,
    StoredNovelty,
    StoredShapes,
    StoredVoting,
)

# With these, a new model makes the assignments that 0.1's did.
FORMAT_1_SHAPE_SETTINGS: dict[str, Any] = {"distance": "dtw", "robust": False}


class Format1(Struct, eq=False, forbid_unknown_fields=True):
    pass


class Format1Member(Format1):
    name: str
    arrival: int
    values: np.ndarray
    cluster: int


class Format1Cluster(Format1):
    prototypes: list[Format1Member]
    distances: np.ndarray
    votes: np.ndarray


class Format1Baseline(Format1):
    mean: float
    deviation: float
    count: int
    excess: float


class Format1Candidate(Format1):
    member: Format1Member
    row: np.ndarray


class Format1View(Format1):
    z: bool
    centre: np.ndarray
    scale: float
    block: int


class Format1Shapes(Format1):
    settings: dict[str, Any]
    k: int | None
    view: Format1View | None
    clusters: list[Format1Cluster]
    baselines: list[Format1Baseline]
    settled: list[Format1Member]
    recent: list[Format1Member]
    buffer: list[Format1Candidate]
    arrivals: int
    clustered_at: int
    review_at: int | None
    revision: int
    cost: float
    dtws: int


def migrate_shapes(old: Format1Shapes) -> StoredShapes:
    sample_size = min(3 * (old.k or 10) * max(old.settings["prototypes"], 8), 2400)  # As 0.1 worked it out.
    settled = _converted(old.settled, list[StoredMember])
    recent = _converted(old.recent, list[StoredMember])
    voting = novelty = None
    if old.view:
        clusters = _converted(old.clusters, list[StoredCluster])
        voting = StoredVoting(_dtw(old.view, old.settings), clusters, _converted(old.buffer, list[StoredCandidate]))
        baselines = [[_converted(one, StoredBaseline)] for one in old.baselines]
        novelty = StoredNovelty(baselines, None, None, is_calibrated=len(settled) >= max(4 * len(clusters), 8))
    return StoredShapes(
        settings=old.settings | FORMAT_1_SHAPE_SETTINGS,
        symbols=False,
        k=old.k,
        warm_up_size=old.settings["warm_up"] or sample_size,
        early_size=None,
        memory=StoredMemory(sample_size, 1, settled, recent, old.clustered_at, old.review_at),
        cluster_names=[],
        sources=[],
        revision=old.revision,
        dtws=old.dtws,
        voting=voting,
        novelty=novelty,
        arrivals=old.arrivals,
        cost=old.cost,
        found_groups=True,
        separation=0.0,
        suits=True,
    )


def _dtw(view: Format1View, settings: dict[str, Any]) -> StoredWarping:
    scaling = None if view.z else StoredScaling(view.centre, np.full(len(view.centre), view.scale), limit=1e15)
    band = None if settings["band"] == 1 else settings["band"]
    return StoredWarping("z" if view.z else "none", scaling, view.block, band, settings["cost"] == "squared", False)


def _converted(old: Any, kind: Any) -> Any:
    """To a struct of format 2 with the same fields."""
    return msgspec.convert(old, kind, from_attributes=True)
