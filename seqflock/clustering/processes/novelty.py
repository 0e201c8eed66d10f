"""How far from its cluster a sequence usually lies, and how unusual a given distance is."""

from typing import NamedTuple, Self

import numpy as np

from seqflock.kernels.residuals import judge_residuals, usual_residuals


class Usual(NamedTuple):
    """Residuals are squared distances to the cluster, in each view. Only medians are used, so odd ones harm nothing."""

    typical: np.ndarray  # (cluster number, view)
    length: float  # Shorter sequences than this are allowed more, in proportion.
    median: float  # Of the logarithm of the residuals' sum, in which each is a multiple of the typical one.
    deviation: float

    @classmethod
    def fitted(cls, residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray, k: int, noise: float) -> Self:
        """`noise` is the residual that chance gives a sequence of one sample. No less counts as typical."""
        return cls(*usual_residuals(np.ascontiguousarray(residuals), labels, lengths, k, noise))

    def judge(self, residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores, in deviations above what is usual, and which sequences fit no cluster."""
        return judge_residuals(np.ascontiguousarray(residuals), labels, lengths, tuple(self))


def novelty_of(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1, and 0.5 for a typical member. The tail is heavy, so that outliers can still be ranked."""
    return 0.5 + 0.5 * scores / np.sqrt(2 + scores * scores)
