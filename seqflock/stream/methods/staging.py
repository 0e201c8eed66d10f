"""Gathering what the sequencers pass on, so that the methods get it in few, large calls."""

import numpy as np

from seqflock.stream.columns import Segment
from seqflock.stream.work import End, Identity, Piece, Work


class Staging:
    """A group has either segments, which come as bytes, or events, which come as rows."""

    def __init__(self) -> None:
        self.channels: int | None = None
        self.now: float = 0.0
        self.is_finishing = False  # The input is over, so the sequences that end now all leave together.
        self._clear()

    @property
    def staged_samples(self) -> int:
        """Those of segments."""
        return len(self._data) // (8 * (self.channels or 1))

    @property
    def staged_bytes(self) -> int:
        return len(self._data) + 16 * len(self._keys)

    @property
    def has_only_segments(self) -> bool:
        return not (self._rows or self._ends or self.staged_pieces)

    def identify(self, key: int, identity: Identity) -> None:
        self.staged_identities[key] = identity

    def extend(self, key: int, data: bytes) -> None:
        self._keys.append(key)
        self._sizes.append(len(data))
        self._data += data

    def extend_by_run(self, keys: list[int], sizes: list[int], data: bytes, segments: list[Segment]) -> None:
        self._keys += keys
        self._sizes += sizes
        self._data += data

    def extend_by_rows(self, keys: np.ndarray, values: np.ndarray, times: np.ndarray) -> None:
        self._rows.append((keys, values, times))
        self._row_count += len(keys)

    def end(self, key: int, step: int, has_samples: bool) -> None:
        self._ends.append(End(key, len(self._keys) + self._row_count, step, has_samples, self.is_finishing))

    def drop_ended(self) -> None:
        """Forget the sequences that ended before any reading came."""
        while self._ends:
            del self.staged_identities[self._ends.pop().key]

    def take_work(self) -> Work | None:
        if not (self._keys or self._rows or self._ends or self.staged_pieces or self.staged_identities):
            return None
        channels, times = self.channels or 1, None
        if self._rows:
            keys, values, times = map(np.concatenate, zip(*self._rows, strict=True))
            sizes = np.ones(len(keys), np.int64)
        else:
            keys, sizes = np.array(self._keys, np.int64), np.array(self._sizes, np.int64) // (8 * channels)
            values = np.frombuffer(self._data).reshape(-1, channels)
        work = Work(self.staged_identities, keys, sizes, values, times, self._ends, self.staged_pieces)
        self._clear()
        return work

    def _clear(self) -> None:
        self.staged_identities: dict[int, Identity] = {}
        self.staged_pieces: list[Piece] = []
        self._keys: list[int] = []
        self._sizes: list[int] = []  # In bytes.
        self._data = bytearray()
        self._rows: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._row_count = 0
        self._ends: list[End] = []
