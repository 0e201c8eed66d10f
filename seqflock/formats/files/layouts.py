"""Whether a table's rows are time steps or whole sequences."""

import re

from seqflock.errors import UserError, keywords
from seqflock.formats.files import names
from seqflock.formats.files.cells import as_label, column_kind
from seqflock.formats.files.columns import Columns
from seqflock.formats.files.table import Table
from seqflock.settings import ReadOptions

MOST_CHANNELS_GUESSED = 32
STEPS_IN_A_DAY = (24, 48, 96, 144, 288)
_WHICH_LAYOUT = "a row could be a sequence or a time step: set `layout` to wide, long or columns"


def layout_of(table: Table, found: Columns) -> str:
    keys = [table.keys[at] for at in found.values]
    many = len(keys) > MOST_CHANNELS_GUESSED
    numbered = all(map(names.NUMBERED.fullmatch, keys))
    ids_repeat = bool(found.id) and table.distinct(found.id) < len(table.head)
    days = [cell for at in found.time for cell in table.cells(at)]
    if numbered and len(keys) in STEPS_IN_A_DAY and column_kind(days) == "date" and ":" not in "".join(days):
        raise UserError(
            f"each row has a date and {len(keys)} numbered columns: if those are the day's steps, set "
            f"{keywords(layout='wide')}; if they are channels, set `layout` to long"
        )
    if found.time and found.id and not ids_repeat and many:
        raise UserError(_WHICH_LAYOUT)
    if found.time or ids_repeat or len(keys) <= 1:
        return "long"
    if all(map(names.TIME_STEP.fullmatch, keys)) or (many and numbered):
        return "wide"
    if found.id or many or numbered:
        raise UserError(_WHICH_LAYOUT)
    return "long"


def unnamed_columns(table: Table, options: ReadOptions) -> Columns:
    """For a table without a header, whose columns the user did not name by their numbers."""
    width = len(table.names)
    firsts = [as_label(cell) or "" for cell in table.cells(0)]
    kind = column_kind(table.cells(0))
    everything = list(range(width))
    unique = len(set(firsts)) == len(firsts)
    if options.layout == "auto" and (width == 1 or kind == "date"):
        return Columns(time=[0] if kind == "date" and width > 1 else [], values=everything[1:] or everything)
    if kind in ("text", "date") and (width > 5 or options.layout == "wide" or unique):
        return Columns("wide", id=[0] * unique, label=[0] * (not unique), values=everything[1:], to_the_end=True)
    if options.layout == "wide":
        return Columns("wide", values=everything, to_the_end=True)
    if width > 5 and all(re.fullmatch(r"-?\d+", first) for first in firsts):
        return Columns("wide", label=[0], values=everything[1:], to_the_end=True)  # The UCR archive's layout.
    raise UserError(f"without a header, {_WHICH_LAYOUT}; name columns by number, such as 1 for `label_column`")
