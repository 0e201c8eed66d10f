"""The default way of counting: its kernels against oracles, and the data that real sensors send."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from seqflock import ProcessClustering, read_sequences
from seqflock.clustering.processes.views.tallies import Tallies
from seqflock.kernels.gram_means import best_labels
from seqflock.kernels.separation import separations
from seqflock.scores import accuracy
from tests import process_oracles
from tests.process_data import DISGUISES, autoregression, labels_of, same_partition, sparse_chains, three_classes
from tests.support import data_set, streamed


def tallied(sequences, half_life, symbols, rng):
    """Fed in interleaved pieces, with the oldest samples tallied now and then."""
    tallies = Tallies(half_life, symbols)
    pieces = [np.array_split(values, 4) for values in sequences]
    for turn in range(4):
        for key, its_pieces in enumerate(pieces):
            tallies.append(np.array([1000 - key]), np.array([len(its_pieces[turn])]), its_pieces[turn])
        if rng.random() < 0.7:
            tallies.sort_inbox()
            tallies.tally_oldest(keep=tallies.block)
    tallies.sort_inbox()
    return tallies, tallies.of_slots(np.arange(len(sequences)), as_symbols=symbols)


@pytest.mark.parametrize("seed", range(12))
def test_tallies_of_numbers_equal_the_literal_ones(seed):
    rng = np.random.default_rng(seed)
    channels, grain = (1, 2, 5)[seed % 3], (1e-9, 0.5, 3, 8)[seed % 4]  # Coarse grains give ties and still blocks.
    sequences = [np.round(rng.normal(size=(length, channels)) / grain) for length in (4, 7, 64, rng.integers(300) + 8)]
    tallies, found = tallied(sequences, 64, False, rng)
    expected = [process_oracles.number_tally(values, tallies.block, tallies.fade) for values in sequences]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9 / grain)


@pytest.mark.parametrize("half_life", [0, 100])
@pytest.mark.parametrize("symbols", [3, 100_000])
def test_tallies_of_symbols_equal_the_literal_ones(symbols, half_life):
    rng = np.random.default_rng(0)
    sequences = [rng.integers(symbols, size=length) for length in (4, 300, 1500)]
    tallies, found = tallied([codes[:, None].astype(float) for codes in sequences], half_life, True, rng)
    expected = [process_oracles.symbol_tally(codes, tallies.block, tallies.fade) for codes in sequences]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("seed", range(10))
def test_no_single_move_improves_the_clusters_and_their_separation_is_the_literal_one(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(15, 6)) + 3 * np.eye(6)[np.arange(15) % 3], rng.uniform(0.2, 1, 15)
    labels = best_labels(points @ points.T, weights, 3, 2)
    least = process_oracles.sum_of_squares(points, weights, labels)
    for point, label in np.ndindex(15, 3):
        moved = np.where(np.arange(15) == point, label, labels)
        assert process_oracles.sum_of_squares(points, weights, moved) >= least - 1e-9
    classes = np.arange(15) % 3
    found = separations(points @ points.T, weights, classes, 0.3)[0, 1]
    assert found == pytest.approx(process_oracles.separation(points, weights, classes, 0.3))


@pytest.mark.parametrize("count", [12, 60])
@pytest.mark.parametrize("name", DISGUISES)
def test_what_real_sensors_do_hides_no_class(name, count):
    for seed in range(3):
        sequences, labels = three_classes(count, 6000, DISGUISES[name], seed)
        model = streamed(sequences, 3, size=500)
        assert accuracy(labels_of(model), labels) == 1
        assert model.suits_


@pytest.mark.parametrize("odd", [np.zeros(1000), np.sin(np.arange(1000) / 3), np.arange(1000.0) * 1e6])
@pytest.mark.parametrize("places", [[0], [299], [7, 100, 101]])
def test_odd_sequences_take_no_cluster_and_are_the_most_novel(odd, places):
    sequences, labels = three_classes(300, 1000)
    for place in places:
        sequences[place] = odd
    model = streamed(sequences, 3, size=500)
    assert accuracy(np.delete(labels_of(model), places), np.delete(labels, places)) == 1
    novelty = np.array(list(model.novelty().values()))
    assert novelty[places].min() > max(np.delete(novelty, places).max(), 0.98)
    assert np.median(novelty) == pytest.approx(0.5, abs=0.1)


def _correlated(sign, rng):
    first, second = rng.normal(size=(2, 500))
    return np.column_stack([first, 0.6 * sign * first + 0.8 * second])


TWO_CLASSES = {
    "sines with a phase for each channel": lambda kind, rng: np.sin(
        np.arange(1000)[:, None] * (0.2, 0.3)[kind] + rng.uniform(0, 7, 3)
    ),
    "a small level beside large noise": lambda kind, rng: np.column_stack(
        [rng.normal(101_300, 300, 100), rng.normal((0.2, 0.8)[kind], 0.02, 100)]
    ),
    "spread, on levels of their own": lambda kind, rng: rng.normal(rng.normal(0, 50), (1, 1.5)[kind], 500),
    "only how two channels move together": lambda kind, rng: _correlated((1, -1)[kind], rng),
    "rare events": lambda kind, rng: 1.0 * (rng.random(5000) < (0.005, 0.02)[kind]),
    "slow processes": lambda kind, rng: autoregression((0.95, 0.995)[kind], 5000, rng) * (0.31, 0.1)[kind],
}


@pytest.mark.parametrize("name", TWO_CLASSES)
def test_two_classes_are_found_in_any_units_of_each_channel(name):
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    sequences = [TWO_CLASSES[name](label, rng) for label in labels]
    assert ProcessClustering(2).fit_predict(sequences).tolist() == labels.tolist()
    units = np.array([1e-7, 3.0, 1e12])[: sequences[0][0].size]
    assert ProcessClustering(2).fit_predict([(x + 5) * units for x in sequences]).tolist() == labels.tolist()


def test_one_class_may_differ_in_level_and_the_others_in_dynamics():
    rng, labels = np.random.default_rng(0), np.arange(18) % 3
    sequences = [autoregression((0, 0, 0.5)[label], 1000, rng) + (50, 0, 0)[label] for label in labels]
    assert accuracy(ProcessClustering(3).fit_predict(sequences), labels) == 1


@pytest.mark.parametrize("seed", range(3))
def test_short_sequences_of_symbols_however_they_are_written(seed):
    sequences, labels = sparse_chains(150, 10, 30, seed=seed)
    numbers = np.random.default_rng(seed).choice(10**9, 40)
    model = ProcessClustering(3).fit([[f"page {code}" for code in codes] for codes in sequences])
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert model.suits_
    for numbered in (sequences, [numbers[codes] for codes in sequences]):
        np.testing.assert_allclose(ProcessClustering(3).fit(numbered).distance_matrix(), model.distance_matrix())


def test_a_hundred_thousand_symbols():
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    rankings = [rng.permutation(100_000) for _ in range(3)]
    ranks = (100_000 ** rng.random((30, 2000))).astype(int) - 1  # By Zipf's law.
    sequences = [rankings[label][row].astype(str) for label, row in zip(labels, ranks, strict=True)]
    model = ProcessClustering(3).fit([*sequences, np.arange(100_000).astype(str)])
    assert accuracy(model.labels_[:30], labels) == 1


def test_the_order_of_real_metrics_does_not_matter(shared):
    files = sorted((shared / "data/timed/servers").iterdir())
    sequences = [np.loadtxt(path, delimiter=",", skiprows=1, usecols=1) for path in files]
    expected = ProcessClustering(4).fit_predict(sequences)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(files))
        assert same_partition(labels_of(streamed([sequences[at] for at in order], 4, 50 * 9**seed)), expected[order])


@pytest.mark.parametrize("kind", ["das", "markov", "ar", "shapes"])
@pytest.mark.parametrize("length", [300, 1000, 3000])
def test_processes_suit_and_shapes_do_not(kind, length):
    assert ProcessClustering(4).fit(data_set(kind, 4, 40, length)[0]).suits_ == (kind != "shapes")


@pytest.mark.parametrize(("name", "k"), [("uji", 5), ("pebble", 6), ("pebble", "auto")])
def test_gestures_do_not_suit(shared, name, k):
    assert not ProcessClustering(k).fit(list(read_sequences(shared / f"data/{name}.jsonl"))).suits_
