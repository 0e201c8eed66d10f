"""The commands that show results."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from seqflock.cli.options import Choices, InOrder, KafkaConfig, Seed, expanded
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions


@expanded
def watch(
    *,
    place: Annotated[str, typer.Argument(help="The job's output: kafka://HOST:PORT/TOPIC or a file.")],
    start: Annotated[Literal["earliest", "latest"], typer.Option("--from", help="Where to start.")] = "earliest",
    follow: Annotated[bool, typer.Option(help="Wait for more results.")] = True,
    kafka_config: KafkaConfig = None,
) -> None:
    """Show results as they come: a live view on a terminal, plain lines when piped."""
    from seqflock.cli.watch import watch_place

    watch_place(parse_place(place), Security.load(kafka_config), follow, start == "latest")


@expanded
def report(
    *,
    file: Annotated[Path, typer.Argument(help="A data set.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    choices: Choices,
    reading: ReadOptions,
    in_order: InOrder = False,
    seed: Seed = 0,
) -> None:
    """Cluster a data set, and draw the result on one self-contained HTML page. Without -k, k is chosen."""
    from seqflock.cli.output import check_targets
    from seqflock.cli.report.page import write_report

    check_targets([out], [file])
    write_report(file, reading, choices.settings("auto"), None if in_order else seed, out)


COMMANDS: dict[str, Callable[..., None]] = {"watch": watch, "report": report}
