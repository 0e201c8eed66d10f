"""Which reading options each kind of input can use. The others are refused, so that none is silently ignored."""

from pathlib import Path

from seqflock.errors import UserError
from seqflock.formats.files.opening import blaming, format_of, is_json_lines
from seqflock.settings import ReadOptions

_FIELDS = {f"{role}_column" for role in ("id", "group", "time", "label", "channel", "symbol")}
_EVENTS = _FIELDS | {"value_columns", "missing", "timezone"}
_TABLE = _EVENTS | {"layout", "time_format", "decimal"}
_ANY_TABLE = _TABLE | {"encoding", "sheet"}

# What each kind is called in a message, and its options.
_KINDS: dict[str, tuple[str, set[str]]] = {
    "delimited": ("a text file", _TABLE | {"encoding"}),
    "json": ("a JSON array", _TABLE | {"encoding"}),
    "workbook": ("a workbook", _TABLE | {"sheet"}),
    "parquet": ("a Parquet file", _TABLE),
    "frame": ("a data frame", _TABLE),
    "wide": ("a table with a sequence in each row", _ANY_TABLE - {"channel_column", "timezone"}),
    "columns": ("a table with a sequence in each column", _ANY_TABLE - {"channel_column"}),
    "untimed": ("a table without a time column", _ANY_TABLE - {"time_format", "timezone"}),
    "events": ("JSON Lines", _EVENTS | {"encoding"}),
    "segments": ("segment records; for records that are single events, set `id_column`", {"encoding"}),
    "topic events": ("a topic", _EVENTS),
    "topic segments": ("segment records; for records that are single events, set `id_column`", set()),
    "ts": ("a .ts file", {"encoding", "missing"}),
    "arff": ("an ARFF file", {"encoding", "missing", "label_column"}),
    "npy": ("a .npy file", {"layout", "axes", "missing"}),
    "arrays": ("arrays or lists, only to a table", {"missing"}),
    "generated": ("generated data", set()),
}


def refuse_unused(options: ReadOptions, source: Path | str) -> None:
    """`source` is a file, "topic", or one of the kinds above. A folder's files are checked as they are read."""
    if isinstance(source, Path):
        if source.is_file():
            with blaming(source):
                refuse_unused(options, _record_kind(options) if is_json_lines(source) else format_of(source))
        return
    called, usable = _KINDS[f"topic {_record_kind(options)}" if source == "topic" else source]
    if unused := [name for name in options.stated() if name not in usable]:
        raise UserError(f"`{unused[0]}` does not apply to {called}")


def _record_kind(options: ReadOptions) -> str:
    return "events" if options.id_column else "segments"
