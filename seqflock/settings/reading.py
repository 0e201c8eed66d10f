"""The settings that say which column or field of the input is what."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from msgspec import Meta
from msgspec.structs import asdict

from seqflock.settings.checked import Checked


class ReadOptions(Checked, kw_only=True, frozen=True):
    """What a file does not say about itself. Each is inferred where that is safe."""

    layout: Annotated[
        Literal["auto", "long", "wide", "columns"],
        Meta(description="A sequence is an id's rows (long), a row (wide) or a column (columns)."),
    ] = "auto"
    id_column: Annotated[str | None, Meta(description="The columns that name sequences, or 'none'.")] = None
    time_column: Annotated[str | None, Meta(description="The column that orders rows, or 'none'.")] = None
    label_column: Annotated[str | None, Meta(description="The column of known classes, or 'none'.")] = None
    value_columns: Annotated[str | None, Meta(description="The columns of readings, comma-separated.")] = None
    group_column: Annotated[str | None, Meta(description="The column of the group, which is clustered by itself.")] = (
        None
    )
    channel_column: Annotated[str | None, Meta(description="The column that names the channel of the one value.")] = (
        None
    )
    symbol_column: Annotated[str | None, Meta(description="A column of categories, in place of readings.")] = None
    missing: Annotated[str | None, Meta(description="More spellings of a missing reading, comma-separated.")] = None
    timezone: Annotated[str, Meta(description="For times without an offset, and for aligning windows.")] = "UTC"
    time_format: Annotated[str | None, Meta(description="For times that are not ISO 8601, as %d/%m/%Y.")] = None
    decimal: Annotated[Literal["auto", "point", "comma"], Meta(description="The decimal mark.")] = "auto"
    encoding: Annotated[str | None, Meta(description="Of text that is not UTF-8, UTF-16 or Latin-1.")] = None
    sheet: Annotated[str | None, Meta(description="The sheet of a workbook that has several.")] = None
    axes: Annotated[
        Literal["auto", "channels-last", "channels-first"], Meta(description="The order of a .npy file's axes.")
    ] = "auto"

    def __post_init__(self) -> None:
        if self.timezone != "UTC":
            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(f"`timezone` takes a name such as Europe/Paris, not {self.timezone!r}") from None
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"`encoding` takes a name such as cp1251, not {self.encoding!r}") from None
        if self.symbol_column and (self.value_columns or self.channel_column or self.layout in ("wide", "columns")):
            raise ValueError(
                "`symbol_column` is the one channel of a long table: leave out `value_columns`, `channel_column` "
                "and `layout`"
            )

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As `checked`, but Python may give a list for several columns or codes, and a number for one.

        >>> ReadOptions.from_keywords({"id_column": ["site", "pump"], "missing": -9999}).stated()
        {'id_column': 'site,pump', 'missing': '-9999'}
        """
        values = dict(keywords)
        for name, value in keywords.items():
            if name.endswith(("_column", "_columns", "missing")) and not isinstance(value, str | None):
                values[name] = ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)
        return cls.checked(values)

    def stated(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = ReadOptions()
        return {name: value for name, value in asdict(self).items() if value != getattr(defaults, name)}
