"""SeqClu's model as the engine uses it: batches, stored state, named sources and overlapping windows."""

import numpy as np
import pytest

from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.clustering.symbols import Vocabulary
from seqflock.scores import accuracy
from seqflock.settings import SeqCluSettings
from seqflock.state import snapshot
from seqflock.state.shapes import StoredShapes, restore_shapes, store_shapes
from tests.shape_data import FAMILIES, FAULTS, device_windows, sparse_chains
from tests.support import data_set


def new_model(k, symbols=False, overlap=0.0, **settings):
    return SeqCluModel.new(SeqCluSettings.checked({"n_clusters": k} | settings), symbols, overlap)


def emitted(model, names, sequences):
    return sorted(model.update_many(names, sequences) + model.flush(), key=lambda one: one.arrival)


def changing_walks():
    rng = np.random.default_rng(0)
    return [rng.normal(size=(rng.integers(20, 40), 2)).cumsum(axis=0) * (1 + 9 * (at > 300)) for at in range(420)]


def coded_chains():
    return list(map(Vocabulary().learn, sparse_chains(300)[0]))


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (changing_walks, {}),
        (changing_walks, {"distance": "fused", "buffer": 5, "approximate": True, "overlap": 0.5}),
        (changing_walks, {"normalize": "channel"}),
        (coded_chains, {"symbols": True}),
    ],
)
def test_results_depend_neither_on_the_cuts_nor_on_being_stored_or_asked(make, settings):
    sequences = make()
    names = [str(at % 11) for at in range(len(sequences))]
    expected = new_model(3, **settings).update_many(names, sequences)

    model, found, start = new_model(3, **settings), [], 0
    for stop in (1, 40, 255, 257, 258, 290, 303, 304, 350, 420):
        found += model.update_many(names[start:stop], sequences[start:stop])
        assert len(found) + len(model.pending()) == model.arrivals
        model = restore_shapes(snapshot.unpack(snapshot.pack(store_shapes(model)), StoredShapes))
        start = stop
    assert found == expected


def test_memory_is_flat_under_the_fused_distance():
    walks = list(np.random.default_rng(0).normal(size=(4000, 30, 1)).cumsum(axis=1))
    model, sizes = new_model(3, distance="fused"), []
    for start in (0, 2000):
        model.update_many([f"walk-{at}" for at in range(start, start + 2000)], walks[start : start + 2000])
        sizes.append(len(snapshot.pack(store_shapes(model))))
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("distance", ["dtw", "fused"])
def test_renumbering_changes_only_the_numbers(distance):
    sequences = [values[:, None] for values in data_set("shapes", 3, 120, 30)[0]]
    names = list(map(str, range(120)))
    model = new_model(3, distance=distance)
    emitted(model, names, sequences)
    before = model.assign(names, sequences)
    model.renumber([2, 0, 1])
    after = model.assign(names, sequences)
    assert [([2, 0, 1][one.cluster], one.novelty) for one in before] == [(one.cluster, one.novelty) for one in after]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("change_at", [2, 10])
def test_one_strange_device_never_fits_and_harms_no_other(family, fault, change_at):
    names, windows, kinds = zip(*device_windows(family, fault, change_at), strict=True)
    assignments = emitted(new_model(3), names, windows)
    is_sound = np.array(kinds) >= 0
    assert [one.fits for one in assignments] == is_sound.tolist()
    assert accuracy(np.array([one.cluster for one in assignments])[is_sound], np.array(kinds)[is_sound]) == 1


def test_a_change_in_all_devices_becomes_the_new_normal():
    names, windows, kinds = zip(*device_windows("waves", "rattle", change_at=99, rounds=30), strict=True)
    louder = [values * (4 if at >= 180 else 1) for at, values in enumerate(windows)]
    last = emitted(new_model(3), names, louder)[-90:]
    assert all(one.fits for one in last)
    assert accuracy([one.cluster for one in last], kinds[-90:]) == 1


def test_a_model_from_one_seed_a_class_learns_what_is_usual():
    names, windows, kinds = zip(*device_windows("levels", "rattle", change_at=5, rounds=8), strict=True)
    model = new_model(3, seeds=[[values] for values in windows[:3]])
    assert [one.fits for one in emitted(model, names, windows)] == [kind >= 0 for kind in kinds]


def test_overlapping_windows_of_a_steady_stream_cost_little_to_adapt_to():
    signal = np.convolve(np.random.default_rng(0).normal(size=8300), np.ones(5), "valid")[:, None]
    windows = [signal[start : start + 200] for start in range(8000)]
    adapting, fixed = (new_model(3, overlap=0.995, adapt=on) for on in (True, False))
    assert all(one.fits for one in emitted(adapting, ["sensor"] * 8000, windows))
    emitted(fixed, ["sensor"] * 8000, windows)
    assert adapting.dtws < 1.1 * fixed.dtws


@pytest.mark.parametrize(("kind", "suits"), [("shapes", True), ("ar", False), ("markov", False), ("das", False)])
def test_it_suits_shapes_and_not_processes(kind, suits):
    model = new_model(3)
    emitted(model, list(map(str, range(24))), [values[:, None] for values in data_set(kind, 3, 24, 1000)[0]])
    assert model.suits == suits


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_odd_input_gives_each_sequence_one_finite_assignment(seed):
    rng = np.random.default_rng(seed)
    channels, longest = rng.choice([1, 2]), rng.choice([2, 5, 90])
    kinds = [
        lambda size: np.zeros(size),
        lambda size: np.full(size, rng.integers(3) * 1.0),
        lambda size: rng.normal(size=size),
        lambda size: rng.normal(size=size) * 10.0 ** rng.choice([-99, 30, 99]),
    ]
    shares = rng.dirichlet(np.full(4, 0.3))
    count = rng.choice([1, 3, 17, 70])
    sequences = [kinds[rng.choice(4, p=shares)]((rng.integers(1, longest), channels)) for _ in range(count)]
    settings = {"distance": ["auto", "fused"][seed % 2], "warm_up": rng.choice([0, 1, 20])}
    model = new_model(["auto", 1, 2, 5][seed // 2 % 4], overlap=rng.choice([0, 0.9]), **settings)
    assignments = emitted(model, [str(at % 9) for at in range(count)], sequences)
    assert [one.arrival for one in assignments] == list(range(count))
    assert np.isfinite([(one.distance, one.novelty) for one in assignments]).all()
    assert np.isfinite(model.explain(sequences[0]).channel_shares).all()
