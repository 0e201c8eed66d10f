"""A process model whose sequences go by name."""

import numpy as np
from msgspec import Struct

from seqflock.clustering.processes.model import Clustering, ProcessModel
from seqflock.sequences import GapFiller


class NamedProcesses(Struct, eq=False):
    model: ProcessModel
    channels: int | None = None
    open: dict[str, tuple[int, GapFiller]] = {}  # Name to key.
    names: dict[int, str] = {}
    keys: int = 0

    def append(self, name: str, segment: np.ndarray, gaps: bool) -> None:
        if name not in self.open:
            self.open[name] = self.keys, GapFiller()
            self.names[self.keys] = name
            self.keys += 1
            self.channels = segment.shape[1]
        key, filler = self.open[name]
        filled = filler.fill(segment, gaps)
        if filled is not None:
            self.model.extend(np.array([key]), np.array([len(filled)]), filled)

    def end(self, name: str) -> dict[str, int]:
        if name not in self.open:
            raise ValueError(f"no open sequence is named {name!r}")
        key, filler = self.open.pop(name)
        if filler.latest is None:
            del self.names[key]
            raise ValueError(f"every reading of a channel of {name!r} is missing")
        retired = self.model.end(key)
        if not retired:
            return {}
        clusters = self.by_name(retired)
        held = {*self.model.held_keys()} | {key for key, _ in self.open.values()}
        self.names = {key: name for key, name in self.names.items() if key in held}
        return clusters

    def by_name(self, clustering: Clustering) -> dict[str, int]:
        return {self.names[key]: cluster for key, cluster in clustering.clusters.items()}

    def representatives(self) -> list[str | None]:
        return [None if key is None else self.names[key] for key in self.model.clustering().representatives]
