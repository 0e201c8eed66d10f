"""Command options made from the settings' definitions, and config files that stand in for them."""

import functools
import inspect
import tomllib
import typing
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from seqflock.cli.choices import Choices as Choices
from seqflock.errors import UserError
from seqflock.jobs.options import JobOptions
from seqflock.settings import Framing, ProcessSettings, ReadOptions, SeqCluSettings, StreamSettings

_PANELS: dict[type[msgspec.Struct], str] = {
    StreamSettings: "Streams",
    SeqCluSettings: "SeqClu",
    ProcessSettings: "Process clustering",
    ReadOptions: "Columns and fields",
    Framing: "The format of a topic",
    JobOptions: "The job",
}
_FLAGS = {"start": "--from"}
_ALIASES = {"n_clusters": "k", "from": "start"}
_SECTIONS = (StreamSettings, SeqCluSettings, ProcessSettings)

_context: ContextVar[typer.Context] = ContextVar("context")


def _read_config(context: typer.Context, path: Path | None) -> Path | None:
    _context.set(context)
    if path is None:
        return None
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from None
    groups, values = stored.pop("groups", {}), _by_option_name(stored)
    if not isinstance(groups, dict) or not all(isinstance(own, dict) for own in groups.values()):
        raise UserError(f"{path}: a group's settings go under [groups.NAME]")
    context.meta["groups"] = {name: _by_option_name(own) for name, own in groups.items()}
    commands = context.find_root().command.commands.values()  # type: ignore[attr-defined]
    # One file may serve several commands, so only names that none of them has are mistakes.
    if unknown := values.keys() - {option.name for command in commands for option in command.params}:
        raise UserError(f"{path}: there is no setting {min(unknown)!r}")
    for name, value in values.items():  # As text, so that 2.5 is refused for a whole number and not cut to 2.
        values[name] = value if isinstance(value, list | bool) else str(value)
    if isinstance(values.get("input"), str):  # The option can be repeated.
        values["input"] = [values["input"]]
    context.default_map = values
    return path


def _by_option_name(stored: dict[str, Any]) -> dict[str, Any]:
    return {_ALIASES.get(name.replace("-", "_"), name.replace("-", "_")): value for name, value in stored.items()}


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


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a struct of settings by one option for each of its fields."""
    sections: dict[str, Any] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if parameter.annotation is Choices:
            sections[name] = Choices
            parameters += [_parameter("k", K, None), _parameter("seeds", Seeds, None)]
            parameters += [option for section in _SECTIONS for option in _options(section)]
        elif parameter.annotation in list(_PANELS):
            sections[name] = parameter.annotation
            parameters += _options(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    parameters.append(_parameter("config", Config, None))
    parameters = list({parameter.name: parameter for parameter in parameters}.values())  # Sections share `timezone`.

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {name: _build(section, values) for name, section in sections.items()}
        command(
            **{name: built[name] if name in built else values[name] for name in inspect.signature(command).parameters}
        )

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
            if _is_number_or_text(kind):
                kind, default = str, str(default)
            options.append(_parameter(field.name, Annotated[kind, option], default))
    return options


def _is_number_or_text(kind: Any) -> bool:
    return set(typing.get_args(kind)) in ({int, str}, {float, str})


def _build(section: Any, values: dict[str, Any]) -> Any:
    if section is not Choices:
        return section.checked({name: values[name] for name in section.__struct_fields__})
    context = _context.get()
    fields = [field for section in _SECTIONS for field in msgspec.structs.fields(section)]
    given, typed = {}, set()
    for field in fields:
        option = "k" if field.name == "n_clusters" else field.name
        source = context.get_parameter_source(option)
        if source and source.name != "DEFAULT":
            is_text = option == "k" or (option != "seeds" and _is_number_or_text(typing.get_args(field.type)[0]))
            given[field.name] = _as_number(values[option]) if is_text else values[option]
            typed |= {field.name} if source.name == "COMMANDLINE" else set()
    groups = {
        group: {"n_clusters" if name == "k" else name: value for name, value in own.items()}
        for group, own in context.meta.get("groups", {}).items()
    }
    return Choices(given, typed, groups, values["config"])


def _as_number(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
