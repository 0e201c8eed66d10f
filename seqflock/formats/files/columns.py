"""Which column of a table is what. Where the table does not make that plain, the error names the option."""

import re
from collections import Counter
from collections.abc import Sequence
from string import digits
from typing import Any, NamedTuple

from seqflock.errors import UserError
from seqflock.formats.files.cells import as_label, kind_of
from seqflock.settings import ReadOptions

ROLE_NAMES = {
    "id": re.compile(r"(.*[_ .-])?id|sequence|seq|series|name|case|instance|entity|trial|recording"),
    "time": re.compile(r"t|ts|ds|(date|time)[_ ]?(time|stamp|point|step)?([_ (\[].*)?|year|day|step|frame|seconds?"),
    "label": re.compile(r"(class[_ ]?)?label|class|target|category|activity|(is_)?anomaly"),
}
_ROW_NUMBERS = re.compile(r"|index|unnamed: 0|__index_level_0__")
_TIME_STEP = re.compile(r"(t|time|step|att|day|column)?[_ ]?\d+(\.\d+)?")
_STEP_NAME = re.compile(r"(t|time|step|att|day)[_ ]?\d+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBERED = re.compile(r"\D*\d+")
MOST_CHANNELS_GUESSED = 32


class Columns(NamedTuple):
    """Positions in a row."""

    wide: bool
    id: int | None
    time: int | None
    label: int | None
    values: list[int]

    def describe(self, names: Sequence[str]) -> str:
        roles = [f"{role} {names[at]!r}" for role in ROLE_NAMES if (at := getattr(self, role)) is not None]
        values = [repr(names[at]) for at in self.values]
        shown = ", ".join(values) if len(values) <= 8 else f"{values[0]} to {values[-1]}"
        return "; ".join(["wide table" if self.wide else "long table", *roles, f"values {shown}"])


def is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    cells = [cell.strip().lower() for cell in row]
    counting = [cell for cell in cells if cell]
    if len(counting) > 2 and counting == [str(number) for number in range(len(counting))]:
        return True
    kinds = [kind_of(cell) for cell in cells]
    if "number" not in kinds and "date" not in kinds:
        return True
    return any(
        (kind == "text" and any(pattern.fullmatch(cells[at]) for pattern in ROLE_NAMES.values()))
        or (kind == "date" and _column_kind(below, at) == "number")
        for at, kind in enumerate(kinds)
    )


def find_columns(names: Sequence[str], head: Sequence[Sequence[Any]], options: ReadOptions) -> Columns:
    """From a table's header and first rows."""
    keys = [name.strip().lower() for name in names]
    kinds = [_column_kind(head, at) for at in range(len(names))]
    stated = {role: getattr(options, f"{role}_column") for role in ROLE_NAMES}
    roles = {role: _position(name, keys) for role, name in stated.items() if name is not None}
    wanted = options.value_columns.split(",") if options.value_columns else []
    values = [at for name in wanted if (at := _position(name, keys)) is not None]
    free = [at for at in range(len(names)) if at not in values and at not in roles.values()]

    def settle(role: str, candidates: list[int]) -> None:
        if role in roles or not candidates:
            return
        if len(candidates) > 1:
            listed = " or ".join(repr(names[at]) for at in candidates[:5])
            raise UserError(f"the {role} column could be {listed}: name it with --{role}-column")
        roles[role] = candidates[0]
        free.remove(candidates[0])

    for role in ("label", "time", "id"):
        named = [at for at in free if ROLE_NAMES[role].fullmatch(keys[at]) and not re.search(r"\d$", keys[at])]
        settle(role, named)
    settle("time", [at for at in free if kinds[at] == "date"])
    settle("id", [at for at in free if kinds[at] == "text"])

    if not values:
        free = [at for at in free if not _ROW_NUMBERS.fullmatch(keys[at])]
        values = [at for at in free if kinds[at] in ("number", "missing") or _STEP_NAME.fullmatch(keys[at])]
        suspects = [at for at in values if any(pattern.fullmatch(keys[at]) for pattern in ROLE_NAMES.values())]
        suspects = [at for at in free if at not in values or (at in suspects and not _TIME_STEP.fullmatch(keys[at]))]
        if suspects and len(values) <= MOST_CHANNELS_GUESSED:
            raise UserError(
                f"column {names[suspects[0]]!r} does not look like readings: list those with --value-columns, "
                "or name its role with --id-column, --time-column or --label-column"
            )
    if not values:
        raise UserError(f"no column holds numbers; the columns are {', '.join(map(repr, names[:10]))}")
    found = Columns(False, roles.get("id"), roles.get("time"), roles.get("label"), values)
    wide = options.layout == "wide" or (options.layout == "auto" and _is_wide(found, keys, head))
    if not wide and found.id is None and "id" not in roles and not options.value_columns:
        _refuse_hidden_id(found, names, head)
    return found._replace(wide=wide, values=_in_time_order(values, keys) if wide and not wanted else values)


def find_unnamed_columns(head: Sequence[Sequence[str]], options: ReadOptions) -> Columns:
    """For a table without a header. Its columns can be named by their numbers, from 1."""
    width = max(map(len, head))
    names = [str(number) for number in range(1, width + 1)]
    if options.layout == "long" or options.value_columns or options.id_column or options.label_column:
        return find_columns(names, head, options)
    firsts = [as_label(row[0]) or "" for row in head]
    kind, everything, rest = _column_kind(head, 0), list(range(width)), list(range(1, width))
    if options.layout == "auto" and (width == 1 or kind == "date"):
        return Columns(False, None, 0 if kind == "date" else None, None, rest or everything)
    if kind == "text" and (width > 5 or options.layout == "wide" or len(set(firsts)) == len(firsts)):
        unique = len(set(firsts)) == len(firsts)
        return Columns(True, 0 if unique else None, None, None if unique else 0, rest)
    if options.layout == "wide":
        return Columns(True, None, None, None, everything)
    if width > 5 and all(re.fullmatch(r"-?\d+", first) for first in firsts):
        return Columns(True, None, None, 0, rest)  # The UCR archive's layout.
    raise UserError(
        "without a header, a row could be a sequence or a time step: set --layout wide or --layout long, "
        "and name columns by number, as in --label-column 1"
    )


def _in_time_order(values: list[int], keys: Sequence[str]) -> list[int]:
    """A pivot table sorts its columns as text, which puts t10 before t2."""
    names = {keys[at] for at in values}
    if len(names) < len(values):
        return values
    if all(map(_ISO_DATE.fullmatch, names)):
        return sorted(values, key=keys.__getitem__)
    one_prefix = len({name.rstrip(digits) for name in names}) == 1
    if one_prefix and all(map(_NUMBERED.fullmatch, names)):
        return sorted(values, key=lambda at: int(keys[at][len(keys[at].rstrip(digits)) :]))
    return values


def _position(name: str, keys: Sequence[str]) -> int | None:
    key = name.strip().lower()
    if key not in keys and key != "none":
        raise UserError(f"there is no column {name!r}; the first are {', '.join(map(repr, keys[:10]))}")
    return keys.index(key) if key in keys else None


def _column_kind(rows: Sequence[Sequence[Any]], at: int) -> str:
    kinds = Counter(kind_of(row[at]) for row in rows[:50] if at < len(row))
    del kinds["missing"]
    return kinds.most_common(1)[0][0] if kinds else "missing"


def _is_wide(columns: Columns, keys: Sequence[str], head: Sequence[Sequence[Any]]) -> bool:
    value_keys = [keys[at] for at in columns.values]
    ids_repeat = columns.id is not None and len({row[columns.id] for row in head}) < len(head)
    if (
        columns.time is not None
        and not ids_repeat
        and columns.id is not None
        and len(value_keys) > MOST_CHANNELS_GUESSED
    ):
        raise UserError("a row could be a sequence or a time step: set --layout wide or --layout long")
    if columns.time is not None or ids_repeat or len(value_keys) == 1:
        return False
    if all(_TIME_STEP.fullmatch(key) or kind_of(key) == "date" for key in value_keys):
        return True
    if len(value_keys) > MOST_CHANNELS_GUESSED and all(map(_NUMBERED.fullmatch, value_keys)):
        return True
    if columns.id is not None or len(value_keys) > MOST_CHANNELS_GUESSED or all(map(_NUMBERED.fullmatch, value_keys)):
        raise UserError("a row could be a sequence or a time step: set --layout wide or --layout long")
    return False


def _refuse_hidden_id(columns: Columns, names: Sequence[str], head: Sequence[Sequence[Any]]) -> None:
    """A numeric column that tells apart rows of the same time is no channel."""
    if columns.time is None or len({row[columns.time] for row in head}) == len(head):
        return
    for at in columns.values:
        pairs = {(row[columns.time], row[at]) for row in head if at < len(row)}
        if len(pairs) == len(head) and 2 * len({value for _, value in pairs}) <= len(head):
            raise UserError(f"times repeat, and {names[at]!r} may name the sequences: set --id-column to it or to none")
