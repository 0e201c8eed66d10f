"""Checks of what was taken for a long table's ids, time and readings, against its rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from seqflock.errors import UserError, keywords
from seqflock.formats.files import names
from seqflock.formats.files.long_tables import LongTable
from seqflock.formats.files.opening import blaming
from seqflock.formats.files.repeats import Settled
from seqflock.formats.files.rows import Rows, starts_of
from seqflock.formats.files.sources import Sources
from seqflock.formats.files.table import as_text
from seqflock.settings import ReadOptions

RARE = 0.02  # Up to this share of rows may repeat a time as a logger's hiccup.
COMMON = 0.2  # From this share on, a column that tells them apart is no chance.
SAMPLE_ROWS = 2000
FEWEST_STEPS = 12  # In fewer, a reading may rise or stand still by chance.

_KEEP_ORDER = keywords(time_column="none")


class Clashes:
    """Rows of one sequence that have the same time, but other values."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.count = 0
        self._apart = False  # Whether other rows lie between them in the file.
        self._source = 0  # The first that has any.
        self._sets: list[list[int]] = []  # The positions of the first ones, in that source's file.

    def add(self, settled: Settled) -> None:
        if not len(settled.clashing):
            return
        rows = settled.rows.take(settled.clashing)
        if not self.count:
            self._source = int(rows.sources[0])
        self.count += len(rows)
        starts = starts_of(settled.sets)
        extents = np.maximum.reduceat(rows.positions, starts) - np.minimum.reduceat(rows.positions, starts)
        self._apart |= bool((extents >= 2 * np.diff(starts, append=len(rows))).any())
        here = self._sources.part_of[rows.sources] == self._sources.part_of[self._source]
        sampled = sum(map(len, self._sets))
        for start, end in pairwise([*starts.tolist(), len(rows)]):
            if sampled > SAMPLE_ROWS and len(self._sets) >= 4:
                break
            if here[start:end].all():
                self._sets.append(rows.positions[start:end].tolist())
                sampled += end - start

    def check(self, rows: int, options: ReadOptions) -> None:
        part = self._sources.parts[self._sources.part_of[self._source]]
        if not self.count or not part.table or (options.id_column or "").lower() == "none":
            return
        table, columns = part.table.table, part.table.columns
        vouched = bool(options.id_column or table.roles.get("id") or part.is_recording)
        share = self.count / rows
        repeat = f"times repeat in {self._sources.name_of(self._source)!r}"
        if self._sets:
            repeat += f" ({table.position_word}s {self._sets[0][0]} and {self._sets[0][1]})"
        with blaming(part.place):
            if share >= (COMMON if vouched else RARE) and (telling := self._telling(part.table, options)):
                setting = keywords(id_column=table.joined(columns.id + telling))
                if len(telling) == len(columns.values) == 1 and not columns.channel:
                    as_channel = keywords(channel_column=table.joined(telling))
                    likelier = names.CHANNEL.fullmatch(table.keys[telling[0]])
                    setting = f"{as_channel} or {setting}" if likelier else f"{setting} or {as_channel}"
                raise UserError(f"{repeat}, and {table.joined(telling)!r} tells those rows apart: set {setting}")
            if not vouched and (self._apart or share > RARE):
                confirm = keywords(id_column=table.joined(columns.id) or "none")
                raise UserError(
                    f"{repeat}, with other values: if they are one sequence, set {confirm}, or keep the rows' order "
                    f"with {_KEEP_ORDER}; if clocks went back, set `timezone`"
                )

    def _telling(self, long: LongTable, options: ReadOptions) -> list[int]:
        """Columns of few distinct values that differ wherever a time repeats."""
        unused = long.columns.unused(long.table) + ([] if options.label_column else long.columns.label)
        guessed = [] if options.value_columns or len(long.columns.values) < 2 else long.columns.values
        wanted = np.array([position for positions in self._sets for position in positions])
        cells: dict[int, dict[int, str]] = {at: {} for at in unused + guessed}
        for chunk in long.table.chunks() if len(wanted) else ():
            found = np.flatnonzero(np.isin(chunk.positions, wanted))
            for at in cells.keys() - long.table.lists:
                texts = as_text(chunk.columns[at].take(found)).to_pylist()
                cells[at].update(zip(chunk.positions[found].tolist(), texts, strict=True))
            if chunk.positions[-1] >= wanted.max():
                break

        def told_apart(columns: list[int]) -> int:
            return sum(len({tuple(cells[at][row] for at in columns) for row in rows}) for rows in self._sets)

        most = min(3 * max(map(len, self._sets), default=0), len(wanted) // 2)
        few = [at for at in cells if 1 < len(set(cells[at].values())) <= most]
        if alone := [at for at in few if told_apart([at]) == len(wanted)]:
            return alone[:1]
        together: list[int] = []
        for at in few:
            if (at in unused or not options.id_column) and told_apart([*together, at]) > told_apart(together):
                together.append(at)
        return together if told_apart(together) == len(wanted) else []


def check_restarts(sequences: Iterator[Rows], sources: Sources, rows: int, clashes: int, options: ReadOptions) -> None:
    """Sorting would shuffle two runs of a timer into each other. Rows that are merely out of order are fine."""
    tables = [part for part in sources.parts if part.table]
    few = 0 < sources.steps_back <= (rows / 4 if rows < 10**6 else rows / 100)
    if not few or not tables or (not clashes and (options.time_column or all(part.dated for part in tables))):
        return
    restarts = []
    steps_back = 0
    for sequence in sequences:
        order = np.argsort(sequence.positions, kind="stable")
        times = sequence.times[order]
        runs = [0, *(np.flatnonzero(times[1:] < times[:-1]) + 1).tolist(), len(times)]
        for start, middle, end in zip(runs, runs[1:], runs[2:], strict=False):
            steps_back += 1
            if _starts_over(times[start:middle], times[middle:end], int(sequence.times[0])):
                restarts.append((int(sequence.sources[0]), sequence.positions[order[middle]]))
        if steps_back > SAMPLE_ROWS:
            break
    if not restarts or 2 * len(restarts) < steps_back:
        return
    source, position = restarts[0]
    part = sources.parts[sources.part_of[source]]
    if part.table and (sources.sequence_of == sources.sequence_of[source]).sum() == 1:
        advice = "if another sequence starts there, set `id_column`" if clashes else "to sort them, set `time_column`"
        with blaming(part.place):
            raise UserError(
                f"the time of {sources.name_of(source)!r} starts over at {part.table.table.position_word} {position}: "
                f"to keep the rows' order, set {_KEEP_ORDER}; {advice}"
            )


def _starts_over(before: np.ndarray, after: np.ndarray, earliest: int) -> bool:
    """Whether the second run begins near the first time of all, and both cover the same stretch."""
    shared = min((before >= after[0]).sum(), (after <= before[-1]).sum())
    return bool(shared >= 3 and 4 * (int(after[0]) - earliest) <= int(before[-1]) - earliest)


def check_ids(sources: Sources, rows: int, options: ReadOptions) -> None:
    """A column called id often numbers the rows."""
    part = sources.parts[0]
    if not part.table or not part.table.columns.id or options.id_column or not 4 <= rows == len(sources.sequence_of):
        return
    with blaming(part.place):
        raise UserError(
            f"{part.table.table.joined(part.table.columns.id)!r} differs in every row, so no sequence would have a "
            "second step: set `id_column` to the columns that name sequences, or to none; or set `layout` to wide"
        )


def check_channels(
    sample: Rows, sources: Sources, channels: list[str], labels: list[Any], options: ReadOptions
) -> None:
    """Columns of numbers are taken for channels unless the user lists those. The first rows may say otherwise."""
    part = sources.parts[0]
    if not part.table or not part.table.guessed_channels:
        return
    table, columns = part.table.table, part.table.columns
    rows = sample.take(np.lexsort((sample.times, sample.sources)))
    within = rows.sources[1:] == rows.sources[:-1]
    longest = np.bincount(rows.sources).max()
    if options.layout == "auto" and not part.is_recording and len(channels) > max(FEWEST_STEPS, 2 * longest):
        raise UserError(
            f"a sequence would have {len(channels)} channels but at most {longest} steps: if each row is a sequence, "
            f"set {keywords(layout='wide')}; if not, set `layout` to columns or long"
        )
    if columns.label and not options.label_column and table.keys[columns.label[0]] == "target":
        changes = (rows.labels[1:] != rows.labels[:-1])[within]
        if changes.any() and all(map(_is_number, labels[1:])) and (changes.mean() > COMMON or len(labels) > 20):
            raise UserError(
                f"{table.joined(columns.label)!r} changes from row to row, as readings do: list those, as in "
                f"{keywords(value_columns=table.joined(sorted(columns.label + columns.values)))}, or set `label_column`"
            )
    if len(channels) < 2 or not within.any():
        return

    steps = np.diff(rows.values, axis=0)[within]
    ticks = np.diff(rows.times)[within] if columns.time else None
    one_sequence = not columns.id and not part.is_recording and not options.id_column
    faults = {at: _fault(rows.values[:, at], steps[:, at], ticks, one_sequence) for at in range(len(channels))}
    readings = [channels[at] for at, fault in faults.items() if not fault]
    blocks = [at for at in faults if one_sequence and _is_in_blocks(rows.values[:, at], 2)]
    for at in blocks if ticks is None else ():
        if counters := [other for other in faults if _counts_within(steps[:, other], steps[:, at] == 0)]:
            roles = keywords(id_column=channels[at], time_column=channels[counters[0]])
            raise UserError(
                f"{channels[at]!r} is constant by blocks, in which {channels[counters[0]]!r} counts up: set {roles}, "
                "or list the readings in `value_columns`"
            )
    for at, fault in faults.items():
        if fault and readings:
            listed = keywords(value_columns=",".join(readings))
            role = {"is constant by blocks": "id_column", "only counts up": "time_column" * (ticks is None)}.get(fault)
            advice = f"set {keywords(**{role: channels[at]})} or {listed}" if role else f"set {listed}"
            raise UserError(f"{channels[at]!r} {fault}, so it may be no reading: {advice}; to keep it, list it there")


def _fault(values: np.ndarray, steps: np.ndarray, ticks: np.ndarray | None, one_sequence: bool) -> str | None:
    if len(steps) < FEWEST_STEPS:
        return None
    if (steps > 0).all():
        # A meter's total rises too, but not in step with the rows or the time.
        rates = [] if ticks is None else [steps, steps / np.maximum(ticks, 1)]
        if ticks is None or any(np.ptp(rate) <= 0.01 * rate.mean() for rate in rates):
            return "only counts up"
    if not steps.any() and np.ptp(values) > 0:
        return "is constant within each sequence"
    is_switch = np.isin(values, (0, 1)).all()
    return "is constant by blocks" if one_sequence and not is_switch and _is_in_blocks(values, FEWEST_STEPS) else None


def _is_in_blocks(values: np.ndarray, shortest: int) -> bool:
    """Whole numbers that each fill one stretch of rows, and never come back."""
    firsts = values[starts_of(values)]
    long_enough = 1 < len(firsts) <= len(values) / shortest
    return bool(long_enough and (firsts == np.round(firsts)).all() and len(np.unique(firsts)) == len(firsts))


def _counts_within(steps: np.ndarray, in_block: np.ndarray) -> bool:
    return bool(
        steps[in_block][0] > 0 and np.allclose(steps[in_block], steps[in_block][0]) and (steps[~in_block] <= 0).all()
    )


def _is_number(label: Any) -> bool:
    return str(label).lstrip("-").replace(".", "").replace(",", "").replace("e-", "").isdigit()
