"""Command options made from the settings' definitions, and config files that stand in for them."""

import functools
import inspect
import tomllib
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from seqflock.errors import UserError
from seqflock.jobs.options import JobOptions
from seqflock.settings import ProcessSettings, ReadOptions, SeqCluSettings, Settings, StreamSettings

_PANELS: dict[type[msgspec.Struct], str] = {
    StreamSettings: "Streams",
    SeqCluSettings: "SeqClu",
    ProcessSettings: "Process clustering",
    ReadOptions: "Reading files",
    JobOptions: "The job",
}
_FLAGS = {"start": "--from"}
_ALIASES = {"n_clusters": "k", "from": "start"}


def _read_config(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from None
    values = {_ALIASES.get(name.replace("-", "_"), name.replace("-", "_")): value for name, value in stored.items()}
    commands = context.find_root().command.commands.values()  # type: ignore[attr-defined]
    # One file may serve several commands, so only names that none of them has are mistakes.
    if unknown := values.keys() - {option.name for command in commands for option in command.params}:
        raise UserError(f"{path}: there is no setting {min(unknown)!r}")
    for name, value in values.items():  # As text, so that 2.5 is refused for a whole number and not cut to 2.
        values[name] = value if isinstance(value, list | bool) else str(value)
    context.default_map = values


Config = Annotated[
    Path | None,
    typer.Option(callback=_read_config, is_eager=True, help="A TOML file of options, under the same names."),
]
K = Annotated[str | None, typer.Option("-k", "--k", "--n-clusters", help="The number of clusters, or 'auto'.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the order in which a file's sequences are visited.")]
InOrder = Annotated[bool, typer.Option("--in-order", help="Keep the order of a file of whole sequences.")]
Seeds = Annotated[
    Path | None, typer.Option(help="Labelled sequences to start the clusters from.", rich_help_panel="SeqClu")
]
KafkaConfig = Annotated[
    Path | None, typer.Option(envvar="SEQFLOCK_KAFKA_CONFIG", help="A TOML file of TLS and SASL settings.")
]
Jars = Annotated[Path | None, typer.Option(envvar="SEQFLOCK_JARS", help="A folder of jars, to fetch none.")]
Files = Annotated[list[Path], typer.Argument(help="Files, folders of recordings, or - for standard input.")]
To = Annotated[str, typer.Option(help="kafka://HOST:PORT/TOPIC, a path, or - for standard output.")]
Group = Annotated[str | None, typer.Option(help="The group of every record.")]
Segment = Annotated[int, typer.Option(min=1, help="Samples in a record.")]
Rate = Annotated[float, typer.Option(min=0, help="Records a second. 0 is as fast as possible.")]
Out = Annotated[Path | None, typer.Option(help="Write the results to a .jsonl or .csv file.")]


class Choices(typing.NamedTuple):
    """The options that make up Settings, where -k may be absent."""

    k: int | str | None
    seeds: Path | None
    others: dict[str, Any]

    def settings(self, default_k: int | str | None = None) -> Settings:
        k = default_k if self.k is None else self.k
        if k is None:
            raise UserError("say how many clusters there are with -k N, or let SeqClu choose with -k auto")
        seeds = _read_seeds(self.seeds) if self.seeds else None
        return Settings.from_flat(self.others | {"n_clusters": k, "seeds": seeds})


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a struct of settings by one option for each of its fields."""
    sections: dict[str, Any] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation is Choices:
            sections[name] = Choices
            parameters += [_parameter("k", K, None), _parameter("seeds", Seeds, None)]
            parameters += [*_options(StreamSettings), *_options(SeqCluSettings), *_options(ProcessSettings)]
        elif parameter.annotation in list(_PANELS):
            sections[name] = parameter.annotation
            parameters += _options(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    parameters.append(_parameter("config", Config, None))

    @functools.wraps(command)
    def run(**values: Any) -> None:
        del values["config"]
        built = {name: _build(section, values) for name, section in sections.items()}
        command(**values, **built)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _options(section: type[msgspec.Struct]) -> list[inspect.Parameter]:
    options = []
    for field in msgspec.structs.fields(section):
        if field.name not in ("n_clusters", "seeds"):
            kind, meta = typing.get_args(field.type)
            flags = [_FLAGS[field.name]] if field.name in _FLAGS else []
            option = typer.Option(*flags, help=meta.description, rich_help_panel=_PANELS[section])
            default = [] if field.default is msgspec.NODEFAULT else field.default
            options.append(_parameter(field.name, Annotated[kind, option], default))
    return options


def _build(section: Any, values: dict[str, Any]) -> Any:
    if section is not Choices:
        return section.checked({name: values.pop(name) for name in section.__struct_fields__})
    k, seeds = values.pop("k"), values.pop("seeds")
    if k is not None and k != "auto" and not k.isdecimal():
        raise UserError(f"-k takes a whole number or 'auto', not {k!r}")
    names = [name for part in (StreamSettings, SeqCluSettings, ProcessSettings) for name in part.__struct_fields__]
    flat = {name: values.pop(name) for name in names if name in values}
    return Choices(int(k) if k and k != "auto" else k, seeds, flat)


def _read_seeds(path: Path) -> list[list[Any]]:
    """One cluster for each label, in order of first appearance."""
    from seqflock.formats.files.reading import read_sequences
    from seqflock.sequences import as_collection, fill_gaps

    items = list(read_sequences(path))
    if any(item.label is None for item in items):
        raise UserError(f"{path}: every seed needs a label")
    classes: dict[Any, list[Any]] = {}
    try:
        for item, values in zip(items, as_collection([item.values for item in items]), strict=True):
            classes.setdefault(item.label, []).append(fill_gaps(values))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    return list(classes.values())
