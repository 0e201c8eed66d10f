"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from seqflock.cli.options import Choices, InOrder, Jars, KafkaConfig, Seed, expanded
from seqflock.errors import UserError
from seqflock.jobs.options import JobOptions
from seqflock.jobs.places import parse_place
from seqflock.jobs.security import Security
from seqflock.settings import ReadOptions

app = typer.Typer(
    help="Cluster streams of sequences: by shape (SeqClu-PV), or by the process behind them (Algorithm 2).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Files = Annotated[list[Path], typer.Argument(help="Files, folders of recordings, or - for standard input.")]
To = Annotated[str, typer.Option(help="kafka://HOST:PORT/TOPIC, a path, or - for standard output.")]
Group = Annotated[str | None, typer.Option(help="The group of every record.")]
Segment = Annotated[int, typer.Option(min=1, help="Samples in a record.")]
Rate = Annotated[float, typer.Option(min=0, help="Records a second. 0 is as fast as possible.")]
Out = Annotated[Path | None, typer.Option(help="Write the results to a .jsonl or .csv file.")]


@app.command()
@expanded
def demo(
    *,
    file: Annotated[Path | None, typer.Argument(help="A data set. Without one, streams are generated.")] = None,
    choices: Choices,
    reading: ReadOptions,
    seed: Seed = 0,
    parallelism: Annotated[int, typer.Option(help="Workers that share the groups.")] = 1,
    out: Out = None,
    jars: Jars = None,
) -> None:
    """Start Kafka and Flink, stream data through them, show the clusters, and stop everything."""
    from seqflock.cli.demo import GENERATED_CLASSES, run_demo

    options = JobOptions.checked({"bounded": True, "parallelism": parallelism})
    run_demo(file, choices.settings(None if file else GENERATED_CLASSES), options, reading, seed, out, jars)


@app.command()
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


@app.command()
@expanded
def cluster(
    *,
    files: Files,
    choices: Choices,
    reading: ReadOptions,
    in_order: InOrder = False,
    seed: Seed = 0,
    out: Out = None,
    save: Annotated[Path | None, typer.Option(help="Write the model to this file.")] = None,
    model: Annotated[Path | None, typer.Option(help="Assign with this saved model, and learn nothing.")] = None,
) -> None:
    """Cluster files in this process, without Java: a summary on a terminal, JSON Lines when piped."""
    from seqflock.cli import local
    from seqflock.cli.output import check_targets, deliver

    check_targets([out, save], [*files, model])
    if model and (save or choices.k):
        raise UserError("--model assigns with the saved model as it is, so it does not go with -k or --save")
    if model:
        results = local.assign_files(files, reading, model)
    else:
        results = local.cluster_files(files, reading, choices.settings(), None if in_order else seed, save)
    deliver(results, out, summary=sys.stdout.isatty() or out is not None)


@app.command()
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


@app.command()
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


@app.command()
@expanded
def broker(
    *,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1.")] = 9092,
    data: Annotated[Path | None, typer.Option(help="Keep the topics here. Otherwise they go on exit.")] = None,
    jars: Jars = None,
) -> None:
    """Run a single-node Apache Kafka on loopback, until Ctrl-C."""
    from seqflock.jobs.broker import serve

    serve(port, data, jars)


@app.command()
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


@app.command()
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
    from seqflock.cli.report import write_report

    check_targets([out], [file])
    write_report(file, reading, choices.settings("auto"), None if in_order else seed, out)


@app.command("jars")
def copy_jars(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Fill a folder with every jar, for --jars on a machine that cannot fetch them."""
    import shutil

    from seqflock.jobs.jars import PINS, jars

    folder.mkdir(parents=True, exist_ok=True)
    for jar in (jar for bundle in PINS for jar in jars(bundle)):
        shutil.copy(jar, folder)


def main() -> None:
    logger = logging.getLogger("seqflock")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Each unwinds, so nothing is left running.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="seqflock")
    except (UserError, OSError) as error:
        from seqflock.cli.text import printable

        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        sys.exit(f"seqflock: {printable(message)}")
