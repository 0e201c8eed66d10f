"""The fused distance: its kernels against plain numpy, and what SeqClu promises under it."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_score
from sklearn.model_selection import GridSearchCV

from seqflock import SeqClu
from seqflock.clustering.shapes.grouping import agreement, silhouette
from seqflock.clustering.shapes.series import HEAVY_TAPS, stretched
from seqflock.kernels.features import interval_quantiles, shares_above
from seqflock.kernels.vectors import euclidean, neighbour_means, projected
from seqflock.scores import accuracy
from tests.shape_data import pump_windows, sparse_chains, taxi_days
from tests.support import data_set


@pytest.mark.parametrize("length", [3, 8, 21, 100])
def test_filters_equal_a_convolution(length):
    rng = np.random.default_rng(length)
    series = rng.integers(-5, 5, (2, 2, length)).astype(np.float32)
    filters = np.array([[channel, step, *taps] for channel in (0, 1) for step in (1, 5) for taps in HEAVY_TAPS[::9]])
    biases = (rng.integers(-9, 9, 2 * len(filters)) + 0.5).astype(np.float32)
    expected = []
    for one in series:
        for (channel, dilation, *heavy), pair in zip(filters, biases.reshape(-1, 2), strict=True):
            weights = np.zeros(8 * dilation + 1)
            weights[::dilation] = [2 if tap in heavy else -1 for tap in range(9)]
            output = np.correlate(np.pad(one[channel], 4 * dilation), weights)
            expected += [(output > bias).mean() for bias in pair]
    np.testing.assert_allclose(shares_above(series, filters, biases).ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize("length", [2, 3, 7, 8, 33, 200])
def test_quantiles_equal_those_of_each_interval_sorted(length):
    values = np.random.default_rng(length).normal(size=length).astype(np.float32)
    expected = []
    for parts in (count for count in (8, 4, 2, 1) if count <= length):
        for part in range(parts):
            ordered = np.sort(values[part * length // parts : (part + 1) * length // parts])
            count = min(max(len(ordered) // 4, 1), 8)
            expected += [ordered[int((rank + 0.5) * len(ordered) / count)] for rank in range(count)]
    assert interval_quantiles(values[None])[0].tolist() == expected


def test_stretching_interpolates_short_sequences_and_averages_long_ones():
    short, long = np.array([[0.0], [6.0]]), np.arange(12.0)[:, None]
    np.testing.assert_allclose(stretched([short, long], 4)[:, 0], [[0, 2, 4, 6], [1, 4, 7, 10]])


@pytest.mark.parametrize("width", [3, 8, 29])
def test_vector_kernels_equal_numpy(width):
    rows, others = np.random.default_rng(width).normal(size=(2, 9, width)).astype(np.float32)
    products, distances = rows @ others.T, np.linalg.norm(rows[:, None] - others, axis=2)
    np.testing.assert_allclose(projected(rows, others, False), products, atol=1e-5)
    units = products / np.linalg.norm(products, axis=1, keepdims=True)
    np.testing.assert_allclose(projected(rows, others, True), units, atol=1e-5)
    np.testing.assert_allclose(euclidean(rows, others), distances, rtol=1e-5)
    reach = np.sort(distances, axis=1)[:, 3:4]
    weights = np.exp(-((distances / reach) ** 2)) * (distances <= reach)
    expected = weights @ others / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(neighbour_means(distances, others, 4), expected, atol=1e-5)


def test_the_measures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    points, (first, second) = rng.normal(size=(40, 3)).astype(np.float32), rng.integers(4, size=(2, 40))
    assert silhouette(euclidean(points, points), first) == pytest.approx(silhouette_score(points, first), abs=1e-5)
    assert agreement(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("settings", [{}, {"buffer": 9, "approximate": True}, {"normalize": "z"}])
def test_it_finds_shapes_and_its_prototypes_are_real_sequences(settings):
    sequences, labels = data_set("shapes", 4, 400, 40)
    model = SeqClu(4, distance="fused", **settings).fit(sequences)
    assert (model.distance_, accuracy(model.labels_, labels)) == ("fused", 1)
    for names, prototypes in zip(model.prototype_names_, model.prototypes_, strict=True):
        assert [sequences[int(name)].tolist() for name in names] == [one.ravel().tolist() for one in prototypes]


def test_novelty_sees_a_class_that_the_distance_was_not_learnt_from():
    sequences, labels = data_set("shapes", 4, 400, 40)
    known = [values for values, label in zip(sequences[:200], labels, strict=False) if label != "3"]
    model = SeqClu(3, distance="fused", normalize="channel").fit(known)
    assert roc_auc_score(labels[200:] == "3", [one.novelty for one in model.assign(sequences[200:])]) > 0.99


def pressure_and_valve(count=100):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 2
    pairs = [[rng.normal(101_300, 300, 50), rng.normal(0.2 + 0.6 * label, 0.02, 50)] for label in labels]
    return np.transpose(pairs, (0, 2, 1)), labels


def test_a_small_channel_can_make_the_groups_and_explain_names_it():
    sequences, labels = pressure_and_valve()
    model = SeqClu(2).fit(sequences)
    assert (model.normalize_, accuracy(model.labels_, labels)) == ("channel", 1)
    (why,) = model.explain(sequences[:1])
    assert (why.cluster, why.runner_up) == (model.labels_[0], 1 - model.labels_[0])
    assert why.nearest_prototype in model.prototype_names_[why.cluster]
    assert 0 < why.margin <= 1
    assert why.channel_shares[0] > 0.8 < why.margin_shares[1]


def test_explain_under_the_fused_distance_names_the_channel_that_is_off():
    sequences, _ = data_set("shapes", 3, 90, 40)
    pairs = [np.column_stack([values, -values]) for values in sequences]
    model = SeqClu(3, distance="fused").fit(pairs)
    (why,) = model.explain([pairs[0] * [1, 0] + np.random.default_rng(0).normal(size=pairs[0].shape) * [0, 1]])
    assert why.channel_shares[1] > 0.6
    assert sum(why.channel_shares) == pytest.approx(1)


@pytest.mark.parametrize("count", [10, 300])
def test_no_result_depends_on_a_channels_unit(count):
    walks = np.random.default_rng(0).normal(size=(count, 30, 3)).cumsum(axis=1) * [1, 1, 0]
    converted = walks * [1e6, 1e-3, 7] + [0, 273.15, -40]
    first, second = SeqClu(3).fit(walks), SeqClu(3).fit(converted)
    assert first.labels_.tolist() == second.labels_.tolist()
    np.testing.assert_allclose(first.transform(walks), second.transform(converted), atol=1e-2)


def test_k_auto_says_that_noise_has_no_groups_until_some_come():
    model = SeqClu("auto").partial_fit(np.random.default_rng(0).normal(size=(256, 40)))
    assert (model.found_groups_, model.n_clusters_) == (False, 1)
    model.partial_fit(data_set("shapes", 2, 300, 40)[0])
    assert model.found_groups_
    assert model.n_clusters_ > 1


@pytest.mark.parametrize("k", range(2, 8))
def test_k_is_chosen_for_a_few_sequences_of_each_shape(k):
    sequences, labels = data_set("shapes", k, 5 * k, 100, seed=k)
    model = SeqClu("auto").fit(sequences)
    assert (model.n_clusters_, accuracy(model.labels_, labels)) == (k, 1)


def test_a_search_by_score_finds_the_number_of_shapes():
    sequences, _ = data_set("shapes", 4, 120, 40)
    assert GridSearchCV(SeqClu(), {"n_clusters": [1, 2, 4, 6]}, cv=2).fit(sequences).best_params_ == {"n_clusters": 4}


def test_clusters_are_named_by_their_seeds_or_by_the_user():
    model = SeqClu(seeds={"rise": [[1, 2, 3]], "fall": [[3, 2, 1]]})
    assert model.update("x", [9, 5, 0])[0].cluster_name == "fall"
    model.cluster_names_ = ["up", "down"]
    assert [one.cluster_name for one in model.assign([[0, 1, 5]])] == ["up"]


def test_a_setting_of_dtw_asks_for_dtw_and_is_refused_beside_the_fused_distance():
    walks = np.random.default_rng(0).normal(size=(60, 30)).cumsum(axis=1)
    assert SeqClu(2, band=0.3).fit(walks).distance_ == "dtw"
    with pytest.raises(ValueError, match="band"):
        SeqClu(2, band=0.3, distance="fused").fit(walks)


def test_short_sequences_of_symbols_however_they_are_spelt():
    walks, labels = sparse_chains(150)
    model = SeqClu(3).fit(walks)
    assert adjusted_rand_score(labels, model.labels_) >= 0.9
    assert SeqClu(3).fit([[symbol[::-1] for symbol in walk] for walk in walks]).labels_.tolist() == list(model.labels_)
    assert [one.fits for one in model.assign([walks[0], list("never seen before")])] == [True, False]


def test_under_dtw_any_two_symbols_are_equally_far_apart():
    model = SeqClu(1, prototypes=1, distance="dtw", band=None, seeds=[[list("abcde")]])
    assert [model.update(word, list(word))[0].distance for word in ("aecde", "axcdy", "aabcde")] == [1, 2, 0]


def test_pumps(shared):
    aris, aucs = [], []
    for windows, is_closed in pump_windows(shared / "data" / "timed" / "pumps"):
        aris.append(adjusted_rand_score(is_closed, SeqClu(2).fit_predict(windows)))
        novelty = [one.novelty for one in SeqClu(1).fit(windows[:20]).assign(windows[20:])]
        aucs.append(roc_auc_score(is_closed[20:], novelty))
    assert np.mean(aris) >= 0.38
    assert np.mean(aucs) >= 0.78


def test_taxi_days(shared):
    days, is_weekend = taxi_days(shared / "data" / "timed" / "taxi.csv")
    model = SeqClu(2)
    assignments = [one for day in days for one in model.update("taxi", day)] + model.flush()
    assert adjusted_rand_score(is_weekend, [one.cluster for one in assignments]) >= 0.85
    most_novel = sorted(assignments, key=lambda one: -one.novelty)[:2]
    assert {str(np.datetime64("2014-07-01") + one.arrival) for one in most_novel} == {"2015-01-26", "2015-01-27"}


def test_countries_are_grouped_by_the_level_of_their_life_expectancy(shared):
    rows = [line.split("\t") for line in (shared / "data" / "timed" / "gapminder.tsv").read_text().splitlines()[1:]]
    countries = {rows[at][0]: [float(row[3]) for row in rows[at : at + 12]] for at in range(0, len(rows), 12)}
    cluster_of = dict(zip(countries, SeqClu(3).fit_predict(countries), strict=True))
    assert cluster_of["Norway"] == cluster_of["Sweden"] != cluster_of["Niger"]
