"""The commands that run and look after a job."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from seqflock.cli.options import Choices, Jars, KafkaConfig, expanded
from seqflock.errors import UserError
from seqflock.jobs.options import JobOptions, flink_settings
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import Framing, ReadOptions

Inputs = Annotated[list[str], typer.Option(help="kafka://HOST:PORT/TOPIC or a path. Can be repeated.")]
Output = Annotated[str, typer.Option(help="kafka://HOST:PORT/TOPIC or a file.")]
KafkaProperties = Annotated[
    list[str] | None, typer.Option(help="A property of Kafka's clients, as KEY=VALUE. Can be repeated.")
]


@expanded
def run(
    *,
    input: Inputs,
    output: Output,
    choices: Choices,
    options: JobOptions,
    reading: ReadOptions,
    framing: Framing,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
    jars: Jars = None,
) -> None:
    """Run the Flink job. Ctrl-C stops it with a savepoint, and the same command resumes it."""
    from seqflock.jobs.run import Job

    security = Security.load(kafka_config, kafka_property or [])
    inputs, model = list(map(parse_place, input)), options.read_model()
    settings = choices.settings(model=model.settings if model else None)
    job = Job(inputs, parse_place(output), settings, options, security, reading, jars, framing, model)
    if kafka_property and not (job.topics or job.output_topic):
        raise UserError("--kafka-property is for topics, and this job has only files: leave it out")
    if job.files:
        choices.note_clockless()
    if not job.run(also_read=[*choices.files, kafka_config]) and not options.state:
        raise KeyboardInterrupt


@expanded
def application(
    *,
    input: Inputs,
    output: Output,
    choices: Choices,
    options: JobOptions,
    reading: ReadOptions,
    framing: Framing,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
) -> None:
    """The job as the main program of a Flink cluster in application mode. Flink runs this command."""
    from seqflock.jobs.application import run_application
    from seqflock.jobs.spec import JobSpec

    security = Security.load(kafka_config, kafka_property or [])
    inputs, model = list(map(parse_place, input)), options.read_model()
    settings = choices.settings(model=model.settings if model else None)
    run_application(JobSpec(inputs, parse_place(output), settings, options, security, reading, None, framing, model))


@expanded
def status(
    *,
    folder: Annotated[str | None, typer.Argument(help="The job's state folder.")] = None,
    state: Annotated[str | None, typer.Option(help="The same, as `run` spells it.")] = None,
    cluster: Annotated[str | None, typer.Option(help="HOST:PORT of Flink's REST API, for application mode.")] = None,
    flink: Annotated[list[str] | None, typer.Option(help="The job's settings for S3, as KEY=VALUE.")] = None,
) -> None:
    """Say how a job is doing. It exits with 0 if it is healthy, 1 if it is down, and 3 if it rejects most records."""
    from seqflock.cli.text import printable
    from seqflock.jobs.status import status_of

    found = status_of(folder or state, cluster, flink_settings(flink or []))
    print(printable(found.verdict))
    if found.progress:
        print(found.progress)
    raise typer.Exit(found.code)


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


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "status": status,
    "application": application,
    "broker": broker,
    "jars": copy_jars,
}
