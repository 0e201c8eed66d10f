"""Putting segments together into whole sequences, for readers that want the data and no clusters."""

import math
from collections.abc import Callable

import numpy as np

from seqflock.clustering.symbols import TooManySymbols, Vocabulary
from seqflock.settings import Settings
from seqflock.stream.columns import SYMBOLS, Segment
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.segments.assembly import Assembler
from seqflock.stream.work import Identity

Whole = tuple[Identity, np.ndarray]  # Of shape (time,) unless it has several channels.

_NO_PIECES = Rules(Settings.from_flat({"n_clusters": 1, "method": "process"}))


class Collector:
    """One group's. It listens as the methods do, but only to what `_NO_PIECES` makes an assembler say."""

    channels: int | None = None
    is_young = False

    def __init__(self, reject: Callable[[Rejection, Origin], None]) -> None:
        self.reject = reject
        self._assembler = Assembler(_NO_PIECES, self)  # type: ignore[arg-type]
        self._vocabulary = Vocabulary()
        self._open: dict[int, tuple[Identity, bytearray]] = {}
        self._ended: list[Whole] = []

    def take(self, segment: Segment) -> list[Whole]:
        segment.has_missing = False  # So that they are not filled in.
        self._assembler.take([segment], -math.inf)
        ended, self._ended = self._ended, []
        return ended

    def finish(self) -> list[Whole]:
        self._assembler.finish()
        return self._ended

    def code_symbols(self, symbols: list[str | None]) -> np.ndarray:
        try:
            return self._vocabulary.learn(symbols)
        except TooManySymbols as error:
            raise Rejection("too-many-symbols", str(error)) from None

    def identify(self, key: int, identity: Identity) -> None:
        self._open[key] = identity, self._open[key][1] if key in self._open else bytearray()

    def extend(self, key: int, data: bytes) -> None:
        self._open[key][1].extend(data)

    def end(self, key: int, step: int, has_samples: bool) -> None:
        identity, data = self._open.pop(key)
        values = np.frombuffer(data).reshape(-1, self.channels or 1)
        if self.channels == SYMBOLS:
            symbols = self._vocabulary.symbols
            values = np.array([[None if math.isnan(code) else symbols[int(code)]] for code in values[:, 0]], object)
        if has_samples:
            self._ended.append((identity, values[:, 0] if values.shape[1] == 1 else values))

    def notice(self, code: str, message: str, sequence: str | None = None) -> None:
        self.reject(Rejection(code, message, sequence), Origin("", 0, b""))
