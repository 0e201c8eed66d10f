"""The error that a user can act on, and how its message names settings.

A message names settings between backticks, as Python spells them: `id_column`, or with values through `keywords`.
Commands print it through `for_command`, which spells them as flags.
"""

import ast
import re
import shlex
import sys
from collections.abc import Sequence

_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_KEYWORD = re.compile(rf"([a-z_]+)=({_TEXT}|\d+)")
_SETTINGS = re.compile(rf"`([a-z_]+|(?:[a-z_]+=(?:{_TEXT}|\d+)(?:, )?)+)`")


class UserError(ValueError):
    """Its message is one line that names the cause and the fix. Commands print it without a traceback."""


def keywords(**settings: str | int) -> str:
    """Settings that go together, for a message. The first that a message names should be the likeliest fix.

    >>> keywords(id_column="site,pump", layout="long")
    "`id_column='site,pump', layout='long'`"
    """
    return "`" + ", ".join(f"{name}={value!r}" for name, value in settings.items()) + "`"


def for_command(error: Exception | str, arguments: Sequence[str] | None = None) -> str:
    """The message with flags for keywords. If it proposes values, it ends with the command that has them.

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
    from seqflock import settings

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
