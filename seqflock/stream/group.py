"""One group's processing: records in, results out. The job and `seqflock cluster` both run this."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.model import ProcessModel
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.settings import Settings
from seqflock.stream.assembly import Assembler, Track
from seqflock.stream.horizon import Horizon
from seqflock.stream.processes import Processes
from seqflock.stream.records import Record, Rejection, decode
from seqflock.stream.results import Result, rejected
from seqflock.stream.shapes import TOO_LONG, Shapes


class Group(Struct, eq=False, dict=True):
    """Its fields are the stored format. Results do not depend on where batches are cut, or on emissions."""

    name: str
    idle: float
    assembler: Assembler
    shapes: Shapes | None
    processes: Processes | None
    heard_at: float = 0.0
    finished: bool = False
    samples: int = 0
    rejections: dict[str, int] = {}

    @classmethod
    def new(cls, name: str, settings: Settings) -> Self:
        stream, k = settings.stream, settings.seqclu.n_clusters
        group = cls(name, stream.idle, Assembler(Horizon()), None, None)
        if stream.method != "process":
            group.shapes = Shapes(name, stream.window, stream.stride or stream.window, SeqCluModel.new(settings.seqclu))
            group.assembler.channels = group.shapes.model.channels
        if stream.method != "seqclu":
            group.processes = Processes(name, ProcessModel(settings.process, None if k == "auto" else k))
        return group

    def process(self, records: Iterable[Record], now: float = 0.0) -> list[Result]:
        self.heard_at, accept = now, self.assembler.accept
        for record in records:
            try:
                segment = decode(record[2])
            except Rejection as rejection:
                self.reject(rejection, record)
            else:
                accept(segment, record, now, self)
        return self._take_results()

    def end_idle(self, now: float) -> list[Result]:
        if self.idle:
            self.assembler.end_silent(now - self.idle, self)
        return self._take_results()

    def emit(self) -> list[Result]:
        """What has changed since `mark_reported`. Changes no later result."""
        out: list[Result] = []
        if self.shapes:
            self.shapes.emit(out)
        if self.processes:
            self.processes.emit(self.assembler.used, out)
        return out

    def mark_reported(self) -> None:
        for method in (self.shapes, self.processes):
            if method:
                method.mark_reported()

    def finish(self) -> list[Result]:
        """The input is over: end every sequence, and give the final results."""
        self.finished = True
        self.assembler.end_silent(math.inf, self)
        if self.shapes:
            self.shapes.finish(self._out)
            self._share_k()
        out = self._take_results()
        if self.processes:
            self.processes.finish(self.assembler.used, out)
        return out

    @property
    def nbytes(self) -> int:
        """An estimate of the memory in use."""
        assembler = self.assembler
        size = 5000 + 1000 * len(assembler.open) + 250 * len(assembler.horizon.ended)
        size += 8 * assembler.waiting_values + assembler.horizon.recent_bytes + 150 * len(assembler.horizon.recent)
        if self.shapes:
            size += self.shapes.open_bytes + self.shapes.model.nbytes
        return size + (self.processes.model.nbytes if self.processes else 0)

    def totals(self) -> Counter[str]:
        """The running counts behind the job's metrics."""
        assembler = self.assembler
        totals = Counter({f"rejected.{code}": count for code, count in self.rejections.items()})
        totals["used"], totals["repeats"], totals["samples"] = assembler.used, assembler.repeats, self.samples
        totals["dtws"] = self.shapes.model.dtws if self.shapes else 0
        return totals

    # What the assembler calls.

    def extend(self, track: Track, values: np.ndarray, record: Record) -> None:
        self.samples += len(values)
        if self.processes:
            self.processes.extend(track, values)
        if self.shapes:
            if not self.shapes.extend(track, values, self._out) and not self.processes:
                self.assembler.used -= 1
                self.reject(Rejection("too-long", TOO_LONG, track.name), record)
            self._share_k()

    def end(self, track: Track) -> None:
        if self.shapes:
            self.shapes.end(track, self._out)
            self._share_k()
        if self.processes:
            self.processes.identify(track)
            if not self.finished:  # At the end of input, all leave together.
                self.processes.end(track, self.assembler.used, self._out)

    def reject(self, rejection: Rejection, record: Record) -> None:
        self.rejections[rejection.code] = self.rejections.get(rejection.code, 0) + 1
        self._out.append(rejected(self.name, rejection, record))

    def _share_k(self) -> None:
        """With `-k auto`, Algorithm 2 takes the number that SeqClu chose."""
        if self.processes and not self.processes.model.k and self.shapes and self.shapes.model.k:
            self.processes.count_staged(self._out)
            self.processes.model.k = self.shapes.model.k

    @cached_property
    def _out(self) -> list[Result]:
        return []

    def _take_results(self) -> list[Result]:
        if self.processes:
            self.processes.count_staged(self._out)
        out = self._out.copy()
        self._out.clear()
        return out
