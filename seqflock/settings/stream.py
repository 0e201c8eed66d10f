"""The settings that turn records into sequences and windows."""

from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings.checked import Checked
from seqflock.settings.shapes import MAX_SHAPE_LENGTH


class StreamSettings(Checked, kw_only=True, frozen=True):
    method: Annotated[Literal["seqclu", "process", "both"], Meta(description="Which methods run.")] = "both"
    window: Annotated[
        int, Meta(ge=0, le=MAX_SHAPE_LENGTH, description="Assign every window of this many samples. 0 is off.")
    ] = 0
    stride: Annotated[
        int, Meta(ge=0, description="Samples from one window's start to the next. 0 means the window.")
    ] = 0
    idle: Annotated[
        float, Meta(ge=0, le=1e9, description="End a sequence after this many silent seconds. 0 is never.")
    ] = 0.0

    def __post_init__(self) -> None:
        if self.stride > self.window:
            raise ValueError("stride needs a window at least as long, or samples would be skipped")
