"""The paper's distance and algorithms, and the bounded counts of joint words."""

import numpy as np
import pytest

from seqflock import ProcessClustering
from seqflock.clustering.processes.joint import khaleghi
from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.clustering.processes.joint.refined import refined_vote
from seqflock.kernels.words import WORDS_BY_LEVEL
from tests import oracles, process_oracles
from tests.process_data import labels_of, same_partition
from tests.support import data_set


def append(store, slot, *pieces):
    store.append(np.full(len(pieces), slot), np.array([len(piece) for piece in pieces]), np.concatenate(pieces))


@pytest.mark.parametrize("seed", range(60))
def test_the_refined_vote_equals_the_literal_one(seed):
    rng = np.random.default_rng(seed)
    count, k = rng.integers(3, 60), rng.integers(2, 5)
    lengths = rng.integers(1, 10 ** rng.integers(1, 5), count)
    noise = rng.normal(size=(count, 3)) / lengths[:, None] ** 0.3
    points = rng.normal(size=(4, 3))[rng.integers(4, size=count)] + noise
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    masses = np.where(rng.random(count) < 0.2, rng.integers(1, 33, count), 1)
    vote = refined_vote(distance.__getitem__, lengths, masses, k)
    expected = process_oracles.refined_medoids(distance, lengths.tolist(), masses.tolist(), k)
    assert (vote and [medoid for weights in vote for medoid in weights]) == expected


@pytest.mark.parametrize("seed", range(40))
def test_both_algorithms_equal_the_literal_ones(seed):
    rng = np.random.default_rng(seed)
    count, k = rng.integers(6, 40), rng.integers(2, 6)
    points = rng.random((count, 3)) if seed % 2 else rng.permutation(np.indices((7, 7)).reshape(2, -1).T)[:count]
    distance = np.abs(points[:, None] - points).sum(axis=2).astype(float)  # The grid is full of ties.
    row = distance.__getitem__
    assert khaleghi.algorithm1(row, np.arange(count), k).representatives == oracles.algorithm1(distance, count, k)[1]
    if seed % 2:
        offline = khaleghi.cluster_distances(row, khaleghi.offline_vote(row, count, k)).argmin(axis=1)
        assert offline.tolist() == oracles.algorithm1(distance, count, k)[0]
        online = khaleghi.cluster_distances(row, khaleghi.online_vote(row, count, k)).argmin(axis=1)
        assert online.tolist() == oracles.algorithm2(distance, k)


@pytest.mark.parametrize("kind", ["symbols", "reals", "channels"])
def test_the_exact_mode_is_the_papers_however_sequences_are_cut(kind):
    rng = np.random.default_rng(1)
    shape = (2,) if kind == "channels" else ()
    sequences = [rng.normal(size=(rng.integers(5, 40), *shape)) for _ in range(6)]
    sequences = [np.round(values) for values in sequences] if kind == "symbols" else sequences
    model = ProcessClustering(2, exact=True, algorithm="paper")
    for name, values in enumerate(sequences):
        for piece in np.split(values, np.unique(rng.integers(1, len(values), 4))):
            model.update(name, piece)
            model.clustering()
    expected = [[oracles.distributional_distance(x, y) for y in sequences] for x in sequences]
    np.testing.assert_allclose(model.distance_matrix(), expected, atol=1e-9)
    assert same_partition(labels_of(model), oracles.algorithm2(expected, 2))


@pytest.mark.parametrize("kind", ["markov", "ar"])
def test_folded_counts_give_nearly_the_distance_on_their_grid_and_never_more(kind):
    (x, y), _ = data_set(kind, 2, 2, 1500)
    model = ProcessClustering(2, counting="joint").fit([x, y])
    grid = model._state.model.method.store.grid
    words = WORDS_BY_LEVEL if kind == "ar" else WORDS_BY_LEVEL[:1]
    if kind == "ar":
        x, y = (x - grid.centre) / grid.scale, (y - grid.centre) / grid.scale
    expected = sum(
        2.0 ** -(word + level) * (1 + (word > (*words, 0)[level])) * oracles.word_gap(x, y, word, level)
        for level in range(1, len(words) + 1)
        for word in range(1, words[level - 1] + 1)
    )
    # Words of two symbols share cells from length 6 on. Fine tables of reals hold noise, which folding averages out.
    kept = 1 - 2**-5 if kind == "markov" else 0.8
    assert kept * expected < model.distance_matrix()[0, 1] <= expected + 1e-6


@pytest.mark.parametrize("half_life", [64, 2**29])
@pytest.mark.parametrize("channels", [1, 3])
def test_counts_do_not_depend_on_the_cuts(channels, half_life):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5000, channels))
    store = WordCounts.new(values, half_life)
    store.add_sequence()
    store.add_sequence()
    pieces = np.split(values, np.unique([1, 2, 3, *rng.integers(1, 5000, 60)]))
    append(store, 1, *pieces)
    append(store, 0, values)
    np.testing.assert_array_equal(store.counts[0], store.counts[1])
    assert store.counts[0].sum() > 0


def test_counts_survive_billions_of_samples():
    pattern = np.array([0.0, 0, 0, 1] * 256)[:, None]
    store = WordCounts.new(pattern, 2**29)
    for slot in range(2):
        store.add_sequence()
        append(store, slot, pattern)
    step = 2**26
    for _ in range(100):  # Stands in for a step's samples by adding their counts, then runs up to the fade.
        store.counts[1] += store.counts[0] * (step // 1024 - 1)
        store.lengths[1] = (store.lengths[1] // step + 1) * step - 1024
        append(store, 1, pattern)
    assert store.lengths[1] > 6e9
    assert store.counts.min() >= 0
    assert store.distances(0, np.array([1]))[0] < 1e-3


@pytest.mark.parametrize(("length", "factor"), [(3, 1), (100, 1e4), (50_000, 1e-4), (50_000, 1e4), (50_000, 0)])
def test_an_unlucky_first_sequence_does_not_fix_the_scale(length, factor):
    sequences, labels = data_set("ar", 3, 45, 4000)
    model = ProcessClustering(4, counting="joint")
    model.update("first", factor * np.random.default_rng(0).normal(size=length))
    for name, values in enumerate(sequences):
        model.update(name, values)
    assert 1 < model._state.model.method.store.grid.scale[0] < 16
    found = np.array(labels_of(model)[1:])
    assert all(len(set(labels[found == cluster])) == 1 for cluster in set(found))
