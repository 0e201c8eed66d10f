"""What holds for both public models."""

import inspect
import pickle

import msgspec
import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from seqflock import ProcessClustering, SeqClu
from seqflock.scores import accuracy
from seqflock.settings import ProcessSettings, SeqCluSettings
from seqflock.state import snapshot
from tests.support import data_set


@pytest.fixture(params=[SeqClu, ProcessClustering])
def model(request):
    return request.param(n_clusters=3)


@pytest.fixture
def data(model):
    return data_set("shapes", 3, 120, 40) if isinstance(model, SeqClu) else data_set("ar", 3, 24, 800)


@pytest.fixture
def stacked(data):
    return np.array([np.column_stack([x, x[::-1]])[: min(map(len, data[0]))] for x in data[0]])


def test_fit_predict_and_transform_agree(model, data):
    X, y = data
    labels = model.fit_predict(X)
    assert accuracy(labels, y) == 1
    assert labels.tolist() == model.labels_.tolist() == model.predict(X).tolist()
    assert labels.tolist() == model.transform(X).argmin(axis=1).tolist()
    assert len(model.representatives_) == 3


def test_the_order_does_not_hurt_fit_and_labels_do_not_help(model, data):
    X, y = data
    order = y.argsort()
    assert accuracy(model.fit_predict([X[at] for at in order]), y[order]) == 1
    np.testing.assert_array_equal(clone(model).fit(X, y).transform(X), model.fit(X, y[::-1]).transform(X))


def test_units_do_not_matter(model, data):
    expected = model.fit_predict(data[0]).tolist()
    for change in (lambda x: x * 1e-6, lambda x: x * 1e6, lambda x: x + 1e9):
        assert model.fit_predict([change(values) for values in data[0]]).tolist() == expected


def test_prediction_changes_nothing(model, data):
    model.fit(data[0]).predict(data[0][:1])
    before = snapshot.pack(model._state)
    model.predict([values * 100 for values in data[0]])
    assert snapshot.pack(model._state) == before


def test_input_is_neither_changed_nor_kept(model, data):
    X = [values.copy() for values in data[0]]
    for name, values in enumerate(X):
        model.update(name, values)
    before = snapshot.pack(model._state)
    np.testing.assert_array_equal(np.concatenate(X), np.concatenate(data[0]))
    for values in X:
        values[:] = 0
    assert snapshot.pack(model._state) == before


def test_partial_fit_goes_on(model, data):
    X, y = data
    labels = [label for start in range(0, len(X), 12) for label in model.partial_fit(X[start : start + 12]).labels_]
    assert accuracy(labels, y) == 1


def test_scikit_learn_can_clone_and_chain_it(model, data):
    X, y = data
    assert clone(model).set_params(n_clusters=2).get_params() == model.get_params() | {"n_clusters": 2}
    pipeline = make_pipeline(FunctionTransformer(lambda X: [-x for x in X]), model, LogisticRegression(C=1e4))
    assert pipeline.fit(X, y).score(X, y) == 1


def test_defaults_are_those_of_the_settings(model):
    parameters = inspect.signature(type(model)).parameters
    for field in msgspec.structs.fields(SeqCluSettings if isinstance(model, SeqClu) else ProcessSettings):
        assert field.required or parameters[field.name].default == field.default


def test_every_form_of_collection_gives_the_same_result(model, stacked):
    expected = model.fit(stacked).transform(stacked)
    cases, steps, _ = stacked.shape
    table = pandas.DataFrame(stacked.reshape(-1, 2), columns=["x", "y"])
    table["id"], table["time"] = np.repeat(np.arange(cases), steps), np.tile(np.arange(steps), cases)
    table = table.sort_values(["time", "id"], ascending=[False, True])
    padded = np.concatenate([stacked, np.full((cases, 3, 2), np.nan)], axis=1)
    for X in (stacked.tolist(), dict(enumerate(stacked)), padded, table, table.set_index(["id", "time"])):
        np.testing.assert_array_equal(model.fit(X).transform(X), expected)
    aeon_order = stacked.transpose(0, 2, 1)
    np.testing.assert_array_equal(model.set_params(channels_first=True).fit_transform(aeon_order), expected)


def test_a_wide_data_frame_has_a_sequence_in_each_row(model, stacked):
    rows = stacked[:, :, 0]
    assert model.fit_predict(pandas.DataFrame(rows)).tolist() == model.fit_predict(rows).tolist()


def test_a_saved_or_pickled_model_goes_on_as_the_original_does(model, data, tmp_path):
    X, _ = data
    for name, values in enumerate(X[:10]):
        model.update(name, values)
    model.save(tmp_path / "model")
    copies = [type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    expected = model.partial_fit(X[10:]).transform(X)
    for copy in copies:
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.partial_fit(X[10:]).transform(X), expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged"),
        (lambda data: data[:7] + b"\x09" + data[8:], "newer"),
        (lambda data: pickle.dumps([1]), "not a seqflock"),
        (lambda data: b"", "not a seqflock"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(model, data, tmp_path, damage, message):
    path = tmp_path / "model"
    model.fit(data[0]).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        type(model).load(path)


def test_another_kind_of_model_is_refused(model, data, tmp_path):
    model.fit(data[0]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="holds no"):
        (ProcessClustering if isinstance(model, SeqClu) else SeqClu).load(tmp_path / "model")


def test_predict_before_any_data_says_so(model):
    with pytest.raises(ValueError, match="no data"):
        model.predict([[1, 2, 3]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no sequence"),
        ([[]], "not empty"),
        ([[None, None]], "missing"),
        ([[1, np.inf]], "finite"),
        ([["a"]], "numbers"),
        ([np.ones((4, 3))], "3 channels, but the others have 1"),
        ([1, 2, 3], "shape"),
        ("abc", "list of sequences"),
    ],
)
def test_bad_input_is_refused_and_harms_nothing(model, data, X, message):
    before = snapshot.pack(model.fit(data[0])._state)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X)
    assert snapshot.pack(model._state) == before


@pytest.mark.parametrize("k", [0, 2.5, "many", 101, None])
def test_a_bad_number_of_clusters_is_refused_by_name(model, k):
    with pytest.raises(ValueError, match="n_clusters"):
        model.set_params(n_clusters=k).fit([[1, 2]])
