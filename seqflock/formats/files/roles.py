"""Which column of a table is what. Where the table does not make that plain, the error names the option."""

import re
from itertools import pairwise, takewhile

from seqflock.errors import UserError, keywords
from seqflock.formats.files import names
from seqflock.formats.files.cells import CLOCK, MISSING, column_kind, kind_of, stated_missing
from seqflock.formats.files.columns import ROLES, Columns, positions
from seqflock.formats.files.layouts import MOST_CHANNELS_GUESSED, layout_of, unnamed_columns
from seqflock.formats.files.names import ROLE_NAMES
from seqflock.formats.files.table import Table
from seqflock.settings import ReadOptions


def find_columns(table: Table, options: ReadOptions, lenient: bool = False) -> Columns:
    """From a table's header and first rows. With `lenient`, it need not have all of `value_columns`."""
    stated = any(name.endswith(("_column", "_columns")) for name in options.stated())
    if not table.has_header and not stated and options.layout in ("auto", "wide"):
        return unnamed_columns(table, options)
    return _Search(table, options, lenient).columns()


class _Search:
    """Gives each role its columns: first those that the user named, then by names, then by contents."""

    def __init__(self, table: Table, options: ReadOptions, lenient: bool) -> None:
        self.table = table
        self.options = options
        self.keys = table.keys
        missing = MISSING | stated_missing(options)
        self.kinds = [column_kind(table.cells(at), missing) for at in range(len(table.names))]
        self.free = list(range(len(table.names)))
        self.roles: dict[str, list[int]] = {}
        for role in ROLES:
            if (wanted := getattr(options, f"{role}_column")) is not None:
                self.give(role, positions(table, wanted))
                if len(self.roles[role]) > 1 and role not in ("id", "group", "time"):
                    raise UserError(f"`{role}_column` takes one column")
        if options.value_columns or self.roles.get("symbol"):
            self.give("values", positions(table, options.value_columns or "none", lenient))
        for role, columns in (_influx_roles(table) | table.roles).items():
            self.give(role, [at for at in columns if at in self.free])

    def give(self, role: str, columns: list[int]) -> None:
        if role not in self.roles and (columns or role == "values" or getattr(self.options, f"{role}_column")):
            self.roles[role] = columns
            self.free = [at for at in self.free if at not in columns]

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [at for at in self.free if pattern.fullmatch(self.keys[at]) and not self.keys[at][-1:].isdigit()]

    def of_kind(self, *kinds: str) -> list[int]:
        return [at for at in self.free if self.kinds[at] in kinds and at not in self.table.lists]

    def settle(self, role: str, candidates: list[int]) -> None:
        if role not in self.roles and len(candidates) > 1:
            listed = " or ".join(repr(self.table.names[at]) for at in candidates[:5])
            likeliest = self.table.joined(self.telling(candidates) if role == "id" else candidates[:1])
            setting = keywords(**{f"{role}_column": likeliest})
            also = "; one that names channels is `channel_column`" if role == "id" and self.roles.get("time") else ""
            raise UserError(f"the {role} column could be {listed}: name it, as in {setting}{also}")
        self.give(role, candidates)

    def telling(self, candidates: list[int]) -> list[int]:
        """The candidates that it takes to tell apart as many of the first rows as all of them do."""
        kept = list(candidates)
        for at in reversed(candidates):
            others = [other for other in kept if other != at]
            if others and self.table.distinct(others) == self.table.distinct(kept):
                kept = others
        return kept

    def columns(self) -> Columns:
        self.settle("label", self.named(ROLE_NAMES["label"]))
        if steps := self.plain_steps():
            return self.wide(steps)
        self.find_time()
        self.find_id()
        if "values" not in self.roles:
            self.find_values()
        found = Columns(**self.roles)  # type: ignore[arg-type]
        if found.channel and len(found.values) > 1 and not self.options.value_columns:
            last = keywords(value_columns=self.table.joined(found.values[-1:]))
            raise UserError(f"say which column holds the values of the channel column's channels, as in {last}")
        found.layout = self.options.layout if self.options.layout != "auto" else layout_of(self.table, found)
        if found.layout == "wide" and (not found.id or self.table.distinct(found.id) < len(self.table.head)):
            found.id += found.time
            found.time = []
        return found

    def plain_steps(self) -> list[int]:
        """The columns that are surely whole sequences or time steps: lists, or those named by dates or years."""
        candidates = self.roles.get("values") or self.roles.get("symbol") or self.free
        if lists := [at for at in candidates if at in self.table.lists and at not in self.named(ROLE_NAMES["time"])]:
            if self.options.layout in ("long", "columns"):
                raise UserError("a cell holds a list, so each row is a sequence: leave out `layout`")
            return lists
        if self.options.layout in ("long", "columns") or self.options.time_column or not self.table.has_header:
            return []
        dates = [at for at in candidates if kind_of(self.keys[at]) == "date"]
        years = [at for at in candidates if names.YEAR.fullmatch(self.keys[at])]
        numbered = [at for at in candidates if self.keys[at].isdigit()]
        has_time = self.named(ROLE_NAMES["time"]) or self.of_kind("date")
        steps = dates or (years if years == numbered and not has_time else [])
        return steps if len(steps) > 1 else []

    def wide(self, steps: list[int]) -> Columns:
        """A row is named by its first text that is unique, or else by all of its texts, and by its date."""
        self.give("values", steps)
        texts = self.named(ROLE_NAMES["id"]) + self.of_kind("text")
        unique = [at for at in texts if len(set(self.table.cells(at)) - {""}) == len(self.table.head)]
        dates = self.of_kind("date")[:1] if not unique or CLOCK.fullmatch(self.keys[steps[0]]) else []
        self.give("id", sorted({*(unique[:1] or texts), *dates}) or self.row_keys())
        return Columns("wide", **self.roles | {"values": steps})  # type: ignore[arg-type]

    def find_time(self) -> None:
        named = self.named(ROLE_NAMES["time"])
        dates = self.of_kind("date")
        numbers = {self.keys[at]: at for at in self.of_kind("number")}
        parts = numbers | {self.keys[at]: at for at in self.of_kind("text") if self.keys[at] == "month"}
        calendar = max(
            ([parts[key] for key in takewhile(parts.__contains__, keys)] for keys in names.CALENDARS), key=len
        )
        if len(calendar) > 1 and not dates and set(named) <= set(calendar):
            self.give("time", calendar)
        days = [at for at in dates if ":" not in "".join(self.table.cells(at))]
        clocks = [at for at in dates if CLOCK.fullmatch(self.table.cells(at)[0])]
        if len(days) == len(clocks) == 1 and set(named) <= {*days, *clocks}:
            self.give("time", days + clocks)
        self.settle("time", named)
        self.settle("time", dates)
        counts = [at for at in self.named(names.PERIOD) if all(map(str.isdigit, self.table.cells(at)))]
        elapsed = [at for at in self.named(names.ELAPSED) if self.mostly_rises(at)]
        self.give("time", (elapsed or counts)[:1])
        # A second clock is no reading, and nor is one that the user set aside.
        self.free = [at for at in self.free if at not in elapsed + ([] if self.roles.get("time") else named + dates)]

    def mostly_rises(self, at: int) -> bool:
        """Or falls, as in an export that starts with the newest row. An id's next row may be far below."""
        try:
            values = [float(cell.replace(",", ".")) for cell in self.table.cells(at)]
        except ValueError:
            return False
        rises = sum(after > before for before, after in pairwise(values))
        falls = sum(after < before for before, after in pairwise(values))
        return 4 * min(rises, falls) < max(rises, falls)

    def find_id(self) -> None:
        named = self.named(ROLE_NAMES["id"])
        texts = self.of_kind("text")
        one_value = len(self.roles.get("values", [at for at in self.of_kind("number") if at not in named])) == 1
        channels = [at for at in self.named(names.CHANNEL) if at in texts]
        has_other_id = self.roles.get("id") or {*named, *texts} - {*channels}
        if one_value and len(channels) == 1 and has_other_id and self.options.layout in ("auto", "long"):
            self.give("channel", channels)
        self.settle("id", named)
        texts = [at for at in self.of_kind("text") if not self.is_remark(at) and not self.is_flag(at)]
        if len(texts) > 1 and "values" not in self.roles and not self.of_kind("number"):
            self.refuse_no_numbers()
        # Other texts that only describe the first, as a continent does a country, are no part of the id.
        if len(texts) > 1 and self.roles.get("time") and self.table.distinct(texts) > 1:
            telling = self.telling(texts)
            if len(telling) == 1 and self.table.distinct(texts) < len(self.table.head):
                self.give("id", telling)
                self.free = [at for at in self.free if at not in texts]
        self.settle("id", texts)
        if not self.roles.get("time") and len(self.free) > 3 and self.table.has_header:
            first, *rest = (bool(names.TIME_STEP.fullmatch(self.keys[at])) for at in self.free)
            self.give("id", self.row_keys() if all(rest) and not first else [])

    def row_keys(self) -> list[int]:
        """The first column, if it has a name and a different whole number in each row."""
        cells = self.table.cells(0)
        named = 0 in self.free and not names.NO_READING.fullmatch(self.keys[0])
        return [0] if named and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells) else []

    def find_values(self) -> None:
        self.free = [at for at in self.free if not names.NO_READING.fullmatch(self.keys[at])]
        if self.roles.get("id") == []:
            self.free = [at for at in self.free if at not in self.named(ROLE_NAMES["id"])]
        values = [at for at in self.free if self.kinds[at] in ("number", "missing") or self.is_step(at)]
        has_role = [at for pattern in (*ROLE_NAMES.values(), names.PERIOD) for at in self.named(pattern)]
        readings = [at for at in values if at not in has_role or self.keys[at] == "target"]
        label = self.roles.get("label", [])
        if not readings and not self.options.label_column and [self.keys[at] for at in label] == ["target"]:
            readings = self.roles.pop("label")  # What a forecast predicts.
        if not readings:
            self.refuse_no_numbers()
        suspects = [at for at in self.free if at not in readings and not self.is_harmless(at)]
        if suspects and len(values) <= MOST_CHANNELS_GUESSED:
            raise UserError(
                f"column {self.table.names[suspects[0]]!r} does not look like readings: list those, as in "
                f"{keywords(value_columns=self.table.joined(readings))}, or give it a role, such as `id_column`, "
                "`channel_column`, `time_column` or `label_column`"
            )
        self.give("values", readings)

    def is_step(self, at: int) -> bool:
        return bool(names.STEP_NAME.fullmatch(self.keys[at]))

    def is_harmless(self, at: int) -> bool:
        """Words can be left out if they are remarks or describe the id. Where times repeat, a later check says more."""
        if self.kinds[at] != "text" or any(re.match(r"\W{0,2}\d", cell) for cell in self.table.cells(at)):
            return False
        if not self.roles.get("time"):
            return all(map(self.is_step, self.of_kind("number")))
        ids = self.roles.get("id", []) + self.roles.get("group", [])
        rows = len(self.table.head)
        describes_id = self.table.distinct([*ids, at]) == self.table.distinct(ids)
        times_repeat = self.table.distinct(ids + self.roles.get("channel", []) + self.roles["time"]) < rows
        return describes_id or times_repeat or self.is_remark(at) or 2 * self.table.distinct([at]) > rows > 4

    def is_remark(self, at: int) -> bool:
        return bool(self.roles.get("time")) and 2 * self.table.cells(at).count("") > len(self.table.head)

    def is_flag(self, at: int) -> bool:
        return {cell.lower() for cell in self.table.cells(at)} <= {"true", "false"}

    def refuse_no_numbers(self) -> None:
        texts = self.of_kind("text") or (self.roles.get("id", []) if not self.options.id_column else [])
        listed = ", ".join(map(repr, self.table.names[:10]))
        advice = f": for categories, set {keywords(symbol_column=self.table.joined(texts[-1:]))}" if texts else ""
        raise UserError(f"no column holds numbers, among {listed}{advice}")


def _influx_roles(table: Table) -> dict[str, list[int]]:
    """InfluxDB's own columns start with an underscore. Its tags, which follow them, name the series."""
    if not {"_time", "_value", "_field"} <= set(table.keys):
        return {}
    at = table.keys.index
    tags = [at(key) for key in table.keys if key[:1] not in ("", "_") and key not in ("result", "table")]
    measurement = [at(key) for key in table.keys if key == "_measurement"]
    return {"time": [at("_time")], "values": [at("_value")], "channel": [at("_field")], "id": tags or measurement}
