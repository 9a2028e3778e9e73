"""Warnings, and what results show in a terminal and in a notebook."""

import os
import pickle
import re
import subprocess
import sys
import warnings
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT, bits, customers
from rbm_client import DiagnosisWarning, IgnoredColumnWarning, RbmError, RBMTransformer
from rbm_client import messages as m

MARKUP = "<script>alert(1)</script>"


def test_importing_prints_nothing():
    # tqdm takes this for a notebook without widgets.
    program = """
import sys, types
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
import rbm_client
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_column_that_is_left_out_unasked_is_a_warning_at_the_callers_line(server, client):
    frame = customers().assign(empty=np.nan)
    fits = [
        lambda: client.train("m", frame, epochs=1),
        lambda: RBMTransformer(2, n_iter=1, server=server.address).fit_transform(frame),
    ]
    for fit in fits:
        with pytest.warns(IgnoredColumnWarning) as caught:
            fit()
        ours = [each for each in caught if each.category is IgnoredColumnWarning]
        assert [re.search(r": (.*?);", str(each.message))[1] for each in ours] == [
            "'id'",
            "'empty'",
        ]
        assert {each.filename for each in ours} == {__file__}
    with warnings.catch_warnings():
        warnings.simplefilter("error", IgnoredColumnWarning)
        client.train("m", frame, epochs=1, mode="continue")
        types = {"id": "id", "5": "ignored"}
        client.train("n", frame, epochs=1, column_types=types, label_column="city")


def test_diagnoses_are_warnings(client):
    with pytest.warns(DiagnosisWarning) as caught:
        job = client.train(
            "m", bits(60, 40), hidden_units=64, epochs=400, learning_rate=0.05, seed=1
        )
    assert [str(each.message) for each in caught] == [d.message for d in job.training.diagnoses]
    assert job.training.diagnoses[0].message[:60] in repr(client.get_model("m"))


def test_results_show_as_short_tables_and_keep_their_fields(client):
    frame = customers()
    job = client.train("shop", frame, hidden_units=4, epochs=5)
    detail, evaluation = client.get_model("shop"), client.evaluate("shop", frame)
    client.upload_dataset(frame, "visits")
    for result, words in [
        (job, ["shop@1", "succeeded", f"{job.training.chosen.train_log_likelihood:.2f}"]),
        (detail, ["4 hidden", "1 categorical column", "city"]),
        (evaluation, [f"{evaluation.log_likelihood:.3f} nats a row", "exact"]),
        (client.list_models(), ["1 model", "shop"]),
        (client.list_models()[0], ["Model shop"]),
        (client.list_versions("shop"), ["1 version", "rbm"]),
        (client.list_jobs(), [job.id, "succeeded"]),
        (client.list_datasets(), ["visits", "300"]),
    ]:
        assert str(result) == repr(result) and len(str(result).splitlines()) < 16
        assert all(word in repr(result) and word in result._repr_html_() for word in words)
        assert pickle.loads(pickle.dumps(result)) == result
    assert isinstance(job, m.Job) and isinstance(detail, m.VersionDetail)
    assert isinstance(client.list_jobs(), list) and repr(client.list_jobs("none")) == "[]"


def test_a_wide_model_and_a_long_list_stay_short(client):
    client.train("wide", pd.DataFrame(bits(20, 500)).add_prefix("pixel"), hidden_units=2, epochs=1)
    assert "and 492 more" in repr(client.get_model("wide"))
    for number in range(25):
        client.create_model(f"m{number}", 2, 2)
    lines = repr(client.list_models()).splitlines()
    assert lines[0] == "26 models, of which the first 20" and len(lines) == 22


@pytest.mark.parametrize("count", [20, 300])
def test_anomalies_show_the_strangest_rows_and_their_cells(client, count):
    client.train("shop", customers(), hidden_units=4, epochs=5)
    later = customers()[:count].rename(index=lambda row: f"r{row}")
    later.loc["r7", "age"] = 500
    found = client.anomalies("shop", later)
    assert isinstance(found, list) and found[7].percentile == 100
    title, _, first, *others = repr(found).splitlines()
    assert title == f"The 10 strangest of {count} rows" and len(others) == 9
    assert first.split()[:2] == ["r7", "100.0"] and "age = 500" in first
    assert "age = 500" in repr(client.anomalies("shop", pl.from_pandas(later)))
    found.sort(key=lambda each: each.score)
    assert list(found.to_frame().loc["r7", ["percentile", "cause1"]]) == [100, "age"]


def test_users_text_stays_text(installed, client):
    frame = customers().rename(columns={"city": f"{MARKUP}\x1b[2J\n$x$"})
    client.train("shop", frame, epochs=1, labels=np.where(frame.member, MARKUP, "b"))
    frame.iloc[0, 2] = MARKUP
    for result in (
        client.get_model("shop"),
        client.anomalies("shop", frame.set_axis([MARKUP] * 300)),
    ):
        page = result._repr_html_()
        assert "<script" not in page and MARKUP in unescape(page) and "$x$" not in page
        assert "\x1b" not in repr(result) and r"\x1b[2J\n" in repr(result)
    report = client.report("shop")
    assert "<script" not in report.html and MARKUP in unescape(report.html)
    assert unescape(re.search(r'srcdoc="([^"]*)"', report._repr_html_())[1]) == report.html


@pytest.mark.parametrize("named", [True, False])
def test_the_report_is_that_of_the_command_line(installed, server, client, tmp_path, named):
    rows, file = (
        (customers(), tmp_path / "rows.csv") if named else (bits(40, 6), tmp_path / "rows.npy")
    )
    rows.to_csv(file, index=False) if named else np.save(file, rows)
    client.train("m", rows, hidden_units=4, epochs=5)
    client.evaluate("m", rows)  # The version keeps its log Z from here on, and a page gives it.
    done = server.rbm("report", "m", file, "-o", tmp_path / "theirs.html", "--seed", 1)
    assert done.returncode == 0, done.stderr
    client.report("m", rows, seed=1).save(tmp_path / "ours.html")
    assert (tmp_path / "ours.html").read_text() == (tmp_path / "theirs.html").read_text()


def test_a_report_uses_the_clients_token_and_names_what_is_wrong(
    installed, serve, tmp_path, monkeypatch
):
    (tmp_path / "token").write_text("a-long-enough-secret-token\n")
    guarded = serve("--token-file", tmp_path / "token")
    monkeypatch.setenv("RBM_TOKEN", "that-of-another-server")
    client = guarded.client(token_file=tmp_path / "token")
    client.train("m", bits(20, 3), hidden_units=2, epochs=1)
    assert "<h1>m@1</h1>" in client.report("m").html
    with pytest.raises(RbmError, match="columns"):
        client.report("m", bits(20, 4))


def test_an_estimator_has_a_report_and_leaves_nothing(installed):
    page = RBMTransformer(2, n_iter=1).fit(customers()).report(customers()).html
    assert "<h1>RBMTransformer@1</h1>" in page and "<h2>Evaluation</h2>" in page
    assert list(installed.iterdir()) == []
