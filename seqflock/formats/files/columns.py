"""The roles of a table's columns."""

from dataclasses import dataclass, field

from seqflock.errors import UserError
from seqflock.formats.files.cells import as_name
from seqflock.formats.files.table import Table

ROLES = ("id", "time", "label", "group", "channel", "symbol")


@dataclass
class Columns:
    """Positions in a row. A label, a channel and a symbol take at most one."""

    layout: str = "long"
    id: list[int] = field(default_factory=list)
    time: list[int] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    group: list[int] = field(default_factory=list)
    channel: list[int] = field(default_factory=list)
    symbol: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    to_the_end: bool = False  # The values go on to the end of each row, however long it is.

    def unused(self, table: Table) -> list[int]:
        used = {at for role in (*ROLES, "values") for at in getattr(self, role)}
        return [at for at in range(len(table.names)) if at not in used]

    def describe(self, table: Table) -> str:
        def shown(columns: list[int]) -> str:
            quoted = [repr(table.names[at]) for at in columns]
            return ", ".join(quoted) if len(quoted) <= 8 else f"{quoted[0]} to {quoted[-1]}"

        parts = {role: getattr(self, role) for role in (*ROLES, "values")}
        parts["not used"] = [at for at in self.unused(table) if table.names[at]]
        kind = "a sequence in each column" if self.layout == "columns" else f"{self.layout} table"
        return "; ".join([kind, *(f"{role} {shown(columns)}" for role, columns in parts.items() if columns)])


def positions(table: Table, wanted: str, lenient: bool = False) -> list[int]:
    """The columns in a list that is separated by commas, although a name may hold commas too."""
    pieces = wanted.split(",")
    found = []
    while pieces:
        for count in range(min(len(pieces), 4), 0, -1):
            name = as_name(",".join(pieces[:count]))
            if name.lower() in table.keys:
                found.append(table.names.index(name) if name in table.names else table.keys.index(name.lower()))
                break
        else:
            if name.lower() != "none" and not lenient:
                raise UserError(f"there is no column {name!r}; the first are {', '.join(map(repr, table.names[:10]))}")
        del pieces[:count]
    return found
