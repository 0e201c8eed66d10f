from itertools import pairwise

import numpy as np
import pytest

from seqflock import ProcessClustering, read_sequences
from seqflock.clustering.processes.joint import khaleghi
from seqflock.clustering.processes.joint.counts import WordCounts
from seqflock.kernels.words import WORDS_BY_LEVEL
from seqflock.producers.generators import ar, das, markov
from seqflock.scores import accuracy
from seqflock.state import snapshot
from tests import oracles
from tests.support import data_set, streamed


def labels_of(model):
    return list(model.clustering().values())


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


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
    model = ProcessClustering(2).fit([x, y])
    grid = model._state.model.store.grid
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
    store.append([1] * len(pieces), pieces)
    store.append([0], [values])
    np.testing.assert_array_equal(store.counts[0], store.counts[1])
    assert store.counts[0].sum() > 0


def test_counts_survive_billions_of_samples():
    pattern = np.array([0.0, 0, 0, 1] * 256)[:, None]
    store = WordCounts.new(pattern, 2**29)
    for slot in range(2):
        store.add_sequence()
        store.append([slot], [pattern])
    step = 2**26
    for _ in range(100):  # Stands in for a step's samples by adding their counts, then runs up to the fade.
        store.counts[1] += store.counts[0] * (step // 1024 - 1)
        store.lengths[1] = (store.lengths[1] // step + 1) * step - 1024
        store.append([1], [pattern])
    assert store.lengths[1] > 6e9
    assert store.counts.min() >= 0
    assert store.distances(0, np.array([1]))[0] < 1e-3


@pytest.mark.parametrize("channels", [1, 3])
def test_a_sequence_takes_at_most_64_kb(channels):
    model, rng = ProcessClustering(2), np.random.default_rng(0)
    for name in range(10):
        model.update(name, rng.normal(size=(30_000, channels)))
    assert len(snapshot.pack(model._state)) <= 10 * 64_000


@pytest.mark.parametrize("kind", ["das", "markov", "ar"])
def test_processes_are_found_in_any_units(kind):
    sequences, labels = data_set(kind, 5, 30, 3000)
    found = labels_of(streamed(sequences, 5))
    assert accuracy(found, labels) == 1
    for change in (lambda x: x * 1e-6, lambda x: x * 1e6, lambda x: x + 1e9):
        assert labels_of(streamed([change(values) for values in sequences], 5)) == found


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x, rng: np.where(x > 0, 443, 80) + 8000 * (x > 1),
        lambda x, rng: np.where(x > 1.4, x, 0),
        lambda x, rng: np.concatenate([np.zeros(3500), x]),
        lambda x, rng: np.column_stack([x * 1e-5, np.ones(len(x)), rng.integers(2, size=len(x))]),
    ],
    ids=["symbols", "sparse", "constant at first", "mixed channels"],
)
def test_awkward_data_needs_no_option(disguise):
    sequences, labels = data_set("ar", 2, 12, 8000)
    rng = np.random.default_rng(0)
    assert accuracy(labels_of(streamed([disguise(values, rng) for values in sequences], 2)), labels) == 1


@pytest.mark.parametrize(("length", "factor"), [(3, 1), (100, 1e4), (50_000, 1e-4), (50_000, 1e4), (50_000, 0)])
def test_an_unlucky_first_sequence_does_not_fix_the_scale(length, factor):
    sequences, labels = data_set("ar", 3, 45, 4000)
    model = ProcessClustering(4)
    model.update("first", factor * np.random.default_rng(0).normal(size=length))
    for name, values in enumerate(sequences):
        model.update(name, values)
    assert 1 < model._state.model.store.grid.scale[0] < 16
    found = np.array(labels_of(model)[1:])
    assert all(len(set(labels[found == cluster])) == 1 for cluster in set(found))


@pytest.mark.parametrize("order", ["random", "sorted"])
def test_a_thousand_markov_chains_in_any_order(order):
    sequences, labels = data_set("markov", 5, 1000, 3000)
    turns = labels.argsort() if order == "sorted" else np.arange(1000)
    model = streamed([sequences[at] for at in turns], 5, size=3000)
    assert accuracy(labels_of(model), labels[turns]) > 0.99


