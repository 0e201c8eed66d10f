"""Events as rows of one matrix, and a sort of any number of them in bounded memory."""

import contextvars
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import IO, NamedTuple, Self, TypeVar

import numpy as np

BATCH_ROWS = 200_000
RUN_BYTES = 2**23  # How much is sorted at once.
SAMPLE_STEP = 200  # The key of every such row stays in memory.

Step = TypeVar("Step")

TIME, SOURCE, LABEL, POSITION, FIRST_VALUE = range(5)
_NAN = np.float64(np.nan).view(np.int64)


class Rows:
    """An int64 matrix, whose columns from FIRST_VALUE on hold the bits of floats. Moving a row is then one copy."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.times = matrix[:, TIME]
        self.sources = matrix[:, SOURCE]
        self.labels = matrix[:, LABEL]
        self.positions = matrix[:, POSITION]
        self.values = matrix.view(np.float64)[:, FIRST_VALUE:]

    @classmethod
    def blank(cls, count: int, channels: int) -> Self:
        return cls(np.full((count, FIRST_VALUE + channels), _NAN))

    @classmethod
    def joined(cls, parts: Sequence["Rows"], channels: int = 0) -> Self:
        """Channels that a part lacks, as they appeared only later, are missing in it."""
        width = max(FIRST_VALUE + channels, *(part.matrix.shape[1] for part in parts))
        matrices = [part.matrix for part in parts]
        for at, matrix in enumerate(matrices):
            if matrix.shape[1] < width:
                matrices[at] = np.pad(matrix, [(0, 0), (0, width - matrix.shape[1])], constant_values=_NAN)
        return cls(np.concatenate(matrices))

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.matrix.take(rows, axis=0))


def ahead(steps: Iterator[Step]) -> Iterator[Step]:
    """Makes each next step on a second core, while the caller works on this one. Arrow and NumPy release the GIL."""
    context = contextvars.copy_context()

    def advance() -> Step | None:
        return context.run(lambda: next(steps, None))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(advance)
        while (step := coming.result()) is not None:
            coming = pool.submit(advance)
            yield step


def by_code(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal codes together, and where each code starts in it."""
    order = np.argsort(codes.astype(np.uint16) if codes.max() < 2**16 else codes, kind="stable")  # A radix sort.
    return order, starts_of(codes[order])


def starts_of(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


class _Run(NamedTuple):
    """Sorted rows in the temporary file."""

    start: int
    rows: int
    width: int
    samples: np.ndarray


class Sorter:
    """A stable sort by one column. What does not fit in one run goes through a temporary file."""

    def __init__(self, key: int) -> None:
        self._key = key
        self._waiting: list[Rows] = []
        self._waiting_bytes = 0
        self._runs: list[_Run] = []
        self._file: IO[bytes] | None = None

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)
        self._waiting_bytes += rows.matrix.nbytes
        if self._waiting_bytes >= RUN_BYTES:
            self._write_run()

    def batches(self, channels: int) -> Iterator[Rows]:
        """All rows in order, as often as asked. Those with one key are in one batch."""
        if not self._runs:
            rows = self._sorted(self._waiting, channels)
            self._waiting = [rows]
            keys = rows.matrix[:, self._key]
            cuts = np.unique([0, *np.searchsorted(keys, keys[::BATCH_ROWS]), len(rows)])
            yield from (Rows(rows.matrix[start:end]) for start, end in pairwise(cuts))
            return
        if self._waiting:
            self._write_run()
        samples = np.sort(np.concatenate([run.samples for run in self._runs]))
        limits = np.unique(samples[:: max(BATCH_ROWS // SAMPLE_STEP, 1)]).tolist()
        for low, high in pairwise([*limits, int(np.iinfo(np.int64).max)]):
            yield self._sorted([self._read(run, low, high) for run in self._runs], channels)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _sorted(self, parts: Sequence[Rows], channels: int = 0) -> Rows:
        rows = Rows.joined(parts, channels)
        keys = np.ascontiguousarray(rows.matrix[:, self._key])
        return rows if (keys[1:] >= keys[:-1]).all() else rows.take(np.argsort(keys, kind="stable"))

    def _write_run(self) -> None:
        matrix = self._sorted(self._waiting).matrix
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.seek(0, 2)
        self._file.write(matrix.data)
        self._runs.append(_Run(start, len(matrix), matrix.shape[1], matrix[::SAMPLE_STEP, self._key].copy()))
        self._waiting = []
        self._waiting_bytes = 0

    def _read(self, run: _Run, low: int, high: int) -> Rows:
        """The run's rows with keys from `low` up to, but not with, `high`."""
        assert self._file
        before, after = np.searchsorted(run.samples, [low, high]).tolist()
        first = max(before - 1, 0) * SAMPLE_STEP
        matrix = np.empty((min(after * SAMPLE_STEP, run.rows) - first, run.width), np.int64)
        self._file.seek(run.start + first * run.width * matrix.itemsize)
        self._file.readinto(matrix.reshape(-1).data)  # type: ignore[attr-defined]
        start, end = np.searchsorted(matrix[:, self._key], [low, high])
        return Rows(matrix[start:end])
