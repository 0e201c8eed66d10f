"""The commands that show results."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from seqflock.cli.commands.jobs import KafkaProperties
from seqflock.cli.options import Choices, InOrder, KafkaConfig, Seed, expanded
from seqflock.errors import UserError
from seqflock.kafka.places import parse_place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions

Groups = Annotated[list[str] | None, typer.Option("--group", help="Show only this group. Can be repeated.")]


@expanded
def watch(
    *,
    place: Annotated[str, typer.Argument(help="The job's output: kafka://HOST:PORT/TOPIC or a file.")],
    groups_shown: Groups = None,
    method: Annotated[
        Literal["auto", "seqclu", "process", "both"], typer.Option(help="Whose results. Auto is the one that suits.")
    ] = "auto",
    start: Annotated[Literal["earliest", "latest"], typer.Option("--from", help="Where to start.")] = "earliest",
    follow: Annotated[bool, typer.Option(help="Wait for more results.")] = True,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
) -> None:
    """Show results as they come: a live view on a terminal, plain lines when piped."""
    from seqflock.cli.watch import Selection, watch_place

    security = Security.load(kafka_config, kafka_property or [])
    watch_place(parse_place(place), security, Selection(groups_shown or [], method), follow, start == "latest")


@expanded
def report(
    *,
    file: Annotated[str, typer.Argument(help="A data set, or a job's results: a file or kafka://HOST:PORT/TOPIC.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    model: Annotated[Path | None, typer.Option(help="The job's exported model, or one to assign data with.")] = None,
    data: Annotated[Path | None, typer.Option(help="With results: the job's input as a file, to draw from.")] = None,
    groups_shown: Groups = None,
    choices: Choices,
    reading: ReadOptions,
    in_order: InOrder = False,
    seed: Seed = 0,
    kafka_config: KafkaConfig = None,
    kafka_property: KafkaProperties = None,
) -> None:
    """Draw a job's results, or a data set's clusters, on one self-contained HTML page. Without -k, k is chosen."""
    from seqflock.cli.local import in_zone_of
    from seqflock.cli.output import check_targets
    from seqflock.cli.report.findings import holds_results
    from seqflock.cli.report.page import Data, Request, write_report
    from seqflock.formats.files.reading import STDIN, stdin_as_file
    from seqflock.producers.blocks import Visit
    from seqflock.state.starts import read_start

    place = parse_place(file)
    title = place.name
    check_targets([out], [place if isinstance(place, Path) else None, model, data, kafka_config, *choices.files])
    start = read_start(model, frozen=True) if model else None
    request = Request(None, None, start, groups_shown or [], None, Security.load(kafka_config, kafka_property or []))
    with ExitStack() as stack:
        if file == STDIN:  # It is read twice.
            place = stack.enter_context(stdin_as_file())
        elif str(data) == STDIN:
            data = stack.enter_context(stdin_as_file())

        if holds_results(place):
            _check_options_for_results(choices, reading, model, data)
            request.results = place
            request.method = choices.given.get("method")
        elif data:
            raise UserError(f"--data goes with a job's results, and {file} does not start with one")
        elif isinstance(place, Path):
            data = place

        if data:
            settings = choices.settings("auto", start.settings if start else None)
            choices.note_clockless()
            request.data = Data(data, in_zone_of(settings, reading), settings, Visit(seed, in_order, learns=not model))
        write_report(request, title, out)


def _check_options_for_results(choices: Choices, reading: ReadOptions, model: Path | None, data: Path | None) -> None:
    if data and not model:
        raise UserError("--data needs the job's --model, which says how its input was cut: see `seqflock export`")
    unused = choices.typed - {"method"}
    if not choices.config:  # The job's own config file says how to read its input.
        unused |= reading.stated().keys()
    if unused and not data:
        raise UserError(f"`{min(unused).replace('n_clusters', 'k')}` does not apply: results are drawn as they are")


COMMANDS: dict[str, Callable[..., None]] = {"watch": watch, "report": report}
