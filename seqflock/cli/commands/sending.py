"""The commands that send records."""

import logging
import shlex
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from seqflock.cli.commands.jobs import KafkaProperties
from seqflock.cli.options import Files, Group, InOrder, KafkaConfig, Rate, Seed, To, expanded
from seqflock.errors import UserError
from seqflock.kafka.places import Place, parse_place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions

if TYPE_CHECKING:
    from seqflock.producers.replay import Sendable

logger = logging.getLogger("seqflock")


def _option(panel: str, description: str, *flags: str, **limits: Any) -> Any:
    """For an option whose default is None, so that it is known whether it was given."""
    return typer.Option(*flags, help=description, rich_help_panel=panel, show_default=False, **limits)


@expanded
def replay(
    *,
    files: Files,
    to: To,
    reading: ReadOptions,
    group: Group = None,
    events: Annotated[bool, typer.Option("--events", help="Send events even if the times are not dates.")] = False,
    segment: Annotated[int | None, _option("Segments", "Send segments, of this many samples: 64.", min=1)] = None,
    concurrent: Annotated[
        int | None, _option("Segments", "Send segments, with this many taking turns: 8.", min=1)
    ] = None,
    rate: Rate = 0,
    in_order: InOrder = False,
    seed: Seed = 0,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
) -> None:
    """Send a long table that has dates as events in order of time, and other data as interleaved segments."""
    from seqflock.cli.output import check_targets
    from seqflock.formats.files.reading import STDIN, is_jsonl, stdin_as_file
    from seqflock.producers.feed import read_entries, to_records

    place, security = _target(to, kafka_config, kafka_property)
    check_targets([place if isinstance(place, Path) else None], files)
    for_segments = _given(segment=segment, concurrent=concurrent)
    if events:
        _refuse(for_segments, "--events sends one reading a record")
    with ExitStack() as stack:
        if any(str(file) == STDIN and not is_jsonl(file, reading) for file in files):  # A table may be read twice.
            files = [stack.enter_context(stdin_as_file()) if str(file) == STDIN else file for file in files]
        records = None if for_segments else _table_records(stack, files, reading, group, events)
        if records is None:
            entries = read_entries(files, reading, None if in_order else seed)
            records = to_records(entries, segment or 64, concurrent or 8, group)
        elif seed:
            _refuse({"seed": seed}, "events go in order of time; for shuffled segments, give --segment 64")
        send_with_progress(records, place, security, rate)


def _table_records(
    stack: ExitStack, files: list[Path], reading: ReadOptions, group: str | None, forced: bool
) -> "Iterable[Sendable] | None":
    """None if the files are to be sent as segments."""
    from seqflock.formats.files.reading import open_events

    logger.addFilter(once := _FirstTimeOnly())  # Reading a table again says the same about its columns.
    stack.callback(logger.removeFilter, once)
    recordings = stack.enter_context(open_events(files, reading))
    if recordings is None or not recordings.timed:
        _refuse({"events": forced} if forced else {}, "only a long table with a time column has events")
        return None
    from seqflock.producers.tables import TableEvents

    table = TableEvents(recordings, reading, group)
    if not (table.dated or forced):
        return None
    _advise(table.settings())
    return table.records()


class _FirstTimeOnly(logging.Filter):
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return is_new


