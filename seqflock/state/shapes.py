"""SeqClu in format 2: what is stored, apart from the live objects."""

from collections import OrderedDict
from typing import Any

import msgspec
import numpy as np

from seqflock.clustering.shapes.baseline import Baseline
from seqflock.clustering.shapes.gauges import Gauge
from seqflock.clustering.shapes.memory import Memory
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.clustering.shapes.novelty import Novelty, Profiles
from seqflock.clustering.shapes.prototypes import Cluster, Member
from seqflock.clustering.shapes.sources import Source, Sources
from seqflock.clustering.shapes.voting import Candidate, Counters, Voting
from seqflock.clustering.shapes.words import WordViews
from seqflock.settings import SeqCluSettings
from seqflock.state.shape_distances import (
    Stored,
    StoredFused,
    StoredScaling,
    StoredWarping,
    StoredWordViews,
    restore_distance,
    restore_scaling,
    store_distance,
    store_scaling,
)


class StoredMember(Stored):
    name: str
    arrival: int
    values: np.ndarray
    cluster: int


class StoredMemory(Stored):
    sample_size: int
    spacing: int
    settled: list[StoredMember]
    recent: list[StoredMember]
    clustered_at: int
    review_at: int | None


class StoredSource(Stored, array_like=True):
    name: str
    windows: int
    latest: int
    is_misfit: bool


class StoredCluster(Stored):
    prototypes: list[StoredMember]
    distances: np.ndarray
    votes: np.ndarray


class StoredCandidate(Stored):
    member: StoredMember
    row: np.ndarray


class StoredVoting(Stored):
    distance: StoredWarping | StoredFused
    clusters: list[StoredCluster]
    buffer: list[StoredCandidate]


class StoredBaseline(Stored):
    mean: float
    deviation: float
    count: int
    excess: float


class StoredGauge(Stored):
    centres: np.ndarray
    spreads: np.ndarray


class StoredProfiles(Stored):
    describer: StoredScaling | StoredWordViews
    gauge: StoredGauge


class StoredNovelty(Stored):
    baselines: list[list[StoredBaseline]]
    features: StoredGauge | None
    profiles: StoredProfiles | None
    is_calibrated: bool


class StoredShapes(Stored):
    settings: dict[str, Any]
    symbols: bool
    k: int | None
    warm_up_size: int
    early_size: int | None
    memory: StoredMemory
    cluster_names: list[str | None]
    sources: list[StoredSource]
    revision: int
    dtws: int
    voting: StoredVoting | None
    novelty: StoredNovelty | None
    arrivals: int
    cost: float
    found_groups: bool
    separation: float
    suits: bool


def store_shapes(model: SeqCluModel) -> StoredShapes:
    return StoredShapes(
        settings=msgspec.structs.asdict(model.settings),
        symbols=model.symbols,
        k=model.k,
        warm_up_size=model.warm_up_size,
        early_size=model.early_size,
        memory=msgspec.convert(model.memory, StoredMemory, from_attributes=True),
        cluster_names=list(model.cluster_names),
        sources=[
            StoredSource(name, one.windows, one.latest, one.is_misfit) for name, one in model.sources.by_name.items()
        ],
        revision=model.revision,
        dtws=model.dtws,
        voting=_store_voting(model.voting) if model.voting else None,
        novelty=_store_novelty(model.novelty) if model.novelty else None,
        arrivals=model.arrivals,
        cost=model.cost,
        found_groups=model.found_groups,
        separation=model.separation,
        suits=model.suits,
    )


def restore_shapes(stored: StoredShapes) -> SeqCluModel:
    settings = SeqCluSettings.checked(stored.settings)
    counters = Counters(stored.revision, stored.dtws)
    sources = OrderedDict((one.name, Source(one.windows, one.latest, one.is_misfit)) for one in stored.sources)
    return SeqCluModel(
        settings=settings,
        symbols=stored.symbols,
        k=stored.k,
        warm_up_size=stored.warm_up_size,
        early_size=stored.early_size,
        memory=_restore_memory(stored.memory),
        cluster_names=list(stored.cluster_names),
        sources=Sources(sources, sum(one.is_misfit for one in stored.sources)),
        counters=counters,
        voting=_restore_voting(stored.voting, settings, counters) if stored.voting else None,
        novelty=_restore_novelty(stored.novelty) if stored.novelty else None,
        arrivals=stored.arrivals,
        cost=stored.cost,
        found_groups=stored.found_groups,
        separation=stored.separation,
        suits=stored.suits,
    )


def _store_member(member: Member) -> StoredMember:
    return StoredMember(member.name, member.arrival, member.values, member.cluster)


def _restore_member(stored: StoredMember) -> Member:
    return Member(stored.name, stored.arrival, stored.values, stored.cluster)


def _restore_memory(stored: StoredMemory) -> Memory:
    settled = list(map(_restore_member, stored.settled))
    recent = list(map(_restore_member, stored.recent))
    return Memory(stored.sample_size, stored.spacing, settled, recent, stored.clustered_at, stored.review_at)


def _store_voting(voting: Voting) -> StoredVoting:
    clusters = [
        StoredCluster(list(map(_store_member, one.prototypes)), one.distances, one.votes.copy())
        for one in voting.clusters
    ]
    buffer = [StoredCandidate(_store_member(one.member), one.row) for one in voting.buffer]
    return StoredVoting(store_distance(voting.distance), clusters, buffer)


def _restore_voting(stored: StoredVoting, settings: SeqCluSettings, counters: Counters) -> Voting:
    distance = restore_distance(stored.distance)
    clusters = [
        Cluster(list(map(_restore_member, one.prototypes)), one.distances, one.votes.copy()) for one in stored.clusters
    ]
    buffer = [
        Candidate(_restore_member(one.member), distance.points([one.member.values])[0], one.row)
        for one in stored.buffer
    ]
    return Voting(settings, distance, clusters, counters, buffer)


def _store_novelty(novelty: Novelty) -> StoredNovelty:
    features = StoredGauge(novelty.features.centres, novelty.features.spreads) if novelty.features else None
    profiles = None
    if novelty.profiles:
        live, gauge = novelty.profiles
        describer = StoredWordViews(live.words) if isinstance(live, WordViews) else store_scaling(live)
        profiles = StoredProfiles(describer, StoredGauge(gauge.centres, gauge.spreads))
    baselines = msgspec.convert(novelty.baselines, list[list[StoredBaseline]], from_attributes=True)
    return StoredNovelty(baselines, features, profiles, novelty.is_calibrated)


def _restore_novelty(stored: StoredNovelty) -> Novelty:
    features = Gauge(stored.features.centres, stored.features.spreads) if stored.features else None
    profiles = None
    if stored.profiles:
        kept, gauge = stored.profiles.describer, stored.profiles.gauge
        describer = WordViews(kept.words) if isinstance(kept, StoredWordViews) else restore_scaling(kept)
        profiles = Profiles(describer, Gauge(gauge.centres, gauge.spreads))
    baselines = [
        [Baseline(one.mean, one.deviation, one.count, one.excess) for one in some] for some in stored.baselines
    ]
    return Novelty(baselines, features, profiles, stored.is_calibrated)
