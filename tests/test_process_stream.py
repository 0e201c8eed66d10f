"""The model of processes as the engine uses it: batches, storage, and verdicts on recent samples."""

from collections import defaultdict

import numpy as np
import pytest

from seqflock.clustering.processes.model import ProcessModel
from seqflock.producers.generators import markov
from seqflock.settings import ProcessSettings
from tests.process_data import COEFFICIENTS, DISGUISES, autoregression, packed, restored


def run(model, segments, cuts, meddle):
    """Every result of feeding (key, values, ends) segments in batches."""
    results, start = [], 0
    for stop in sorted({*cuts, len(segments), *(at + 1 for at, segment in enumerate(segments) if segment[2])}):
        keys, values, ends = zip(*segments[start:stop], strict=True)
        results += model.extend(np.array(keys), np.array([*map(len, values)]), np.concatenate(values))
        if ends[-1] and (leaving := model.end(keys[-1])):
            results.append(leaving)
        if meddle and stop in cuts:
            model.clustering()
            model.assign(values[:1])
            model = restored(model) if stop % 2 else model
        start = stop
    return [*results, model.clustering(), model.k, model.suits, model.separation, packed(model)]


@pytest.mark.parametrize(
    ("settings", "k", "kind"),
    [
        *((one, 3, kind) for one in ({}, {"counting": "joint"}) for kind in ("reals", "whole numbers", "symbols")),
        ({"half_life": 200}, "auto", "reals"),
        ({"algorithm": "paper"}, "auto", "reals"),
    ],
)
def test_results_depend_on_no_batching_storing_or_asking(settings, k, kind):
    rng, segments = np.random.default_rng(0), []
    for at in range(1500):  # Nine long sequences, and then many short ones that end.
        short = at > 600 and at % 3 > 0
        key = 100 + at if short else int(rng.integers(9))
        values = autoregression(COEFFICIENTS[key % 3], rng.integers(1, 120), rng)[:, None]
        segments.append((key, values if kind == "reals" else np.floor(values + 20), short))
    models = [ProcessModel.new(ProcessSettings(**settings), k, kind == "symbols", stretch=200) for _ in range(2)]
    expected = run(models[0], segments, range(1, len(segments)), meddle=False)
    assert run(models[1], segments, set(rng.integers(1, len(segments), 25).tolist()), meddle=True) == expected
    assert {type(result).__name__ for result in expected[:-5]} == {"Verdict", "Clustering"}


def changes(readings, stretch, **settings):
    """As the engine sees them: (device, the stretches before it, cluster or None) after three equal verdicts."""
    model = ProcessModel.new(ProcessSettings(**settings), 3, stretch=stretch)
    devices, verdicts, states, found = np.arange(len(readings)), defaultdict(list), {}, []
    step = stretch // 4
    for start in range(0, readings.shape[1], step):
        events = readings[:, start : start + step].T.reshape(-1, 1)
        for key, cluster, fits in model.extend(np.tile(devices, step), np.ones(len(events), np.int64), events):
            verdicts[key].append(state := cluster if fits else None)
            if verdicts[key][-3:] == [state] * 3 and states.setdefault(key, state) != state:
                found.append((key, start // stretch, state))
                states[key] = state
    assert len(states) == len(devices)
    return found, model.clustering().clusters


KINDS = {
    "autoregressions": lambda kind, length, rng: autoregression(COEFFICIENTS[kind], length, rng),
    "binary chains": lambda kind, length, rng: markov(kind, 3, length, rng),
    "heavy tails": lambda kind, length, rng: np.exp(autoregression(COEFFICIENTS[kind], length, rng)),
}


@pytest.mark.parametrize(("stretch", "counting"), [(100, "auto"), (512, "auto"), (1000, "joint")])
@pytest.mark.parametrize("name", KINDS)
def test_exactly_the_devices_that_change_are_seen_within_four_stretches(name, stretch, counting):
    rng = np.random.default_rng(0)
    readings = np.array([KINDS[name](device % 3, 40 * stretch, rng) for device in range(18)])
    readings[0, 25 * stretch :] = KINDS[name](2, 15 * stretch, rng)
    readings[1, 25 * stretch :] = 20 * np.sin(np.arange(15 * stretch) / 9)
    found, clusters = changes(readings, stretch, counting=counting)
    assert sorted((device, state) for device, _, state in found) == [(0, clusters[2]), (1, None)]
    assert all(25 <= stretches < 29 for _, stretches, _ in found)


@pytest.mark.parametrize(
    "source",
    [
        lambda kind, rng: rng.normal(size=50 * 512),
        lambda kind, rng: autoregression((0, 0.15, 0.3)[kind], 50 * 512, rng),
        lambda kind, rng: DISGUISES["off for a third of the time, in runs"](
            KINDS["autoregressions"](kind, 50 * 512, rng), rng
        ),
    ],
    ids=["no groups", "close classes", "machines that switch off"],
)
def test_steady_devices_never_change(source):
    rng = np.random.default_rng(0)
    assert changes(np.array([source(device % 3, rng) for device in range(18)]), 512)[0] == []


@pytest.mark.parametrize("counting", ["auto", "joint"])
def test_new_numbers_hold_for_clusterings_and_verdicts(counting):
    rng, keys = np.random.default_rng(0), np.arange(9)
    model = ProcessModel.new(ProcessSettings(counting=counting), 3)

    def feed():
        values = np.concatenate([autoregression(COEFFICIENTS[key % 3], 512, rng) for key in keys])
        return model.extend(keys, np.full(9, 512), values[:, None])

    for _ in range(10):
        feed()
    expected = {key: (2, 0, 1)[cluster] for key, cluster in model.clustering().clusters.items()}
    model.renumber([2, 0, 1])
    assert {(verdict.key, verdict.cluster) for _ in range(10) for verdict in feed()} == set(expected.items())
    assert model.clustering().clusters == expected


def test_a_stretch_of_minus_one_gives_no_verdicts():
    model = ProcessModel.new(ProcessSettings(), 1, stretch=-1)
    values = np.random.default_rng(0).normal(size=(100_000, 1))
    assert model.extend(np.arange(1000) % 4, np.full(1000, 100), values) == []
    assert model.nbytes < 100_000


def test_a_young_group_holds_only_its_samples():
    model = ProcessModel.new(ProcessSettings(), 2)
    model.extend(np.arange(4), np.full(4, 50), np.random.default_rng(0).normal(size=(200, 1)))
    model.clustering()
    assert len(packed(model)) < 200 * 8 + 800
