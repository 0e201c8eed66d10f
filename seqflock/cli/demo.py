"""`seqflock demo`: a real broker, a real job and a producer, from start to finish."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from seqflock.cli.commands.sending import send_with_progress
from seqflock.cli.output import deliver
from seqflock.cli.text import printable, quietly
from seqflock.formats.files.reading import STDIN, open_events, stdin_as_file
from seqflock.jobs.options import JobOptions
from seqflock.jobs.run import Job, require_flink
from seqflock.kafka.broker import local_broker
from seqflock.kafka.client import Kafka
from seqflock.kafka.places import Topic
from seqflock.kafka.security import Security
from seqflock.producers import devices
from seqflock.producers.blocks import WINDOWED_TOGETHER, Visit, read_blocks
from seqflock.producers.feed import read_entries, to_records
from seqflock.producers.replay import Sendable
from seqflock.producers.tables import TableEvents
from seqflock.settings import ReadOptions, Settings

DEVICES, KINDS, READINGS = 18, 3, 2400
DEVICE_WINDOW = "2m"
SEGMENT = 64  # Samples.

logger = logging.getLogger("seqflock")


class Feed(NamedTuple):
    records: Iterator[Sendable]
    reading: ReadOptions  # With which the job reads them.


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
    with ExitStack() as stack:
        feed = _file_feed(stack, file, reading, settings, seed) if file else _device_feed(seed)
        logger.info("Starting Kafka")
        broker = stack.enter_context(local_broker(jar_folder=jars))
        readings, results = Topic(broker.address, "readings"), Topic(broker.address, "results")
        send_with_progress(feed.records, readings, Security(), rate=0)
        logger.info("Starting Flink")
        if not Job(readings, results, settings, options, reading=feed.reading, jar_folder=jars).run():
            raise KeyboardInterrupt
        print()
        with closing(Kafka(results, Security()).read(follow=False)) as polls:
            batches = ([msgspec.json.decode(raw) for raw in poll] for poll in polls)
            deliver(batches, out, True, settings)
    if not file:
        print(_what_happened())


def _device_feed(seed: int) -> Feed:
    records = devices.as_records(devices.device_events(DEVICES, KINDS, READINGS, seed=seed))
    first = next(records)
    logger.info("%d pumps of %d kinds send a reading a second, some late and some never:", DEVICES, KINDS)
    logger.info("  %s", printable(first[2].decode()))
    return Feed(chain([first], records), ReadOptions.checked(devices.FIELD_OPTIONS))


def _what_happened() -> str:
    changes = [
        f"{name} {'turned strange' if kind == devices.STRANGE else f'changed to the kind {kind}'}"
        for name, kind in devices.midway_changes(DEVICES, KINDS).items()
    ]
    return (
        f"What really happened: after {READINGS // 2 // 60} minutes, {' and '.join(changes)}.\n"
        "The job learnt nothing from `kind`, which only scores the result."
    )


def _file_feed(stack: ExitStack, file: Path, reading: ReadOptions, settings: Settings, seed: int) -> Feed:
    """A long table that has times goes as events, and anything else as segments, in the order that `cluster` has."""
    if str(file) == STDIN:
        file = stack.enter_context(stdin_as_file())
    first = next(read_blocks([file], reading, settings, Visit(seed)), None)  # A bad file fails before Kafka starts.
    streams = [settings.stream, *(own.stream for own in settings.groups.values())]
    with quietly():
        recordings = stack.enter_context(open_events([file], reading)) if first and first.events else None
        if recordings and recordings.timed:
            table = TableEvents(recordings, reading)
            if table.dated or any(stream.timed_settings for stream in streams):
                return Feed(table.records(), ReadOptions.checked(table.settings()))
        window = settings.stream.window if isinstance(settings.stream.window, int) else 0
        records = to_records(read_entries([file], reading, seed), window or SEGMENT, WINDOWED_TOGETHER if window else 1)
        return Feed(chain(list(islice(records, 1)), records), ReadOptions())
