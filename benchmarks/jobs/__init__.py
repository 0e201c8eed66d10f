"""The job, Kafka to Kafka and exactly once, beside other engines on the same broker and cores.

Run one case as in `python -m benchmarks jobs:events`. SEQFLOCK_BENCH_SIZE multiplies the size of each input.
"""

from benchmarks.jobs.responsiveness import idle, latency
from benchmarks.jobs.throughput import avro, events, gestures, groups, segments, segments_4, segments_1000

__all__ = ["avro", "events", "gestures", "groups", "idle", "latency", "main", "segments", "segments_4", "segments_1000"]


def main():
    for case in (events, avro, segments, groups, gestures, latency, idle):
        case()
