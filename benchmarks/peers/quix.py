"""Quix Streams jobs, exactly once: python -m benchmarks.peers.quix KIND SERVERS IN OUT STATE [OPTION ...].

Quix pins other versions of our libraries, so this runs in an environment of its own and imports nothing of seqflock.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from dtaidistance import dtw
from quixstreams import Application
from quixstreams.models.serializers.avro import AvroDeserializer


def counter():
    """One counter for each key. The marker is answered with the number of records counted."""
    total = 0

    def count(value, key, timestamp, headers, state):
        nonlocal total
        if key == b"marker":
            return {"marker": total}
        state.set("count", state.get("count", 0) + 1)
        total += 1
        return None

    return count


def nearest_prototype(count, window):
    """Less than SeqClu does: the first `count` sequences are the prototypes for good, and the nearest gets a vote."""
    prototypes, labels, total = [], [], 0

    def assign(value, key, timestamp, headers, state):
        nonlocal total
        if key == b"marker":
            return {"marker": total}
        total += 1
        values = np.array(value["values"])
        values = (values - values.mean()) / values.std()
        if len(prototypes) < count:
            prototypes.append(values)
            labels.append(value["label"])
            return None
        first_row = (0, 1), (1, count + 1)  # All distances in one call to C, with nothing pruned, as in seqflock.
        distances = dtw.distance_matrix_fast(
            [values, *prototypes], window=window, block=first_row, compact=True, parallel=False, use_pruning=False
        )
        nearest = int(np.argmin(distances))
        state.set(f"votes-{nearest}", state.get(f"votes-{nearest}", 0) + 1)
        return {"sequence": value["sequence"], "right": labels[nearest] == value["label"]}

    return assign


def main():
    parser = argparse.ArgumentParser()
    for name in ("kind", "servers", "source", "sink", "state"):
        parser.add_argument(name)
    parser.add_argument("--commit-every", type=float, required=True)
    parser.add_argument("--schema", type=Path)
    parser.add_argument("--prototypes", type=int)
    parser.add_argument("--window", type=int)
    options = parser.parse_args()

    application = Application(
        options.servers,
        consumer_group=options.source,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=options.commit_every,
        consumer_poll_timeout=0.1,  # The last commit waits for an empty poll.
        consumer_extra_config={"fetch.queue.backoff.ms": 10},  # The default pauses a second when its queue is full.
        state_dir=options.state,
    )
    deserializer = AvroDeserializer(json.loads(options.schema.read_text())) if options.schema else "json"
    function = counter() if options.kind == "count" else nearest_prototype(options.prototypes, options.window)
    records = application.dataframe(application.topic(options.source, value_deserializer=deserializer))
    results = records.apply(function, stateful=True, metadata=True).filter(bool)
    results.to_topic(application.topic(options.sink))
    application.run()


if __name__ == "__main__":
    main()