@expanded
def generate(
    *,
    kind: Annotated[Literal["devices", "das", "markov", "ar", "shapes"], typer.Argument(help="What to generate.")],
    to: To,
    k: Annotated[int | None, typer.Option("-k", "--k", min=1, max=20, help="Classes: 5, or 3 for devices.")] = None,
    sequences: Annotated[
        int | None, typer.Option("--sequences", "--devices", min=1, help="How many in all: 50, or 18 devices.")
    ] = None,
    length: Annotated[
        int | None, typer.Option("--length", "--readings", min=1, help="Samples each: 2000, or 100 for shapes.")
    ] = None,
    group: Group = None,
    segment: Annotated[int | None, _option("Segments", "Samples in a record: 100.", min=1)] = None,
    concurrent: Annotated[int | None, _option("Segments", "Sequences that take turns: 50.", min=1)] = None,
    interval: Annotated[str | None, _option("Devices", "From a device's reading to its next: 1s.")] = None,
    first_time: Annotated[str | None, _option("Devices", "In ISO 8601, or 'now': 2026-01-05.")] = None,
    out_of_order: Annotated[float | None, _option("Devices", "The share that comes late: 0.05.", min=0, max=1)] = None,
    lost: Annotated[float | None, _option("Devices", "The share that is never sent: 0.01.", min=0, max=1)] = None,
    changes: Annotated[
        bool | None,
        _option("Devices", "Midway, one device changes kind and one turns strange: on.", "--changes/--no-changes"),
    ] = None,
    rate: Rate = 0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the data.")] = 0,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
) -> None:
    """Send synthetic devices' events, or segments of processes or shapes, labelled with their classes."""
    place, security = _target(to, kafka_config, kafka_property)
    for_devices = _given(
        interval=interval, first_time=first_time, out_of_order=out_of_order, lost=lost, changes=changes
    )
    records: Iterable[Sendable]
    if kind == "devices":
        _refuse(_given(segment=segment, concurrent=concurrent), "devices send one reading a record")
        records = _device_records(
            devices=sequences or 18,
            kinds=k or 3,
            readings=length or 2000,
            seed=seed,
            **_given(site=group),
            **for_devices,
        )
    else:
        from seqflock.producers.feed import generated_entries, to_records

        _refuse(for_devices, "it is for `generate devices`")
        entries = generated_entries(kind, k or 5, sequences or 50, length or (100 if kind == "shapes" else 2000), seed)
        records = to_records(entries, segment or 100, concurrent or 50, group)
    send_with_progress(records, place, security, rate)


def _target(to: str, kafka_config: Path | None, properties: list[str] | None) -> tuple[Place, Security]:
    place = parse_place(to)
    if properties and isinstance(place, Path):
        _refuse({"kafka_property": properties}, "--to is not a Kafka topic")
    return place, Security.load(kafka_config, properties or [])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], reason: str) -> None:
    if options:
        raise UserError(f"--{min(options).replace('_', '-')} does not apply here: {reason}")


def _device_records(first_time: str | None = None, **options: Any) -> "Iterable[Sendable]":
    from seqflock.producers import devices

    if first_time is not None:
        options["start"] = _parse_time(first_time)
    events = devices.device_events(**options)
    if options.get("changes", True):
        for name, kind in devices.midway_changes(options["devices"], options["kinds"]).items():
            change = "turns strange" if kind == devices.STRANGE else f"changes to the kind {kind}"
            logger.info("%s %s after %s readings", name, change, f"{options['readings'] // 2:,}")
    _advise(devices.FIELD_OPTIONS | {"k": options["kinds"], "window": 2 * devices.CYCLE})
    return devices.as_records(events)


def _parse_time(text: str) -> datetime:
    try:
        time = datetime.now(UTC).replace(microsecond=0) if text == "now" else datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"--first-time takes 'now' or a time such as 2026-01-05T08:00:00Z, not {text!r}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _advise(options: dict[str, Any]) -> None:
    flags = {name: "-k" if name == "k" else f"--{name.replace('_', '-')}" for name in options}
    words = [word for name, value in options.items() for word in (flags[name], str(value))]
    logger.info("These are events. Read them with: %s", shlex.join(words))


def send_with_progress(records: "Iterable[Sendable]", place: Place, security: Security, rate: float) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from seqflock.producers.replay import send

    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.completed:,.0f} records"), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    with bar:
        count = send(bar.track(records), place, security, rate)
    logger.info("Sent %s records to %s", f"{count:,}", place)


COMMANDS: dict[str, Callable[..., None]] = {"replay": replay, "generate": generate}
