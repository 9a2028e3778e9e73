"""Prints tables of docs/quality.md. tests/bench/ratings starts a server and runs this."""

import os
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from rbm_client import Client
from running import DATA, SCRATCH, rbm, row, table, train

LIKED = 4


def split(ratings):
    """Every fifth is held out."""
    held = np.arange(len(ratings)) % 5 == 4
    return ratings[~held], ratings[held]


def load():
    ratings = pd.read_csv(DATA / "ratings/ratings.csv.gz").iloc[:, :3]
    ratings.columns = ["person", "item", "rating"]
    return ratings.assign(**{key: pd.factorize(ratings[key])[0] for key in ("person", "item")})


def matrix(ratings, shape, values=None):
    values = np.ones(len(ratings), np.float32) if values is None else values
    return scipy.sparse.csr_array((values, (ratings.person, ratings.item)), shape)


def biases(known, shape):
    mean, of_people = known.rating.mean(), np.zeros(shape[0])
    people, items = known.person.to_numpy(), known.item.to_numpy()

    def shrunk(ids, residuals, size, prior):
        return np.bincount(ids, residuals, size) / (np.bincount(ids, minlength=size) + prior)

    of_items = shrunk(items, known.rating - mean, shape[1], 10)
    of_people = shrunk(people, known.rating - mean - of_items[items], shape[0], 15)
    return lambda rows: mean + of_people[rows.person] + of_items[rows.item]


def factorization(known, shape, rank, penalty):
    """Alternating least squares, with biases among the factors."""
    mean = known.rating.mean()
    seen, centred = matrix(known, shape), matrix(known, shape, (known.rating - mean).to_numpy())

    def solve(seen, centred, other):
        features = np.column_stack([np.ones(len(other)), other[:, 1:]])
        products = (features[:, :, None] * features[:, None, :]).reshape(len(other), -1)
        grams = (seen @ products).reshape(-1, rank + 1, rank + 1) + np.diag([5] + [penalty] * rank)
        pulls = centred @ features - seen @ (other[:, :1] * features)
        return np.linalg.solve(grams, pulls[..., None])[..., 0]

    items = np.random.default_rng(0).normal(0, 0.1, (shape[1], rank + 1))
    for _ in range(15):
        people = solve(seen, centred, items)
        items = solve(seen.T, centred.T, people)

    def predict(rows):
        own, other = people[rows.person], items[rows.item]
        return mean + own[:, 0] + other[:, 0] + (own[:, 1:] * other[:, 1:]).sum(axis=1)

    return predict


def ease(seen, penalty):
    """Through the people's products, since there are fewer of them than items."""
    rows = seen.toarray()
    inverse = np.linalg.solve(rows @ rows.T + penalty * np.eye(len(rows), dtype="f"), rows)
    weights = rows.T @ inverse
    weights /= 1 - np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights


def rmse(predicted, test):
    return np.sqrt(np.mean((np.clip(predicted, 0.5, 5) - test.rating.to_numpy()) ** 2))


def precision(best, test, shape):
    liked = matrix(test[test.rating >= LIKED], shape).toarray()
    return np.take_along_axis(liked, best, 1)[liked.any(axis=1)].mean()


def top_ten(scores, seen):
    return np.argpartition(np.where(seen.toarray() > 0, np.inf, -scores), 10)[:, :10]


