"""The command that shows the whole product at work."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from seqflock.cli.options import Choices, Jars, Out, Seed, expanded
from seqflock.jobs.options import JobOptions
from seqflock.settings import ReadOptions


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


COMMANDS: dict[str, Callable[..., None]] = {"demo": demo}
