"""The command that shows the whole product at work."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from seqflock.cli.options import Choices, Jars, Out, Seed, expanded
from seqflock.errors import UserError
from seqflock.jobs.options import JobOptions
from seqflock.settings import ReadOptions


@expanded
def demo(
    *,
    file: Annotated[Path | None, typer.Argument(help="A data set. Without one, devices are simulated.")] = None,
    choices: Choices,
    reading: ReadOptions,
    seed: Seed = 0,
    parallelism: Annotated[int, typer.Option(help="Workers that share the groups.")] = 1,
    out: Out = None,
    jars: Jars = None,
) -> None:
    """Start Kafka and Flink, stream data through them, show the clusters, and stop everything."""
    from seqflock.cli.demo import DEVICE_WINDOW, KINDS, run_demo
    from seqflock.cli.output import check_targets

    check_targets([out], [file, *choices.files])
    if not file:
        if unused := reading.stated().keys() - {"timezone"}:
            raise UserError(f"`{min(unused)}` is for a file, and this demo generates its readings")
        if choices.given.get("method") != "process":
            choices = choices._replace(given={"window": DEVICE_WINDOW} | choices.given)
    options = JobOptions.checked({"bounded": True, "parallelism": parallelism})
    run_demo(file, choices.settings(None if file else KINDS), options, reading, seed, out, jars)


COMMANDS: dict[str, Callable[..., None]] = {"demo": demo}
