"""Recommendation, through the command line and Python."""

import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from conftest import ROOT, bits
from rbm_client import RbmError
from rbm_client import messages as m

CASES = ROOT / "tests/fixtures/cases"


def films(people=300, seed=0):
    """People watch mostly one of three genres, and like either its odd or its even films."""
    random = np.random.default_rng(seed)
    rows = []
    for person in range(people):
        for film in range(60):
            if random.random() < (0.5 if film // 20 == person % 3 else 0.03):
                stars = 4.5 if film % 2 == person % 2 else 1.5
                rows.append((f"p{seed}-{person}", 100 + film, stars + random.choice([-0.5, 0.5])))
    return pd.DataFrame(rows, columns=["who", "film", "stars"]).sample(frac=1, random_state=0)


def number_of(people):
    return people.str.split("-").str[1].astype(int)


@pytest.fixture
def run(server, tmp_path):
    def command(name, text, *options):
        (tmp_path / "in.csv").write_text(text)
        ended = server.rbm(name, "m", tmp_path / "in.csv", *options, "-o", tmp_path / "out.csv")
        assert ended.returncode == 0, ended.stderr
        return (tmp_path / "out.csv").read_text(), json.loads(ended.stdout)

    return command


@pytest.fixture
def trained(client):
    return client.train("m", films(), ratings=True, seed=1)


def test_new_people_get_their_genre_and_their_taste(client, trained):
    summary = trained.training.ratings
    assert summary.rmse < 0.7 < 1.4 < summary.rmse_of_item_means
    assert summary.precision > 2 * summary.precision_of_popularity

    new = films(30, seed=1)
    best = client.recommend("m", new, 3)
    assert list(best.columns) == ["who", "film", "rank", "score"]
    assert list(best.who[::3]) == list(new.who.unique()) and list(best["rank"][:3]) == [1, 2, 3]
    assert best.merge(new).empty
    assert ((best.film - 100) // 20 == number_of(best.who) % 3).mean() > 0.85
    assert (best.film % 2 == number_of(best.who) % 2).mean() > 0.85
    assert client.recommend("m", pl.from_pandas(new), 3).to_pandas().equals(best)

    asked = new.assign(stars=new.stars.mask(np.arange(len(new)) % 4 == 0))
    filled = client.impute("m", asked)
    assert filled[asked.stars.notna()].equals(new[asked.stars.notna()])
    errors = (filled.stars - new.stars)[asked.stars.isna()]
    assert np.sqrt((errors**2).mean()) < 0.8 and filled.stars.between(1, 5).all()
    assert (filled.stars[asked.stars.isna()] % 0.5 != 0).mean() > 0.9

    features = client.features("m", new)
    first = new[new.who == new.who.iloc[0]]
    assert len(features) == 30
    np.testing.assert_allclose(client.features("m", first)[0], features[0], atol=1e-4)
    alone = client.recommend("m", dict(zip(first.film, first.stars, strict=True)), 3)
    assert [film for film, _ in alone] == list(best.film[:3])


def test_the_command_line_agrees_with_python(client, trained, run, tmp_path):
    new = films(20, seed=1).assign(seen="today")
    run("recommend", new.to_csv(index=False), "-n", 4)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv"), client.recommend("m", new, 4), atol=1e-5
    )
    asked = new.assign(stars=new.stars.mask(np.arange(len(new)) % 3 == 0)).reset_index(drop=True)
    run("impute", asked.to_csv(index=False))
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv"), client.impute("m", asked), atol=1e-5
    )
    run("features", new[["film", "stars", "who"]].to_csv(index=False))
    written = pd.read_csv(tmp_path / "out.csv", index_col="who")
    assert list(written.index) == list(new.who.unique())
    np.testing.assert_allclose(written, client.features("m", new), atol=1e-4)


def test_unknown_items_empty_histories_and_repeated_pairs(client, trained, run):
    history = "who,film,stars\nann,100,5\nann,102,5\nann,101,1\n"
    plain, _ = run("recommend", history)
    with_unknown, said = run("recommend", history + "ann,999,5\n")
    assert with_unknown == plain and said["unknown_items"] == 1
    assert run("recommend", history.replace("\n", "\nann,100,1\n", 1))[0] == plain
    assert run("recommend", history + "ann,100,1\n")[0] != plain

    popular = films().film.value_counts()
    listed = [
        int(line.split(",")[1]) for line in run("recommend", "who,film\nbo,\n")[0].split()[1:]
    ]
    assert list(popular[listed]) == list(popular[:10])
    assert [film for film, _ in client.recommend("m", [])] == listed
    with pytest.warns(UserWarning, match="1 of the rows"):
        assert [film for film, _ in client.recommend("m", [999])] == listed

    rated = "".join(
        f"{who},{film},{stars}\n" for who, stars in (("a", 5), ("b", 1)) for film in range(100, 120)
    )
    text, _ = run("impute", rated + "a,999,\nb,999,\n")
    generous, harsh = (float(line.split(",")[2]) for line in text.split()[-2:])
    assert 5 >= generous > harsh >= 1


