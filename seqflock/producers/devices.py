"""Synthetic devices that send one reading a record, as real ones do: a little out of order, and with some lost."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from seqflock.errors import UserError
from seqflock.settings.durations import Duration, nanoseconds

CYCLE = 50  # Readings.
MAX_DELAY = 5  # An event that is out of order comes up to this many readings late.
START = datetime(2026, 1, 5, tzinfo=UTC)
SITE = "plant-7"
STRANGE = "strange"
FIELD_OPTIONS = {
    "id_column": "device_id",
    "group_column": "site",
    "time_column": "ts",
    "value_columns": "vibration,temp",
    "label_column": "kind",
}

Shape = Callable[[np.ndarray], np.ndarray]  # From the position in a cycle, 0 to 1, to a level from -1 to 1.
_SHAPES: dict[str, Shape] = {
    "sine": lambda at: np.sin(2 * np.pi * at),
    "pulse": lambda at: 2 * np.exp(-(((at - 0.5) / 0.07) ** 2)) - 1,
    "square": lambda at: np.tanh(8 * np.sin(2 * np.pi * at)),
    "ripple": lambda at: 0.6 * np.sin(2 * np.pi * at) + 0.4 * np.sin(10 * np.pi * at),
    "sawtooth": lambda at: 2 * at - 1,
}
_NOISE = 0.05
_TEMPERATURE_LAG = 0.2  # Of a cycle.


def device_name(index: int) -> str:
    return f"pump-{index + 1}"


def kind_name(kind: int) -> str:
    """After the five shapes come the same ones twice in a cycle, and so on.

    >>> kind_name(1), kind_name(6)
    ('pulse', 'pulse-2')
    """
    extra_repeats, shape = divmod(kind, len(_SHAPES))
    return list(_SHAPES)[shape] + (f"-{extra_repeats + 1}" if extra_repeats else "")


def midway_changes(devices: int, kinds: int) -> dict[str, str]:
    """The devices that change, and the `kind` that each then has.

    >>> midway_changes(18, 3)
    {'pump-1': 'pulse', 'pump-18': 'strange'}
    """
    changes = {device_name(0): kind_name(1)} if kinds > 1 else {}
    return changes | {device_name(devices - 1): STRANGE}


def device_events(
    devices: int = 18,
    kinds: int = 3,
    readings: int = 2000,
    interval: Duration = "1s",
    out_of_order: float = 0.05,
    lost: float = 0.01,
    changes: bool = True,
    start: datetime = START,
    site: str = SITE,
    seed: int = 0,
) -> Iterator[dict[str, Any]]:
    """Events in order of time, but for the share `out_of_order`. Devices take the kinds in turn.

    With `changes`, the devices of `midway_changes` change at reading `readings // 2`. The readings themselves do not
    depend on `out_of_order` and `lost`.

    >>> list(next(device_events()))
    ['device_id', 'site', 'ts', 'vibration', 'temp', 'kind']
    """
    if devices < kinds:
        raise UserError(f"{kinds} kinds need at least as many devices")
    steps = _steps(devices, kinds, readings, changes, site, _times(start, interval, readings), seed)
    return _delivered(steps, out_of_order, lost, np.random.default_rng([seed, 1]))


def as_records(events: Iterable[dict[str, Any]]) -> Iterator[tuple[str, int, bytes, str]]:
    """In JSON and keyed by device, for `send`."""
    for number, event in enumerate(events, 1):
        yield "devices:", number, msgspec.json.encode(event), event["device_id"]


def _times(start: datetime, interval: Duration, count: int) -> Iterator[str]:
    try:
        step = timedelta(microseconds=nanoseconds(interval) // 1000)
    except ValueError as error:
        raise UserError(f"interval: {error}") from None
    if not step:
        raise UserError("the interval must be a microsecond or more")
    if start.year < 1970 or count > (datetime(2262, 1, 1, tzinfo=UTC) - start) / step:
        raise UserError("the readings' times must lie between 1970 and 2261")
    return ((start.astimezone(UTC) + at * step).isoformat().replace("+00:00", "Z") for at in range(count))


def _steps(
    devices: int, kinds: int, readings: int, changes: bool, site: str, times: Iterator[str], seed: int
) -> Iterator[list[dict[str, Any]]]:
    """All devices' events at each time."""
    rng = np.random.default_rng([seed, 0])
    names = [device_name(index) for index in range(devices)]
    labels = [kind_name(index % kinds) for index in range(devices)]
    phases = rng.random(devices)
    periods = CYCLE * rng.uniform(0.98, 1.02, devices)
    members = _members(labels)
    for step, time in enumerate(times):
        if changes and step == readings // 2:
            changed = midway_changes(devices, kinds)
            labels = [changed.get(name, label) for name, label in zip(names, labels, strict=True)]
            members = _members(labels)
        cycles = phases + step / periods
        levels = rng.normal(scale=_NOISE, size=(2, devices))
        for label, rows in members.items():
            levels[:, rows] += _level(label, cycles[rows] - [[0], [_TEMPERATURE_LAG]], rng)
        vibrations = (0.5 + 0.3 * levels[0]).round(3).tolist()
        temperatures = (60 + 4 * levels[1]).round(2).tolist()
        yield [
            {"device_id": name, "site": site, "ts": time, "vibration": vibration, "temp": temperature, "kind": label}
            for name, vibration, temperature, label in zip(names, vibrations, temperatures, labels, strict=True)
        ]


def _members(labels: list[str]) -> dict[str, np.ndarray]:
    return {label: np.flatnonzero(np.array(labels) == label) for label in dict.fromkeys(labels)}


def _level(label: str, cycles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if label == STRANGE:  # It rattles, with no cycle at all.
        return rng.uniform(-1.5, 1.5, cycles.shape)
    shape, _, repeats = label.partition("-")
    return _SHAPES[shape](cycles * int(repeats or 1) % 1)


def _delivered(
    steps: Iterator[list[dict[str, Any]]], out_of_order: float, lost: float, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """A delayed event comes after its device's next ones."""
    delayed: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)  # By the step after which they come.
    for step, events in enumerate(steps):
        arrives = rng.random(len(events)) >= lost
        delays = rng.integers(1, MAX_DELAY + 1, len(events)) * (rng.random(len(events)) < out_of_order)
        yield from (events[at] for at in np.flatnonzero(arrives & (delays == 0)).tolist())
        yield from delayed.pop(step, [])
        for at in np.flatnonzero(arrives & (delays > 0)).tolist():
            delayed[step + int(delays[at])].append(events[at])
    for step in sorted(delayed):
        yield from delayed[step]
