"""The settings that say which column or field of the input is what."""

from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings.checked import Checked


class ReadOptions(Checked, kw_only=True, frozen=True):
    """What a file does not say about itself. Each is inferred where that is safe."""

    layout: Annotated[
        Literal["auto", "long", "wide", "columns"],
        Meta(description="A row is a time step (long, columns) or a sequence (wide)."),
    ] = "auto"
    id_column: Annotated[str | None, Meta(description="The column that names sequences, or 'none'.")] = None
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
    axes: Annotated[
        Literal["auto", "channels-last", "channels-first"], Meta(description="The order of a .npy file's axes.")
    ] = "auto"
