"""Asking Kafka what lies beyond the records that a worker has seen.

Flink cannot tell a silent partition from one that it has not read yet, except by a timeout. A backlog or an outage
outlasts any timeout, so the broker is asked. While it does not answer, the input's clock stands still.
"""

import logging
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from kafka import TopicPartition, errors

from seqflock.errors import UserError
from seqflock.kafka.client import Kafka
from seqflock.stream.columns import Mark

FRESH_SECONDS = 0.2  # For how long "nothing is unread" is believed without asking again.
PATIENCE_SECONDS = 2.0
RETRY_SECONDS = 5.0
ENDS_SECONDS = 2.0
FLOWING_SECONDS, FLOWING_RECORDS = 3.0, 1000

logger = logging.getLogger("seqflock")


class Finding(NamedTuple):
    """No record lies from `start` up to `stop`. The one at `stop` arrived at `arrival`, or none had come by then."""

    start: int
    stop: int
    arrival: float
    is_end: bool


class Progress:
    def __init__(self, topics: Sequence[Kafka], starts: Mapping[str, Mapping[int, int]], group: str | None) -> None:
        self._topics, self._starts, self._group = topics, starts, group
        self._consumers: dict[str, Any] = {}
        self._connections = ExitStack()
        self._findings: dict[str, Finding] = {}  # By place.
        self._partitions: dict[str, tuple[Kafka, TopicPartition]] = {}  # By place.
        self._heard: dict[str, tuple[int, float]] = {}  # By place: the furthest mark, and when it came.
        self._flowing_until: dict[str, float] = {}  # By place. It is not asked about before then.
        self._ends: dict[str, int] = {}  # By place.
        self._listed_at = self._retry_at = self._ends_at = 0.0

    def close(self) -> None:
        self._consumers.clear()
        self._connections.close()

    def complete_until(self, marks: Mapping[str, Mark], moving: Container[str]) -> float:
        """All records that arrived by the time returned are within the marks. Moving partitions are not asked about."""
        if not self._ask(lambda: self._refresh(marks, moving)) and not self._partitions:
            return 0.0
        times = []
        for place in self._partitions.keys() | marks.keys():
            mark, finding = marks.get(place), self._findings.get(place)
            known = mark.arrival if mark else 0.0
            if finding and (not mark or finding.start <= mark.position + 1 <= finding.stop):
                known = max(known, finding.arrival)
            times.append(known)
        # Another partition may yet bring a record of the same millisecond, which must take its turn.
        return min(times) - 0.0005 * (len(times) > 1)

    def unread(self, marks: Mapping[str, Mark]) -> int:
        """About how many records lie beyond the marks, by the partitions' ends of a moment ago."""
        if time.time() > self._ends_at + ENDS_SECONDS:
            self._ends, self._ends_at = {}, time.time()
            self._ask(lambda: self._ends.update(self._ends_of(self._partitions)))
        return sum(max(self._ends.get(place, 0) - mark.position - 1, 0) for place, mark in marks.items())

    def _ends_of(self, places: Container[str]) -> dict[str, int]:
        """The offset after each one's last record, in one request for each topic."""
        ends: dict[str, int] = {}
        for kafka in self._topics:
            asked = {one: place for place, (of, one) in self._partitions.items() if of is kafka and place in places}
            if asked:
                found = self._consumer(kafka).end_offsets(list(asked), timeout_ms=1000 * PATIENCE_SECONDS)
                ends |= {place: found[partition] for partition, place in asked.items()}
        return ends

    def _ask(self, question: Any) -> bool:
        if time.time() < self._retry_at:
            return False
        try:
            question()
        except (errors.KafkaError, UserError, OSError, TimeoutError) as error:
            logger.warning("The input's clock waits, as Kafka does not answer: %s", type(error).__name__)
            self.close()
            self._retry_at = time.time() + RETRY_SECONDS
            return False
        return True

    def _refresh(self, marks: Mapping[str, Mark], moving: Container[str]) -> None:
        now = time.time()
        if now > self._listed_at + RETRY_SECONDS:
            self._partitions = {
                f"{kafka.topic.name}/{number}/": (kafka, TopicPartition(kafka.topic.name, number))
                for kafka in self._topics
                for number in self._consumer(kafka).partitions_for_topic(kafka.topic.name) or [0]
            }
            self._listed_at = now
        for place, mark in marks.items():
            if mark.position > self._heard.get(place, (-1, 0.0))[0]:
                self._heard[place] = mark.position, now
        stale = {place for place in self._partitions if place not in moving and self._is_stale(place, marks, now)}
        for place, end in self._ends_of(stale).items():
            if self._is_flowing(place, end, now):
                self._flowing_until[place] = now + FLOWING_SECONDS / 3
                continue
            kafka, partition = self._partitions[place]
            start = marks[place].position + 1 if place in marks else self._unmarked_start(kafka, partition, end)
            self._findings[place] = self._look(kafka, place, start, end, now)

    def _is_flowing(self, place: str, end: int, now: float) -> bool:
        """More of it is plainly on the way. Reading its next record would cost a whole batch, and tell little."""
        position, heard_at = self._heard.get(place, (0, 0.0))
        return now < heard_at + FLOWING_SECONDS and end > position + FLOWING_RECORDS

    def _is_stale(self, place: str, marks: Mapping[str, Mark], now: float) -> bool:
        if now < self._flowing_until.get(place, 0.0):
            return False
        finding = self._findings.get(place)
        if finding is None or (place in marks and marks[place].position >= finding.stop):
            return True
        if finding.is_end:
            return now > finding.arrival + FRESH_SECONDS
        return place not in marks and now == self._listed_at  # Its committed offset may have moved.

    def _unmarked_start(self, kafka: Kafka, partition: TopicPartition, end: int) -> int:
        """A partition that this state has never seen was read up to where the job began, or to its committed offset."""
        start = self._starts.get(partition.topic, {}).get(partition.partition, 0)
        if self._group and start < end:
            return max(start, self._consumer(kafka).committed(partition, timeout_ms=1000 * PATIENCE_SECONDS) or 0)
        return start

    def _look(self, kafka: Kafka, place: str, start: int, end: int, now: float) -> Finding:
        """Markers of transactions, and aborted records, take offsets too. Only reading tells them from records."""
        earlier = self._findings.get(place)
        position = earlier.stop if earlier and earlier.start <= start <= earlier.stop else start
        if position >= end:
            return Finding(start, position, now, True)
        consumer, partition = self._consumer(kafka), self._partitions[place][1]
        consumer.assign([partition])
        consumer.seek(partition, position)
        while consumer.position(partition) < end:
            if records := consumer.poll(timeout_ms=100, max_records=1).get(partition):
                return Finding(start, records[0].offset, min(records[0].timestamp / 1000, now), False)
            if time.time() > now + 2 * PATIENCE_SECONDS:
                raise TimeoutError
        return Finding(start, end, now, True)

    def _consumer(self, kafka: Kafka) -> Any:
        if kafka.topic.name not in self._consumers:
            settings = {"max_partition_fetch_bytes": 4096, "fetch_max_wait_ms": 10, "metadata_max_age_ms": 5000}
            opened = kafka.consumer(group_id=self._group, request_timeout_ms=20_000, **settings)
            self._consumers[kafka.topic.name] = self._connections.enter_context(opened)
        return self._consumers[kafka.topic.name]
