"""Whether the published influence score goes with differences in status (the paper's 6.4)."""

import numpy as np
import pandas as pd

from accom_bayes.coordination.exchanges import ratio
from accom_bayes.intervals import COLUMNS, t_interval

FOLDS = 10
_MIN_DYADS = 5


def correlations(influence: pd.DataFrame, ends: np.ndarray, status: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of a's influence on b with a's status less b's; positive if status leads.

    Each dyad counts in both orders, so r does not depend on who is called a. People are in many
    dyads, so the interval comes from leaving out one person at a time.
    """
    rows = []
    for attribute, gap in _gaps(ends, status).items():
        for category, scores in influence.items():
            known = (gap.notna() & scores.notna()).to_numpy()
            x, y = gap.to_numpy()[known], scores.to_numpy()[known]
            row = {"category": category, "attribute": attribute, "dyads": len(x)}
            if len(x) >= _MIN_DYADS and x.any() and y.any():
                row |= _jackknife(x / np.abs(x).max(), y, ends[known])
            rows.append(row)
    return pd.DataFrame(rows, columns=["category", "attribute", *COLUMNS, "dyads"])


def prediction(
    influence: pd.DataFrame, ends: np.ndarray, status: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Cross-validated accuracy of a decision tree that names the more influential of two."""
    gaps = _gaps(ends, status).fillna(0).to_numpy()  # no known difference
    order = rng.choice([-1, 1], len(ends))
    seed = int(rng.integers(2**31))
    rows = []
    for category, scores in influence.items():
        decided = (scores.abs() > 1e-12).to_numpy()
        x, y = (order[:, None] * gaps)[decided], (order * scores.to_numpy())[decided] > 0
        row = {"category": category, "dyads": len(y)}
        if x.size and min(y.sum(), (~y).sum()) >= FOLDS:
            accuracy, importance = _tree(np.ascontiguousarray(x, np.float32), y, seed)
            majority = max(y.mean(), 1 - y.mean())
            row |= {"accuracy": accuracy, "majority": majority, "gain": accuracy - majority}
            row["best_attribute"] = status.columns[importance.argmax()] if importance.any() else ""
        rows.append(row)
    columns = ["category", "dyads", "accuracy", "majority", "gain", "best_attribute"]
    return pd.DataFrame(rows, columns=columns)


def _gaps(ends: np.ndarray, status: pd.DataFrame) -> pd.DataFrame:
    a, b = (status.loc[side].to_numpy(float) for side in ends.T)
    return pd.DataFrame(a - b, columns=status.columns)


def _jackknife(x: np.ndarray, y: np.ndarray, ends: np.ndarray) -> dict[str, float]:
    people, person = np.unique(ends.ravel(), return_inverse=True)
    products = np.array([x * y, x * x, y * y])
    totals = products.sum(axis=1)
    rest = totals[:, None] - [np.bincount(person, np.repeat(row, 2)) for row in products]
    volume = rest[1] * rest[2]
    # Undefined, and so no interval, where one person carries all of a difference.
    volume[volume < 1e-12 * totals[1] * totals[2]] = 0
    without = ratio(rest[0], np.sqrt(volume), np.nan)
    sd = np.sqrt((len(people) - 1) * without.var())
    row = t_interval(totals[0] / np.sqrt(totals[1] * totals[2]), sd, len(people) - 1)
    return row | {end: float(np.clip(row[end], -1, 1)) for end in ("lower", "upper")}


def _tree(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    # The paper's C4.5 splits on entropy and prunes; a floor on leaves stands in for pruning.
    tree = DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=max(2, len(y) // 20), random_state=seed
    )
    # Dealt out class by class, so that every fold has the same majority.
    fold = np.argsort(np.lexsort((np.random.default_rng(seed).random(len(y)), y))) % FOLDS
    right = 0
    with config_context(skip_parameter_validation=True):  # checks took most of the time
        for test in fold == np.arange(FOLDS)[:, None]:
            tree.fit(x[~test], y[~test], check_input=False)
            right += np.sum(tree.predict(x[test], check_input=False) == y[test])
    return float(right / len(y)), tree.fit(x, y).feature_importances_
