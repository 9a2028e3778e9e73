import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from conftest import ROOT, bits, customers, private_servers, wait_until
from rbm_client import (
    RBM,
    IgnoredColumnWarning,
    RBMClassifier,
    RbmError,
    RBMImputer,
    RBMOutlierDetector,
    RBMTransformer,
    upload_estimator,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

QUICK = {"n_components": 8, "n_iter": 200, "random_state": 0}
ESTIMATORS = [RBMTransformer, RBMImputer, RBMOutlierDetector, RBMClassifier]


def people():
    return customers().drop(columns="id").set_axis(np.arange(300) * 2 + 5)


def with_holes(frame):
    holed = frame.astype({"member": "boolean"})
    holed.iloc[0:60:3, 0] = np.nan
    holed.iloc[1:60:3, 1] = None
    holed.iloc[2:60:3, 2] = pd.NA
    return holed


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_it_passes_scikit_learns_checks(server, kind):
    # One check wants a classifier to have learned.
    estimator = kind(4, n_iter=150 if kind is RBMClassifier else 3, server=server.address)
    results = estimator_checks.check_estimator(estimator, on_skip=None)
    # That one is skipped for any estimator, unless SciPy was imported with SCIPY_ARRAY_API=1.
    assert {each["check_name"] for each in results if each["status"] != "passed"} <= {
        "check_array_api_input"
    }
    more = [estimator_checks.check_dataframe_column_names_consistency]
    if hasattr(kind, "transform"):
        more += [
            estimator_checks.check_transformer_get_feature_names_out_pandas,
            estimator_checks.check_set_output_transform_pandas,
            estimator_checks.check_global_output_transform_pandas,
            estimator_checks.check_set_output_transform_polars,
        ]
    for check in more:
        check(kind.__name__, estimator)


def test_a_grid_search_with_two_workers_leaves_no_process_and_no_file(installed):
    frame = with_holes(people())
    pipeline = make_pipeline(
        RBMImputer(**QUICK), RBMTransformer(**QUICK), RBM(**QUICK), RBMClassifier(**QUICK)
    ).set_output(transform="pandas")
    search = GridSearchCV(
        pipeline, {"rbmimputer__n_components": [4, 8]}, cv=2, n_jobs=2, error_score="raise"
    )
    # Workers that an earlier test started would lack this test's PATH and TMPDIR.
    program = """
import pickle, sys
search, rows, labels = pickle.load(sys.stdin.buffer)
print(search.fit(rows, labels).best_score_, flush=True)
sys.stdin.read()
"""
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(ROOT / "client/python")},
    ) as child:
        pickle.dump((search, frame, people().city), child.stdin)
        child.stdin.flush()
        assert float(child.stdout.readline()) > 0.95
        # The search and its workers are still alive.
        assert private_servers(installed) == [] and list(installed.iterdir()) == []
    assert child.returncode == 0


def test_a_loop_of_calls_shares_a_server_that_then_ends(installed):
    frame = people()
    fitted = RBMTransformer(**QUICK).fit(frame)
    first = fitted.transform(frame)
    assert private_servers(installed) == []
    fitted.transform(frame)
    (kept,) = private_servers(installed)
    np.testing.assert_array_equal(fitted.transform(frame), first)
    assert private_servers(installed) == [kept]
    assert fitted.set_params(n_components=3).fit(frame).transform(frame).shape == (300, 3)
    fitted.transform(frame)
    wait_until(lambda: private_servers(installed) == [] and list(installed.iterdir()) == [])
    fitted.transform(frame), fitted.transform(frame)
    del fitted
    gc.collect()
    assert private_servers(installed) == []


@pytest.mark.parametrize("kind", [RBM, RBMTransformer])
def test_a_named_server_comes_before_a_private_one(installed, serve, monkeypatch, tmp_path, kind):
    (tmp_path / "tokens").write_text("a-long-enough-secret-token\n")
    guarded = serve("--token-file", tmp_path / "tokens")
    kind(2, n_iter=1).fit(bits(20, 3))
    with pytest.raises(RbmError, match="token"):
        kind(2, n_iter=1, server=guarded.address).fit(bits(20, 3))
    monkeypatch.setenv("RBM_SERVER", guarded.address)
    with pytest.raises(RbmError, match="token"):
        kind(2, n_iter=1).fit(bits(20, 3))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_carries_its_model_to_another_server(serve, kind):
    first, second, frame = serve(), serve(), with_holes(people())
    fitted = kind(**QUICK, server=first.address).fit(frame, people().city)
    method = "transform" if hasattr(kind, "transform") else "predict"
    expected = getattr(fitted, method)(frame)
    assert first.client().list_models() == first.client().list_datasets() == []
    first.stop()
    copy = pickle.loads(pickle.dumps(fitted)).set_params(server=second.address)
    np.testing.assert_array_equal(getattr(copy, method)(frame), expected)
    upload_estimator(second.client(), "served", copy)
    assert second.client().features("served", frame).shape == (300, 8)


@pytest.mark.parametrize("given", ["pandas", "polars"])
@pytest.mark.parametrize("wanted", ["default", "pandas", "polars"])
def test_the_imputer_fills_holes_from_their_rows_and_keeps_the_rest(server, given, wanted):
    truth = people()
    holed = with_holes(truth)
    imputer = RBMImputer(**QUICK, server=server.address).set_output(transform=wanted)
    result = imputer.fit_transform(holed if given == "pandas" else pl.from_pandas(holed))
    types = {"default": np.ndarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}
    assert isinstance(result, types[wanted])
    if given == wanted == "pandas":
        assert result.index.equals(truth.index) and result.dtypes.equals(holed.dtypes)
    if wanted == "polars":
        assert result.dtypes == [pl.Float64, pl.String, pl.Boolean]
    age, city, member = np.array(result.rows() if wanted == "polars" else result, object).T
    assert list(city) == list(truth.city) and list(member) == list(truth.member)
    known = holed.age.notna()
    assert list(age[known]) == list(truth.age[known])
    assert np.abs(age - truth.age)[~known].mean() < 5  # The column's mean is off by 15.


