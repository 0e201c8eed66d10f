"""SeqClu in format 2: what is stored, apart from the live objects."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.clustering.shapes.model import Candidate, SeqCluModel
from seqflock.clustering.shapes.novelty import Baseline
from seqflock.clustering.shapes.prototypes import Cluster, Member
from seqflock.clustering.shapes.view import View
from seqflock.settings import SeqCluSettings


class Stored(Struct, eq=False, forbid_unknown_fields=True):
    pass


class StoredMember(Stored):
    name: str
    arrival: int
    values: np.ndarray
    cluster: int


class StoredCluster(Stored):
    prototypes: list[StoredMember]
    distances: np.ndarray
    votes: np.ndarray


class StoredBaseline(Stored):
    mean: float
    deviation: float
    count: int
    excess: float


class StoredCandidate(Stored):
    member: StoredMember
    row: np.ndarray


class StoredView(Stored):
    z: bool
    centre: np.ndarray
    scale: float
    block: int


class StoredShapes(Stored):
    settings: dict[str, Any]
    k: int | None
    view: StoredView | None
    clusters: list[StoredCluster]
    baselines: list[StoredBaseline]
    settled: list[StoredMember]
    recent: list[StoredMember]
    buffer: list[StoredCandidate]
    arrivals: int
    clustered_at: int
    review_at: int | None
    revision: int
    cost: float
    dtws: int
    symbols: bool
    overlap: float
    cluster_names: list[str | None]
    found_groups: bool
    separation: float
    suits: bool


def store_shapes(model: SeqCluModel) -> StoredShapes:
    fields = msgspec.structs.asdict(model) | {"settings": msgspec.structs.asdict(model.settings)}
    return msgspec.convert(fields, StoredShapes, from_attributes=True)


def restore_shapes(stored: StoredShapes) -> SeqCluModel:
    def members(some: list[StoredMember]) -> list[Member]:
        return [Member(*msgspec.structs.astuple(one)) for one in some]

    live: dict[str, Any] = {
        "settings": SeqCluSettings.checked(stored.settings),
        "view": stored.view and View(*msgspec.structs.astuple(stored.view)),
        "clusters": [Cluster(members(one.prototypes), one.distances, one.votes.copy()) for one in stored.clusters],
        "baselines": [Baseline(*msgspec.structs.astuple(one)) for one in stored.baselines],
        "settled": members(stored.settled),
        "recent": members(stored.recent),
        "buffer": [Candidate(members([one.member])[0], one.row) for one in stored.buffer],
    }
    return SeqCluModel(**msgspec.structs.asdict(stored) | live)
