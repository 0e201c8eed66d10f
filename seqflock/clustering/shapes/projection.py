"""From a view's many features to a few coordinates, learnt from a sample."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from seqflock.kernels.vectors import projected

MOST_FITTED = 512  # Sequences from which the components are found, at a cubic cost.
FEWEST_COMPONENTS, MOST_COMPONENTS = 2, 32
LEAST_SHARE = 0.01  # Of a view's variance, for a component to be kept.
WHITENING = 0.375  # 0 would keep the components' sizes, and 0.5 make them equal.
CONSTANT = 1e-5  # A feature that deviates less than this in the sample is left out.
ROUNDING = 1e-9  # A component with less than this share of the variance is not real.


class Projection(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray
    to_unit_length: bool

    def apply(self, features: np.ndarray) -> np.ndarray:
        return projected(features - self.mean, self.axes, self.to_unit_length)


def principal(features: np.ndarray, standardise: bool) -> Projection:
    """To a unit vector of the main components, in which the lesser ones count nearly as much as the first."""
    table = features[:: -(-len(features) // MOST_FITTED)].astype(np.float64)
    mean = table.mean(axis=0)
    deviations = table.std(axis=0)
    weights = (deviations > CONSTANT) / (np.maximum(deviations, CONSTANT) if standardise else 1.0)
    directions, shares = _components((table - mean) * weights)
    count = max(np.count_nonzero(shares > LEAST_SHARE), FEWEST_COMPONENTS)
    axes = directions[:count] * weights / shares[:count, None] ** WHITENING
    return Projection(mean.astype(np.float32), axes.astype(np.float32, order="C"), to_unit_length=True)


def discriminant(features: np.ndarray, labels: np.ndarray) -> Projection:
    """To the main components, with the directions shrunk in which members of one group differ, such as by phase."""
    mean = features.mean(axis=0, dtype=np.float64)
    directions, _ = _components(features - mean)
    coordinates = (features - mean) @ directions.T
    centres = np.array([coordinates[labels == number].mean(axis=0) for number in range(labels.max() + 1)])
    residuals = coordinates - centres[labels]
    variances, turns = scipy.linalg.eigh(residuals.T @ residuals)
    shrinking = turns / np.sqrt(np.maximum(variances, 0) + variances.mean() + ROUNDING)
    size = np.sqrt(((coordinates @ shrinking) ** 2).sum(axis=1).mean()) or 1.0
    axes = shrinking.T @ directions / size
    return Projection(mean.astype(np.float32), axes.astype(np.float32, order="C"), to_unit_length=False)


def _components(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centred table's first principal directions, and their shares of its variance."""
    # There are fewer sequences than features, so the products between sequences make the smaller problem.
    products = table @ table.T
    wanted = [max(len(table) - MOST_COMPONENTS, 0), len(table) - 1]
    variances, mixes = scipy.linalg.eigh(products, subset_by_index=wanted)
    total = max(products.trace(), 1e-30)
    shares = np.maximum(variances[::-1] / total, ROUNDING)
    lengths = np.where(shares > ROUNDING, np.sqrt(shares * total), np.inf)
    return mixes[:, ::-1].T @ table / lengths[:, None], shares