def quality():
    ratings = load()
    shape = ratings.person.max() + 1, ratings.item.max() + 1
    known, test = split(ratings)
    known.to_csv(SCRATCH / "known.csv", index=False)
    pd.concat([known, test.assign(rating=None)]).to_csv(SCRATCH / "asked.csv", index=False)
    seconds = train(SCRATCH / "known.csv", "--ratings")
    rbm("impute", "m", SCRATCH / "asked.csv", "-o", SCRATCH / "out.csv")
    ours = rmse(pd.read_csv(SCRATCH / "out.csv").rating[len(known) :].to_numpy(), test)
    rbm("recommend", "m", SCRATCH / "known.csv", "-o", SCRATCH / "out.csv")
    best = pd.read_csv(SCRATCH / "out.csv").sort_values(["person", "rank"]).item.to_numpy()

    # The peers are tuned on a fifth of the known ratings.
    inner, valid = split(known)
    grid = [(rank, penalty) for rank in (10, 30) for penalty in (10, 14, 20)]
    tuned = min(grid, key=lambda each: rmse(factorization(inner, shape, *each)(valid), valid))

    def of_ease(known, held, penalty):
        seen = matrix(known, shape)
        return precision(top_ten(seen @ ease(seen, penalty), seen), held, shape)

    penalty = max((100, 300, 1000), key=lambda each: of_ease(inner, valid, each))
    seen = matrix(known, shape)
    popular = top_ten(np.tile(seen.sum(axis=0), (shape[0], 1)), seen)
    table("MovieLens", "RMSE", "Precision at 10")
    ranked = precision(best.reshape(-1, 10), test, shape)
    row(f"rbm, trained in {seconds:.0f} s", f"{ours:.3f}", f"{ranked:.3f}")
    row("Shrunk biases", f"{rmse(biases(known, shape)(test), test):.3f}", "")
    factored = rmse(factorization(known, shape, *tuned)(test), test)
    row("Matrix factorization, rank {} and penalty {}".format(*tuned), f"{factored:.3f}", "")
    row(f"EASE, penalty {penalty}", "", f"{of_ease(known, test, penalty):.3f}")
    row("The most popular items", "", f"{precision(popular, test, shape):.3f}")


def latency():
    ratings = load()
    shape = ratings.person.max() + 1, ratings.item.max() + 1
    client = Client()
    client.train("m", ratings, ratings=True)
    seen = matrix(ratings, shape)
    weights = ease(seen, 300)
    people = range(0, shape[0], 10)
    frames = [ratings[ratings.person == person] for person in people]
    histories = [dict(zip(each.item, each.rating, strict=True)) for each in frames]
    rows = [seen[[person]] for person in people]

    def milliseconds(call, inputs):
        once = min(timeit.repeat(lambda: list(map(call, inputs)), number=1, repeat=7))
        return f"{1000 * once / len(inputs):.2f}"

    table("One person's top ten", "Milliseconds")
    row("`recommend` of a dict", milliseconds(lambda each: client.recommend("m", each), histories))
    row("`recommend` of a frame", milliseconds(lambda each: client.recommend("m", each), frames))
    row(
        "EASE: a sparse row's product, and a sort",
        milliseconds(lambda each: np.argsort(-(each @ weights)[0])[:10], rows),
    )
    row("An empty call", milliseconds(lambda _: client.health(), rows))


def made_up(people, items, count):
    random = np.random.default_rng(0)
    tastes, traits = random.normal(size=(people, 4)), random.normal(size=(items, 4))
    who, what = random.integers(0, people, count), (items * random.random(count) ** 2).astype(int)
    liking = (tastes[who] * traits[what]).sum(axis=1) / 2 + random.normal(0, 0.5, count)
    return pd.DataFrame(
        {"person": who, "item": what, "rating": np.clip(np.round(3 + liking), 1, 5)}
    )


def scaling():
    table("Made-up ratings", "People", "Seconds a pass", "Default training", "Server's peak")
    for people, count in (10_000, 500_000), (100_000, 5_000_000):
        file = SCRATCH / "made_up.csv"
        made_up(people, 20_000, count).to_csv(file, index=False)
        short, long = (train(file, f"--ratings --hidden 160 --epochs {n}") for n in (5, 15))
        began = time.monotonic()
        rbm("train", "m", file, "--ratings")
        seconds = time.monotonic() - began
        status = Path(f"/proc/{os.environ['RBM_SERVER_PID']}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
        row(
            f"{count:,}",
            f"{people:,}",
            f"{(long - short) / 10:.2f}",
            f"{seconds:.0f} s",
            f"{peak:.0f} MB",
        )


for name in sys.argv[4:] or ["quality", "latency", "scaling"]:
    {"quality": quality, "latency": latency, "scaling": scaling}[name]()
