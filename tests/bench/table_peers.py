"""scikit-learn's ways to fill the holes of a test table, having seen a training table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

Frame = Any


def numbers_of(table: Frame) -> list[str]:
    return list(table.select_dtypes("number"))


def with_dummies(imputer: Any, train: Frame, test: Frame) -> Frame:
    """On standardized numbers and one-hot categories, of which the highest wins."""
    both, numbers = pandas.concat([train, test], ignore_index=True), numbers_of(train)
    mean, deviation = train[numbers].mean(), train[numbers].std().replace(0, 1)
    parts = {"": (both[numbers] - mean) / deviation}
    for name in both.columns.difference(numbers):
        parts[name] = pandas.get_dummies(both[name], dtype=float).mask(both[name].isna())
    wide = pandas.concat(parts, axis=1)
    filled = imputer.fit(wide.to_numpy()[: len(train)]).transform(wide.to_numpy()[len(train) :])
    wide = pandas.DataFrame(filled, columns=wide.columns)
    result = wide[""] * deviation + mean
    for name in both.columns.difference(numbers):
        result[name] = wide[name].idxmax(axis=1)
    return result


def with_forests(train: Frame, test: Frame) -> Frame:
    """Three rounds of 30 trees a column, from the means and the most common categories."""
    both, numbers = pandas.concat([train, test], ignore_index=True), numbers_of(train)
    holes, is_train = both.isna(), np.arange(len(both)) < len(train)
    filled = both.fillna(train[numbers].mean()).fillna(train.mode().iloc[0])
    for _ in range(3):
        for name in both:
            others = pandas.get_dummies(filled.drop(columns=name))
            kind = RandomForestRegressor if name in numbers else RandomForestClassifier
            known = is_train & ~holes[name]
            forest = kind(30, random_state=0).fit(others[known], both[name][known])
            filled.loc[holes[name], name] = forest.predict(others[holes[name]])
    return filled[~is_train].reset_index(drop=True)


IMPUTERS: dict[str, Callable[[Frame, Frame], Frame]] = {
    "KNNImputer": lambda *tables: with_dummies(KNNImputer(n_neighbors=10), *tables),
    "IterativeImputer": lambda *tables: with_dummies(IterativeImputer(random_state=0), *tables),
    "Random forests": with_forests,
}
