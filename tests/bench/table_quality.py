"""Synthetic rows, imputation, anomalies and labels on real tables, beside scikit-learn."""

import numpy as np
import pandas as pd
from running import DATA, SCRATCH, rbm, row, table, train
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from table_peers import IMPUTERS, numbers_of

# Ids, and the times and zones of taxis.
LEFT_OUT = ["customerID", "Booking_ID", "pickup", "dropoff", "pickup_zone", "dropoff_zone"]
SEED = 1


def load(name, most):
    """At most so many random rows, without holes."""
    bundled = {"wine": datasets.load_wine, "breast cancer": datasets.load_breast_cancer}
    if name in bundled:
        rows = bundled[name](as_frame=True).data
    else:
        rows = pd.read_csv(DATA / f"tables/{name}.csv.gz", na_values=[" "])
    rows = rows.drop(columns=LEFT_OUT, errors="ignore").dropna()
    return rows.sample(min(most, len(rows)), random_state=SEED).reset_index(drop=True)


def written(name, rows):
    rows.to_csv(SCRATCH / f"{name}.csv", index=False)
    return SCRATCH / f"{name}.csv"


def output(command, *arguments):
    rbm(command, "m", *arguments, "-o", SCRATCH / "out.csv")
    return pd.read_csv(SCRATCH / "out.csv")


def impossible_cells(samples, rows):
    """Numbers outside a column's range, fractions among whole ones, and unknown categories."""
    count = 0
    for name, column in rows.items():
        if name not in numbers_of(rows):
            count += (~samples[name].isin(column)).sum()
            continue
        fraction = (samples[name] % 1 != 0) & (column % 1 == 0).all()
        count += (fraction | ~samples[name].between(column.min(), column.max())).sum()
    return count


def synthetic():
    table("Synthetic rows", "AUC", "Impossible cells", "Seconds to train")
    for name in ("hotel", "diamonds", "telco", "taxis"):
        rows = load(name, 6000)
        seconds = train(written("train", rows[:4000]), "")
        samples = output("sample", "-n", 2000, "--seed", SEED)
        both = pd.concat([rows[4000:], samples])
        both = both.astype(dict.fromkeys(both.columns.difference(numbers_of(rows)), "category"))
        fitted, unseen, truth, unseen_truth = train_test_split(
            both, np.arange(4000) >= 2000, train_size=0.6, random_state=SEED
        )
        judge = HistGradientBoostingClassifier(max_iter=60, random_state=SEED).fit(fitted, truth)
        auc = roc_auc_score(unseen_truth, judge.predict_proba(unseen)[:, 1])
        row(name, f"{auc:.2f}", str(impossible_cells(samples, rows)), f"{seconds:.0f}")


def errors_of(filled, truth, holes):
    """Of the numbers in deviations, and the share of wrong categories."""
    numbers = numbers_of(truth)
    others = truth.columns.difference(numbers)
    misses = ((filled[numbers] - truth[numbers]) / truth[numbers].std().replace(0, 1)).to_numpy()
    wrong = (filled[others].to_numpy() != truth[others].to_numpy())[holes[others].to_numpy(bool)]
    return np.sqrt(np.mean(misses[holes[numbers]] ** 2)), wrong.mean() if wrong.size else np.nan


def imputation():
    def show(name, errors):
        row(name, *(f"{a:.3f}" + ("" if np.isnan(b) else f", {b:.3f}") for a, b in errors))

    table("Imputation", "rbm", *IMPUTERS)
    results = []
    for name in ("diamonds", "hotel", "taxis", "penguins", "wine", "breast cancer"):
        rows = load(name, 3000)
        holed, cut = (
            rows.mask(np.random.default_rng(SEED).random(rows.shape) < 0.2),
            len(rows) * 7 // 10,
        )
        test, truth = (part[cut:].reset_index(drop=True) for part in (holed, rows))
        train(written("train", holed[:cut]), "")
        fills = [output("impute", written("test", test), "--expectations")]
        fills += [impute(holed[:cut], test) for impute in IMPUTERS.values()]
        results.append([errors_of(fill, truth, test.isna()) for fill in fills])
        show(name, results[-1])
    show("Mean", np.nanmean(results, axis=0))


def anomalies():
    table("Anomalies", "rbm, on normal rows", "Isolation Forest", "rbm, on all", "Isolation Forest")
    results = []
    for file in sorted((DATA / "anomalies").glob("*.npz")):
        data = np.load(file)
        picked = np.random.default_rng(SEED).permutation(len(data["y"]))[:4000]
        rows, odd = pd.DataFrame(data["X"][picked]).add_prefix("x"), data["y"][picked]
        fitted, test, fitted_odd, test_odd = train_test_split(
            rows, odd, test_size=0.3, stratify=odd, random_state=SEED
        )
        results.append([])
        for known in (fitted[fitted_odd == 0], fitted):
            train(written("train", known), "")
            ours = output("anomalies", written("test", test), "--causes", 0).percentile
            theirs = -IsolationForest(random_state=SEED).fit(known).score_samples(test)
            results[-1] += [roc_auc_score(test_odd, scores) for scores in (ours, theirs)]
        row(file.stem, *(f"{auc:.3f}" for auc in results[-1]))
    row("Mean", *(f"{auc:.3f}" for auc in np.mean(results, axis=0)))


def labels():
    table("Log loss", "rbm", "Logistic regression")
    for name in ("telco", "hotel"):
        rows = load(name, 6000)
        label = rows.columns[-1]
        train(written("train", rows[:4000]), "", "--label-column", label)
        test = written("test", rows[4000:])
        ours = output("predict", test, "--probabilities", "--unseen-as-missing").sort_index(axis=1)
        wide = pd.get_dummies(rows.drop(columns=label)).astype(float)
        wide = (wide - wide[:4000].mean()) / wide[:4000].std().replace(0, 1)
        peer = LogisticRegression(max_iter=2000).fit(wide[:4000], rows[label][:4000])
        chances = ours.to_numpy(), peer.predict_proba(wide[4000:])
        row(name, *(f"{log_loss(rows[label][4000:], each):.3f}" for each in chances))