def test_a_file_without_ratings_is_implicit_feedback(server, client, tmp_path):
    films().assign(stars=1.7e9).to_csv(tmp_path / "seen.csv", index=False, header=False)
    assert server.rbm("train", "m", tmp_path / "seen.csv", "--ratings").returncode == 0
    best = client.recommend("m", films(30, seed=1)[["who", "film"]], 3)
    assert ((best.film - 100) // 20 == number_of(best.who) % 3).mean() > 0.9
    with pytest.raises(RbmError, match="trained without ratings"):
        client.impute("m", films(3))


def test_a_sparse_matrix_has_a_row_for_each_person(client):
    frame = films()
    rows = scipy.sparse.csr_array((frame.stars, (number_of(frame.who), frame.film - 100)))
    for options in {"ratings": True}, {"absent_is_missing": True}:
        client.train("m", rows, **options)
        people, items = client.recommend("m", rows[:30], 2)[:, :2].T.astype(int)
        assert (items // 20 == people % 3).mean() > 0.85 and not rows[people, items].any()
        filled = client.impute("m", rows[:30])
        assert (filled[0, 0:20:2].mean() - filled[0, 1:20:2].mean()) > 2
        dense = np.where(rows[:30].toarray() == 0, np.nan, rows[:30].toarray())
        np.testing.assert_allclose(
            client.features("m", dense), client.features("m", rows[:30]), atol=1e-4
        )


def test_ratings_as_people_save_them(server, client, run):
    results = []
    for file in "ratings.data", "ratings_long.csv", "ratings.dat":
        ended = server.rbm("train", "m", CASES / file, "--ratings", "--seed", 1)
        assert ended.returncode == 0, ended.stderr
        assert client.get_model("m").training.train_rows == 32
        text, _ = run("recommend", (CASES / file).read_text(), "-n", 2)
        results.append(text.split()[1:])
    assert results[0] == results[1] == results[2] != []
    assert 1 <= float(run("impute", "1::6::3\n1::2::\n")[0].split(",")[-1]) <= 5

    assert (
        server.rbm("train", "m", CASES / "ratings_sparse.svm", "--absent-is-missing").returncode
        == 0
    )
    ratings = client.get_model("m").training.ratings
    assert ratings.rmse < ratings.rmse_of_item_means
    filled = np.array(run("impute", "0 3:5 7:5\n")[0].split(","), float)
    assert filled[2] == 5 and filled.min() >= 1 and filled.max() <= 5


def test_ids_keep_their_spelling(server, client, run, tmp_path):
    items = ["007", "7", "NA", "Yes", "1", "=1+1", "1e3", "1000", str(2**63 + 1), str(2**63 + 2)]
    text = "".join(f"{who},{item},{len(item) % 5}\n" for who in ("a", "NA") for item in items)
    (tmp_path / "ids.csv").write_text(text)
    assert server.rbm("train", "m", tmp_path / "ids.csv", "--ratings").returncode == 0
    assert [column.name for column in client.get_model("m").columns.list] == items
    listed = run("recommend", "NA,7,3\nNA,1,2\n")[0]
    assert "NA,007," in listed and "NA,7," not in listed and "NA,'=1+1," in listed


def test_a_version_moves_as_a_file_and_other_calls_are_refused_by_name(
    server, client, trained, tmp_path
):
    client.import_model("copy", client.export_model("m"))
    assert client.recommend("copy", films(5)).equals(client.recommend("m", films(5)))
    assert server.rbm("report", "m", "-o", tmp_path / "m.html").returncode == 0
    client.train("bits", bits(30, 4), epochs=1)
    for words, call in [
        ("ratings=True", lambda: client.recommend("bits", [1])),
        ("no distribution", lambda: client.sample("m", 1)),
        ("a row for each person", lambda: client.reconstruct("m", films(3))),
        ("from scratch", lambda: client.train("m", films(3), mode="continue")),
        ("no learning_rate", lambda: client.train("m", films(3), ratings=True, learning_rate=1)),
        (
            '"good" is no rating',
            lambda: client.train("m", [["a", "b", 1], ["a", "c", "good"]], ratings=True),
        ),
    ]:
        with pytest.raises(RbmError, match=words):
            call()


def test_validation_ratings_may_be_given_and_a_short_run_says_so(client):
    frame = films()
    job = client.train("m", frame[500:], valid=frame[:500], ratings=True, epochs=2, hidden_units=6)
    assert job.training.valid_rows == 500 and client.features("m", frame).shape == (300, 6)
    assert [each.kind for each in job.training.diagnoses] == [m.Diagnosis.KIND_LITTLE_LEARNED]


@pytest.mark.parametrize("mode", ["from_scratch", "continue"])
def test_a_collapsed_model_is_not_published(client, mode):
    rows = np.repeat(bits(1000, 10), 3, axis=1)
    client.train("m", rows, epochs=20, hidden_units=12, seed=1)
    with pytest.raises(RbmError, match="collapsed.*independent columns"):
        client.train(
            "m",
            rows,
            mode=mode,
            epochs=3,
            optimizer="sgd",
            learning_rate=12,
            batch_size=5,
            hidden_units=12,
            seed=1,
        )
    assert client.get_model("m").version.number == 1


def test_a_run_that_is_merely_short_gets_a_diagnosis(client):
    rows = np.repeat(bits(1000, 10), 3, axis=1)
    for epochs, expected in (1, [m.Diagnosis.KIND_LITTLE_LEARNED]), (100, []):
        job = client.train("m", rows, epochs=epochs, hidden_units=12, seed=1)
        assert [each.kind for each in job.training.diagnoses] == expected


def test_stored_ratings_signs_and_words_keep_opening(serve, tmp_path):
    fixture = ROOT / "tests/fixtures/format-2-ratings"
    server = serve(data=shutil.copytree(fixture / "data", tmp_path / "data"))
    for model in "films", "seen":
        best = server.client().recommend(model, pd.read_csv(CASES / "ratings_long.csv"), 2)
        pd.testing.assert_frame_equal(best, pd.read_csv(fixture / f"{model}.csv"), atol=1e-5)
    server.rbm("reconstruct", "sales", fixture / "sales.csv", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == (fixture / "reconstructed.csv").read_text()
