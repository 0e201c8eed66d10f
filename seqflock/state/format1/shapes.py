"""SeqClu as release 0.1 stored it, and its migration. These structs never change."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from seqflock.state.shapes import StoredShapes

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
    added = {
        "settings": old.settings | FORMAT_1_SHAPE_SETTINGS,
        "symbols": False,
        "overlap": 0.0,
        "cluster_names": [],
        "found_groups": True,
        "separation": 0.0,
        "suits": True,
    }
    return msgspec.convert(msgspec.structs.asdict(old) | added, StoredShapes, from_attributes=True)
