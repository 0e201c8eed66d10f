"""Which of a shard's items the learner sees. Only their order decides, so a replay chooses the same."""

import numpy as np
from msgspec.structs import replace

from seqflock.shards.batches import Items
from seqflock.state.groups import StoredIdentity
from seqflock.state.snapshot import Schema

FIRST_SEQUENCES, MOST_OPEN = 256, 1024  # For all shards together.
SHARDS_PER_LEARNER = 2  # The learner's share of the items is that of a shard, over this.


def _is_drawn(number: int, shards: int) -> bool:
    """The golden ratio spreads the choices so that no period in the stream is favoured."""
    return number * 0.6180339887498949 % 1 * SHARDS_PER_LEARNER * shards < 1


class Sampler(Schema):
    pieces: int
    sequences: int
    is_sampled: dict[int, bool]  # By the key of each open sequence that has had a sample.
    open_sampled: int

    def sample(self, items: Items, identities: dict[int, StoredIdentity], shards: int, warm_up: int) -> Items:
        """All of the warm-up and the first sequences, and then a share. `identities` are those of the open ones."""
        pieces = [
            piece
            for number, piece in enumerate(items.pieces, self.pieces)
            if number < warm_up or _is_drawn(number, shards)
        ]
        self.pieces += len(items.pieces)

        keys, firsts = np.unique(items.keys, return_index=True)
        openings = [
            (int(items.points[row]), 0, row, key)
            for key, row in zip(keys.tolist(), firsts.tolist(), strict=True)
            if key not in self.is_sampled
        ]
        closings = [(end.point, 1, number, end.key) for number, end in enumerate(items.ends)]
        chosen = {key for key in keys.tolist() if self.is_sampled.get(key)}
        for _, is_end, _, key in sorted(openings + closings):
            if is_end:
                was_sampled = self.is_sampled.pop(key, False)
                self.open_sampled -= was_sampled
                chosen.update([key] * was_sampled)
            elif self._opens_sampled(key, shards):
                chosen.add(key)

        sample = items.with_segments(np.isin(items.keys, list(chosen)).nonzero()[0])
        ends = [end for end in items.ends if end.key in chosen]
        return replace(sample, identities={key: identities[key] for key in chosen}, pieces=pieces, ends=ends)

    def _opens_sampled(self, key: int, shards: int) -> bool:
        is_early = self.sequences < max(FIRST_SEQUENCES // shards, 8)
        has_room = self.open_sampled < max(MOST_OPEN // shards, 16)
        self.is_sampled[key] = is_early or (has_room and _is_drawn(self.sequences, shards))
        self.open_sampled += self.is_sampled[key]
        self.sequences += 1
        return self.is_sampled[key]
