import gc
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.ndimage
from conftest import bits, customers
from rbm_client import RBM, download_bernoulli_rbm, upload_estimator
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator


def test_it_passes_scikit_learns_checks(server):
    check_estimator(RBM(3, n_iter=2, server=server.address), on_skip=None)


def shifted_digits():
    images, labels = load_digits(return_X_y=True)
    # Split first, so that no shifted copy of a test digit is among the training rows.
    train, test, train_labels, test_labels = train_test_split(
        images.reshape(-1, 8, 8) / 16, labels, test_size=0.2, random_state=0
    )

    def shifted(pictures):
        shifts = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)
        moved = [scipy.ndimage.shift(pictures, (0, *shift), order=0) for shift in shifts]
        return np.vstack(moved).reshape(-1, 64)

    return shifted(train), shifted(test), np.tile(train_labels, 5), np.tile(test_labels, 5)


def test_its_default_features_of_digits_are_as_good_as_tuned_ones(server):
    train, test, train_labels, test_labels = shifted_digits()

    def accuracy(*steps):
        pipeline = make_pipeline(*steps, LogisticRegression(C=6000, solver="newton-cg", tol=1e-3))
        return pipeline.fit(train, train_labels).score(test, test_labels)

    tuned = accuracy(BernoulliRBM(100, learning_rate=0.06, n_iter=10, random_state=0))
    ours = accuracy(RBM(100, random_state=0, server=server.address))
    same_parameters = accuracy(
        RBM(100, learning_rate=0.06, n_iter=10, random_state=0, server=server.address)
    )
    raw = accuracy()
    print(
        f"raw {raw:.3f}, tuned {tuned:.3f}, ours {ours:.3f}, "
        f"ours with their parameters {same_parameters:.3f}"
    )
    assert ours >= tuned > raw + 0.05 and ours > 0.9
    assert same_parameters > tuned - 0.02


def test_a_grid_search_leaves_nothing_and_its_pickle_needs_no_server(server, client):
    rows = bits(120, 8)
    pipeline = make_pipeline(
        RBM(n_iter=5, random_state=0, server=server.address), LogisticRegression()
    )
    search = GridSearchCV(
        pipeline, {"rbm__n_components": [2, 5]}, cv=2, n_jobs=2, error_score="raise"
    )
    expected = search.fit(rows, rows[:, 0]).predict_proba(rows)
    assert client.list_models() == client.list_datasets() == []
    server.stop()
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict_proba(rows), expected)
    assert restored.best_estimator_[0].gibbs(rows).shape == rows.shape


def test_partial_fit_learns_and_cleans_up(server, client):
    rows = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])[np.arange(640) % 2]
    estimator = RBM(4, random_state=0, server=server.address)
    for _ in range(20):
        estimator.partial_fit(rows)
    copy = pickle.loads(pickle.dumps(estimator)).partial_fit(rows)
    for model in client.list_models():
        client.delete_model(model.name)
    copy.partial_fit(rows)
    assert len(client.list_models()) == 1
    assert copy.score_samples(rows).mean() > -0.5
    del estimator, copy
    gc.collect()
    assert client.list_models() == []


def test_real_columns_transform_as_the_server_does(server, client):
    rows = np.column_stack(
        [np.arange(100), np.random.default_rng(0).normal(50, 9, 100), bits(100, 1)]
    )
    estimator = RBM(4, n_iter=20, server=server.address).fit(rows)
    upload_estimator(client, "m", estimator)
    np.testing.assert_allclose(estimator.transform(rows), client.features("m", rows), atol=1e-5)
    assert not hasattr(estimator, "gibbs")


def test_a_bernoulli_rbm_goes_to_the_server_and_back(client):
    rows = bits(50, 7)
    theirs = BernoulliRBM(3, random_state=0).fit(rows)
    upload_estimator(client, "m", theirs)
    np.testing.assert_allclose(client.features("m", rows), theirs.transform(rows), atol=1e-5)
    back = download_bernoulli_rbm(client, "m")
    np.testing.assert_allclose(back.transform(rows), theirs.transform(rows), atol=1e-6)
    back.partial_fit(rows)
    assert 0 < np.abs(back.components_ - theirs.components_).max() < 1
    client.train("shop", customers(), epochs=1)
    with pytest.raises(ValueError, match="not binary"):
        download_bernoulli_rbm(client, "shop")


