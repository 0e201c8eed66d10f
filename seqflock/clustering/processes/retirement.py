"""Letting ended sequences go, so that memory stays bounded while the clusters that they defined live on."""

from collections import Counter

import numpy as np

from seqflock.clustering.processes.joint.refined import ENOUGH_MEMBERS
from seqflock.clustering.processes.solution import Solution, Source


def retire_oldest(sources: list[Source], count: int) -> list[int]:
    """Mark the oldest ended sequences as retired, and return their slots."""
    slots = [slot for slot, source in enumerate(sources) if source.ended and not source.retired][:count]
    for slot in slots:
        sources[slot].retired = True
    return slots


def bequeath(sources: list[Source], solution: Solution) -> np.ndarray:
    """Give each cluster's representative the weight of its retired members. Returns the slots that must stay."""
    masses: Counter[int] = Counter()
    for source, label in zip(sources, solution.labels.tolist(), strict=True):
        masses[label] += source.mass if source.retired else 0
    for number, slots in solution.standing.items():
        heir = sources[slots[-1]]
        heir.mass = min(masses[number] + (0 if heir.retired else heir.mass), ENOUGH_MEMBERS) or 1
    standing = {slot for slots in solution.standing.values() for slot in slots}
    return np.array([slot for slot, source in enumerate(sources) if slot in standing or not source.retired])
