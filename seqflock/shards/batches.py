"""What the stages send each other. Parcels wait in logs and snapshots, so these are part of the stored format."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from seqflock.state import snapshot
from seqflock.state.copying import converted
from seqflock.state.groups import StoredIdentity, StoredPart
from seqflock.state.snapshot import Schema
from seqflock.stream.results import Result
from seqflock.stream.work import End, Identity, Part, Piece, Work

FIRST_POINT, LAST_POINT = -(2**63), 2**63 - 1

_point = attrgetter("point")


class Ending(Schema, array_like=True):
    point: int
    key: int
    has_samples: bool
    with_the_input: bool


class Cutting(Schema, array_like=True):
    point: int
    part: StoredPart
    data: bytes  # float64 (time, channel)


class Items(Schema):
    """A stretch of a shard's output, in order of points. At one point, samples come before pieces and ends."""

    identities: dict[int, StoredIdentity]
    points: np.ndarray  # Of each segment of samples.
    keys: np.ndarray
    sizes: np.ndarray
    values: np.ndarray
    times: np.ndarray | None
    pieces: list[Cutting]
    ends: list[Ending]

    @classmethod
    def none(cls, channels: int) -> "Items":
        nothing = np.zeros(0, np.int64)
        return cls({}, nothing, nothing, nothing, np.zeros((0, channels)), None, [], [])

    @property
    def counts(self) -> list[int]:
        return [len(self.keys), len(self.pieces), len(self.ends)]

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + 32 * len(self.keys) + sum(len(piece.data) + 300 for piece in self.pieces)

    def counts_until(self, point: int) -> list[int]:
        segments = int(self.points.searchsorted(point, "right"))
        return [segments, bisect_right(self.pieces, point, key=_point), bisect_right(self.ends, point, key=_point)]

    def split(self, counts: Sequence[int]) -> tuple["Items", "Items"]:
        """The first so many segments, pieces and ends, and the rest. The identities go with the first."""
        segments, pieces, ends = counts
        steps = int(self.sizes[:segments].sum())

        def part(rows: slice, values: slice, identities: dict[int, StoredIdentity], *lists: Any) -> Items:
            times = None if self.times is None else self.times[rows]
            return Items(
                identities, self.points[rows], self.keys[rows], self.sizes[rows], self.values[values], times, *lists
            )

        return (
            part(slice(segments), slice(steps), self.identities, self.pieces[:pieces], self.ends[:ends]),
            part(slice(segments, None), slice(steps, None), {}, self.pieces[pieces:], self.ends[ends:]),
        )

    def with_segments(self, rows: np.ndarray) -> "Items":
        """With only these segments, in this order."""
        sizes = self.sizes[rows]
        steps = np.repeat((self.sizes.cumsum() - self.sizes)[rows] - (sizes.cumsum() - sizes), sizes) + np.arange(
            sizes.sum()
        )
        times = None if self.times is None else self.times[rows]
        return replace(
            self, points=self.points[rows], keys=self.keys[rows], sizes=sizes, values=self.values[steps], times=times
        )

    @classmethod
    def merged(cls, parts: Sequence["Items"]) -> "Items":
        """In order of points, and at one point in the order of the parts."""
        if len(parts) == 1:
            return parts[0]
        filled = [part for part in parts if len(part.keys)] or parts[:1]
        points, keys, sizes, values = (
            np.concatenate([getattr(one, name) for one in filled]) for name in ("points", "keys", "sizes", "values")
        )
        times = [part.times for part in filled if part.times is not None]
        items = cls(
            {key: identity for part in parts for key, identity in part.identities.items()},
            *(points, keys, sizes, values, np.concatenate(times) if times else None),
            sorted((piece for part in parts for piece in part.pieces), key=_point),
            sorted((end for part in parts for end in part.ends), key=_point),
        )
        return items if (points[1:] >= points[:-1]).all() else items.with_segments(points.argsort(kind="stable"))

    def work(self) -> Work:
        channels, before = (
            self.values.shape[1],
            self.points.searchsorted([end.point for end in self.ends], "right").tolist(),
        )
        ends = [
            End(end.key, at, 0, end.has_samples, end.with_the_input) for end, at in zip(self.ends, before, strict=True)
        ]
        pieces = [
            Piece(converted(one.part, Part), np.frombuffer(bytearray(one.data)).reshape(-1, channels))
            for one in self.pieces
        ]
        return Work(
            converted(self.identities, dict[int, Identity]),
            self.keys,
            self.sizes,
            self.values,
            self.times,
            ends,
            pieces,
        )


class Channels(Schema):
    count: int | None  # Or SYMBOLS.
    names: list[str] | None
    timed: bool


class Batch(Schema, tag="batch"):
    """From a shard's cutter, to the learner or to that shard's assigner."""

    items: Items
    before: list[int]  # The counts of all earlier items. A replayed log sends some again, and these tell which.
    horizon: int  # All items up to this point have been sent.
    channels: Channels
    first_symbol: int
    symbols: list[str]  # The shard's new ones, from that code on.


class Version(Schema, tag="version"):
    """A model that is in force after a point. The first of each method is in force from the start."""

    point: int
    method: Literal["seqclu", "process"]
    model: bytes  # A model file's StoredTrained.
    lead: str
    is_mature: bool  # It has seen enough ended sequences to give them their last clusters.
    origin: str  # The digest of the model file that it grew from. Another file's clusters have other numbers.


class Bulletin(Schema, tag="bulletin"):
    """From the learner to every assigner."""

    versions: list[Version]
    horizon: int  # All versions up to this point have been sent.


def parcel(group: str, stage: Literal["learn", "assign"], content: Batch | Bulletin) -> Result:
    """Parcels leave the engine among its results. A Bulletin goes to every shard."""
    return {"type": "parcel", "group": group, "to": stage, "data": snapshot.pack(content)}