@pytest.mark.parametrize("fit", ["theirs", "fit", "partial_fit", "edited"])
def test_an_upload_keeps_the_columns_names(server, client, fit):
    frame = pd.DataFrame(bits(60, 4), columns=list("abcd"))
    estimator = BernoulliRBM(3) if fit == "theirs" else RBM(3, n_iter=5, server=server.address)
    (estimator.partial_fit if fit == "partial_fit" else estimator.fit)(frame)
    estimator.components_ *= 50 if fit == "edited" else 1
    upload_estimator(client, "m", estimator)
    np.testing.assert_allclose(
        client.features("m", frame.iloc[:, ::-1]), estimator.transform(frame), atol=1e-5
    )


def test_a_scalers_rounding_leaves_columns_binary(server):
    rows = bits(60, 4).astype(float) * (1 + 3e-7) - 1e-16
    assert RBM(2, n_iter=1, server=server.address).fit(rows).score_samples(rows).shape == (60,)


def test_it_refuses_options_that_its_attributes_cannot_describe(server):
    estimator = RBM(2, n_iter=1, server=server.address).fit(bits(9, 3))
    with pytest.raises(ValueError, match="hidden_type"):
        estimator.set_params(options={"hidden_type": "rectified"}).fit(bits(9, 4))
    with pytest.raises(NotFittedError):
        estimator.transform(bits(9, 4))


@pytest.mark.parametrize("fitted", [False, True])
def test_partial_fit_goes_on_from_edited_weights(server, fitted):
    rows = bits(30, 8)
    rbm = RBM(3, server=server.address, random_state=0)
    if fitted:
        rbm.partial_fit(rows)
    rbm.components_ = np.full((3, 8), 2.0)
    moved = np.abs(rbm.partial_fit(rows).components_ - 2)
    assert 0 < moved.max() < 0.5


def test_partial_fit_takes_a_batch_that_is_larger_than_a_message(server):
    rows = np.random.default_rng(0).random((22_000, 784), np.float32)
    assert RBM(2, server=server.address).partial_fit(rows).transform(rows[:0]).shape == (0, 2)


def test_rows_on_another_scale_get_a_warning(server):
    rbm = RBM(3, n_iter=1, server=server.address).fit(bits(30, 8))
    with pytest.warns(UserWarning, match=r"outside \[0, 1\]"):
        rbm.transform(255 * bits(30, 8))
    with pytest.raises(ValueError, match="give each of its values a column"):
        rbm.fit(pd.DataFrame({"a": list(np.eye(3))}))


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_components": -1},
        {"n_components": "many"},
        {"learning_rate": 0},
        {"options": {"kind": "dbn"}},
        {"options": {"hidden_units": [3, 2]}},
        {"options": {"weight_decay": 99}},
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_parameters_are_value_errors(server, parameters, method):
    with pytest.raises(ValueError):
        getattr(RBM(server=server.address, **parameters), method)(bits(30, 8))


def test_gaussian_columns_are_found_under_names_that_are_numbers(server):
    frame = pd.DataFrame(bits(60, 3) * [1, 50, 1], columns=["0", "1", "2"])
    rbm = RBM(2, n_iter=1, server=server.address).fit(frame)
    assert list(rbm.gaussian_columns_) == [False, True, False]


@pytest.mark.filterwarnings("ignore:column 0 has values outside")
@pytest.mark.parametrize("start", ["fit", "partial_fit", "unfitted"])
def test_partial_fit_goes_on_from_edited_weights_of_gaussian_columns(server, client, start):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(50, 9, (60, 2)), bits(60, 2)])
    rbm = RBM(3, n_iter=2, server=server.address, random_state=0)
    if start != "unfitted":
        getattr(rbm, start)(rows)
    rbm.components_ = random.normal(size=(3, 4)) / [9, 9, 1, 1]
    rbm.intercept_hidden_ = -rbm.components_ @ rows.mean(axis=0)
    edited = rbm.transform(rows)
    if start != "unfitted":
        upload_estimator(client, "m", rbm)
        np.testing.assert_allclose(client.features("m", rows), edited, atol=1e-5)
    moved = np.abs(rbm.partial_fit(rows).transform(rows) - edited)
    assert 1e-5 < moved.max() < 0.1 < edited.std()
