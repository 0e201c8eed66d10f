"""How a model of processes is stored. Solutions and distances are worked out again, so they are not."""

from typing import Any

import msgspec
import numpy as np

from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.exact import AllSamples
from seqflock.clustering.processes.joint.grid import Grid
from seqflock.clustering.processes.joint.method import JointMethod
from seqflock.clustering.processes.model import ProcessModel
from seqflock.clustering.processes.solution import Source
from seqflock.clustering.processes.views.centres import Centres
from seqflock.clustering.processes.views.method import ViewMethod
from seqflock.clustering.processes.views.tallies import Tallies
from seqflock.clustering.processes.views.units import Units
from seqflock.clustering.processes.watch import Moments, Watch
from seqflock.settings import ProcessSettings
from seqflock.state.snapshot import Schema


class StoredSource(Schema, array_like=True, gc=False):
    key: int
    ended: bool
    retired: bool
    mass: int
    anchor: int
    checked_length: int
    home: int
    away: int
    fits: bool


class StoredViews(Schema, tag="views"):
    block: int
    channels: int
    lengths: np.ndarray
    values: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    number_tallies: np.ndarray
    symbol_tallies: np.ndarray
    vocabulary: list[np.ndarray]  # Empty once the values cannot be symbols.


class StoredCounts(Schema, tag="counts"):
    half_life: int
    centre: np.ndarray
    scale: np.ndarray
    alphabets: np.ndarray
    counts: np.ndarray
    tails: np.ndarray
    lengths: np.ndarray
    past: np.ndarray
    restarts: int


class StoredSamples(Schema, tag="samples"):
    channels: int
    segments: list[list[np.ndarray]]
    lengths: np.ndarray


class StoredJoint(Schema, tag="joint"):
    store: StoredCounts | StoredSamples | None
    sequences: int
    refit_at_samples: int
    refit_at_sequences: int
    anchor_at_samples: int


class StoredCentres(Schema):
    means: np.ndarray
    levels: np.ndarray
    shares: np.ndarray
    points: np.ndarray
    numbers: np.ndarray
    k: int


class StoredWatch(Schema):
    centres: StoredCentres
    distances: list[np.ndarray]  # Counts, sums and sums of squares.
    leads: list[np.ndarray]
    noise: float
    real: bool


class StoredProcesses(Schema):
    settings: dict[str, Any]
    k: int | None
    chooses_k: bool
    symbols: bool
    stretch: int
    method: StoredViews | StoredJoint
    sources: list[StoredSource]
    watch: StoredWatch | None
    samples: int
    ended: int
    suits: bool
    found_groups: bool
    separation: float
    checkpoint_at: int
    review_at_samples: int
    review_at_sources: int


def store_processes(model: ProcessModel) -> StoredProcesses:
    """It shares the model's arrays, so encode it before the model learns more."""
    sources = [
        StoredSource(
            one.key, one.ended, one.retired, one.mass, one.anchor, one.checked_length, one.home, one.away, one.fits
        )
        for one in model.sources
    ]
    method = model.method
    return StoredProcesses(
        settings=msgspec.structs.asdict(model.settings),
        k=model.k,
        chooses_k=model.chooses_k,
        symbols=model.symbols,
        stretch=model.stretch,
        method=_store_views(method) if isinstance(method, ViewMethod) else _store_joint(method),
        sources=sources,
        watch=_store_watch(model.watch) if model.watch else None,
        samples=model.samples,
        ended=model.ended,
        suits=model.suits,
        found_groups=model.found_groups,
        separation=model.separation,
        checkpoint_at=model.checkpoint_at,
        review_at_samples=model.review_at_samples,
        review_at_sources=model.review_at_sources,
    )


