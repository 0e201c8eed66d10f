"""The items that have come from one shard's cutter, and wait for their turn."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from seqflock.clustering.symbols import TooManySymbols, Vocabulary
from seqflock.shards.batches import FIRST_POINT, Batch, Channels, Cutting, Items
from seqflock.state.snapshot import Schema
from seqflock.stream.columns import SYMBOLS


class Queued(Schema):
    items: Items
    channels: Channels


class Feed(Schema):
    queue: list[Queued]
    received: list[int]
    horizon: int
    symbols: list[str]  # By the shard's own codes.

    @classmethod
    def empty(cls) -> "Feed":
        return cls([], [0, 0, 0], FIRST_POINT, [])

    @property
    def nbytes(self) -> int:
        return sum(queued.items.nbytes for queued in self.queue) + 100 * len(self.symbols)

    def receive(self, batch: Batch) -> None:
        """Items that have come before are dropped."""
        repeated = [max(known - before, 0) for known, before in zip(self.received, batch.before, strict=True)]
        items = replace(batch.items.split(repeated)[1], identities=batch.items.identities)
        self.received = [known + count for known, count in zip(self.received, items.counts, strict=True)]
        self.horizon = max(self.horizon, batch.horizon)
        self.symbols += batch.symbols[max(len(self.symbols) - batch.first_symbol, 0) :]
        if any(items.counts) or (items.identities and not any(repeated)):
            self.queue.append(Queued(items, batch.channels))

    def take(self, point: int) -> list[Queued]:
        """Those up to this point."""
        taken = []
        while self.queue:
            queued = self.queue[0]
            counts = queued.items.counts_until(point)
            if counts == queued.items.counts:
                taken.append(self.queue.pop(0))
                continue
            first, queued.items = queued.items.split(counts)
            return [*taken, Queued(first, queued.channels)]
        return taken


def fits(theirs: Channels, ours: Channels) -> bool:
    return theirs.count == ours.count and (not theirs.names or not ours.names or set(theirs.names) == set(ours.names))


def reordered(items: Items, theirs: Channels, ours: Channels) -> Items:
    """With the channels in our order. Each shard has named them as its own first events did."""
    if theirs.names == ours.names or not theirs.names or not ours.names:
        return items
    columns = [theirs.names.index(name) for name in ours.names]
    return _mapped(items, lambda values: np.ascontiguousarray(values[:, columns]))


def recoded(items: Items, symbols: list[str], vocabulary: Vocabulary, learn: bool) -> Items:
    """With the vocabulary's codes in place of those of `symbols`. It learns them in order of appearance."""
    every = np.concatenate([items.values[:, 0], *(np.frombuffer(piece.data) for piece in items.pieces)])
    used = list(dict.fromkeys(every.astype(np.int64).tolist()))
    names: list[str | None] = [symbols[code] for code in used]
    codes = np.zeros(len(symbols))
    try:
        codes[used] = (vocabulary.learn if learn else vocabulary.look_up)(names)[:, 0]
    except TooManySymbols:  # The shards together have more than one may.
        codes[used] = vocabulary.look_up(names)[:, 0]
    return _mapped(items, lambda values: codes[values.astype(np.int64)])


def shifted(items: Items, first_code: int) -> Items:
    """For a list of symbols in which the shard's own begin at this code."""
    return _mapped(items, lambda values: values + first_code)


def has_symbols(channels: Channels) -> bool:
    return channels.count == SYMBOLS


def _mapped(items: Items, change: Callable[[np.ndarray], np.ndarray]) -> Items:
    width = items.values.shape[1]
    pieces = [
        Cutting(one.point, one.part, change(np.frombuffer(one.data).reshape(-1, width)).tobytes())
        for one in items.pieces
    ]
    return replace(items, values=change(items.values), pieces=pieces)
