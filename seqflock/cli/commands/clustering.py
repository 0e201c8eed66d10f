"""The commands that cluster data and show the result."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from seqflock.cli.options import Choices, Files, InOrder, Out, Seed, expanded
from seqflock.errors import UserError
from seqflock.settings import ReadOptions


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
    from seqflock.cli.local import cluster_files
    from seqflock.cli.output import check_targets, deliver
    from seqflock.producers.blocks import Visit
    from seqflock.state.starts import read_start

    check_targets([out, save], [*files, model, *choices.files])
    if model and save:
        raise UserError("--model assigns with the saved model as it is, so it does not go with --save")
    start = read_start(model, frozen=True) if model else None
    settings = choices.settings(model=start.settings if start else None)
    choices.note_clockless()
    # A saved model learns nothing from the order, so its results keep that of the files.
    results = cluster_files(files, reading, settings, Visit(seed, in_order, learns=not model), start, save)
    deliver(results, out, summary=sys.stdout.isatty() or out is not None, settings=settings)


COMMANDS: dict[str, Callable[..., None]] = {"cluster": cluster}
