"""What holds for both public models."""

import inspect
import pickle

import msgspec
import numpy as np
import pandas
import polars
import pyarrow
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from seqflock import ProcessClustering, SeqClu
from seqflock.scores import accuracy
from seqflock.settings import ProcessSettings, SeqCluSettings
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
    before = pickle.dumps(model)
    model.predict([values * 100 for values in data[0]])
    assert pickle.dumps(model) == before


def test_input_is_neither_changed_nor_kept(model, data):
    X = [values.copy() for values in data[0]]
    for name, values in enumerate(X):
        model.update(name, values)
    before = pickle.dumps(model)
    np.testing.assert_array_equal(np.concatenate(X), np.concatenate(data[0]))
    for values in X:
        values[:] = 0
    assert pickle.dumps(model) == before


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


@pytest.fixture
def table(stacked):
    cases, steps, _ = stacked.shape
    table = pandas.DataFrame(stacked.reshape(-1, 2), columns=["x", "y"])
    table.insert(0, "unit", np.repeat(np.arange(cases), steps))
    table.insert(1, "time", np.tile(pandas.date_range("2027-01-04", periods=steps, freq="min"), cases))
    return table


def test_every_librarys_tables_give_the_same_result(model, stacked, table):
    expected = model.fit(stacked).transform(stacked)
    frames = [frame.drop(columns="unit") for _, frame in table.groupby("unit")]
    nested = pandas.DataFrame({name: [frame[name] for frame in frames] for name in "xy"})
    indexed = table.assign(time=table.groupby("unit").cumcount()).set_index(["unit", "time"])
    for X in (
        frames,
        [frame.set_index("time")[::-1] for frame in frames],
        list(map(polars.from_pandas, frames)),
        nested,
        indexed.rename_axis(["instances", "timepoints"]),
        indexed.rename_axis([None, None]),
    ):
        np.testing.assert_array_equal(model.fit(X).transform(X), expected)
    categories = table.astype({"unit": str}).astype({"unit": "category"})
    for X in (
        table,
        categories,
        polars.from_pandas(categories),
        polars.from_pandas(table).lazy(),
        pyarrow.table(table),
    ):
        np.testing.assert_array_equal(model.fit_transform(X, id_column="unit"), expected)


def test_errors_name_keywords(model, table):
    with pytest.raises(ValueError, match="`id_column='unit'`"):
        model.fit(table)
    with pytest.raises(ValueError, match=r"one sequence.*`layout='columns'`"):
        model.fit(table[table.unit == 0].drop(columns="unit"))
    with pytest.raises(ValueError, match="`id_column` does not apply to arrays"):
        model.fit([[1, 2], [3, 4]], id_column="unit")


def test_channels_are_matched_by_name(model, table):
    expected = model.fit(table, id_column="unit").transform(table, id_column="unit")
    swapped = table[["y", "time", "x", "unit"]].assign(spare=table.x * table.y)
    np.testing.assert_array_equal(model.transform(swapped, id_column="unit"), expected)
    with pytest.raises(ValueError, match="channel 'y' is absent"):
        model.predict(table.rename(columns={"y": "z"}), id_column="unit")
    assert model.fit(table.rename(columns={"y": "z"}), id_column="unit")._channel_names == ["x", "z"]


def test_a_frame_is_a_segment_whose_channels_are_not_doubted(model):
    stroke = pandas.DataFrame({"time": range(20), "x": np.arange(20.0), "y": np.cos(range(20))})
    for name in "abc":
        model.update(name, stroke)
    assert model.partial_fit([stroke[["y", "x"]]])._channel_names == ["x", "y"]


def test_results_come_as_a_table_with_names_and_times(model, table):
    results = model.fit(table, id_column="unit").predict_table(table, id_column="unit")
    assert results.cluster.tolist() == model.predict(table, id_column="unit").tolist()
    assert results.sequence.tolist() == table.unit.unique().astype(str).tolist()
    assert results.end[0] == table.time.max().tz_localize("UTC")
    for convert in (polars.from_pandas, pyarrow.table):
        assert model.predict_table(convert(table), id_column="unit").to_pandas().equals(results)


@pytest.mark.parametrize("X", [np.ones((12, 1, 60)), [np.ones((3, 100))] * 4, [np.ones((3, 8)), np.ones((3, 9))]])
def test_aeons_order_of_axes_is_noticed(model, X):
    with pytest.raises(ValueError, match="channels_first"):
        model.fit(X)


def test_masked_readings_and_codes_are_missing(model, stacked):
    hidden = np.random.default_rng(0).random(stacked.shape) < 0.05
    expected = model.fit_transform(np.where(hidden, np.nan, stacked))
    coded = np.where(hidden, -9999, stacked)
    np.testing.assert_array_equal(model.fit_transform(np.ma.masked_array(coded, hidden)), expected)
    np.testing.assert_array_equal(model.fit_transform(coded, missing=-9999), expected)


def test_symbols_are_learnt_only_by_calls_that_learn_and_succeed(model):
    X = [list(word) for word in ("abab", "cdcd", "efef") * 3]
    expected = model.fit_predict(X).tolist()
    assert accuracy(expected, [0, 1, 2] * 3) == 1
    model.predict([["a", "new", None]])
    for bad in ([["g", "h"], []], [["g"], [1.5]]):
        with pytest.raises(ValueError, match=r"empty|numbers"):
            model.partial_fit(bad)
    assert model._vocabulary.symbols == list("abcdef")
    assert model.fit_predict([pandas.Series(word, dtype="string").str.upper() for word in X]).tolist() == expected
    assert model._vocabulary.symbols == list("ABCDEF")
    assert not model.fit([[1, 2], [3, 4], [5, 6]])._symbols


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
        ([["a", 1]], "either numbers or strings"),
        ([np.ones((4, 3))], "3 channels, but the others have 1"),
        ([1, 2, 3], "shape"),
        ("abc", "list of sequences"),
    ],
)
def test_bad_input_is_refused_and_harms_nothing(model, data, X, message):
    before = pickle.dumps(model.fit(data[0]))
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("k", [0, 2.5, "many", 101, None])
def test_a_bad_number_of_clusters_is_refused_by_name(model, k):
    with pytest.raises(ValueError, match="n_clusters"):
        model.set_params(n_clusters=k).fit([[1, 2], [3, 4]])
