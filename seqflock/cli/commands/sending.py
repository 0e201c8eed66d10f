"""The commands that send records."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from seqflock.cli.options import Files, Group, InOrder, KafkaConfig, Rate, Seed, Segment, To, expanded
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions


@expanded
def replay(
    *,
    files: Files,
    to: To,
    reading: ReadOptions,
    group: Group = None,
    segment: Segment = 64,
    concurrent: Annotated[int, typer.Option(min=1, help="Sequences that take turns.")] = 8,
    rate: Rate = 0,
    in_order: InOrder = False,
    seed: Seed = 0,
    kafka_config: KafkaConfig = None,
) -> None:
    """Send a data set as interleaved segments."""
    from seqflock.cli.output import check_targets, send_with_progress
    from seqflock.producers.feed import read_entries, to_records

    place = parse_place(to)
    check_targets([place if isinstance(place, Path) else None], files)
    entries = read_entries(files, reading, None if in_order else seed)
    send_with_progress(to_records(entries, segment, concurrent, group), place, Security.load(kafka_config), rate)


@expanded
def generate(
    *,
    kind: Annotated[Literal["das", "markov", "ar", "shapes"], typer.Argument(help="What to generate.")],
    to: To,
    k: Annotated[int, typer.Option("-k", "--k", min=1, max=20, help="The number of classes.")] = 5,
    sequences: Annotated[int, typer.Option(min=1, help="How many in all.")] = 50,
    length: Annotated[int | None, typer.Option(min=1, help="Samples each: 2000, or 100 for shapes.")] = None,
    group: Group = None,
    segment: Segment = 100,
    concurrent: Annotated[int, typer.Option(min=1, help="Sequences that take turns.")] = 50,
    rate: Rate = 0,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the data.")] = 0,
    kafka_config: KafkaConfig = None,
) -> None:
    """Send synthetic processes or shapes, labelled with their classes."""
    from seqflock.cli.output import send_with_progress
    from seqflock.producers.feed import generated_entries, to_records

    entries = generated_entries(kind, k, sequences, length or (100 if kind == "shapes" else 2000), seed)
    send_with_progress(
        to_records(entries, segment, concurrent, group), parse_place(to), Security.load(kafka_config), rate
    )


COMMANDS: dict[str, Callable[..., None]] = {"replay": replay, "generate": generate}
