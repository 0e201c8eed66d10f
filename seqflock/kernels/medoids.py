"""K-medoids over the rows of a distance matrix that are known."""

import numpy as np

from seqflock.kernels import kernel


@kernel
def swap_medoids(costs: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Exchange one medoid at a time for the row that lowers the total cost most, until none does."""
    medoids = start.copy()
    without = np.empty(costs.shape[1])
    moved = True
    while moved:
        moved = False
        for position in range(len(medoids)):
            without[:] = np.inf
            for other in range(len(medoids)):
                if other != position:
                    np.minimum(without, costs[medoids[other]], without)
            totals = np.zeros(len(costs))
            for row in range(len(costs)):
                for member in range(len(without)):
                    totals[row] += min(costs[row, member], without[member])
            if totals.min() < totals[medoids[position]] * (1 - 1e-6):
                medoids[position] = totals.argmin()
                moved = True
    return medoids
