"""From documents under their producers' field names to columns of events."""

import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from seqflock.formats.files.cells import MISSING
from seqflock.formats.files.names import ROLE_NAMES
from seqflock.formats.instants import NO_TIME, instants
from seqflock.sequences import MAX_MAGNITUDE
from seqflock.settings import ReadOptions
from seqflock.stream.columns import DEFAULT_GROUP, MAX_CHANNELS, MAX_NAME_LENGTH, NO_GROUP, Coded, Events
from seqflock.stream.rejections import Rejection

Document = dict[str, Any]
Faults = dict[int, Rejection]  # By row. The first that is found in a row stands.

_DEEPEST_CHANNEL = 4


class FieldMapping:
    """Without `value_columns`, the channels are the fields that hold numbers and have no other role."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, self._zone = options, ZoneInfo(options.timezone)
        self._ids, self._groups, self._values = map(
            _listed, (options.id_column, options.group_column, options.value_columns)
        )
        self._time = next(iter(_listed(options.time_column)), None)
        self._label = next(iter(_listed(options.label_column or "label")), None)
        self._missing = MISSING | {text.lower() for text in _listed(options.missing)}
        self._missing_numbers = [number for text in self._missing if (number := _as_number(text)) is not None]
        self._roles = {*self._ids, *self._groups, self._time, self._label, options.channel_column}
        self._found: dict[str, None] = {}  # The fields that have held numbers so far.

    @property
    def has_time_field(self) -> bool:
        return self._time is not None

    def events(
        self, documents: list[Document], places: Coded, positions: np.ndarray, times: np.ndarray
    ) -> tuple[Events, Faults]:
        """One event for each document, of which those with faults must not be used. `times` serve without a field."""
        faults: Faults = {}
        groups = (
            self._names(documents, self._groups, faults) if self._groups else Coded.constant(DEFAULT_GROUP, len(times))
        )
        names = self._names(documents, self._ids, faults)
        if self._time:
            times = self._times(_column(documents, self._time), faults)
        symbols = None
        if field := self._options.symbol_column:
            coded = self._texts(documents, field, faults, required=False)
            channels, symbols = (
                [field],
                [None if text is None or text.lower() in self._missing_symbols else text for text in coded.values],
            )
            values = np.where(coded.rows_in(set(symbols) - {None}), coded.codes, np.nan)[:, None]
        else:
            channels, values = self._readings(documents, faults)
        events = Events(
            groups=groups,
            names=names,
            times=times,
            values=values,
            channels=channels,
            places=places,
            positions=positions,
            symbols=symbols,
            labels=self._labels(documents),
        )
        return events, faults

    @property
    def _missing_symbols(self) -> set[str]:
        """ "none" and "unknown" are ordinary categories, so only what the user names is missing."""
        return {"", *(text.lower() for text in _listed(self._options.missing))}

    def _names(self, documents: list[Document], fields: list[str], faults: Faults) -> Coded:
        parts = [self._texts(documents, field, faults, required=True) for field in fields]
        if len(parts) == 1:
            return Coded.joined([Coded([text or NO_GROUP for text in parts[0].values], parts[0].codes)])
        rows = Coded.of(list(zip(*(part.tolist() for part in parts), strict=True)))
        return Coded.joined([Coded(["/".join(texts) if all(texts) else NO_GROUP for texts in rows.values], rows.codes)])

    @staticmethod
    def _texts(documents: list[Document], field: str, faults: Faults, required: bool) -> Coded:
        """With None where the field is absent or unusable."""
        cells = _coded(_column(documents, field))
        texts = Coded([_as_text(cell) for cell in cells.values], cells.codes)
        for row in texts.rows_in({None, ""} if required else {None}).nonzero()[0].tolist():
            cell = cells.at(row)
            if cell is None and (required or not _has(documents[row], field)):
                faults.setdefault(row, _lacks(documents[row], repr(field)))
            elif cell is not None:
                reason = f"{field!r} must be text or a whole number, of 1 to {MAX_NAME_LENGTH} characters"
                faults.setdefault(row, Rejection("bad-field", reason))
        return texts

    def _times(self, cells: list[Any], faults: Faults) -> np.ndarray:
        times = instants(cells, self._zone)
        for row in np.flatnonzero(times == NO_TIME).tolist():
            cause = "is absent" if cells[row] is None else f"is {str(cells[row])[:40]!r}"
            reason = f"{self._time!r} {cause}, not ISO 8601 or time since 1970 between the years 1688 and 2251"
            faults.setdefault(row, Rejection("bad-time", reason))
        return times

    def _labels(self, documents: list[Document]) -> Coded | None:
        labels = _coded(_column(documents, self._label)) if self._label else None
        if labels is None or labels.values == [None]:
            return None
        return Coded(
            [None if label is None else _as_text(label) or str(label)[:MAX_NAME_LENGTH] for label in labels.values],
            labels.codes,
        )

    def _readings(self, documents: list[Document], faults: Faults) -> tuple[list[str], np.ndarray]:
        fields = self._values or self._numeric_fields(documents)
        values = np.full((len(documents), len(fields) or 1), np.nan)
        for column, field in enumerate(fields):
            values[:, column] = self._numbers(_column(documents, field), field, faults)
        for row in np.isnan(values).all(axis=1).nonzero()[0].tolist():
            if not any(_has(documents[row], field) for field in fields):
                faults.setdefault(row, _lacks(documents[row], " or ".join(map(repr, self._values)) or "number"))
        if self._options.channel_column:
            return self._spread(
                self._texts(documents, self._options.channel_column, faults, True), fields, values, faults
            )
        return fields or ["value"], values

    def _numbers(self, cells: list[Any], field: str, faults: Faults) -> np.ndarray:
        try:
            numbers = np.fromiter(cells, np.float64, len(cells))
        except (ValueError, TypeError, OverflowError):
            numbers = np.array([self._number(cell) for cell in cells])
        for row in np.flatnonzero(np.abs(numbers) > MAX_MAGNITUDE).tolist():
            reason = f"{field!r} is {str(cells[row])[:40]!r}, not a number within ±{MAX_MAGNITUDE:g}"
            faults.setdefault(row, Rejection("bad-value", reason))
        numbers[np.isin(numbers, self._missing_numbers)] = np.nan
        return numbers

    def _number(self, cell: Any) -> float:
        """Infinite for what is neither a number nor missing."""
        if cell is None or (type(cell) is str and cell.strip().lower() in self._missing):
            return np.nan
        number = _as_number(cell)
        return np.inf if number is None else number

    def _numeric_fields(self, documents: list[Document]) -> list[str]:
        for field in _numeric_paths(documents, "", _DEEPEST_CHANNEL):
            is_role = any(ROLE_NAMES[role].fullmatch(field.rpartition(".")[2].lower()) for role in ("id", "time"))
            if field not in self._roles and not is_role and len(self._found) < MAX_CHANNELS:
                self._found[field] = None
        return ["value"] if self._options.channel_column and "value" in self._found else list(self._found)

    @staticmethod
    def _spread(tags: Coded, fields: list[str], values: np.ndarray, faults: Faults) -> tuple[list[str], np.ndarray]:
        """Each event's readings go to the channels that its tag names."""
        tags = Coded.joined([tags])
        kept = [code for code, tag in enumerate(tags.values) if tag][: max(MAX_CHANNELS // values.shape[1], 1)]
        spread = np.full((len(values), len(kept) or 1, values.shape[1]), np.nan)
        for column, code in enumerate(kept):
            spread[tags.codes == code, column] = values[tags.codes == code]
        for row in np.flatnonzero(~np.isin(tags.codes, kept)).tolist():
            faults.setdefault(row, Rejection("channels", f"the events name over {MAX_CHANNELS} channels"))
        suffixes = [f".{field}" for field in fields] if len(fields) > 1 else [""]
        channels = [tags.values[code] + suffix for code in kept for suffix in suffixes]
        return channels or [f"value{suffix}" for suffix in suffixes], spread.reshape(len(values), -1)


def _listed(setting: str | None) -> list[str]:
    return [] if setting in (None, "none") else [name.strip() for name in str(setting).split(",")]


def _column(documents: list[Document], field: str) -> list[Any]:
    cells = [document.get(field) for document in documents]
    if "." not in field:
        return cells
    path = field.split(".")
    return [_follow(document, path) if cell is None else cell for document, cell in zip(documents, cells, strict=True)]


def _follow(value: Any, path: list[str], absent: Any = None) -> Any:
    for name in path:
        if type(value) is dict and name in value:
            value = value[name]
        elif type(value) is list and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            return None if value is None else absent
    return value


def _has(document: Document, field: str) -> bool:
    return field in document or _follow(document, field.split("."), absent=...) is not ...


def _lacks(document: Document, wanted: str) -> Rejection:
    return Rejection("bad-field", f"the event has no {wanted}; its fields are {', '.join(list(document)[:12])[:200]}")


def _coded(cells: list[Any]) -> Coded:
    try:
        return Coded.of(cells)
    except TypeError:  # A list or an object.
        return Coded.of([() if isinstance(cell, list | dict) else cell for cell in cells])


def _as_text(cell: Any) -> str | None:
    if type(cell) is float and cell.is_integer():
        cell = int(cell)
    if cell is None or isinstance(cell, tuple | bytes) or (type(cell) is int and abs(cell) > 10**MAX_NAME_LENGTH):
        return None
    text = unicodedata.normalize("NFC", str(cell).lower() if type(cell) is bool else str(cell))
    return text if len(text) <= MAX_NAME_LENGTH and "\0" not in text else None


def _as_number(cell: Any) -> float | None:
    try:
        return float(cell)
    except (ValueError, TypeError, OverflowError):
        return None


def _numeric_paths(documents: list[Document], prefix: str, depth: int) -> Iterator[str]:
    for field in list(dict.fromkeys(chain.from_iterable(documents)))[: 4 * MAX_CHANNELS]:
        cells = [document.get(field) for document in documents]
        kinds = set(map(type, cells))
        if int in kinds or float in kinds:
            yield prefix + field
        elif dict in kinds and depth:
            yield from _numeric_paths([cell for cell in cells if type(cell) is dict], f"{prefix}{field}.", depth - 1)
