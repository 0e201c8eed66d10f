"""Text for people: users' own stays text, and nothing is said twice."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_BARS = "▁▂▃▄▅▆▇█"


def printable(value: object) -> str:
    r"""With escapes in place of anything that a terminal would obey.

    >>> printable("a\x1b[2J\n")
    'a\\x1b[2J\\n'
    """
    text = str(value)
    return text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def spreadsheet_text(value: object) -> object:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and (value[:1] in ("\t", "\r") or value.lstrip()[:1] in ("=", "+", "-", "@"))
    return f"'{value}" if is_formula and not str(value).removeprefix("-").isdecimal() else value


def sparkline(values: Sequence[float], width: int = 24) -> str:
    """
    >>> sparkline([0, 1, 2, 7])
    '▁▂▃█'
    """
    if not values:
        return ""
    count, low = min(width, len(values)), min(values)
    step = (max(values) - low) / (len(_BARS) - 1) or 1
    return "".join(_BARS[round((values[at * len(values) // count] - low) / step)] for at in range(count))


@contextmanager
def quietly() -> Iterator[None]:
    """For reading a table again, which would say the same about its columns."""
    logger = logging.getLogger("seqflock")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
