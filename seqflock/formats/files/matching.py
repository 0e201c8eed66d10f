"""What several tables must agree on before their rows are read together."""

from seqflock.errors import UserError, keywords
from seqflock.formats.files.sources import Part
from seqflock.settings import ReadOptions


def match_channels(parts: list[Part], options: ReadOptions) -> tuple[list[str], bool]:
    """The channels that are known before any row is read, and whether the tables are matched by those names.

    Tables without a header, and those of one channel, are matched by position.
    """
    tables = [(part.place, part.table) for part in parts if part.table and not part.table.columns.channel]
    if not tables:
        return [], True
    first_place, first = tables[0]
    spelling = {name.lower(): name for _, table in reversed(tables) for name in table.channels}
    for _, table in tables:
        if len({name.lower() for name in table.channels}) == len(table.channels):
            table.channels = [spelling[name.lower()] for name in table.channels]
    every = list(dict.fromkeys(name for _, table in tables for name in table.channels))
    named = all(table.has_named_channels for _, table in tables)
    if named and options.value_columns:
        fullest = max((table.channels for _, table in tables), key=len)  # In the order that the user gave.
        return list(dict.fromkeys(fullest + every)), True
    by_position = not named or all(len(table.channels) == 1 for _, table in tables)
    for place, table in tables:
        if len(table.channels) != len(first.channels) or not (by_position or {*table.channels} == {*first.channels}):
            shared = [name for name in every if all(name in other.channels for _, other in tables)]
            advice = f"as in {keywords(value_columns=','.join(shared))}" if shared else "with `value_columns`"
            raise UserError(
                f"{place} has the channels {', '.join(table.channels)}, but {first_place} has "
                f"{', '.join(first.channels)}: list those to use, {advice}"
            )
    return first.channels, named and len(every) == len(first.channels)


def agree_on_dates(parts: list[Part]) -> None:
    """One file's 15/09 says how to read another's 01/09."""
    clocks = [part.table.clock for part in parts if part.table and part.table.clock]
    settled = {clock.day_formats[0] for clock in clocks if len(clock.day_formats) == 1}
    for clock in clocks:
        clock.day_formats = [form for form in clock.day_formats if form in settled] or clock.day_formats
