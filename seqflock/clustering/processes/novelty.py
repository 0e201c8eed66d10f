"""How far from its cluster a sequence usually lies, and how unusual a given distance is."""

from typing import NamedTuple, Self

import numpy as np

MISFIT = 4.0  # A sequence fits no cluster if its score is higher,
FAR = 10.0  # and in some view its residual is this many times the typical one.
LEAST_DEVIATION = 0.2  # Of the logarithms. Without it, very even clusters would reject the slightest difference.


class Usual(NamedTuple):
    """Residuals are squared distances to the cluster, in each view. Only medians are used, so odd ones harm nothing."""

    typical: np.ndarray  # (cluster number, view)
    length: float  # Shorter sequences than this are allowed more, in proportion.
    median: float  # Of the logarithm of the residuals' sum, in which each is a multiple of the typical one.
    deviation: float
    noise: float  # The residual that chance gives a sequence of one sample. No less counts as typical.

    @classmethod
    def fitted(cls, residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray, k: int, noise: float) -> Self:
        length = float(_median(lengths))
        residuals = residuals * np.minimum(lengths / length, 1)[:, None]
        typical = np.empty((k, residuals.shape[1]))
        typical[:] = _median(residuals)
        if len(labels) > 4:  # Some processes are noisier than others.
            for cluster in (np.bincount(labels) >= 3).nonzero()[0]:
                np.maximum(typical[cluster], _median(residuals[labels == cluster]), out=typical[cluster])
        typical += noise / length
        logs = _log_sums(residuals / typical[labels])
        median = float(_median(logs))
        deviation = max(1.48 * float(_median(np.abs(logs - median))), LEAST_DEVIATION + 0.4 / len(labels) ** 0.5)
        return cls(typical, length, median, deviation, noise)

    def judge(self, residuals: np.ndarray, labels: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores, in deviations above what is usual, and which sequences fit no cluster."""
        ratios = residuals * np.minimum(lengths / self.length, 1)[:, None] / self.typical[labels]
        scores = (_log_sums(ratios) - self.median) / self.deviation
        return scores, (scores > MISFIT) & (ratios.max(axis=1) > FAR)


def novelty_of(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1, and 0.5 for a typical member. The tail is heavy, so that outliers can still be ranked."""
    return 0.5 + 0.5 * scores / np.sqrt(2 + scores * scores)


def _log_sums(ratios: np.ndarray) -> np.ndarray:
    """The offset keeps exact copies from having no logarithm."""
    return np.log(ratios.sum(axis=1) + 0.25 * ratios.shape[1])


def _median(values: np.ndarray) -> np.ndarray:
    """The lower median along the first axis, at a tenth of `np.median`'s cost on a few values."""
    return np.sort(values, axis=0)[(len(values) - 1) // 2]
