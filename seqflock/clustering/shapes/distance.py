"""What SeqClu needs of a distance. `Warping` and `Fused` are the two that there are."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Point(NamedTuple):
    """A sequence in the form that its distance compares."""

    coordinates: np.ndarray
    features: np.ndarray | None = None  # What the coordinates sum up, where novelty needs more than they keep.


Ruler = Callable[[Point], np.ndarray]  # The distances from one point to each of some fixed ones.


class Distance(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def normalization(self) -> str: ...

    @property
    def squared(self) -> bool:
        """Whether it grows like the square of a Euclidean distance."""

    @property
    def unit(self) -> float:
        """What turns a distance between points into the one reported."""

    @property
    def nbytes(self) -> int: ...

    def points(self, sequences: Sequence[np.ndarray]) -> list[Point]:
        """Each point depends on its sequence alone, to the last bit."""

    def ruler(self, points: Sequence[Point]) -> Ruler: ...

    def matrix(self, points: Sequence[Point]) -> np.ndarray: ...

    def by_channel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How far apart two sequences are in each channel alone."""
