"""Which of its events' fields are a group's channels."""

import numpy as np

from seqflock.stream.columns import MAX_CHANNELS, SYMBOLS, Events
from seqflock.stream.events.cutter import LANE
from seqflock.stream.rejections import Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.work import YOUNG_RECORDS, Listener

RARE_FIELD = 0.01  # A field that fewer of a group's first events have is no channel.


class Channels:
    """The first events to be released decide, and from then on channels are matched by name."""

    def __init__(self, rules: Rules, listener: Listener) -> None:
        self._rules, self._listener = rules, listener
        self.ignored: list[str] = []  # The other fields, each of which has had its notice.
        self.dissenters = 0  # A young group's events that had other fields.

    def are_outvoted(self, events: Events, used: int) -> bool:
        """A group's first events may lack fields, so a young group starts over if most later ones have more."""
        known = self._listener.channel_names
        others = [name for name in events.channels if known and name not in known]
        if not others or used > YOUNG_RECORDS or not self._listener.is_young:
            return False
        self.dissenters += int((~np.isnan(events.readings(others))).any(axis=1).sum())
        if self.dissenters <= used + (len(events) if self._rules.channels_from == "fields" else 0) - self.dissenters:
            return False
        self.dissenters, self.ignored = 0, []
        return True

    def readings(self, events: Events) -> tuple[Events, np.ndarray, int]:
        """The events that have a reading, those readings, and how many events had only missing ones."""
        if self._listener.channels is None:
            self._choose(events)
        has_symbols = events.symbols is not None
        is_blank = events.coded_symbols().rows_in({None}) if has_symbols else np.isnan(events.values).all(axis=1)
        values = self._matched(events)
        is_used = ~is_blank & ~np.isnan(values).all(axis=1)
        if is_used.all():
            return events, values, 0
        for row in np.flatnonzero(~is_used & ~is_blank).tolist():
            reason = f"the event has none of its group's readings: {self._described()}"
            name = events.names.at(row).partition(LANE)[0]
            self._listener.reject(Rejection("channels", reason, name), events.origin(row))
        return events.take(is_used), values[is_used], int(is_blank.sum())

    def _choose(self, events: Events) -> None:
        names, shares = events.channels, (~np.isnan(events.values)).mean(axis=0)
        if self._rules.channels_from == "fields":
            names = [name for name, share in zip(names, shares, strict=True) if share >= RARE_FIELD * shares.max()]
        elif self._rules.channels_from == "tags":
            names = sorted(names)
        self._listener.channel_names = names[:MAX_CHANNELS]
        self._listener.channels = SYMBOLS if events.symbols is not None else min(len(names), MAX_CHANNELS)
        if self._rules.seed_channels not in (None, self._listener.channels):
            self._listener.channels, self._listener.channel_names = self._rules.seed_channels, None

    def _matched(self, events: Events) -> np.ndarray:
        channels, names = self._listener.channels, self._listener.channel_names
        if channels == SYMBOLS or events.symbols is not None or names is None:
            # A model that knows no names takes the channels in their order.
            fits = channels == (len(events.channels) if events.symbols is None else SYMBOLS)
            return events.values if fits else np.full((len(events), channels or 1), np.nan)
        for name in events.channels:
            if name not in names and name not in self.ignored and len(self.ignored) < MAX_CHANNELS:
                self.ignored.append(name)
                self._listener.notice("other-field", f"{name!r} is not used: the channels are {self._described()}")
        return events.readings(names)

    def _described(self) -> str:
        channels, names = self._listener.channels, self._listener.channel_names
        return "symbols" if channels == SYMBOLS else ", ".join(names) if names else f"{channels} channels"
