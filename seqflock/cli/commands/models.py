"""The commands that take a job's models out, show them and change them."""

import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seqflock.cli.options import Jars
from seqflock.errors import UserError
from seqflock.jobs.options import flink_settings

if TYPE_CHECKING:
    from seqflock.state.models import ModelFile
    from seqflock.stream.trained import Trained

Model = Annotated[Path, typer.Argument(help="A model file.")]
ModelOut = Annotated[Path, typer.Option(help="The model file to write.")]
OneGroup = Annotated[str | None, typer.Option(help="Only this group of the file.")]
SHOWN_GROUPS = 20


def export(
    state: Annotated[str, typer.Argument(help="The job's state folder, or s3://BUCKET/PATH.")],
    out: ModelOut,
    group: Annotated[str | None, typer.Option(help="Only this group. Its file can start every group.")] = None,
    cluster: Annotated[str | None, typer.Option(help="HOST:PORT of Flink's REST API, for application mode.")] = None,
    flink: Annotated[list[str] | None, typer.Option(help="The job's settings for S3, as KEY=VALUE.")] = None,
    jars: Jars = None,
) -> None:
    """Write the models of a running or stopped job to a file. The job goes on undisturbed."""
    from seqflock.cli.output import check_targets
    from seqflock.jobs.export import job_models
    from seqflock.jobs.folder import CONTENTS
    from seqflock.state.models import write_models

    check_targets([out], [Path(state.removeprefix("file://"), name) for name in ("job.json", *CONTENTS)])
    models = job_models(state, cluster, flink_settings(flink or []), jars)
    if not models.groups:
        raise UserError(f"the job in {state} has used no record yet, so it has no model")
    models.groups = {name: models.groups[name] for name in _chosen(models, group)}
    write_models(out, models)
    _show(models, None)


def inspect(model: Model, group: OneGroup = None) -> None:
    """List a model file's clusters."""
    from seqflock.state.models import read_models

    _show(read_models(model), group)


def refit(
    model: Model,
    k: Annotated[str, typer.Option("-k", "--k", "--n-clusters", help="The new number of clusters, or 'auto'.")],
    out: ModelOut,
    group: OneGroup = None,
) -> None:
    """Cluster the sequences that a model file remembers again, with another k."""
    from seqflock.state.editing import refitted

    _edit(model, out, group, lambda trained: refitted(trained, int(k) if k.isdecimal() else k))


def name(
    model: Model,
    names: Annotated[list[str], typer.Argument(help="A name for each cluster, in order.")],
    out: ModelOut,
    group: OneGroup = None,
) -> None:
    """Name a model file's clusters. Results then carry the names."""
    from seqflock.state.editing import give_names

    def named(trained: "Trained") -> "Trained":
        give_names(trained, names)
        return trained

    _edit(model, out, group, named, needs_group=True)


def _edit(
    path: Path, out: Path, group: str | None, change: Callable[["Trained"], "Trained"], needs_group: bool = False
) -> None:
    """The file's other groups are copied as they are."""
    from seqflock.cli.output import check_targets
    from seqflock.state.models import read_models, restore_trained, store_trained, write_models

    check_targets([out], [path])
    models = read_models(path)
    chosen = _chosen(models, group)
    if needs_group and len(chosen) > 1:
        raise UserError(f"each group has its own clusters: choose one with --group, such as {chosen[0]!r}")
    for one in chosen:
        try:
            models.groups[one] = store_trained(change(restore_trained(models.groups[one])))
        except UserError as error:
            raise UserError(f"in the group {one!r}, {error}") from None
    models.labels = None  # Those of the fit that made the file.
    write_models(out, models)
    _show(models, group)


def _chosen(models: "ModelFile", group: str | None) -> list[str]:
    if group is not None and group not in models.groups:
        raise UserError(f"there is no group {group!r}, but {', '.join(map(repr, islice(models.groups, 10)))}")
    return list(models.groups) if group is None else [group]


def _show(models: "ModelFile", group: str | None) -> None:
    from seqflock.cli.text import printable
    from seqflock.state.editing import clusters_of, leading_method
    from seqflock.state.models import restore_trained

    chosen = _chosen(models, group)
    for one in chosen[:SHOWN_GROUPS]:
        trained = restore_trained(models.groups[one])
        clusters = clusters_of(trained)
        lines = [f"{one}: {len(clusters)} clusters, by {leading_method(trained)}"]
        for number, title, members, representative in clusters:
            lines.append(f"  {number}{f' {title}' if title else ''}: {members} remembered, such as {representative}")
        sys.stdout.writelines(printable(line) + "\n" for line in lines)
    if len(chosen) > SHOWN_GROUPS:
        print(f"and {len(chosen) - SHOWN_GROUPS:,} more groups: `seqflock inspect FILE --group NAME` shows one")


COMMANDS: dict[str, Callable[..., None]] = {"export": export, "inspect": inspect, "refit": refit, "name": name}
