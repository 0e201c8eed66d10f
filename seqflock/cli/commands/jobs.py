"""The commands that run and look after a job."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from seqflock.cli.options import Choices, Jars, KafkaConfig, expanded
from seqflock.jobs.options import JobOptions
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions


@expanded
def run(
    *,
    input: Annotated[str, typer.Option(help="kafka://HOST:PORT/TOPIC or a path.")],
    output: Annotated[str, typer.Option(help="kafka://HOST:PORT/TOPIC or a file.")],
    choices: Choices,
    options: JobOptions,
    reading: ReadOptions,
    seed: Annotated[int, typer.Option(help="Changes nothing: a job keeps its input's order.")] = 0,
    kafka_config: KafkaConfig = None,
    jars: Jars = None,
) -> None:
    """Run the Flink job. Ctrl-C stops it with a savepoint, and the same command resumes it."""
    from seqflock.jobs.run import Job

    places = parse_place(input), parse_place(output)
    finished = Job(*places, choices.settings(), options, Security.load(kafka_config), reading, jars).run()
    if not finished and not options.state:
        raise KeyboardInterrupt


@expanded
def broker(
    *,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1.")] = 9092,
    data: Annotated[Path | None, typer.Option(help="Keep the topics here. Otherwise they go on exit.")] = None,
    jars: Jars = None,
) -> None:
    """Run a single-node Apache Kafka on loopback, until Ctrl-C."""
    from seqflock.kafka.broker import serve

    serve(port, data, jars)


def copy_jars(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Fill a folder with every jar, for --jars on a machine that cannot fetch them."""
    import shutil

    from seqflock.kafka.jars import PINS, jars

    folder.mkdir(parents=True, exist_ok=True)
    for jar in (jar for bundle in PINS for jar in jars(bundle)):
        shutil.copy(jar, folder)


COMMANDS: dict[str, Callable[..., None]] = {"run": run, "broker": broker, "jars": copy_jars}
