"""Holding stretches against the earlier ones of their clusters. Those are kept as counts, sums and sums of squares."""

import numpy as np

from seqflock.kernels import inlined, kernel

STRANGE = 6.0  # Deviations in any one view, from which a stretch fits no cluster.
MOVED = 2.5  # Deviations towards a nearer cluster, from which a stretch leaves its home.
MEMORY = 1000  # In stretches of a cluster. Older ones fade.

Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # The fields of `Moments`.


@kernel
def add_to_moments(moments: Sums, clusters: np.ndarray, rows: np.ndarray) -> None:
    """A row whose cluster is -1 is left out."""
    counts, sums, squares = moments
    for row, cluster in enumerate(clusters):
        if cluster >= 0:
            counts[cluster, 0] += 1
            for measure in range(rows.shape[1]):
                sums[cluster, measure] += rows[row, measure]
                squares[cluster, measure] += rows[row, measure] ** 2
    for cluster in range(len(counts)):
        kept = MEMORY / max(counts[cluster, 0], MEMORY)
        counts[cluster, 0] *= kept
        for measure in range(rows.shape[1]):
            sums[cluster, measure] *= kept
            squares[cluster, measure] *= kept


@inlined
def _usual(moments: Sums, cluster: int, measure: int) -> tuple[float, float]:
    """The mean, and the deviation. That is widened while there are few stretches to go by."""
    counts, sums, squares = moments
    count = max(counts[cluster, 0], 1e-9)
    mean = sums[cluster, measure] / count
    variance = max(squares[cluster, measure] - mean * sums[cluster, measure], 0.0) / max(count - 1, 1.0)
    return mean, np.sqrt(variance) * (1 + 6 / count)


@kernel
def strangeness(
    residuals: np.ndarray, nearest: np.ndarray, moments: Sums, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each stretch's deviations in its strangest view. Also its distances, cut so that it cannot teach much."""
    strangest, lessons = np.full(len(nearest), -np.inf), np.empty(residuals.shape)
    for stretch, cluster in enumerate(nearest):
        for view in range(residuals.shape[1]):
            mean, deviation = _usual(moments, cluster, view)
            deviation = max(deviation, 0.15 * mean + noise * (0.1 + 3 / (moments[0][cluster, 0] + 1e-9)))
            distance = np.sqrt(residuals[stretch, view])
            strangest[stretch] = max(strangest[stretch], (distance - mean) / deviation)
            lessons[stretch, view] = min(distance, mean + STRANGE * deviation)
    return strangest, lessons


@kernel
def moves(squares: np.ndarray, nearest: np.ndarray, homes: np.ndarray, moments: Sums) -> tuple[np.ndarray, np.ndarray]:
    """Whether each stretch has left its home. Also its leads, cut so that it cannot teach much.

    A lead is how much nearer a cluster is than the home, in squares, and 0 where either is not in use.
    """
    moved, lessons = np.zeros(len(homes), np.bool_), np.empty(squares.shape)
    for stretch, home in enumerate(homes):
        is_known = moments[0][home, 0] > 1
        for cluster in range(squares.shape[1]):
            lead = squares[stretch, home] - squares[stretch, cluster]
            lead = lead if np.isfinite(lead) else 0.0
            mean, deviation = _usual(moments, home, cluster)
            if cluster == nearest[stretch]:
                moved[stretch] = lead > (mean + MOVED * deviation if is_known else 0.0)
            reach = 2 * MOVED * deviation if is_known else np.inf
            lessons[stretch, cluster] = min(max(lead, mean - reach), mean + reach)
    return moved, lessons
