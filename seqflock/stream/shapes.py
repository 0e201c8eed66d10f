"""SeqClu for one group: from assembled samples to `assignment` and `prototypes` records."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from seqflock.clustering.shapes.model import Assignment, SeqCluModel
from seqflock.clustering.shapes.prototypes import Cluster
from seqflock.settings import MAX_SHAPE_LENGTH
from seqflock.stream.assembly import Track
from seqflock.stream.records import Label
from seqflock.stream.results import Result, in_parts, notice, result

SKETCH_POINTS = 48
TOO_LONG = f"SeqClu skips a sequence of over {MAX_SHAPE_LENGTH:,} samples: set `window` to assign its windows"


class Unassigned(Struct, eq=False, array_like=True):
    """An open sequence's samples that no window has passed yet."""

    data: bytearray | None  # As float64. None once it is too long.
    passed: int = 0


class Origin(Struct, array_like=True):
    occurrence: int
    offset: int
    length: int
    label: Label | None


class Shapes(Struct, eq=False):
    group: str
    window: int
    stride: int
    model: SeqCluModel
    open: dict[int, Unassigned] = {}  # By track key.
    open_bytes: int = 0
    waiting: dict[int, Origin] = {}  # By arrival.
    reported_arrivals: int = 0
    reported_revision: int = 0
    notices: list[str] = []

    def extend(self, track: Track, values: np.ndarray, out: list[Result]) -> bool:
        """False if the sequence is too long to use."""
        held = self.open.get(track.key) or self.open.setdefault(track.key, Unassigned(bytearray()))
        if held.data is None:
            return False
        self.open_bytes += values.nbytes
        held.data += values.tobytes()
        step_bytes = 8 * values.shape[1]
        while self.window and len(held.data) >= self.window * step_bytes:
            self._assign(track, held.data[: self.window * step_bytes], held.passed, out)
            del held.data[: self.stride * step_bytes]
            held.passed, self.open_bytes = (held.passed + self.stride, self.open_bytes - self.stride * step_bytes)
        if len(held.data) > MAX_SHAPE_LENGTH * step_bytes:
            self.open_bytes, held.data = self.open_bytes - len(held.data), None
            out.append(notice(self.group, "too-long", TOO_LONG, track.name))
        return held.data is not None

    def end(self, track: Track, out: list[Result]) -> None:
        held = self.open.pop(track.key)
        self.open_bytes -= len(held.data or b"")
        if held.data and not held.passed:  # With windows, only a sequence shorter than one is assigned whole.
            self._assign(track, held.data, 0, out)

    def finish(self, out: list[Result]) -> None:
        out += [
            assignment_record(self.group, assignment, self.waiting.pop(assignment.arrival))
            for assignment in self.model.flush()
        ]
        if self.model.clusters:
            out += self._prototypes(final=True)

    def emit(self, out: list[Result]) -> None:
        for code, message in self._reasons_to_wait().items():
            if code not in self.notices:
                out.append(notice(self.group, code, message))
        if self.waiting and max(self.waiting) >= self.reported_arrivals:
            for assignment in self.model.pending():
                if assignment.arrival >= self.reported_arrivals:
                    out.append(
                        assignment_record(self.group, assignment, self.waiting[assignment.arrival], provisional=True)
                    )
        if self.model.revision != self.reported_revision:
            out += self._prototypes(final=False)

    def mark_reported(self) -> None:
        self.notices += [code for code in self._reasons_to_wait() if code not in self.notices]
        self.reported_arrivals, self.reported_revision = self.model.arrivals, self.model.revision

    def _reasons_to_wait(self) -> dict[str, str]:
        if self.open and not self.model.arrivals:
            return {"no-sequence-ended": "SeqClu assigns ended sequences: send `last`, or set `window` or `idle`"}
        if self.model.view is None and self.model.arrivals:
            needed = self.model.warm_up_size
            return {"warming-up": f"assignments are provisional until {needed} sequences have ended (`warm_up`)"}
        return {}

    def _assign(self, track: Track, data: bytearray, passed: int, out: list[Result]) -> None:
        assert track.filler.latest is not None
        values = np.frombuffer(data).reshape(-1, track.filler.latest.shape[1]).copy()
        self.waiting[self.model.arrivals] = Origin(track.occurrence, track.start + passed, len(values), track.label)
        for assignment in self.model.update(track.name, values):
            out.append(assignment_record(self.group, assignment, self.waiting.pop(assignment.arrival)))

    def _prototypes(self, final: bool) -> list[Result]:
        assert self.model.view
        normalize, cost = "z" if self.model.view.z else "none", _rounded(self.model.cost)

        def build(clusters: Sequence[Result]) -> Result:
            return result("prototypes", self.group, final=final, normalize=normalize, cost=cost, clusters=clusters)

        return in_parts([[_portrait(*numbered) for numbered in enumerate(self.model.clusters)]], build)


def assignment_record(group: str, assignment: Assignment, origin: Origin, provisional: bool = False) -> Result:
    return result(
        "assignment",
        group,
        sequence=assignment.sequence,
        occurrence=origin.occurrence,
        label=origin.label,
        offset=origin.offset,
        length=origin.length,
        cluster=assignment.cluster,
        distance=_rounded(assignment.distance),
        novelty=_rounded(assignment.novelty),
        approximate=assignment.approximate,
        provisional=provisional,
    )


def _portrait(number: int, cluster: Cluster) -> Result:
    values = cluster.medoid.values[:, 0]
    sketch = values[np.linspace(0, len(values) - 1, min(len(values), SKETCH_POINTS)).round().astype(int)]
    return {
        "cluster": number,
        "representative": cluster.medoid.name,
        "prototypes": [member.name for member in cluster.prototypes],
        "votes": cluster.votes.round(2).tolist(),
        "sketch": sketch.tolist(),
    }


def _rounded(value: float) -> float:
    """To the digits that float32 distances have."""
    return float(f"{value:.6g}")
