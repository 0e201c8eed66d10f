"""The sources that sequences have lately come from. Windows of one source share its name."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(slots=True)
class Source:
    windows: int = 0
    latest: int = 0  # The arrival of its latest window.
    is_misfit: bool = False  # Whether that one fitted no cluster.


def are_few(count: int, sources: int, k: int) -> bool:
    """Whether so many sources are too few to be a class beside the k others."""
    return count * (k + 1) < sources


@dataclass(eq=False)
class Sources:
    by_name: OrderedDict[str, Source] = field(default_factory=OrderedDict)  # The longest silent first.
    misfits: int = 0

    def copy(self) -> Self:
        return replace(self, by_name=OrderedDict((name, replace(one)) for name, one in self.by_name.items()))

    def arrive(self, name: str, arrival: int) -> Source:
        source = self.by_name.get(name) or self.by_name.setdefault(name, Source())
        self.by_name.move_to_end(name)
        source.windows += 1
        source.latest = arrival
        return source

    def judge(self, source: Source, is_misfit: bool) -> None:
        self.misfits += is_misfit - source.is_misfit
        source.is_misfit = is_misfit

    def is_stray(self, source: Source, k: int) -> bool:
        """Whether it is one of a few known sources that fit nowhere. That is a fault of theirs, and no change."""
        return source.is_misfit and source.windows > 1 and are_few(self.misfits, len(self.by_name), k)

    def forget(self, before: int, most: int) -> None:
        """Drop those that have been silent since an arrival, and the longest silent if there are too many."""
        while len(self.by_name) > most or next(iter(self.by_name.values())).latest < before:
            self.misfits -= self.by_name.popitem(last=False)[1].is_misfit