def test_an_unseen_category_is_kept_and_stops_no_estimator(server):
    frame = people()
    later = pd.DataFrame({"age": [np.nan, 30], "city": ["Paris", None], "member": [True, False]})
    options = {**QUICK, "server": server.address}
    (age, city, _), (_, other_city, _) = RBMImputer(**options).fit(frame).transform(later)
    assert age > 50 and (city, other_city) == ("Paris", "Oslo")
    assert list(RBMClassifier(**options).fit(frame, frame.member).predict(later)) == [True, False]
    assert list(RBMOutlierDetector(**options).fit(frame).predict(later)) == [-1, 1]
    features = make_pipeline(RBMTransformer(**options), LogisticRegression())
    assert list(features.fit(frame, frame.member).predict(later)) == [True, False]


def test_draws_vary_and_follow_the_random_state(server):
    imputer = RBMImputer(**QUICK, sample_posterior=True, server=server.address).fit(people())
    rows = pd.DataFrame({"age": np.nan, "city": ["Rome"] * 50, "member": True})
    ages = imputer.transform(rows)[:, 0]
    assert len(set(ages)) > 20 and np.median(ages) > 50
    assert list(imputer.transform(rows)[:, 0]) == list(ages)


def test_the_imputer_invents_no_name_and_leaves_no_empty_number(server):
    frame = people().assign(name=[None, *(f"person {n}" for n in range(299))], unused=np.nan)
    imputer = RBMImputer(2, n_iter=1, server=server.address).set_output(transform="pandas")
    with pytest.warns(IgnoredColumnWarning) as caught:
        filled = imputer.fit_transform(frame)
    assert str(caught[-1].message).endswith("leaves out: 'name'")
    assert filled.name.equals(frame.name) and (filled.unused == 0).all()
    assert frame.unused.isna().all()


@pytest.mark.parametrize("dtype", ["float64", "boolean", "Int8"])
def test_bits_are_filled_with_bits(server, dtype):
    truth = pd.DataFrame(bits(200, 1).repeat(3, axis=1), columns=list("abc")).astype(dtype)
    holed = truth.copy()
    holed.iloc[:20, 0] = None
    imputer = RBMImputer(**QUICK, server=server.address).set_output(transform="pandas")
    pd.testing.assert_frame_equal(imputer.fit_transform(holed), truth)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, scipy.sparse.csr_array])
def test_a_later_number_past_the_ends_of_a_binary_column_counts_as_that_end(server, form):
    rows, later = form(bits(50, 3)), np.array([[2, -0.1, 1], [1, 0, 1]], np.float32)
    transformer = RBMTransformer(2, n_iter=5, server=server.address).fit(rows)
    np.testing.assert_array_equal(*transformer.transform(form(later)))
    if not scipy.sparse.issparse(rows):
        imputer = RBMImputer(2, n_iter=5, server=server.address).fit(rows)
        np.testing.assert_array_equal(imputer.transform(form(later)), later)


def test_columns_without_names_go_by_position_and_are_no_ids(server):
    rows = np.column_stack([np.arange(100), np.arange(100) // 50 * 7.5])
    imputer = RBMImputer(**QUICK, server=server.address).fit(rows)
    low, high = imputer.transform([[np.nan, 0], [np.nan, 7.5]])[:, 0]
    assert low < 40 and high > 60
    fitted = RBMTransformer(**QUICK, server=server.address).fit(
        pd.DataFrame(rows / 2, columns=[1, 0])
    )
    np.testing.assert_array_equal(fitted.transform(pd.DataFrame(rows)), fitted.transform(rows))


def test_the_detector_finds_a_row_whose_cells_do_not_go_together(server):
    frame = people()
    detector = RBMOutlierDetector(**QUICK, contamination=0.1, server=server.address)
    assert 0.06 < (detector.fit_predict(frame) == -1).mean() <= 0.1  # Rows may tie.
    later = pd.DataFrame({"age": 30, "city": ["Oslo", "Rome"], "member": False})
    assert list(detector.predict(later)) == [1, -1]
    assert detector.explain(later)[1].causes[0].name == "city"


@pytest.mark.parametrize("classes", [["NA", "null"], [10, 9], [" a", "a"], [False, True]])
def test_the_classifier_keeps_its_classes(server, classes):
    frame = with_holes(people())
    labels = np.where(people().member, *classes)
    classifier = RBMClassifier(**QUICK, server=server.address).fit(frame, labels)
    assert list(classifier.classes_) == sorted(classes)
    np.testing.assert_array_equal(classifier.predict(frame), labels, strict=True)


@pytest.mark.parametrize(
    "parameters",
    [{"effort": 0}, {"options": {"label_column": "city"}}, {"column_types": {"town": "id"}}],
)
def test_a_bad_parameter_is_a_value_error_that_leaves_it_unfitted(server, parameters):
    imputer = RBMImputer(2, n_iter=1, server=server.address).fit(people())
    with pytest.raises(ValueError, match="effort|label_column|town"):
        imputer.set_params(**parameters).fit(people())
    with pytest.raises(NotFittedError):
        imputer.transform(people())
