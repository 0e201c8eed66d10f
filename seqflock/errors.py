"""The error that a user can act on, and how its message names settings.

A message names settings between backticks, as Python spells them: `id_column`, or with values through `keywords`.
Commands spell them as flags.
"""


class UserError(ValueError):
    """Its message is one line that names the cause and the fix. Commands print it without a traceback."""


def keywords(**settings: str | int) -> str:
    """Settings that go together, for a message. The first that a message names should be the likeliest fix.

    >>> keywords(id_column="site,pump", layout="long")
    "`id_column='site,pump', layout='long'`"
    """
    return "`" + ", ".join(f"{name}={value!r}" for name, value in settings.items()) + "`"
