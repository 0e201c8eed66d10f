"""What passes from putting sequences together to clustering them."""

from typing import Protocol

import numpy as np
from msgspec import Struct

from seqflock.settings import MAX_SHAPE_LENGTH
from seqflock.stream.columns import Label, Segment
from seqflock.stream.rejections import Origin, Rejection

YOUNG_RECORDS = 1000  # After this many, a group's channels are fixed.
TOO_LONG = f"SeqClu skips a sequence of over {MAX_SHAPE_LENGTH:,} samples: set `window` to assign its windows"


class Identity(Struct, frozen=True, gc=False):
    """One occurrence of a named sequence. Its key in the group stands for it."""

    name: str
    occurrence: int
    label: Label | None


class Part(Struct, frozen=True, gc=False):
    """Which part of which sequence a piece is."""

    name: str
    occurrence: int
    label: Label | None
    offset: int
    length: int
    start: int | None = None
    end: int | None = None
    coverage: float | None = None  # The share of a timed window that has readings.


class Piece(Struct, eq=False):
    """A whole sequence, or a window of one."""

    part: Part
    values: np.ndarray


class End(Struct, frozen=True, gc=False):
    key: int
    segments_before: int  # In its Work.
    step: int  # How many of the group's records had been used.
    has_samples: bool
    with_the_input: bool  # It ends only because the input does.


class Work(Struct, eq=False):
    """Consecutive input for the methods, each of which takes what it needs. No reading is missing."""

    identities: dict[int, Identity]  # Those that are new or have changed, by key.
    keys: np.ndarray  # Of each segment of samples.
    sizes: np.ndarray
    values: np.ndarray  # The segments, end to end.
    times: np.ndarray | None  # Of each segment, if the input has times.
    ends: list[End]
    pieces: list[Piece]

    @classmethod
    def of_samples(cls, sequences: dict[int, tuple[Identity, np.ndarray]]) -> "Work":
        """One segment for each key."""
        identities = {key: identity for key, (identity, _) in sequences.items()}
        segments = [values for _, values in sequences.values()]
        sizes = np.array([len(values) for values in segments], np.int64)
        return cls(identities, np.array(list(sequences), np.int64), sizes, np.concatenate(segments), None, [], [])


class Listener(Protocol):
    """What hears of a group's sequences as they are put together."""

    channels: int | None  # Or SYMBOLS. None until the first reading has come.
    channel_names: list[str] | None
    now: float  # What is being passed on stems from this segment's stamp, in seconds, or this event time.
    timed: bool  # False if times only count the steps.

    @property
    def is_young(self) -> bool:
        """Whether the group could start over with other channels and lose nothing that it has learnt."""

    def start_over(self, reason: str) -> None: ...

    def code_symbols(self, symbols: list[str | None]) -> np.ndarray: ...

    def identify(self, key: int, identity: Identity) -> None: ...

    def extend(self, key: int, data: bytes) -> None: ...

    def extend_by_run(self, keys: list[int], sizes: list[int], data: bytes, segments: list[Segment]) -> None:
        """As `extend` for each of these segments, whose sizes are in bytes."""

    def extend_by_rows(self, keys: np.ndarray, values: np.ndarray, times: np.ndarray) -> None: ...

    def piece(self, piece: Piece) -> None: ...

    def too_long(self, name: str) -> bool:
        """True if another method goes on with the sequence."""

    def end(self, key: int, step: int, has_samples: bool) -> None: ...

    def reject(self, rejection: Rejection, origin: Origin) -> None: ...

    def notice(self, code: str, message: str, sequence: str | None = None, **fields: object) -> None: ...