def test_a_single_late_sequence_of_a_new_process_gets_its_own_cluster():
    rng = np.random.default_rng(0)
    kinds = [1 if at == 199 else 2 * (at % 2) for at in range(400)]
    assert accuracy(labels_of(streamed([markov(kind, 3, 5000, rng) for kind in kinds], 3, 5000)), kinds) == 1


def test_new_short_sequences_leave_settled_labels_and_numbers_alone():
    sequences, labels = data_set("das", 5, 220, 1100)
    model, history = ProcessClustering(5), []
    for t in range(220):
        for name in range(t + 1):
            model.update(name, sequences[name][5 * (t - name) :][:5])
        if t >= 180:
            history.append(labels_of(model))
    assert np.mean([np.not_equal(a[:70], b[:70]).mean() for a, b in pairwise(history)]) < 0.01
    assert history[0][:70] == history[-1][:70]
    assert accuracy(history[-1], labels) >= 0.96


def test_with_a_half_life_a_source_that_changes_moves():
    rng = np.random.default_rng(0)
    sequences = [ar(at % 2, 2, 23_000, rng) for at in range(8)]
    sequences[0][20_000:] = ar(1, 2, 3000, rng)
    assert same_partition(labels_of(streamed(sequences, 2)), [0, 1] * 4)
    assert same_partition(labels_of(streamed(sequences, 2, half_life=500)), [1, 1] + [0, 1] * 3)


def test_ended_sequences_leave_but_the_clusters_that_they_defined_stay():
    rng, model, reported = np.random.default_rng(0), ProcessClustering(3), {}
    kinds = [at % 3 for at in range(30)] + [at % 2 for at in range(2500)] + [2, 0, 1]
    for name, kind in enumerate(kinds):
        model.update(name, das(2 * kind, 5, 600, rng))
        reported |= model.end(name)
        assert len(model._state.names) <= 520
    reported |= model.clustering()
    assert accuracy([reported[str(name)] for name in range(len(kinds))], kinds) == 1


def test_asking_for_a_clustering_changes_no_later_one():
    sequences, _ = data_set("ar", 3, 20, 600)
    asked = ProcessClustering(3)
    for start in range(0, 600, 20):
        for name, values in enumerate(sequences):
            asked.update(name, values[start : start + 20])
        asked.clustering()
    assert asked.clustering() == streamed(sequences, 3, size=20).clustering()


def test_gaps_are_filled_alike_however_a_sequence_is_cut():
    gappy = [[None, None], [None, 1], [2, None], [None, None], [3, 4]] * 3
    model = ProcessClustering(2)
    for step in gappy:
        model.update("cut", [step])
    model.update("whole", gappy)
    model.update("filled", [[2, 1]] * 4 + [[3, 4]] + [[3, 4], [3, 1], [2, 1], [2, 1], [3, 4]] * 2)
    assert not model.distance_matrix().any()


def test_walking_and_running(shared):
    items = list(read_sequences(shared / "data/mocap/walk_vs_run_35_rootrel.jsonl"))
    assert accuracy(ProcessClustering(2).fit_predict(items), [item.label for item in items]) >= 0.95


@pytest.mark.parametrize("algorithm", ["refined", "offline"])
@pytest.mark.parametrize(
    ("sequences", "k", "expected"),
    [
        ([[1, 2, 3], [1, 2, 4], [9, 8]], 2, [0, 0, 1]),
        ([[1, 1, 1], [5, 5, 5], [1, 1, 1], [5, 5, 5]], 2, [0, 1, 0, 1]),
        ([[1, 1, 1]] * 4, 2, [0, 0, 0, 0]),
        ([[7], [1, 2, 3]], 5, [0, 1]),
        ([[7], [1, 2, 3]], 1, [0, 0]),
    ],
)
def test_small_and_degenerate_inputs(sequences, k, expected, algorithm):
    assert ProcessClustering(k, algorithm=algorithm).fit_predict(sequences).tolist() == expected
