"""How far a sequence is from its cluster's centre, in some description of it, and in units of the usual spread."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Gauge:
    centres: np.ndarray  # Of shape (cluster, feature).
    spreads: np.ndarray  # Of each feature, within clusters.

    @classmethod
    def fit(cls, table: np.ndarray, labels: np.ndarray, k: int, least_spread: float) -> tuple[Self, np.ndarray]:
        """Returns the gauge, and what each member would read if it had not been in the sample."""
        sizes = np.bincount(labels, minlength=k)
        centres = (np.eye(k, dtype=table.dtype)[labels].T @ table / np.maximum(sizes, 1)[:, None]).astype(table.dtype)
        squares = (table - centres[labels]) ** 2
        spreads = np.sqrt(squares.mean(axis=0) + least_spread**2)
        without_itself = (sizes / np.maximum(sizes - 1, 1))[labels] ** 2
        return cls(centres, spreads), np.sqrt(1 + (squares / spreads**2).mean(axis=1) * without_itself)

    def read(self, description: np.ndarray, cluster: int) -> float:
        """About the distance to a typical member, which is itself one spread from the centre."""
        gaps = (description - self.centres[cluster]) / self.spreads
        return (1 + float((gaps * gaps).sum()) / len(gaps)) ** 0.5

    def reordered(self, order: list[int]) -> Self:
        return replace(self, centres=self.centres[order])
