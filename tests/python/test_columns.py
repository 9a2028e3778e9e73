"""Counts, amounts, dates, codes and one-hot blocks, as users meet them."""

import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.numpy
from conftest import ROOT
from rbm_client import RBM, RbmError, download_bernoulli_rbm
from rbm_client import messages as m

CASES = ROOT / "tests/fixtures/cases"
QUICK = {"epochs": 2, "hidden_units": 4, "seed": 1}


@pytest.fixture
def run(server, tmp_path):
    """Trains on a file, and returns a function that gives a command's output as text cells."""

    def train(file, *options):
        trained = server.rbm("train", "m", CASES / file, "--epochs", 2, "--hidden", 4, *options)
        assert trained.returncode == 0, trained.stderr

        def command(name, *arguments):
            ended = server.rbm(name, "m", *arguments, "-o", tmp_path / "out.csv")
            assert ended.returncode == 0, ended.stderr
            return pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)

        return command

    return train


def types_of(client):
    columns = client.get_model("m").columns.list
    return {each.name: m.Column.Type.Name(each.type)[5:].lower() for each in columns}


def orders(count, seed=0):
    """Weekend orders are large, and paid by members."""
    random = np.random.default_rng(seed)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 900 * 24, count), "h")
    weekend = when.day_of_week >= 5
    items = random.poisson(np.where(weekend, 8, 1))
    shop = np.where(random.random(count) < 0.9, random.choice(["north", "south"], count), "")
    return pd.DataFrame(
        {
            "when": when,
            "items": items,
            "price": (items * random.uniform(9, 11, count)).round(2),
            "member": weekend,
            "size": pd.Categorical(np.where(items > 4, "large", "small")),
            "shop": [name or f"stall {number}" for number, name in enumerate(shop)],
        }
    )


def test_samples_are_values_that_the_columns_could_hold(run):
    rows, samples = pd.read_csv(CASES / "counts.csv"), run("counts.csv")("sample", "-n", 500)
    assert samples.visits.str.fullmatch(r"\d+").all()
    assert samples.ratio.str.fullmatch(r"0\.\d{1,3}").all()
    numbers = samples.astype(float)
    assert (numbers.min() >= rows.min()).all() and (numbers.max() <= rows.max()).all()
    assert abs((numbers.refund == 0).mean() - (rows.refund == 0).mean()) < 0.1
    assert set(run("spins.txt")("sample", "-n", 50).to_numpy().ravel()) == {"-1", "1"}


def test_results_are_in_the_files_own_terms(run):
    command = run("yesno.csv")
    for arguments in (["impute", CASES / "yesno.csv"], ["reconstruct", CASES / "yesno.csv"]):
        assert set(command(*arguments).member) <= {"yes", "no"}
    assert set(command("sample", "-n", 100).member) == {"yes", "no"}
    assert 0 < float(command("impute", CASES / "yesno.csv", "--expectations").member[1]) < 1
    assert run("zip.csv")("impute", CASES / "zip.csv").zip[12] in ("00501", "02116", "10001")


def test_later_counts_and_dates_are_taken(run):
    assert run("geno.csv")("features", CASES / "geno_new.csv").shape[1] == 4
    command = run("dates.csv")
    assert command("features", CASES / "dates_next.csv").shape[1] == 4
    assert command("sample", "-n", 20).day.str.fullmatch(r"2024-03-\d\d").all()


def test_codes_are_ids(run, client):
    run("tickets.csv")
    assert types_of(client) == {"ticket": "id", "fare": "numeric"}
    run("plink.raw")
    assert types_of(client)["FID"] == types_of(client)["IID"] == "id"


def test_a_date_that_has_two_readings_names_the_option(server, tmp_path):
    (tmp_path / "d.csv").write_text("day,x\n03/04/2024,5\n05/06/2024,9\n")
    refused = server.rbm("train", "m", tmp_path / "d.csv", "--epochs", 1)
    assert "--day-first or --month-first" in refused.stdout + refused.stderr
    assert (
        server.rbm("train", "m", tmp_path / "d.csv", "--epochs", 1, "--day-first").returncode == 0
    )


