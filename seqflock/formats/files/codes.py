"""Finding a code for "no reading", such as -9999, that would otherwise decide the clusters."""

import re

import numpy as np

from seqflock.errors import UserError, keywords
from seqflock.formats.files.cells import stated_missing
from seqflock.settings import ReadOptions

FEWEST_READINGS = 8
# How far from all other values it must lie, in multiples of their range.
FAR_FOR_A_USUAL_CODE = 3
FAR_FOR_ANY_VALUE = 50

_BUFFERED_VALUES = 2**16
_KEPT = 4  # The distinct values kept at each end.
_USUAL = re.compile(r"-99(\.9+)?|-?(9{3,}|8{4,})(\.9+)?|-?3276[78]|65535|-127|-?214748364[78]|4294967295|.*e\+[23]\d")


class LoneCodes:
    """Keeps each channel's few lowest and highest values, and how often they occur."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._wanted = "none" not in stated_missing(options)
        self._buffer: list[np.ndarray] = []
        self._buffered = 0
        self._ends: dict[int, dict[float, int]] = {}
        self._readings: dict[int, int] = {}

    def add(self, values: np.ndarray) -> None:
        """Takes (row, channel) readings."""
        if not self._wanted:
            return
        if self._buffer and self._buffer[0].shape[1] != values.shape[1]:
            self._count()
        self._buffer.append(values)
        self._buffered += values.size
        if self._buffered > _BUFFERED_VALUES:
            self._count()

    def check(self, channels: list[str] | None) -> None:
        self._count()
        for channel, ends in self._ends.items():
            if (code := _lone_code(ends, self._readings[channel])) is not None:
                where = f" in {channels[channel]!r}" if channels else ""
                codes = ",".join(filter(None, [self._options.missing, _spelt(code)]))
                raise UserError(
                    f"{_spelt(code)}{where} is far from all other values: if it marks a missing reading, set "
                    f"{keywords(missing=codes)}; if it is a reading, add none to `missing`"
                )

    def _count(self) -> None:
        for channel, column in enumerate(np.concatenate(self._buffer).T if self._buffer else []):
            ends = self._ends.setdefault(channel, {})
            self._readings[channel] = self._readings.get(channel, 0) + len(column) - np.isnan(column).sum()
            known = sorted(ends)
            if len(known) == 2 * _KEPT:
                column = column[(column <= known[_KEPT - 1]) | (column >= known[_KEPT])]
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            for at in {*range(len(values))[:_KEPT], *range(len(values))[-_KEPT:]}:
                ends[float(values[at])] = ends.get(float(values[at]), 0) + int(counts[at])
            for value in sorted(ends)[_KEPT:-_KEPT]:
                del ends[value]
        self._buffer.clear()
        self._buffered = 0


def _lone_code(ends: dict[float, int], readings: int) -> float | None:
    """Zero is never one: a machine that is off reads 0."""
    for value in (min(ends), max(ends)) if ends and readings >= FEWEST_READINGS else ():
        others = [other for other in ends if other != value and not _USUAL.fullmatch(_spelt(other))]
        if value == 0 or len(others) < 2:
            continue
        usual = bool(_USUAL.fullmatch(_spelt(value)))
        lone_negative = value < 0 <= min(others)
        gap = max(min(others) - value, value - max(others)) / (max(others) - min(others))
        recurs = 2 <= ends[value] <= readings / 5 and len(others) > _KEPT
        if (usual and lone_negative) or ((usual or value == -1) and gap > FAR_FOR_A_USUAL_CODE):
            return value
        if gap > FAR_FOR_ANY_VALUE and (recurs or lone_negative):
            return value
    return None


def _spelt(value: float) -> str:
    """As short as the file had it, also in single precision."""
    single = abs(value) < 1e38 and not value.is_integer() and float(np.float32(value)) == value
    return str(np.float32(value) if single else value).removesuffix(".0")
