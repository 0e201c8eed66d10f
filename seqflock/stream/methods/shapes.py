"""SeqClu for one group: from pieces to `assignment` and `prototypes` records."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqflock.clustering.shapes.model import Assignment, SeqCluModel
from seqflock.stream.methods.method import Heading, Observation, Outcome
from seqflock.stream.results import Result, in_parts, notice, result, rounded
from seqflock.stream.rules import Rules
from seqflock.stream.work import Part, Work

SKETCH_POINTS = 48
TELLING_COVERAGE = 0.8  # A window with more holes than this leaves says nothing about a change.
NO_GROUPS = "SeqClu finds no groups in these sequences, so its clusters are only a way to cut them up"


class Shapes:
    patience = 2**14  # It takes only pieces, so this just bounds what is staged.

    def __init__(self, heading: Heading, model: SeqCluModel, frozen: bool, rules: Rules) -> None:
        self.heading, self.model, self.frozen = heading, model, frozen
        self._windowed = rules.windowed
        if (names := rules.settings.seqclu.cluster_names) and names != model.cluster_names:
            self.model = copy.copy(model) if frozen else model  # Other groups share a frozen one.
            self.model.cluster_names = list(names)
        self.waiting: dict[int, Part] = {}  # The pieces whose assignments are not final, by arrival.
        self.reported_arrivals = self.reported_revision = 0
        self.notices: list[str] = []  # The codes of those that have been given.

    @property
    def suits(self) -> bool:
        return self.model.suits

    @property
    def cluster_count(self) -> int:
        return self.model.k or 0

    @property
    def nbytes(self) -> int:
        return 0 if self.frozen else self.model.nbytes + 200 * len(self.waiting)

    def learn(self, work: Work) -> Outcome:
        if not work.pieces:
            return Outcome([], [])
        parts, sequences = [piece.part for piece in work.pieces], [piece.values for piece in work.pieces]
        names = [part.name for part in parts]
        if self.frozen:
            return self._outcome(self.model.assign(names, sequences), parts)
        self.waiting.update(enumerate(parts, self.model.arrivals))
        return self._settled(self.model.update_many(names, sequences))

    def flush(self) -> Outcome:
        """End the warm-up, and make every waiting assignment final."""
        return self._settled([] if self.frozen else self.model.flush())

    def report(self, step: int) -> list[Result]:
        heading, model = self.heading, self.model
        reasons = self._reasons_to_wait().items()
        results = [notice(heading.group, code, message) for code, message in reasons if code not in self.notices]
        if self.waiting and max(self.waiting) >= self.reported_arrivals:
            fresh = [
                one for one in model.pending() if one.arrival >= self.reported_arrivals and one.arrival in self.waiting
            ]
            results += [self._record(one, self.waiting[one.arrival], provisional=True) for one in fresh]
        return results + (self._prototypes(final=False) if model.revision != self.reported_revision else [])

    def mark_reported(self) -> None:
        self.notices += [code for code in self._reasons_to_wait() if code not in self.notices]
        self.reported_arrivals, self.reported_revision = self.model.arrivals, self.model.revision

    def finish(self, step: int) -> Outcome:
        outcome = self.flush()
        outcome.results.extend(self._prototypes(final=True) if self.model.started else [])
        return outcome

    def renumber(self, numbers: Sequence[int]) -> None:
        if not self.frozen:
            self.model.renumber(list(numbers))

    def _reasons_to_wait(self) -> dict[str, str]:
        if not self.model.arrivals and not self.model.started and not self._windowed:
            return {"no-sequence-ended": "SeqClu assigns ended sequences: send `last`, or set `window` or `idle`"}
        if self.model.arrivals and not self.model.started:
            needed = self.model.warm_up_size
            return {"warming-up": f"assignments are provisional until {needed} sequences have ended (`warm_up`)"}
        return {}

    def _settled(self, assignments: list[Assignment]) -> Outcome:
        """A model from a file may have had sequences waiting, which are not this group's."""
        ours = [one for one in assignments if one.arrival in self.waiting]
        outcome = self._outcome(ours, [self.waiting.pop(one.arrival) for one in ours])
        if ours and not self.model.found_groups and "no-groups" not in self.notices:
            self.notices.append("no-groups")
            outcome.results.append(notice(self.heading.group, "no-groups", NO_GROUPS, method="seqclu"))
        return outcome

    def _outcome(self, assignments: list[Assignment], parts: list[Part]) -> Outcome:
        pairs = list(zip(assignments, parts, strict=True))
        observations = [
            Observation(part.name, one.cluster if one.fits else None, part.end)
            for one, part in pairs
            # A name that comes only once cannot change, and remembering each would take memory without end.
            if (self._windowed or part.occurrence) and _is_telling(part)
        ]
        return Outcome([self._record(one, part, provisional=False) for one, part in pairs], observations)

    def _record(self, assignment: Assignment, part: Part, provisional: bool) -> Result:
        return result(
            "assignment",
            self.heading.group,
            sequence=part.name,
            occurrence=part.occurrence,
            label=part.label,
            offset=part.offset,
            length=part.length,
            start=self.heading.iso_time(part.start),
            end=self.heading.iso_time(part.end),
            coverage=part.coverage,
            cluster=assignment.cluster,
            cluster_name=assignment.cluster_name,
            distance=rounded(assignment.distance),
            novelty=rounded(assignment.novelty) if _is_telling(part) else None,
            approximate=assignment.approximate,
            provisional=provisional,
        )

    def _prototypes(self, final: bool) -> list[Result]:
        model = self.model
        choices = {"normalize": model.normalization, "distance": model.distance_name, "cost": rounded(model.cost)}

        def build(clusters: Sequence[dict[str, Any]]) -> Result:
            separation = rounded(model.separation)
            return result(
                "prototypes", self.heading.group, final=final, **choices, separation=separation, clusters=clusters
            )

        names = dict(enumerate(model.cluster_names))
        clusters = [
            {
                "cluster": number,
                **({"cluster_name": names[number]} if names.get(number) else {}),
                "representative": representative,
                "prototypes": prototypes,
                "votes": np.round(votes, 2).tolist(),
                **({} if model.symbols else {"sketch": _sketch(values[:, 0])}),
            }
            for number, (representative, prototypes, votes, values) in enumerate(model.portraits())
        ]
        return in_parts([clusters], build)


def _is_telling(part: Part) -> bool:
    """Bridged holes look strange, so a window with many says nothing about its source."""
    return (part.coverage or 1) >= TELLING_COVERAGE


def _sketch(values: np.ndarray) -> list[float]:
    return values[np.linspace(0, len(values) - 1, min(len(values), SKETCH_POINTS)).round().astype(int)].tolist()
