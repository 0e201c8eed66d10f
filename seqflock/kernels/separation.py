"""Whether clusters are real: how far they lie apart, against what chance would do. All from a Gram matrix.

A point's weight is 1 for a sequence of full length, and its noise is taken to vary as 1 / weight.
"""

import numpy as np

from seqflock.kernels import inlined, kernel
from seqflock.kernels.gram_means import cluster_sizes, cluster_sums

# Cutting one even spread in two leaves the halves 3.46 deviations apart, and a normal one 2.65.
UNBROKEN = 3.6
LUCK = 3.0  # A few points can be this much farther apart, over the root of their degrees of freedom.


@kernel
def scatter(gram: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple[float, float, float]:
    """The sum of squares between the clusters; and within them, a point's total variance and its strength.

    The strength is the root of the sum of the squared variances along all axes. It is near the largest of them if
    one leads, and it measures how much the inner product of two points varies by chance.
    """
    k = labels.max() + 1
    masses, products, norms = cluster_sums(gram, weights, labels, k)
    crossed = np.zeros((k, k))  # The inner products of the clusters' means.
    count, within = 0, 0.0
    for point, own in enumerate(labels):
        if own >= 0:
            count += 1
            within += weights[point] * gram[point, point]
            for cluster in range(k):
                crossed[own, cluster] += weights[point] * products[cluster, point] / (masses[own] * masses[cluster])
    explained, everything = 0.0, 0.0
    for cluster in range(k):
        explained += norms[cluster] / masses[cluster]
        for other in range(k):
            everything += crossed[cluster, other] * masses[cluster] * masses[other]

    # Each point is paired with its next few, which is enough for a mean square.
    squares, pairs = 0.0, 0
    for point, own in enumerate(labels):
        for other in range(point + 1, min(point + 17, len(labels))):
            theirs = labels[other]
            if own >= 0 and theirs >= 0:
                product = gram[point, other] + crossed[own, theirs]
                product -= products[theirs, point] / masses[theirs] + products[own, other] / masses[own]
                squares += weights[point] * weights[other] * product**2
                pairs += 1
    freedom = max(count - k, 1)
    strength = np.sqrt(squares / max(pairs, 1)) * count / freedom
    return explained - everything / masses.sum(), max(within - explained, 0.0) / freedom, strength


@kernel
def separations(gram: np.ndarray, weights: np.ndarray, labels: np.ndarray, noise: float) -> np.ndarray:
    """For each two clusters, their distance in deviations along the line between them, over what chance can give.

    Above 1, they are really apart. No point is compared with itself, or noise in many dimensions would look like one.
    `noise` is the variance expected along one axis, which counts as one more observation.
    """
    k = labels.max() + 1
    masses, products, norms = cluster_sums(gram, weights, labels, k)
    _, variance, strength = scatter(gram, weights, labels)
    sizes = cluster_sizes(labels)
    for cluster in range(k):  # From here on, the squared norm of the true centre, without the noise in its mean.
        norms[cluster] = (norms[cluster] / masses[cluster] - variance) / masses[cluster]

    # A point's lead is how much nearer it is to its own centre than to another, in squares.
    leads, squares = np.zeros((k, k)), np.zeros((k, k))
    for point, own in enumerate(labels):
        if own >= 0:
            weight = weights[point]
            at_home = _product_with_the_rest(gram[point, point], weight, products[own, point], masses[own], norms[own])
            for other in range(k):
                lead = norms[other] - norms[own] + 2 * (at_home - products[other, point] / masses[other])
                leads[own, other] += weight * lead
                squares[own, other] += weight * lead**2

    result = np.full((k, k), np.inf)
    for one in range(k):
        for other in range(one):
            squared = (leads[one, other] / masses[one] + leads[other, one] / masses[other]) / 2
            result[one, other] = 0.0
            if squared > 0 and sizes.sum() > k:
                first = max(squares[one, other] - leads[one, other] ** 2 / masses[one], 0.0) / (4 * squared)
                second = max(squares[other, one] - leads[other, one] ** 2 / masses[other], 0.0) / (4 * squared)
                freedom = sizes[one] + sizes[other] - 2
                pooled = (first + second + noise) / (freedom + 1)
                # The wider of two estimates, or a large and tight cluster would make any neighbour look far away.
                along = max(pooled, ((first + pooled) / sizes[one] + (second + pooled) / sizes[other]) / 2)
                along += strength * (1 / masses[one] + 1 / masses[other]) / 2
                result[one, other] = np.sqrt(squared / along) / (UNBROKEN + LUCK / np.sqrt(freedom + 1))
            result[other, one] = result[one, other]
    return result


@inlined
def _product_with_the_rest(own_norm: float, weight: float, product: float, mass: float, centre_norm: float) -> float:
    """A point's inner product with the mean of the other members. A lone one stands for its centre."""
    if mass - weight < 1e-9 * mass:
        return centre_norm
    return (product - weight * own_norm) / (mass - weight)
