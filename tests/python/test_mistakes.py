"""A newcomer's mistakes in Python get messages that say what to do."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from conftest import bits, customers
from rbm_client import RBM, RbmError, RBMImputer, RbmWarning


def ratings():
    random = np.random.default_rng(0)
    people, items = np.nonzero(random.random((40, 30)) < 0.3)
    return pd.DataFrame({"who": people, "what": items, "stars": random.integers(1, 6, len(items))})


def test_a_wrong_option_is_named_with_its_remedy(client):
    for options, words in (
        ({"n_components": 8}, "no option n_components; did you mean hidden_units?"),
        ({"random_state": 8}, "did you mean seed?"),
        ({"epoch": 8}, "did you mean epochs?"),
        ({"column_types": {"city": "category"}}, "'categorical'"),
        ({"column_types": ["city"]}, "column_types is a dict"),
        ({"kind": "deep"}, "kind takes one of 'rbm', "),
        ({"sampler": "gibbs"}, "'pcd'"),
        ({"mode": "resume"}, "'continue'"),
        ({"epochs": 2.5}, "epochs cannot be 2.5"),
        ({"epochs": -1}, "epochs cannot be -1"),
        ({"labels": "city"}, "pass label_column='city'"),
    ):
        with pytest.raises((ValueError, TypeError), match=re.escape(words)):
            client.train("m", customers(), **options)
    assert not client.list_models()
    assert not client.list_datasets()


def test_a_wrong_call_says_what_it_takes(client):
    rows = bits(20, 3)
    client.train("m", rows, epochs=1)
    for call, words in (
        (lambda: client.train("m", "rows.csv"), "pandas.read_csv"),
        (lambda: client.features("m", Path("rows.csv")), "pandas.read_csv"),
        (lambda: client.features("m", rows, dtype=np.float64), "dtype takes one of 'float32'"),
        (lambda: client.evaluate("m", rows, method="fast"), "'exact', 'ais'"),
        (lambda: client.sample(3), 'sample("my-model", 100)'),
        (lambda: client.recommend("m", 7), "no person by id"),
        (lambda: client.close() or client.sample("m", 3), "this client is closed"),
    ):
        with pytest.raises(ValueError, match=re.escape(words)):
            call()


def test_a_column_for_each_item_is_not_taken_for_people_and_items(client):
    wide = ratings().pivot(index="who", columns="what", values="stars")
    counts = wide.fillna(0) * np.arange(1, 31)
    for rows in (
        wide,
        wide.reset_index(),
        wide.fillna(3),
        wide.notna(),
        counts.to_numpy(),
        pl.from_pandas(counts),
    ):
        with pytest.raises(RbmError, match="a column for each item"):
            client.train("m", rows, ratings=True)
    for rows in (
        wide.stack().dropna().reset_index(),
        ratings().assign(a=0, b=0, c=0, d=0),
        scipy.sparse.csr_array(wide.fillna(0)),
    ):
        client.train("m", rows, ratings=True, epochs=1)
        assert client.get_model("m").version.visible_units == 30


def test_the_warning_of_an_unknown_item_names_the_users_line(client):
    client.train("m", ratings(), ratings=True, epochs=1)
    with pytest.warns(RbmWarning, match="does not know") as caught:
        client.impute("m", pd.DataFrame({"who": [1, 1], "what": [2, 99], "stars": [3, None]}))
    assert [each.filename for each in caught] == [__file__]


def test_rbm_sends_text_and_missing_cells_to_the_transformer():
    for rows in (customers(), np.array([[0, np.nan], [1, 1]])):
        with pytest.raises(ValueError, match="RBMTransformer also takes"):
            RBM().fit(rows)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["30.5", "-", "41.5", "28.1"], {"missing_markers": ["-"]}),
        (["01/02/2024", "03/04/2024"] * 2, {"day_first": True}),
    ],
)
def test_an_estimator_says_where_the_remedy_goes(server, cells, options):
    rows = pd.DataFrame({"a": cells, "b": [0, 1, 1, 0]})
    with pytest.raises(RbmError, match=re.escape(f'options={{"{next(iter(options))}"')) as caught:
        RBMImputer(n_iter=1, server=server.address).fit(rows)
    assert caught.typename == "RbmValueError"
    RBMImputer(n_iter=1, server=server.address, options=options).fit(rows)
