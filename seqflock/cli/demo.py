"""`seqflock demo`: a real broker, a real job and a producer, from start to finish."""

import logging
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import msgspec

from seqflock.cli.output import check_targets, deliver, send_with_progress
from seqflock.formats.segments import Record
from seqflock.jobs.options import JobOptions
from seqflock.jobs.run import Job, require_flink
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from seqflock.kafka.security import Security
from seqflock.producers.feed import Whole, generated_entries, read_entries, to_records
from seqflock.settings import ReadOptions, Settings

GENERATED_CLASSES = 5
MORAL = """\
The gestures differ in the order of their bumps, which DTW sees and word counts do not.
The sensors differ in their rhythm and have run for different times, so it is the other way round."""

logger = logging.getLogger("seqflock")


def run_demo(
    file: Path | None,
    settings: Settings,
    options: JobOptions,
    reading: ReadOptions,
    seed: int,
    out: Path | None,
    jars: Path | None,
) -> None:
    require_flink()
    check_targets([out], [file])
    records = to_records(read_entries([file], reading, seed), 64, 8) if file else _generated(seed)
    records = chain([next(records)], records)  # A bad file fails before anything starts.
    logger.info("Starting Kafka")
    with local_broker(jar_folder=jars) as broker:
        segments, results = Topic(broker.address, "segments"), Topic(broker.address, "results")
        send_with_progress(records, segments, Security(), rate=0)
        logger.info("Starting Flink")
        if not Job(segments, results, settings, options, jar_folder=jars).run():
            raise KeyboardInterrupt
        print()
        with closing(Kafka(results, Security()).read(follow=False)) as polls:
            deliver(([msgspec.json.decode(raw) for raw in poll] for poll in polls), out, True, settings)
    if not file and settings.stream.method == "both":
        print(MORAL)


def _generated(seed: int) -> Iterator[Record]:
    gestures = generated_entries("shapes", GENERATED_CLASSES, 300, 100, seed)
    sensors = [  # Each has run for another time.
        Whole(place, at, item._replace(values=item.values[: 900 + 80 * at]))
        for place, at, item in generated_entries("das", GENERATED_CLASSES, 40, 4100, seed)
    ]
    return chain(to_records(gestures, 64, 8, "gestures"), to_records(sensors, 100, 40, "sensors"))
