"""The settings that turn records into sequences and windows, and that say which results go out."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta

from seqflock.settings.checked import Checked
from seqflock.settings.durations import Duration, nanoseconds
from seqflock.settings.shapes import MAX_SHAPE_LENGTH

MAX_SHARDS = 120

Extent = int | str  # Samples, or a duration.


class StreamSettings(Checked, kw_only=True, frozen=True):
    method: Annotated[
        Literal["auto", "seqclu", "process", "both"],
        Meta(description="Which methods run. Auto runs both, and leads with the one that suits."),
    ] = "auto"
    window: Annotated[Extent, Meta(description="Assign every window of this many samples, or this long, as 15m.")] = 0
    stride: Annotated[Extent, Meta(description="From one window's start to the next. 0 means the window.")] = 0
    timezone: Annotated[str, Meta(description="For aligning windows, and for times without an offset.")] = "UTC"
    resample: Annotated[Duration, Meta(description="Average each channel over steps of this duration.")] = 0
    session_gap: Annotated[Duration, Meta(description="End a sequence after this long without an event.")] = 0
    lateness: Annotated[Duration, Meta(description="How long to wait for input that comes out of order.")] = "1m"
    idle: Annotated[Duration, Meta(description="End a sequence after this long without a record. 0 is never.")] = 0
    shards: Annotated[int, Meta(ge=1, le=MAX_SHARDS, description="Workers that can share each group.")] = 1
    output_format: Annotated[
        Literal["full", "flat"], Meta(description="Flat gives only final results and changes, with the same fields.")
    ] = "full"

    def __post_init__(self) -> None:
        for name in ("window", "stride", "resample", "session_gap", "lateness", "idle"):
            try:
                nanoseconds(getattr(self, name))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"timezone {self.timezone!r} is not known: give a name such as Europe/Oslo") from None
        self._check_window()

    def _check_window(self) -> None:
        window, stride, step = nanoseconds(self.window), nanoseconds(self.stride), nanoseconds(self.resample)
        if stride and window and isinstance(self.window, str) != isinstance(self.stride, str):
            raise ValueError("window and stride must both be samples, or both be durations")
        if stride > window:
            raise ValueError("stride needs a window at least as long, or samples would be skipped")
        if isinstance(self.window, int) and self.window > MAX_SHAPE_LENGTH:
            raise ValueError(f"window is over {MAX_SHAPE_LENGTH:,} samples")
        if isinstance(self.window, str) and step and (window % step or stride % step):
            raise ValueError("window and stride must be whole multiples of resample")
        if step > nanoseconds(self.session_gap) > 0:
            raise ValueError("session_gap must be at least as long as resample")

    @property
    def windowed(self) -> bool:
        return bool(nanoseconds(self.window))

    @property
    def overlap(self) -> float:
        """The share of a window that the next one repeats."""
        stride = nanoseconds(self.stride)
        return 1 - stride / nanoseconds(self.window) if stride else 0.0

    @property
    def timed_settings(self) -> list[str]:
        """Those in use that only events with times can follow."""
        durations = [name for name in ("resample", "session_gap") if nanoseconds(getattr(self, name))]
        return ["window"] * isinstance(self.window, str) + durations
