import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from conftest import bits, customers, features_of, random_model, wait_until
from rbm_client import Client, RbmError, messages
from rbm_client.tables import Rows


@pytest.mark.parametrize("count", [1, 8, 40_000])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda rows: rows.astype(bool),
        lambda rows: rows.astype(">i8"),
        scipy.sparse.coo_matrix,
        pd.DataFrame,
        lambda rows: rows.reshape(-1, 5, 7),
    ],
)
def test_every_form_of_rows_gives_the_same_features(client, form, count):
    tensors, file = random_model(35, 70)
    client.import_model("m", file)
    rows = bits(count, 35)
    np.testing.assert_allclose(
        client.features("m", form(rows)), features_of(tensors, rows), atol=1e-5
    )


def test_rows_travel_in_their_smallest_form():
    assert len(Rows(bits(10, 35)).message().data) == 50
    assert Rows(np.full((2, 2), 7, np.uint8)).message().encoding == messages.ENCODING_UINT8
    assert list(Rows(np.array([[2**53 + 1, 0]])).message().cells) == [str(2**53 + 1), "0"]
    for bad in (np.zeros((3, 0)), np.zeros((2, 2), complex)):
        with pytest.raises(ValueError, match="real numbers, dates or text"):
            Rows(bad)


def test_inference_agrees_with_numpy_across_chunks(client):
    tensors, file = random_model(6, 3, spread=1)
    client.import_model("m", file)
    weights, visible, hidden = (tensors[name].astype(float) for name in tensors)

    def energy(rows):
        return -rows @ visible - np.logaddexp(0, rows @ weights + hidden).sum(axis=1)

    states = (np.arange(64)[:, None] >> np.arange(6)) & 1
    log_z = np.logaddexp.reduce(-energy(states))
    rows = bits(20_000, 6)
    means = features_of(tensors, rows)
    decoded = 1 / (1 + np.exp(-(means @ weights.T + visible)))
    np.testing.assert_allclose(client.reconstruct("m", rows), decoded, atol=1e-5)
    np.testing.assert_allclose(client.decode("m", means), decoded, atol=1e-5)
    np.testing.assert_allclose(client.score("m", rows), energy(rows), atol=1e-4)
    np.testing.assert_allclose(
        client.score("m", rows, normalized=True), -energy(rows) - log_z, atol=1e-4
    )
    np.testing.assert_allclose(client.features("m", rows, dtype="uint8"), 255 * means, atol=0.51)
    np.testing.assert_allclose(client.features("m", rows, dtype="float16"), means, atol=1e-3)
    np.testing.assert_allclose(
        np.vstack(list(client.stream_features("m", np.split(rows, 4)))), means, atol=1e-5
    )
    assert client.evaluate("m", rows).log_likelihood == pytest.approx(
        -energy(rows).mean() - log_z, abs=1e-4
    )

    samples = client.sample("m", 20_000, steps=30, seed=1)
    np.testing.assert_allclose(
        samples.mean(axis=0), np.exp(-energy(states) - log_z) @ states, atol=0.02
    )
    assert (client.sample("m", 20_000, steps=30, seed=1) == samples).all()
    assert client.sample("m", 7, start=rows[:3], steps=1).shape == (7, 6)


def test_a_frame_comes_back_in_its_own_terms(client):
    frame = customers()
    job = client.train("shop", frame, hidden_units=8, seed=1)
    assert (job.version, client.list_datasets()) == (1, [])

    holes = frame.head(6)[["city", "member", "id", "age"]].set_index(np.arange(6) * 10)
    holes.loc[0, "city"], holes.loc[10, "age"] = None, np.nan
    filled = client.impute("shop", holes)
    assert filled.loc[0, "city"] == frame.city[0]
    assert filled.loc[10, "age"] == pytest.approx(60 if frame.member[1] else 30, abs=5)
    pd.testing.assert_frame_equal(
        filled.mask(holes.isna()), holes.mask(holes.isna()), check_dtype=False
    )
    assert client.impute("shop", holes.assign(city=np.nan)).city.tolist() == frame.city[:6].tolist()

    restored = client.reconstruct("shop", holes)
    assert (list(restored), list(restored.index)) == (["age", "city", "member"], list(holes.index))
    assert restored.city.tolist() == frame.city[:6].tolist()
    assert client.sample("shop", 5).age.dtype == float
    odd = pd.DataFrame({"age": [30], "city": ["Rome"], "member": [False]})
    assert client.anomalies("shop", odd)[0].causes[0].column == 1
    with pytest.raises(RbmError, match="row 1, column 2.*Paris"):
        client.features("shop", odd.assign(city="Paris"))
    assert client.features("shop", odd.assign(city="Paris"), unseen_as_missing=True).shape == (1, 8)


def test_imputing_an_array_keeps_the_known_digits(client):
    client.import_model("m", random_model(3, 2)[1])
    filled = client.impute("m", np.array([[0.123456789012, np.nan, 1]]))
    assert filled[0, 0] == 0.123456789012 and 0 < filled[0, 1] < 1