@pytest.mark.parametrize("kind", ["rbm", "dbn", "dbm", "bm", "autoencoder"])
def test_every_kind_keeps_a_frames_types(client, kind):
    rows = orders(300)
    rows["when"] = rows["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    layers = {"rbm": 8, "bm": 2}.get(kind, [8, 4])
    client.train("m", rows, kind=kind, hidden_units=layers, epochs=2, seed=1)
    holes = rows[:6].astype({"items": "Int64", "member": "boolean"}).mask(np.eye(6, dtype=bool))
    filled = client.impute("m", holes)
    assert filled.dtypes.equals(holes.dtypes) and filled.notna().all(axis=None)
    assert filled.mask(holes.isna()).equals(holes)
    results = [client.reconstruct("m", rows[:20])]
    if kind != "autoencoder":
        results.append(client.sample("m", 50, steps=5, seed=1))
        assert np.isfinite(client.score("m", holes)).all()
    for result in results:
        assert result.dtypes.astype(str).equals(rows.dtypes.astype(str))
        assert result.price.equals(result.price.round(2))
        assert result["when"].between(rows["when"].min(), rows["when"].max()).all()


def test_a_model_learns_dates_and_amounts_and_flags_what_is_odd(client):
    client.train("m", orders(1500), effort=0.5, hidden_units=32, seed=1)
    samples = client.sample("m", 500, steps=200, seed=1)
    assert ((samples["when"].dt.day_of_week >= 5) == samples.member).mean() > 0.9
    assert np.corrcoef(samples["items"], samples.price)[0, 1] > 0.9

    later = orders(100, seed=1)
    later["when"] += pd.Timedelta(weeks=52)
    guessed = client.impute("m", later.assign(price=np.nan, shop=None), expectations=True)
    assert (guessed.price - later.price).std() < 0.35 * later.price.std()
    for shops in (guessed.shop, client.impute("m", later.assign(shop=None), sampled=True).shop):
        assert set(shops) <= {"north", "south"}
    assert "(other)" in set(samples.shop) and b"stall" not in client.export_model("m")

    odd = later[:5].astype(object)
    faults = [("items", -1), ("items", 2.5), ("price", 5000), ("size", "huge"), ("price", "much")]
    for row, (column, value) in enumerate(faults):
        odd.loc[row, column] = value
    found = client.anomalies("m", odd)
    assert [each.percentile for each in found] == [100] * 5
    assert [each.causes[0].name for each in found] == [column for column, _ in faults]
    assert np.median([each.percentile for each in client.anomalies("m", later)]) < 85
    with pytest.raises(RbmError, match="no category in training"):
        client.features("m", odd[3:4])


def test_a_columns_density_integrates_to_one(client):
    random = np.random.default_rng(0)
    client.train("m", pd.DataFrame({"x": random.gamma(2, 3, 400).round(2)}), **QUICK)
    grid = pd.DataFrame({"x": np.arange(-10_000, 20_000) / 100})
    assert np.exp(client.score("m", grid, normalized=True)).sum() / 100 == pytest.approx(
        1, abs=0.01
    )


def test_onnx_gives_the_features_of_levels_dates_and_pools(client, server, tmp_path):
    client.train("m", orders(400), **QUICK)
    assert server.rbm("export", "m", "-o", tmp_path / "m.onnx").returncode == 0
    rows = orders(300, seed=1)
    rows["when"] += pd.to_timedelta(np.arange(300) * 7, "D")
    rows.loc[0, "price"] = 1e6
    cells = rows.assign(
        when=(rows["when"] - pd.Timestamp(0)) / pd.Timedelta(hours=1),
        size=rows["size"].cat.codes,
        shop=rows.shop.map({"north": 0, "south": 1}).fillna(2),
    ).to_numpy(np.float32)
    cells[1, 2] = np.nan
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"visible": cells})[0]
    assert np.isnan(found[1]).all()
    expected = client.features("m", rows)
    np.testing.assert_allclose(np.delete(found, 1, 0), np.delete(expected, 1, 0), atol=1e-5)


