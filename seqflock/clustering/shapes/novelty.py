"""How unusual a sequence is for its cluster, and whether it fits there at all.

The main reading is its distance to the cluster. The fused distance keeps only what told its sample's members apart, and
is blind to anything new, so there all the filters' features are read instead. A second reading, of the sequence's
profile, catches changes of level, size and texture.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from seqflock.clustering.shapes.baseline import BORROWED, Baseline, baselines
from seqflock.clustering.shapes.gauges import Gauge
from seqflock.clustering.shapes.prototypes import Placement
from seqflock.clustering.shapes.scaling import Scaling
from seqflock.clustering.shapes.words import WordViews
from seqflock.kernels.features import profile

MISFIT = 4.5  # In deviations.
FITS_AGAIN = 2.5  # The same, for a source whose last sequence was a misfit.
PROFILE_HANDICAP = 1.0  # Profiles have heavier tails, and ordinary ones must not blur the main reading's ranking.
FEWEST_MEMBERS = 3  # A smaller cluster says nothing of what is usual for it.
FEW_CLUSTERS = 8  # More give chance more tries at an alarm, and make clustering again cost far more.
LEAST_FEATURE_SPREAD = 0.01
LEAST_PROFILE_SPREAD = 0.05  # A twentieth of a channel's scale, or of a size.

Readings = tuple[float, ...]  # The main one, and that of the profile if there is one.
Describer = Scaling | WordViews  # What makes a profile: of numbers, or of symbols.


class Profiles(NamedTuple):
    describer: Describer
    gauge: Gauge


@dataclass(eq=False)
class Novelty:
    baselines: list[list[Baseline]]  # For each cluster, one for each reading.
    features: Gauge | None
    profiles: Profiles | None
    is_calibrated: bool  # Whether it has seen enough sequences to call one a misfit.

    @classmethod
    def fit(cls, sample: Sequence[Placement], k: int, describer: Describer | None) -> Self:
        labels = np.array([one.cluster for one in sample])
        features = profiles = None
        readings = [np.array([one.distance for one in sample])]
        if sample[0].point.features is not None:
            table = np.array([one.point.features for one in sample])
            features, readings[0] = Gauge.fit(table, labels, k, LEAST_FEATURE_SPREAD)
        if describer:
            table = np.array([_profile(describer, one.member.values) for one in sample])
            gauge, of_profiles = Gauge.fit(table, labels, k, LEAST_PROFILE_SPREAD)
            profiles = Profiles(describer, gauge)
            readings.append(of_profiles)
        by_cluster = [list(some) for some in zip(*(baselines(one, labels, k) for one in readings), strict=True)]
        return cls(by_cluster, features, profiles, is_calibrated=len(sample) >= calibration_size(k))

    def reordered(self, order: list[int]) -> Self:
        """With the old cluster order[i] as cluster i."""
        return replace(
            self,
            baselines=[self.baselines[old] for old in order],
            features=self.features.reordered(order) if self.features else None,
            profiles=self.profiles._replace(gauge=self.profiles.gauge.reordered(order)) if self.profiles else None,
        )

    def readings(self, placement: Placement) -> Readings:
        main, features = placement.distance, placement.point.features
        if self.features and features is not None:
            main = self.features.read(features, placement.cluster)
        if self.profiles is None:
            return (main,)
        describer, gauge = self.profiles
        return main, gauge.read(_profile(describer, placement.member.values), placement.cluster)

    def novelty(self, readings: Readings, cluster: int) -> float:
        """From 0 to 1, and about 0.5 for a typical member. The tail is heavy, so that outliers can still be ranked."""
        score = _combined(*map(Baseline.score, self.baselines[cluster], readings))
        return 0.5 + 0.5 * score / math.sqrt(2 + score * score)

    def strangeness(self, readings: Readings, cluster: int) -> float:
        """To be compared with MISFIT."""
        if not self.is_calibrated or self.baselines[cluster][0].count < BORROWED + FEWEST_MEMBERS:
            return 0.0
        return _combined(*map(Baseline.cautious_score, self.baselines[cluster], readings))

    def observe(self, readings: Readings, cluster: int, robust: bool) -> bool:
        """Learn from one more member. True once the recent ones are too unusual to be chance."""
        tries = max(len(self.baselines) / FEW_CLUSTERS, 1) if robust else 1
        alarms = [one.observe(reading, tries) for one, reading in zip(self.baselines[cluster], readings, strict=True)]
        return any(alarms)


def calibration_size(k: int) -> int:
    return max(4 * k, 8)


def _combined(main: float, of_profile: float = -math.inf) -> float:
    return max(main, of_profile - PROFILE_HANDICAP)


def _profile(describer: Describer, values: np.ndarray) -> np.ndarray:
    return profile(describer.apply(values)) if isinstance(describer, Scaling) else describer.unknown_shares(values)
