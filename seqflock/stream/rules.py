"""A group's settings, in the form in which the engine applies them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from seqflock.settings import ReadOptions, Settings
from seqflock.settings.durations import nanoseconds, seconds
from seqflock.stream.calendar import Calendar


@dataclass(frozen=True)
class Rules:
    """Event times and their durations are in nanoseconds. The input's clock is in seconds."""

    settings: Settings
    seed: int = 0  # Shuffles the sequences that end at the same time.
    in_time_order: bool = False  # The input is a sorted table, so no event needs to wait.
    own_times: bool = True  # Events carry their times. Otherwise equal ones may be different events.
    channels_from: Literal["settings", "fields", "tags"] = "settings"  # What names the channels of events.

    @classmethod
    def for_input(cls, settings: Settings, reading: ReadOptions, seed: int, is_file: bool) -> Self:
        has_time_field = is_file or reading.time_column not in (None, "none")
        is_named = is_file or reading.value_columns or reading.symbol_column
        return cls(
            settings,
            seed,
            is_file,
            has_time_field,
            "tags" if reading.channel_column else "settings" if is_named else "fields",
        )

    @cached_property
    def window_samples(self) -> int:
        window = self.settings.stream.window
        return window if isinstance(window, int) and not self.resample else 0

    @cached_property
    def stride_samples(self) -> int:
        return int(self.settings.stream.stride or self.window_samples) if self.window_samples else 0

    @cached_property
    def window_duration(self) -> int:
        return self._duration(self.settings.stream.window)

    @cached_property
    def window_starts(self) -> Calendar | None:
        stride = self._duration(self.settings.stream.stride) or self.window_duration
        return Calendar(stride, self.timezone) if stride else None

    @cached_property
    def resample(self) -> Calendar | None:
        step = nanoseconds(self.settings.stream.resample)
        return Calendar(step, self.timezone) if step else None

    @cached_property
    def session_gap(self) -> int:
        """Among events, `idle` is a gap in their own times too."""
        stream = self.settings.stream
        return min((gap for gap in map(nanoseconds, (stream.session_gap, stream.idle)) if gap), default=0)

    @cached_property
    def idle(self) -> float:
        return seconds(self.settings.stream.idle)

    @cached_property
    def lateness(self) -> float:
        return seconds(self.settings.stream.lateness)

    @cached_property
    def timezone(self) -> str:
        return self.settings.stream.timezone

    @cached_property
    def windowed(self) -> bool:
        return self.settings.stream.windowed

    @cached_property
    def overlap(self) -> float:
        return self.settings.stream.overlap

    @cached_property
    def cuts_pieces(self) -> bool:
        """Whether SeqClu runs, and so needs whole sequences or windows."""
        return self.settings.stream.method != "process"

    @cached_property
    def seed_channels(self) -> int | None:
        """Seeds fix a group's channels before its first record does."""
        seeds = self.settings.seqclu.seeds
        return len(seeds[0][0][0]) if seeds and self.cuts_pieces else None

    def _duration(self, extent: int | str) -> int:
        """Once resampled, a number of samples is a duration too."""
        return nanoseconds(extent) if isinstance(extent, str) else extent * nanoseconds(self.settings.stream.resample)
