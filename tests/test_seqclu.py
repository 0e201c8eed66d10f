from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from seqflock import SeqClu, pairwise_dtw, read_sequences
from seqflock.producers.generators import shapes
from seqflock.scores import accuracy
from seqflock.state import snapshot
from tests import oracles
from tests.support import data_set

PAPER = {"normalize": "none", "band": None, "correct_spread": False}


def stream(model, sequences):
    assignments = [one for name, values in enumerate(sequences) for one in model.update(name, values)]
    return sorted(assignments + model.flush(), key=lambda one: one.arrival)


@pytest.mark.parametrize(
    "variant", [{}, {"approximate": True}, {"voting": False}, {"buffer": 7}, {"buffer": 7, "approximate": True}]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_papers_variants_equal_the_oracle(variant, seed):
    rng = np.random.default_rng(seed)
    sequences = [rng.normal(size=(rng.integers(8, 14), 2)) + 0.9 * (at % 3) for at in range(120)]
    seeds = [list(range(kind, 15, 3)) for kind in range(3)]
    model = SeqClu(3, prototypes=5, seeds=[[sequences[at] for at in some] for some in seeds], **PAPER, **variant)
    assignments = stream(model, sequences[15:])

    labels, votes = oracles.seqclu(pairwise_dtw(sequences), seeds, range(15, 120), **variant)
    assert [one.cluster for one in assignments] == labels
    for expected, prototypes, found in zip(votes, model.prototypes_, model.votes_, strict=True):
        by_values = {values.tobytes(): count for values, count in zip(prototypes, found, strict=True)}
        assert by_values == pytest.approx({sequences[at].tobytes(): count for at, count in expected.items()}, rel=1e-4)
    assert model.cost_ == pytest.approx(sum(one.distance for one in assignments))
    assert "buffer" in variant or any(one.approximate for one in assignments) == ("approximate" in variant)


def test_the_distance_is_the_average_dtw_in_the_datas_units():
    seeds = [[[0, 10, 20], [0, 14, 20]], [[90, 50, 0], [80, 50, 0]]]
    model = SeqClu(2, prototypes=2, seeds=seeds, **PAPER)
    assert model.update("x", [1, 11, 25])[0].distance == pytest.approx((7 + 9) / 2)


@pytest.mark.parametrize("variant", [{}, {"buffer": 15}, {"buffer": 15, "approximate": True}, {"voting": False}])
def test_each_sequence_is_assigned_once_and_is_a_prototype_of_one_cluster_at_most(variant):
    sequences, labels = data_set("shapes", 4, 300, 40)
    model = SeqClu(4, **variant)
    assignments = stream(model, sequences)
    assert [one.sequence for one in assignments] == [str(at) for at in range(300)]
    assert accuracy([one.cluster for one in assignments], labels) == 1
    assert set(Counter(name for names in model.prototype_names_ for name in names).values()) == {1}


def test_after_the_warm_up_an_assignment_is_immediate_unless_buffered():
    sequences, _ = data_set("shapes", 2, 200, 30)
    plain, buffered = SeqClu(2), SeqClu(2, buffer=5)
    assert [len(plain.update(0, values)) for values in sequences] == [0] * 47 + [48] + [1] * 152
    assert set([len(buffered.update(0, values)) for values in sequences][48:]) == {0, 1, 5}


@pytest.mark.parametrize(("buffer", "share"), [(0, 0.75), (15, 0.8)])
def test_approximation_saves_dtws(buffer, share):
    sequences, _ = data_set("shapes", 5, 1000, 30)
    fewer, all_of_them = (SeqClu(5, approximate=on, buffer=buffer).fit(sequences).n_dtws_ for on in (True, False))
    assert fewer < share * all_of_them


@pytest.mark.parametrize("k", range(2, 11))
def test_k_is_chosen_for_well_separated_shapes(k):
    sequences, labels = data_set("shapes", k, 260, 50, seed=k)
    model = SeqClu("auto").fit(sequences)
    assert (model.n_clusters_, accuracy(model.labels_, labels)) == (k, 1)


def test_levels_count_only_where_they_make_the_groups():
    rng = np.random.default_rng(0)
    sequences, labels = data_set("shapes", 3, 90, 40)
    offsets = SeqClu(3).fit([values + rng.normal(scale=5) for values in sequences])
    assert (offsets.normalize_, accuracy(offsets.labels_, labels)) == ("z", 1)
    levels = SeqClu(3).fit([rng.normal(size=40) + 5 * int(label) for label in labels])
    assert (levels.normalize_, accuracy(levels.labels_, labels)) == ("channel", 1)


@pytest.mark.parametrize("per_class", [60, 700])
def test_a_stream_sorted_by_class_ends_with_every_class(per_class):
    sequences, labels = data_set("shapes", 4, 4 * per_class, 40)
    model = SeqClu(4)
    stream(model, [sequences[at] for at in labels.argsort(kind="stable")])
    assert accuracy(model.predict(sequences), labels) == 1


def emitted_numbers(model, kinds, count, rng, change=lambda values, progress: values):
    """The clusters that each class went to, in the last quarter of `count` more sequences."""
    numbers = {kind: set() for kind in kinds}
    for at in range(count):
        kind = kinds[at % len(kinds)]
        for one in model.update(kind, change(shapes(kind, 10, 40, rng), at / count)):
            if at > 0.75 * count:
                numbers[int(one.sequence)].add(one.cluster)
    return numbers


def test_numbers_keep_their_meaning_when_a_class_stops_and_another_takes_its_place():
    rng, model = np.random.default_rng(0), SeqClu(3)
    before = emitted_numbers(model, [0, 1, 2], 300, rng)
    assert emitted_numbers(model, [0, 2], 1000, rng) == {0: before[0], 2: before[2]}
    assert emitted_numbers(model, [0, 2, 8], 300, rng) == {0: before[0], 2: before[2], 8: before[1]}


def test_a_late_class_gets_a_cluster_and_the_others_keep_theirs():
    rng, model = np.random.default_rng(0), SeqClu(4)
    before = emitted_numbers(model, [0, 1, 2], 2000, rng)
    after = emitted_numbers(model, [0, 1, 2, 3], 300, rng)
    assert sorted(number for numbers in after.values() for number in numbers) == [0, 1, 2, 3]
    assert all(after[kind] <= before[kind] for kind in before)


def test_clusters_follow_a_drift_that_takes_each_class_to_where_another_began():
    def rolled(values, progress):
        return np.roll(values, round(progress * 0.4 * len(values)))

    rng, model = np.random.default_rng(0), SeqClu(3)
    before = emitted_numbers(model, [0, 2, 4], 200, rng)
    assert emitted_numbers(model, [0, 2, 4], 4000, rng, rolled) == before


def test_a_steady_stream_pays_little_for_adapting_and_its_memory_is_flat():
    sequences, _ = data_set("shapes", 3, 6000, 30)
    model, sizes = SeqClu(3), []
    for start in (0, 3000):
        model.partial_fit(sequences[start : start + 3000])
        sizes.append(len(snapshot.pack(model._state)))
    assert sizes[1] < 1.05 * sizes[0]
    assert model.n_dtws_ < 1.05 * SeqClu(3, adapt=False).partial_fit(sequences).n_dtws_


def test_novelty_separates_an_unseen_class():
    sequences, labels = data_set("shapes", 4, 400, 40)
    model = SeqClu(3).fit([values for values, label in zip(sequences[:200], labels, strict=False) if label != "3"])
    novelty = [one.novelty for one in model.assign(sequences[200:])]
    assert 0 <= min(novelty) < max(novelty) <= 1
    assert roc_auc_score(labels[200:] == "3", novelty) > 0.99


@pytest.mark.parametrize(("name", "k", "least"), [("uji", 5, 0.87), ("pebble", 6, 0.83)])
def test_real_data_without_labels(shared, name, k, least):
    items = list(read_sequences(shared / "data" / f"{name}.jsonl"))
    labels = [item.label for item in items]
    assert np.mean([accuracy(SeqClu(k, random_state=seed).fit_predict(items), labels) for seed in range(5)]) >= least


@pytest.mark.parametrize(
    ("sequences", "options", "expected"),
    [
        ([[1, 2, 3], [1, 2, 4], [9, 8]], {}, [0, 0, 1]),
        ([[None, 0, 1], [0, 0, 1], [5, 1, 0]], {}, [0, 0, 1]),
        ([[[0, None], [1, 1], [2, 2]], [[0, 1], [1, 1], [2, 2]], [[2, 2], [1, 1], [0, 0]]], {}, [0, 0, 1]),
        ([[0.1, 0.1, 0.1], [5, 5, 5]], {"normalize": "z"}, [0, 0]),
        ([[1, 1, 1], [5, 5], [1, 1], [5, 5, 5, 5]], {}, [0, 1, 0, 1]),
        ([[1, 1], [1.1, 1.1], [5, 5], [5.1, 5.1]], {}, [0, 0, 1, 1]),
        ([[1, 2, 3], [2, 4, 6], [3, 2, 1], [6, 4, 2]], {}, [0, 0, 1, 1]),
        ([[1, 1, 1]] * 4, {}, [0, 0, 0, 0]),
        ([[1, 1, 1]] * 100 + [[1, 5, 1]] * 2, {}, [0] * 100 + [1, 1]),
        ([[7]], {}, [0]),
        ([[7], [1, 2, 3]], {"n_clusters": 5}, [0, 1]),
        ([[7], [1, 2, 3]], {"n_clusters": 1}, [0, 0]),
    ],
)
def test_small_and_degenerate_inputs(sequences, options, expected):
    assignments = stream(SeqClu(**{"n_clusters": 2} | options), sequences)
    assert [one.cluster for one in assignments] == expected
    assert np.isfinite([(one.distance, one.novelty) for one in assignments]).all()


def test_a_wild_outlier_leaves_the_model_finite():
    sequences, labels = data_set("shapes", 2, 200, 30)
    model = SeqClu(2, normalize="none", cost="squared").fit(sequences)
    assert np.isfinite(model.update("wild", [1e99, -1e99])[0].distance)
    assert accuracy(model.partial_fit(sequences).labels_, labels) == 1


def test_a_sequence_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="window"):
        SeqClu(2).update("long", np.zeros(20_001))