def restore_processes(stored: StoredProcesses) -> ProcessModel:
    model = ProcessModel(msgspec.convert(stored.settings, ProcessSettings), stored.k, stored.symbols, stored.stretch)
    model.chooses_k = stored.chooses_k
    model.samples = stored.samples
    model.ended = stored.ended
    model.suits = stored.suits
    model.found_groups = stored.found_groups
    model.separation = stored.separation
    model.checkpoint_at = stored.checkpoint_at
    model.review_at_samples = stored.review_at_samples
    model.review_at_sources = stored.review_at_sources
    sources = msgspec.convert(stored.sources, list[Source], from_attributes=True)
    if isinstance(stored.method, StoredViews):
        model.method = _restore_views(stored.method, model, sources)
    else:
        model.method = _restore_joint(stored.method, model, sources)
    model.watch = _restore_watch(stored.watch, model) if stored.watch else None
    return model


def _store_views(method: ViewMethod) -> StoredViews:
    tallies = method.tallies
    return StoredViews(
        block=tallies.block,
        channels=tallies.channels,
        lengths=tallies.lengths,
        values=tallies.values,
        bounds=tallies.bounds,
        rows=tallies.rows,
        number_tallies=tallies.number_tallies,
        symbol_tallies=tallies.symbol_tallies,
        vocabulary=[] if tallies.vocabulary is None else [tallies.vocabulary],
    )


def _restore_views(stored: StoredViews, model: ProcessModel, sources: list[Source]) -> ViewMethod:
    method = ViewMethod(model.settings.half_life, model.symbols)
    method.sources = sources
    tallies = method.tallies
    tallies.block = stored.block
    tallies.channels = stored.channels
    tallies.keys = np.array([source.key for source in sources], np.int64)
    tallies.lengths = stored.lengths
    tallies.values = stored.values
    tallies.bounds = stored.bounds
    tallies.rows = stored.rows
    tallies.number_tallies = stored.number_tallies
    tallies.symbol_tallies = stored.symbol_tallies
    tallies.vocabulary = stored.vocabulary[0] if stored.vocabulary else None
    return method


def _store_joint(method: JointMethod) -> StoredJoint:
    store: StoredCounts | StoredSamples | None = None
    if isinstance(live := method.store, WordCounts):
        grid = live.grid.centre, live.grid.scale, live.grid.alphabets
        store = StoredCounts(live.half_life, *grid, live.counts, live.tails, live.lengths, live.past, live.restarts)
    elif live:
        store = StoredSamples(live.channels, live.segments, live.lengths)
    due = method.refit_at_samples, method.refit_at_sequences, method.anchor_at_samples
    return StoredJoint(store, method.sequences, *due)


def _restore_joint(stored: StoredJoint, model: ProcessModel, sources: list[Source]) -> JointMethod:
    method = JointMethod(model.settings, model.symbols)
    method.hold(sources)
    if isinstance(kept := stored.store, StoredCounts):
        grid = Grid(kept.centre, kept.scale, kept.alphabets)
        method.store = WordCounts(kept.half_life, grid, kept.counts, kept.tails, kept.lengths, kept.past, kept.restarts)
    elif kept:
        method.store = AllSamples(kept.channels, kept.segments, kept.lengths)
    method.samples = model.samples
    method.sequences = stored.sequences
    method.refit_at_samples = stored.refit_at_samples
    method.refit_at_sequences = stored.refit_at_sequences
    method.anchor_at_samples = stored.anchor_at_samples
    return method


def _store_watch(watch: Watch) -> StoredWatch:
    live = watch.centres
    centres = StoredCentres(live.units.means, live.units.levels, live.shares, live.points, live.numbers, live.k)
    return StoredWatch(centres, list(watch.distances), list(watch.leads), watch.noise, watch.real)


def _restore_watch(stored: StoredWatch, model: ProcessModel) -> Watch:
    kept, method = stored.centres, model.method
    tallies = method.tallies if isinstance(method, ViewMethod) else Tallies(0, model.symbols, len(kept.levels) or 1)
    centres = Centres(tallies, Units(kept.means, kept.levels), kept.shares, kept.points, kept.numbers, kept.k)
    return Watch(centres, Moments(*stored.distances), Moments(*stored.leads), stored.noise, stored.real)
