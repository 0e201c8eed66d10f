"""An error's message as a command prints it, with flags where Python has keywords."""

import ast
import re
import shlex
import sys
from collections.abc import Sequence

from seqflock import settings

_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_KEYWORD = re.compile(rf"([a-z_]+)=({_TEXT}|\d+)")
_SETTINGS = re.compile(rf"`([a-z_]+|(?:[a-z_]+=(?:{_TEXT}|\d+)(?:, )?)+)`")


def for_command(error: Exception | str, arguments: Sequence[str] | None = None) -> str:
    """The message with flags for keywords. If it proposes values, it ends with the command that has them.

    >>> from seqflock.errors import keywords
    >>> for_command(f"times repeat: set {keywords(id_column='shop no')} or `time_column`", ["cluster", "a.csv"])
    "times repeat: set --id-column 'shop no' or --time-column. Try: seqflock cluster a.csv --id-column 'shop no'"
    >>> for_command("Expected `int` - at `half_life`")
    'Expected `int` - at --half-life'
    """
    message = _SETTINGS.sub(_as_flags, str(error))
    proposed = next(filter(None, map(_flags, _SETTINGS.findall(str(error)))), None)
    if not proposed:
        return message
    given = list(sys.argv[1:] if arguments is None else arguments)
    kept = [
        word
        for before, word in zip(["", *given], given, strict=False)
        if before not in proposed and word.partition("=")[0] not in proposed
    ]
    return f"{message}. Try: {shlex.join(['seqflock', *kept, *_words(proposed)])}"


def _as_flags(span: re.Match[str]) -> str:
    """Libraries put other words between backticks too, such as the names of types."""
    if flags := _flags(span[1]):
        return shlex.join(_words(flags))
    sections = (getattr(settings, name) for name in settings.__all__ if name != "Settings")
    is_setting = any(span[1] in getattr(section, "__struct_fields__", ()) for section in sections)
    return _flag(span[1]) if is_setting else span[0]


def _flag(name: str) -> str:
    return "-k" if name == "n_clusters" else "--" + name.replace("_", "-")


def _flags(span: str) -> dict[str, str]:
    return {_flag(name): str(ast.literal_eval(value)) for name, value in _KEYWORD.findall(span)}


def _words(flags: dict[str, str]) -> list[str]:
    return [word for pair in flags.items() for word in pair]