def dummies(count):
    random = np.random.default_rng(0)
    first = random.integers(0, 4, count)
    second = np.where(random.random(count) < 0.8, first % 3, random.integers(0, 3, count))
    return np.hstack([np.eye(4)[first], np.eye(3)[second][:, 1:]]).astype(np.float32)


@pytest.mark.parametrize("kind", ["rbm", "dbn", "dbm", "bm"])
def test_samples_keep_one_hot_blocks_and_a_broken_row_scores_low(client, kind):
    rows = dummies(600)
    client.train("m", rows, kind=kind, hidden_units=[4, 3] if "d" in kind else 4, epochs=20, seed=1)
    samples = client.sample("m", 500, steps=10, seed=1)
    assert (samples[:, :4].sum(1) == 1).all() and set(samples[:, 4:].sum(1)) == {0, 1}
    broken = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]], np.float32)
    scores = client.score("m", np.vstack([broken, rows]), normalized=True)
    assert np.isfinite(scores).all() and scores[:2].max() < scores[2:].min()
    assert np.isfinite(client.features("m", broken)).all()
    assert client.anomalies("m", broken, causes=0)[0].percentile == 100


def test_online_updates_take_broken_blocks_however_the_stream_is_cut(client):
    client.train("a", dummies(600), **QUICK)
    client.import_model("b", client.export_model("a"))
    stream = dummies(100)
    stream[::9, :2] = 1
    client.train_batch("a", stream, seed=1)
    for part in np.split(stream, [7, 50]):
        client.train_batch("b", part, seed=1)
    one, other = (safetensors.numpy.load(client.export_model(name)) for name in "ab")
    np.testing.assert_array_equal(one["weights"], other["weights"])


def test_scikit_learn_models_have_independent_units(client, server):
    rows = dummies(600)
    client.train("m", rows, **QUICK)
    with pytest.warns(UserWarning, match="only its features carry over"):
        converted = download_bernoulli_rbm(client, "m")
    np.testing.assert_allclose(converted.transform(rows), client.features("m", rows), atol=1e-5)
    client.import_model("own", RBM(4, n_iter=1, server=server.address).fit(rows).model_file_)
    assert not client.get_model("own").columns.blocks


def test_the_report_sets_samples_beside_the_rows(client, server, tmp_path):
    rows = orders(300).rename(columns={"price": "<b>price"})
    client.train("m", rows, **QUICK)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for file in ([], [tmp_path / "rows.csv"]):
        assert server.rbm("report", "m", *file, "-o", tmp_path / "r.html").returncode == 0
        page = (tmp_path / "r.html").read_text()
        assert "principal components" in page and "cluster 1: " in page
        assert page.count("<figure>") == 6 and "<b>" not in page and "nan" not in page.split()


def test_stored_columns_and_blocks_keep_their_meaning(serve, tmp_path):
    fixture = CASES.with_name("format-2-columns")
    server = serve(data=shutil.copytree(fixture / "data", tmp_path / "data"))
    client, rows = server.client(), pd.read_csv(fixture / "orders.csv")
    broken = dummies(8)
    broken[0, :2] = 1
    for name, found in {
        "orders": client.score("orders", rows),
        "misfits": [each.score for each in client.anomalies("orders", rows)],
        "blocks": client.score("blocks", broken),
    }.items():
        np.testing.assert_allclose(found, np.load(fixture / f"{name}.npy"), atol=1e-3)
    server.rbm("reconstruct", "orders", fixture / "orders.csv", "-o", tmp_path / "out.csv")
    expected = pd.read_csv(fixture / "reconstructed.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=0.02)
    assert client.train_batch("orders", rows) == client.train_batch("blocks", broken) == 3
