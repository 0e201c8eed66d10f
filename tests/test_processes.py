"""What holds for both ways of counting."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from seqflock import ProcessClustering, read_sequences
from seqflock.producers.generators import ar, das, markov
from seqflock.scores import accuracy
from tests.process_data import labels_of, packed, same_partition, sparse_chains, three_classes
from tests.support import data_set, streamed

pytestmark = pytest.mark.parametrize("counting", ["auto", "joint"])


@pytest.mark.parametrize("channels", [1, 3])
def test_a_sequence_takes_at_most_64_kb(channels, counting):
    model, rng = ProcessClustering(2, counting=counting), np.random.default_rng(0)
    for name in range(10):
        model.update(name, rng.normal(size=(30_000, channels)))
    assert len(packed(model._state.model)) <= 10 * 64_000


@pytest.mark.parametrize("kind", ["das", "markov", "ar"])
def test_processes_are_found_in_any_units(kind, counting):
    sequences, labels = data_set(kind, 5, 30, 3000)
    found = labels_of(streamed(sequences, 5, counting=counting))
    assert accuracy(found, labels) == 1
    for change in (lambda x: x * 1e-6, lambda x: x * 1e6, lambda x: x + 1e9):
        assert labels_of(streamed([change(values) for values in sequences], 5, counting=counting)) == found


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
def test_awkward_data_needs_no_option(disguise, counting):
    sequences, labels = data_set("ar", 2, 12, 8000)
    rng = np.random.default_rng(0)
    assert (
        accuracy(labels_of(streamed([disguise(values, rng) for values in sequences], 2, counting=counting)), labels)
        == 1
    )


@pytest.mark.parametrize("order", ["random", "sorted"])
def test_a_thousand_markov_chains_in_any_order(order, counting):
    sequences, labels = data_set("markov", 5, 1000, 3000)
    turns = labels.argsort() if order == "sorted" else np.arange(1000)
    model = streamed([sequences[at] for at in turns], 5, size=3000, counting=counting)
    assert accuracy(labels_of(model), labels[turns]) > 0.99


def test_a_single_late_sequence_of_a_new_process_gets_its_own_cluster(counting):
    rng = np.random.default_rng(0)
    kinds = [1 if at == 199 else 2 * (at % 2) for at in range(400)]
    assert (
        accuracy(labels_of(streamed([markov(kind, 3, 5000, rng) for kind in kinds], 3, 5000, counting=counting)), kinds)
        == 1
    )


def test_new_short_sequences_leave_settled_labels_and_numbers_alone(counting):
    sequences, labels = data_set("das", 5, 220, 1100)
    model, history = ProcessClustering(5, counting=counting), []
    for t in range(220):
        for name in range(t + 1):
            model.update(name, sequences[name][5 * (t - name) :][:5])
        if t >= 180:
            history.append(labels_of(model))
    assert np.mean([np.not_equal(a[:70], b[:70]).mean() for a, b in pairwise(history)]) < 0.01
    assert history[0][:70] == history[-1][:70]
    assert accuracy(history[-1], labels) >= 0.96


def test_with_a_half_life_a_source_that_changes_moves(counting):
    rng = np.random.default_rng(0)
    sequences = [ar(at % 2, 2, 23_000, rng) for at in range(8)]
    sequences[0][20_000:] = ar(1, 2, 3000, rng)
    assert same_partition(labels_of(streamed(sequences, 2, counting=counting)), [0, 1] * 4)
    assert same_partition(labels_of(streamed(sequences, 2, half_life=500, counting=counting)), [1, 1] + [0, 1] * 3)


def test_ended_sequences_leave_but_the_clusters_that_they_defined_stay(counting):
    rng, model, reported = np.random.default_rng(0), ProcessClustering(3, counting=counting), {}
    kinds = [at % 3 for at in range(30)] + [at % 2 for at in range(2500)] + [2, 0, 1]
    for name, kind in enumerate(kinds):
        model.update(name, das(2 * kind, 5, 600, rng))
        reported |= model.end(name)
        assert len(model._state.names) <= 512 + 3 * 8  # Those that wait, and those that stand for a cluster.
    reported |= model.clustering()
    assert accuracy([reported[str(name)] for name in range(len(kinds))], kinds) == 1


def test_asking_for_a_clustering_changes_no_later_one(counting):
    sequences, _ = data_set("ar", 3, 20, 600)
    asked = ProcessClustering(3, counting=counting)
    for start in range(0, 600, 20):
        for name, values in enumerate(sequences):
            asked.update(name, values[start : start + 20])
        asked.clustering()
    assert asked.clustering() == streamed(sequences, 3, size=20, counting=counting).clustering()


def test_gaps_are_filled_alike_however_a_sequence_is_cut(counting):
    gappy = [[None, None], [None, 1], [2, None], [None, None], [3, 4]] * 3
    model = ProcessClustering(2, counting=counting)
    for step in gappy:
        model.update("cut", [step])
    model.update("whole", gappy)
    model.update("filled", [[2, 1]] * 4 + [[3, 4]] + [[3, 4], [3, 1], [2, 1], [2, 1], [3, 4]] * 2)
    assert not model.distance_matrix().any()


def test_walking_and_running(shared, counting):
    items = list(read_sequences(shared / "data/mocap/walk_vs_run_35_rootrel.jsonl"))
    assert accuracy(ProcessClustering(2, counting=counting).fit_predict(items), [item.label for item in items]) >= 0.95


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
def test_small_and_degenerate_inputs(sequences, k, expected, algorithm, counting):
    assert ProcessClustering(k, counting=counting, algorithm=algorithm).fit_predict(sequences).tolist() == expected


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_number_of_clusters_is_found(classes, counting):
    sequences, labels = data_set("markov", classes, 30, 3000)
    model = ProcessClustering("auto", counting=counting).fit(sequences)
    assert (model.n_clusters_, model.found_groups_) == (classes, True)
    assert accuracy(model.labels_, labels) == 1


@pytest.mark.parametrize("count", [12, 40, 300])
def test_white_noise_has_no_groups(count, counting):
    noise = np.random.default_rng(0).normal(size=(count, 500))
    model = ProcessClustering("auto", counting=counting).fit(noise)
    assert (model.n_clusters_, model.found_groups_) == (1, False)
    assert not ProcessClustering(2, counting=counting).fit(noise).found_groups_


def test_strangers_get_a_novelty_and_leave_the_model_alone(counting):
    sequences, _ = three_classes(60, 1000)
    model = ProcessClustering(3, counting=counting).fit(sequences[:30])
    before = packed(model._state.model)
    *usual, strange = model.assign([*sequences[30:], np.sin(np.arange(1000) / 3)])
    assert [one.cluster for one in usual] == model.labels_.tolist()
    assert all(one.fits for one in usual) and not strange.fits
    assert 0.3 < np.median([one.novelty for one in usual]) < 0.8 < 0.97 < strange.novelty
    assert packed(model._state.model) == before


def test_an_explanation_names_the_channel_that_decides(counting):
    sequences, _ = three_classes(12, 3000, lambda x, rng: np.column_stack([rng.normal(size=len(x)), x]))
    model = ProcessClustering(3, counting=counting).fit(sequences[:9])
    for explanation, distances in zip(model.explain(sequences[9:]), model.transform(sequences[9:]), strict=True):
        assert [explanation.cluster, explanation.runner_up] == distances.argsort()[:2].tolist()
        assert explanation.margin == pytest.approx(1 - np.divide(*np.sort(distances)[:2]))
        assert explanation.nearest_prototype == model.representatives_[explanation.cluster]
        assert explanation.channel_shares[1] > 0.8
        assert sum(explanation.channel_shares) == pytest.approx(1)


def test_a_search_finds_the_number_of_clusters_by_the_score(counting):
    sequences = np.array(three_classes(36, 3000)[0])
    search = GridSearchCV(ProcessClustering(counting=counting), {"n_clusters": [1, 2, 3, 6]}, cv=2).fit(sequences)
    assert search.best_params_ == {"n_clusters": 3}


def test_the_spelling_of_symbols_does_not_matter(counting):
    sequences, labels = sparse_chains(30, 300, 400)
    one, other = (
        ProcessClustering(3, counting=counting).fit([[spell(code) for code in codes] for codes in sequences])
        for spell in (str, lambda code: f"page {-code}")
    )
    assert accuracy(one.labels_, labels) == 1
    np.testing.assert_array_equal(one.distance_matrix(), other.distance_matrix())
