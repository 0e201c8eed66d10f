"""Packing each group's records into one value, because PyFlink's cost is per record."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from seqflock.stream.records import MAX_RECORD_BYTES, Record, group_of

MAX_BATCH_BYTES = 2**20

pack = msgspec.msgpack.Encoder().encode
unpack = msgspec.msgpack.Decoder(list[Record]).decode


def by_group(records: Iterable[Record]) -> list[tuple[str, list[Record]]]:
    """Batches of one group each, in which a group's records keep their order."""
    batches = []
    open_batches: dict[str, list[Record]] = {}
    sizes: dict[str, int] = defaultdict(int)
    for record in records:
        raw = record[2] or b""
        group = group_of(raw)
        if len(raw) > MAX_RECORD_BYTES:  # Only as much travels on as it takes to be rejected.
            record = record[0], record[1], raw[: MAX_RECORD_BYTES + 1]
        batch = open_batches.get(group)
        if batch is None or sizes[group] > MAX_BATCH_BYTES:
            batch, sizes[group] = [], 0
            open_batches[group] = batch
            batches.append((group, batch))
        batch.append(record)
        sizes[group] += len(raw)
    return batches
