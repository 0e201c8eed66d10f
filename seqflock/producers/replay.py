"""Sending records to a place."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from kafka import KafkaProducer
from kafka.partitioner import murmur2

from seqflock.errors import UserError
from seqflock.formats.segments import Record, group_of
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security

MAX_KAFKA_RECORD_BYTES = 1_047_000
IN_FLIGHT_BYTES = 2**25  # kafka-python buffers without limit.
RECORD_OVERHEAD_BYTES = 1000  # About what it holds for each record, besides the record.

Keyed = tuple[str, int, bytes, str]  # A record and its key in Kafka. A record without one is keyed by its group.
Sendable = Record | Keyed


def send(records: Iterable[Sendable], place: Place, security: Security, rate: float = 0) -> int:
    """Returns how many were sent. `rate` is in records a second, and 0 is as fast as possible."""
    records = _paced(records, rate) if rate else records
    if isinstance(place, Path):
        return _write(records, place, flush=bool(rate))
    kafka = Kafka(place, security)
    partitions = sorted(kafka.ensure_topic())
    count = unflushed_bytes = 0
    failures: list[Exception] = []
    with kafka.client(KafkaProducer, linger_ms=10, batch_size=2**18, metrics_enabled=False) as producer:
        routes: dict[bytes, int] = {}
        for source, position, raw, *given_key in records:
            key = (given_key[0] if given_key else group_of(raw)).encode()
            size = len(raw or b"")
            if size > MAX_KAFKA_RECORD_BYTES:
                raise UserError(
                    f"{source}{position} is over Kafka's 1 MB limit: cut it into segments ({count} were sent)"
                )
            if key not in routes:  # Hashing a key in Python costs as much as sending its record.
                routes[key] = partitions[(murmur2(key) & 0x7FFFFFFF) % len(partitions)]
            producer.send(place.name, raw, key, partition=routes[key]).add_errback(failures.append)
            count += 1
            unflushed_bytes += size + RECORD_OVERHEAD_BYTES
            if unflushed_bytes > IN_FLIGHT_BYTES:
                producer.flush()
                unflushed_bytes = 0
            if failures:
                break
        producer.flush()
        if failures:
            raise failures[0]
    return count


def _write(records: Iterable[Sendable], path: Path, flush: bool) -> int:
    count = 0
    with open(
        sys.stdout.fileno() if str(path) == "-" else path, "wb", 0 if flush else -1, closefd=str(path) != "-"
    ) as file:
        for _, _, raw, *_ in records:
            file.write((raw or b"") + b"\n")
            count += 1
    return count


def _paced(records: Iterable[Sendable], rate: float) -> Iterator[Sendable]:
    start = None
    for count, record in enumerate(records):
        start = start or time.monotonic()
        if (early := start + count / rate - time.monotonic()) > 0.002:
            time.sleep(early)
        yield record
