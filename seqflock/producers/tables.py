"""A long table's rows as JSON events, under the table's own column names where it has them."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from seqflock.formats.files.recordings import Recordings
from seqflock.formats.files.sources import Part
from seqflock.settings import ReadOptions
from seqflock.stream.columns import Events

_TIME_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class TableEvents:
    """With `group`, every event has that group in place of the table's."""

    def __init__(self, recordings: Recordings, options: ReadOptions, group: str | None = None) -> None:
        self._recordings = recordings
        self._group = group
        self._timezone = options.timezone
        parts = recordings.parts
        # Other times are step numbers, or count from each recording's start.
        self.dated = recordings.timed and all(part.dated for part in parts)

        own = _column_names(parts[0], options)
        if any(part.is_recording for part in parts) and not options.id_column:
            own["id"] = []  # The names come from the files.
        self._taken = {name for names in own.values() for name in names} | set(recordings.channels or ())
        self._ids = own["id"] or [self._unused("id")]
        self._time = own["time"][0] if len(own["time"]) == 1 else self._unused("time")
        self._group_field = own["group"][0] if own["group"] else self._unused("group") if group else None
        self._label = own["label"][0] if own["label"] else self._unused("label")
        self._channel = own["channel"][0] if own["channel"] else None
        self._value = own["values"][0] if own["values"] else self._unused("value")

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        return name

    def settings(self) -> dict[str, str]:
        """Those with which a job reads these events."""
        events = next(self._recordings.batches())
        readings = self._value if self._channel else ",".join(_field_names(events))
        settings = {
            "id_column": ",".join(self._ids),
            "group_column": self._group_field,
            "time_column": self._time,
            "channel_column": self._channel,
            "value_columns" if events.symbols is None else "symbol_column": readings,
            "label_column": self._label if events.labels else None,
            "timezone": None if self._timezone == "UTC" else self._timezone,  # Windows are aligned to it.
        }
        return {name: value for name, value in settings.items() if value}

    def records(self) -> Iterator[tuple[str, int, bytes, str]]:
        """In order of time, and keyed by id."""
        for events in self._recordings.batches():
            rows, readings = self._readings(events)
            fields = self._headings(events, rows) | readings
            if events.labels:
                fields[self._label] = events.labels.take(rows).tolist()
            raws = (
                msgspec.json.encode(dict(zip(fields, row, strict=True))) for row in zip(*fields.values(), strict=True)
            )
            places, keys = events.places.take(rows).tolist(), events.names.take(rows).tolist()
            yield from zip(places, events.positions[rows].tolist(), raws, keys, strict=True)

    def _readings(self, events: Events) -> tuple[np.ndarray, dict[str, list[Any]]]:
        """The row that each event comes from, and the events' readings by field. NaN is written as null."""
        rows = np.arange(len(events.times))
        if events.symbols is not None:
            symbols = np.array([*events.symbols, None], object)
            return rows, {
                _field_names(events)[0]: symbols[np.nan_to_num(events.values[:, 0], nan=-1).astype(int)].tolist()
            }
        if not self._channel:
            return rows, dict(zip(_field_names(events), events.values.T.tolist(), strict=True))
        present = ~np.isnan(events.values)
        present[~present.any(axis=1), 0] = True  # A time step with no reading is still sent.
        rows, channels = np.nonzero(present)
        names = np.array(events.channels, object)[channels].tolist()
        return rows, {self._channel: names, self._value: events.values[rows, channels].tolist()}

    def _headings(self, events: Events, rows: np.ndarray) -> dict[str, list[Any]]:
        # The job joins an id's parts with "/" again, so it does not matter which of several slashes they are cut at.
        names = events.names.take(rows)
        parts = [name.split("/", len(self._ids) - 1) for name in names.values]
        columns = np.array([some + [""] * (len(self._ids) - len(some)) for some in parts], object)[names.codes].T
        fields = dict(zip(self._ids, columns.tolist(), strict=True))
        if self._group_field:
            fields[self._group_field] = [self._group] * len(rows) if self._group else events.groups.take(rows).tolist()
        return fields | {self._time: _iso_times(events.times[rows])}


def _column_names(part: Part, options: ReadOptions) -> dict[str, list[str]]:
    """By role. A role's list is empty if no column has it, or if a setting could not name one of them."""
    roles = ("id", "time", "group", "label", "channel", "values")
    if part.table is None:  # JSON Lines, whose fields the options name.
        given = {role: getattr(options, "value_columns" if role == "values" else f"{role}_column") for role in roles}
        listed = {role: [name.strip() for name in (text or "none").split(",")] for role, text in given.items()}
        return {role: [] if names == ["none"] else names for role, names in listed.items()}
    columns, header = part.table.columns, part.table.table.names
    names = {role: [header[at] for at in getattr(columns, role)] for role in roles}
    if columns.layout == "columns":
        names |= {"id": [], "values": ["value"]}  # Each column's name is part of an id.
    for role in ("id", "time"):
        if not all(names[role]) or "," in "".join(names[role]):
            names[role] = []
    return names


def _field_names(events: Events) -> list[str]:
    """`value_columns` could not name a field with a comma."""
    return [channel.replace(",", ";") for channel in events.channels]


def _iso_times(times: np.ndarray) -> list[str]:
    """In UTC, with no more decimals than they need."""
    distinct, of_row = np.unique(times, return_inverse=True)
    unit: Any = next(unit for unit, length in _TIME_UNITS.items() if not (distinct % length).any())
    return np.datetime_as_string(distinct.astype("datetime64[ns]"), unit, "UTC").astype(object)[of_row].tolist()
