"""What distances are usual for a cluster, and when they have stopped being so."""

import math
from dataclasses import dataclass

import numpy as np

SMALLEST = 1e-6  # Added to distances, so that exact copies have a logarithm.
BORROWED = 8  # A cluster's spread counts this many residuals of all clusters, which steadies small ones.
ALLOWANCE, CEILING, ALARM = 0.75, 3.0, 9.0  # Page's CUSUM, in deviations: about four outliers in a row.
NARROWEST = 0.15
FITTED_ON = 200  # Distances after which the fit stands still, so that it cannot follow a drift unnoticed.


@dataclass(slots=True)
class Baseline:
    """A normal fit to the logarithms of a cluster's distances."""

    mean: float
    deviation: float
    count: int
    excess: float = 0.0

    def score(self, distance: float) -> float:
        return (math.log(distance + SMALLEST) - self.mean) / self.deviation

    def cautious_score(self, distance: float) -> float:
        """However alike a cluster's members are, a slightly larger distance does not make a misfit."""
        return self.score(distance) * min(self.deviation / NARROWEST, 1)

    def observe(self, distance: float, tries: float = 1.0) -> bool:
        """Take in one more distance. True once the recent ones are too large for chance, even in so many tries."""
        suspicious = self.excess > CEILING - ALLOWANCE  # More than one outlier can explain.
        score = max(min(self.score(distance), CEILING), -CEILING)
        self.excess = max(self.excess + score - ALLOWANCE, 0.0)
        self.count += 1
        if self.count <= FITTED_ON and not suspicious:
            self.mean += score * self.deviation / self.count
            self.deviation *= math.sqrt(1 + (score * score - 1) / self.count)
        # The bar rises with the length of the quiet spell, so a steady stream's false alarms die out.
        return self.excess > ALARM * max(math.log(tries * self.count) / 2 - 1, 1)


def baselines(distances: np.ndarray, labels: np.ndarray, k: int) -> list[Baseline]:
    """One for each cluster, from its members' distances to it."""
    logs = np.log(distances + SMALLEST)
    sizes = np.bincount(labels, minlength=k)
    means = np.bincount(labels, logs, k) / np.maximum(sizes, 1)
    squares = (logs - means[labels]) ** 2
    variances = (np.bincount(labels, squares, k) + BORROWED * squares.mean()) / (sizes + BORROWED)
    return [
        Baseline(float(mean), max(math.sqrt(variance), 0.01), int(size) + BORROWED)
        for mean, variance, size in zip(means, variances, sizes, strict=True)
    ]
