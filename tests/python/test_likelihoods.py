"""Log Z as versions keep it, and scores that do not depend on how a table is cut."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
from conftest import bits, random_model, wait_until
from scipy.special import gammaln, logsumexp

UNITS = 40


def two_modes(flipped):
    """A model with a light mode and one that weighs e^15, and its true log Z.

    They are all zeros and all ones, but for the units that are flipped.
    """
    weight, light, heavy = 0.6, -12, -12 + 15 / (2 * UNITS)
    ones = np.arange(UNITS + 1)
    ways = gammaln(UNITS + 1) - gammaln(ones + 1) - gammaln(UNITS - ones + 1)
    visible, hidden = heavy + (heavy - light), light
    log_z = logsumexp(ways + visible * ones + UNITS * np.logaddexp(0, hidden + weight * ones))
    sign = np.where(flipped, -1, 1)
    tensors = {
        "weights": np.outer(sign, np.full(UNITS, weight)),
        "visible_bias": sign * visible,
        "hidden_bias": np.full(UNITS, hidden + weight * flipped.sum()),
    }
    file = safetensors.numpy.save({k: v.astype(np.float32) for k, v in tensors.items()})
    return file, log_z - visible * flipped.sum()


@pytest.mark.parametrize("flips", [0, UNITS // 2])
def test_a_first_call_with_one_row_does_not_fix_log_z(server, client, flips):
    flipped = np.arange(UNITS) < flips
    file, log_z = two_modes(flipped)
    client.import_model("m", file)
    light, heavy = flipped[None].astype(float), 1.0 - flipped[None]
    client.evaluate("m", light)
    server.stop()
    server.start()
    later = client.evaluate("m", heavy)
    assert -0.1 < later.log_likelihood <= 1e-4
    kept = client.get_model("m").version.log_partition
    assert kept.value == pytest.approx(log_z, abs=0.05)
    assert client.evaluate("m", light).log_likelihood == pytest.approx(-15, abs=0.1)


@pytest.mark.parametrize("command", ["evaluate", "score"])
def test_one_log_z_serves_a_file_whose_last_rows_correct_it(server, client, tmp_path, command):
    flipped = np.arange(UNITS) % 2 == 0
    client.import_model("m", two_modes(flipped)[0])
    rows = np.tile(flipped, (300_000, 1))
    rows[-1] ^= True
    np.save(tmp_path / "rows.npy", rows)
    more = ["--normalized", "-o", tmp_path / "out.npy"] if command == "score" else []
    done = server.rbm(command, "m", tmp_path / "rows.npy", *more)
    assert done.returncode == 0, done.stderr
    if command == "score":
        np.testing.assert_allclose(np.load(more[-1]), [-15] * 299_999 + [0], atol=0.1)
    else:
        assert json.loads(done.stdout)["log_likelihood"] == pytest.approx(-15, abs=0.1)


def test_an_estimate_from_more_rows_is_made_once(client):
    client.import_model("m", random_model(UNITS, UNITS)[1])
    rows = bits(200, UNITS)
    client.evaluate("m", rows[:1])
    assert client.get_model("m").version.log_partition.rows == 1
    client.evaluate("m", rows)
    kept = client.get_model("m").version.log_partition
    assert kept.rows > 100
    client.evaluate("m", rows[:3])
    assert client.get_model("m").version.log_partition == kept


def test_first_calls_at_once_anneal_once(client):
    client.import_model("m", random_model(UNITS, UNITS)[1])
    rows = bits(200, UNITS)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: client.evaluate("m", rows).log_likelihood, range(8)))
    # Each run of annealing has a fresh seed, and would give another figure.
    assert len(set(results)) == 1


def test_a_first_evaluation_does_not_wait_for_an_update(server, client):
    client.import_model("m", random_model(200, 8)[1])
    rows = bits(3200, 200)
    with ThreadPoolExecutor(1) as pool:
        updating = server.client()
        update = pool.submit(updating.train_batch, "m", rows, gibbs_steps=100_000, chains=1000)
        try:
            wait_until(lambda: server.metric('rbm_calls_in_flight{lane="training"}') == 1)
            with server.client(timeout=20) as impatient:
                first = impatient.evaluate("m", rows[:50])
            assert not update.done()
        finally:
            updating.close()
    assert client.evaluate("m", rows[:50]) == first
    wait_until(
        lambda: (
            client.evaluate("m", rows[:50])
            and client.get_model("m").version.HasField("log_partition")
        )
    )


def test_log_probabilities_of_grey_rows_agree_with_the_evaluation(server, client, tmp_path):
    client.import_model("m", random_model(12, 5, spread=1.5)[1])
    rows = np.random.default_rng(0).random((500, 12)).astype(np.float32)
    likelihood = client.evaluate("m", rows).log_likelihood
    assert client.score("m", rows, normalized=True).mean() == pytest.approx(likelihood, abs=1e-4)
    np.save(tmp_path / "rows.npy", rows)
    done = server.rbm("score", "m", tmp_path / "rows.npy", "--normalized", "-o", tmp_path / "o.npy")
    assert json.loads(done.stdout)["binarized"]
    assert np.load(tmp_path / "o.npy").mean() == pytest.approx(likelihood, abs=1e-4)


def test_the_reconstruction_error_is_a_mean_over_the_known_cells(server, client, tmp_path):
    tensors, _ = random_model(64, 2, spread=0)
    client.import_model("m", safetensors.numpy.save(tensors))
    # Every reconstruction is one half. The first rows are one half too, and the last are ones.
    rows = np.full((300_000, 64), 0.5, np.float32)
    rows[150_000:] = 1
    rows[150_000:, :3] = np.nan
    expected = 0.25 * 61 / (61 + 64)
    assert client.evaluate("m", rows).reconstruction_error == pytest.approx(expected, rel=1e-6)
    np.save(tmp_path / "rows.npy", rows)
    printed = json.loads(server.rbm("evaluate", "m", tmp_path / "rows.npy").stdout)
    assert printed["reconstruction_error"] == pytest.approx(expected, rel=1e-6)
