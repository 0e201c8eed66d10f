"""Where a sheet of text starts: below any title, header and row of units."""

import logging
import re
from collections.abc import Sequence
from itertools import pairwise

from seqflock.formats.files.cells import column_kind, kind_of
from seqflock.formats.files.names import ROLE_NAMES, YEAR

Head = list[tuple[int, list[str]]]  # Rows with their line numbers.

MOST_UNIT_ROWS = 2

logger = logging.getLogger("seqflock")


def split_head(head: Head) -> tuple[list[str] | None, Head]:
    """The header, if there is one, and the rows of data."""
    head = _without_title(_without_preamble(head))
    if not head or not _is_header(head[0][1], [row for _, row in head[1:]]):
        return None, head
    (_, header), *data = head
    for _ in range(MOST_UNIT_ROWS):
        if len(data) > 1 and _holds_units(data[0][1], [row for _, row in data[1:]]):
            logger.info("line %d is skipped, as it holds units", data.pop(0)[0])
    return header, data


def is_data(row: Sequence[str]) -> bool:
    """Empty rows, comments and InfluxDB's annotations are not."""
    if not any(map(str.strip, row)) or row[0] in ("#group", "#datatype", "#default"):
        return False
    return not (row[0].startswith("#") and not any(row[1:]))


def _without_preamble(head: Head) -> Head:
    """Loggers put their settings, such as "Rate,100", above a header that is wider than any of those."""
    for at, (_, row) in enumerate(head[:-1]):
        filled = [cell for cell in row if cell.strip()]
        if len(filled) > 2 or kind_of(row[0]) != "text":
            is_text = len(filled) > 2 and {*map(kind_of, filled)} == {"text"}
            return head[at:] if is_text and "number" in map(kind_of, head[at + 1][1]) else head
    return head


def _without_title(head: Head) -> Head:
    """A title is text in one or two cells, above a wider row or above another row of text alone."""

    def filled(at: int) -> list[str]:
        return [kind_of(cell) for cell in head[at][1] if cell.strip()]

    for at in range(len(head) - 1):
        kinds = filled(at)
        below = [filled(later) for later in range(at + 1, min(at + 6, len(head)))]
        narrower = len(kinds) <= 2 and len(kinds) < max(map(len, below))
        above_header = len(kinds) == 1 and set(below[0]) == {"text"} and len(head[at][1]) + len(below[0]) > 2
        above_lone_header = len(kinds) == 1 and below[0] == ["text"] and below[1:2] == [["number"]]
        names_a_column = len(kinds) + 1 == len(below[0]) and not head[at][1][0].strip()
        is_title = narrower or above_header or above_lone_header
        if kinds[0] != "text" or "number" in kinds or names_a_column or not is_title:
            return head[at:]
    return head[-1:]


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    cells = [cell.strip().lower() for cell in row]
    counting = [cell for cell in cells if cell]
    counting = (
        counting[1:] if counting and kind_of(counting[0]) == "text" and _kind_below(below, 0) == "number" else counting
    )
    if len(counting) > 2 and counting == [str(number) for number in range(len(counting))]:
        return True
    kinds = [kind_of(cell) for cell in cells]
    if "number" not in kinds and "date" not in kinds:
        return column_kind(cells) != "number" or not below or column_kind(below[0]) != "number"
    if _numbers_the_steps(cells) and not any(map(_numbers_the_steps, below[:5])):
        return True
    return any(
        (kind == "text" and any(pattern.fullmatch(cells[at]) for pattern in ROLE_NAMES.values()))
        or (kind == "date" and _kind_below(below, at) == "number")
        for at, kind in enumerate(kinds)
    )


def _numbers_the_steps(row: Sequence[str]) -> bool:
    """Whether names are followed by rising years, or by many evenly rising whole numbers."""
    numbers = [cell.strip() for cell in row if kind_of(cell) == "number"]
    if kind_of(row[0]) == "number" or not all(re.fullmatch(r"\d+", number) for number in numbers):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    even = len(steps) == 1
    return (all(map(YEAR.fullmatch, numbers)) and (even or len(numbers) >= 6)) or (even and len(numbers) >= 6)


def _holds_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Text above the numbers, and nothing that recurs below as an id would."""
    filled = [at for at, cell in enumerate(row) if cell.strip()]
    if any(column_kind([row[at]]) in ("number", "date") for at in filled):
        return False
    recurs = any(row[at] == other[at] for at in filled for other in below if at < len(other))
    return not recurs and any(kind_of(row[at]) == "text" and _kind_below(below, at) == "number" for at in filled)


def _kind_below(below: Sequence[Sequence[str]], at: int) -> str:
    return column_kind([row[at] for row in below if at < len(row)])
