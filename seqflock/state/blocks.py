"""Decoded input in format 2: in the log, and wherever records wait."""

from typing import Any

import numpy as np

from seqflock.state.snapshot import Schema
from seqflock.stream.columns import Label


class StoredCoded(Schema):
    values: list[Any]
    codes: np.ndarray


class StoredEvents(Schema):
    groups: StoredCoded
    names: StoredCoded
    times: np.ndarray
    values: np.ndarray
    channels: list[str]
    places: StoredCoded
    positions: np.ndarray
    symbols: list[Any] | None
    labels: StoredCoded | None
    timed: bool
    arrivals: np.ndarray | None


class StoredSegment(Schema, array_like=True):
    group: str
    sequence: str
    data: bytes
    channels: int
    has_missing: bool
    offset: int | None
    last: bool
    label: Label | None
    place: str
    position: int
    excerpt: bytes
    arrival: float
    symbols: list[str | None] | None
    span: tuple[int, int] | None
    stamp: float


class StoredRefusal(Schema, array_like=True):
    group: str
    sequence: str | None
    code: str
    reason: str
    place: str
    position: int
    excerpt: bytes


class StoredParcel(Schema, array_like=True):
    group: str
    sender: int
    data: bytes


class StoredMark(Schema, array_like=True):
    position: int
    arrival: float


class StoredBlock(Schema):
    segments: list[StoredSegment]
    events: StoredEvents | None
    refusals: list[StoredRefusal]
    parcels: list[StoredParcel]
    marks: dict[str, StoredMark]


class StoredOrigin(Schema, array_like=True):
    place: str
    position: int
    excerpt: bytes