def test_models_datasets_and_jobs_are_managed(client):
    assert client.health()
    client.create_model("m", 5, 2)
    assert [client.train_batch("m", bits(4, 5), request_id="a", sampler="cd") for _ in "12"] == [
        2,
        2,
    ]
    assert list(client.tag_version("m@1", "first").tags) == ["first"]
    assert client.restore_version("m@first").current.number == 1
    client.delete_version("m@2")
    assert [version.number for version in client.list_versions("m")] == [1]

    assert client.upload_dataset(bits(50, 5), "rows").rows == 50
    job = client.start_job("m", "rows", epochs=10_000_000)
    assert (
        client.cancel_job(job.id).state
        == client.get_job(job.id).state
        == messages.Job.STATE_CANCELLED
    )
    with pytest.raises(RbmError, match="cancelled"):
        client.wait_for_job(client.list_jobs("m")[0].id)
    client.delete_dataset("rows")
    client.delete_model("m", force=True)
    assert client.list_models() == client.list_datasets() == []


def test_errors_carry_the_servers_message_and_leave_nothing(client):
    with pytest.raises(RbmError, match="there is no model m") as raised:
        client.features("m", bits(100, 3))
    assert pickle.loads(pickle.dumps(raised.value)).code == "NOT_FOUND"
    with pytest.raises(RbmError, match="batch_size must be"):
        client.train("m", bits(9, 3), valid=bits(9, 3), batch_size=0)
    with pytest.raises(RbmError, match="diverged") as raised:
        client.train("m", bits(99, 9), learning_rate=1e6)
    assert raised.value.code == "FAILED_PRECONDITION"
    late_failure = np.full((40_000, 1), b"x", object)
    late_failure[-1] = b"\xff"
    with pytest.raises(UnicodeDecodeError):
        client.upload_dataset(late_failure)
    assert client.list_datasets() == []


def test_calls_outlast_a_restart(server, client):
    client.create_model("m", 5, 2)
    server.kill()
    with pytest.raises(RbmError, match="start one with `rbm-server`"):
        Client(server.address, retry_seconds=0).list_models()
    threading.Timer(0.3, server.start).start()
    assert client.train_batch("m", bits(4, 5)) == 2

    def restart():
        wait_until(lambda: (jobs := client.list_jobs()) and jobs[0].progress > 0)
        server.kill()
        time.sleep(0.2)
        server.start()

    restarter = threading.Thread(target=restart)
    restarter.start()
    assert client.train("n", bits(500, 100), epochs=300).version == 1
    restarter.join()


def test_a_busy_server_is_tried_again(serve):
    server = serve("--max-calls", 1)
    client = server.client(retry_seconds=30)
    client.import_model("m", random_model(100, 100)[1])
    rows = bits(1, 100)
    with ThreadPoolExecutor() as pool:
        # It holds the one place until its deadline.
        holder = pool.submit(server.client(timeout=3).sample, "m", 256, steps=10_000_000)
        wait_until(lambda: server.metric('rbm_calls_in_flight{lane="inference"}'))
        time.sleep(0.3)
        with pytest.raises(RbmError, match="busy"):
            Client(client.address, retry_seconds=0).score("m", rows)
        assert client.score("m", rows).shape == (1,)
        assert holder.exception().code == "DEADLINE_EXCEEDED"


def test_progress_shows_when_asked(server, capsys):
    server.client().train("m", bits(20, 3), epochs=1)
    assert capsys.readouterr().err == ""
    server.client(progress=True).train("m", bits(20, 3), epochs=1)
    assert "training" in capsys.readouterr().err


def test_labels_pick_the_columns_and_other_things_are_refused(client):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=[10, 20, 30])
    client.train("m", frame, epochs=5)
    expected = client.features("m", frame.head(1))
    np.testing.assert_array_equal(client.features("m", frame.head(1)[[30, 20, 10]]), expected)
    np.testing.assert_array_equal(client.features("m", frame.iloc[0][::-1]), expected)
    assert list(client.reconstruct("m", frame)) == [10, 20, 30]
    for rows, cause in (
        (frame[10], "two dimensions"),
        ("rows.csv", "not a str"),
        ([[{"a": 1}]], "holds a whole dict"),
    ):
        with pytest.raises(ValueError, match=cause):
            client.train("m", rows)


def test_a_frames_types_and_digits_survive(client):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(random.choice([1, 2, 3], 60)),
            "word": pd.Categorical(random.choice(["a", "b"], 60)),
            "time": 1.7e9 + 50 * random.random(60),
        }
    )
    client.train("m", frame, epochs=1)
    code, _, time_column = client.get_model("m").columns.list
    assert list(code.categories) == ["1", "2", "3"]
    assert time_column.levels[0].low == pytest.approx(frame.time.min(), abs=1e-5)
    holes = frame.mask(np.eye(60, 3, dtype=bool))
    filled = client.impute("m", holes)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(holes.isna()), holes)
    assert isinstance(client.impute("m", [[1, "a", None]])[0, 2], float)
