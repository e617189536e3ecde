"""Whether the published influence score goes with differences in status (the paper's 6.4).

Both functions take `influence`, the (dyad, category) scores of equation 4; `ends`, the (dyad, 2)
people a and b; and `status`, the (person, attribute) measures.
"""

import numpy as np
import pandas as pd

from accom_bayes.coordination.exchanges import dyad_clusters, ratio
from accom_bayes.coordination.tables import TOO_FEW_DYADS, Row, estimates_table
from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.clusters import MIN_CLUSTERS, Sums
from accom_bayes.inference.estimate import BOOTSTRAP, Estimate, as_family

FOLDS = 10
_MIN_DYADS = 5  # for a correlation


def correlations(
    influence: pd.DataFrame, ends: np.ndarray, status: pd.DataFrame, bootstrap: Bootstrap
) -> pd.DataFrame:
    """Pearson's r of y, a's influence on b, with x, a's status less b's; positive if status leads.

    Each dyad counts in both orders, so that r does not depend on who is called a. Both means are
    then 0, and r = sum(x y) / sqrt(sum(x^2) sum(y^2)).
    """
    rows, estimates = [], []
    for attribute, difference in _status_differences(ends, status).items():
        for category, scores in influence.items():
            known = (difference.notna() & scores.notna()).to_numpy()
            x, y = difference.to_numpy()[known], scores.to_numpy()[known]
            labels: Row = {"category": category, "attribute": attribute}
            row = labels | {"dyads": len(x)}
            rows.append(row)
            if len(x) < _MIN_DYADS or not (x.any() and y.any()):
                continue
            both = np.column_stack([x / np.abs(x).max(), y])  # scaled, so that no square overflows
            sums = Sums.of(dyad_clusters(ends[known]), both, both)
            row["estimate"] = _correlation(sums.total).item()
            if np.count_nonzero(x) < MIN_CLUSTERS:
                row["note"] = f"{TOO_FEW_DYADS} whose two people differ"
            else:
                draws = bootstrap.draws(_correlation, sums, lambda parts: parts[..., 0, :1])
                estimates.append(Estimate(draws[:, 0], BOOTSTRAP, labels))
    table = estimates_table(
        as_family(estimates), ["category", "attribute"], rows, ["dyads", "note"]
    )
    return table.assign(lower=table["lower"].clip(lower=-1), upper=table["upper"].clip(upper=1))


def prediction(
    influence: pd.DataFrame, ends: np.ndarray, status: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Cross-validated accuracy of a decision tree that names the more influential of two."""
    differences = _status_differences(ends, status).fillna(0).to_numpy()  # 0 where unknown
    order = rng.choice([-1, 1], len(ends))  # which of the two is named first
    seed = int(rng.integers(2**31))
    rows = []
    for category, scores in influence.items():
        decided = (scores.abs() > 1e-12).to_numpy()
        x, y = (order[:, None] * differences)[decided], (order * scores.to_numpy())[decided] > 0
        row = {"category": category, "dyads": len(y)}
        if x.size and min(y.sum(), (~y).sum()) >= FOLDS:
            accuracy, importance = _tree(x, y, seed)
            majority = max(y.mean(), 1 - y.mean())
            row |= {"accuracy": accuracy, "majority": majority, "gain": accuracy - majority}
            row["best_attribute"] = status.columns[importance.argmax()] if importance.any() else ""
        rows.append(row)
    columns = ["category", "dyads", "accuracy", "majority", "gain", "best_attribute"]
    return pd.DataFrame(rows, columns=columns).assign(method=f"{FOLDS}-fold cross-validation")


def _status_differences(ends: np.ndarray, status: pd.DataFrame) -> pd.DataFrame:
    """(dyad, attribute): a's value less b's."""
    a, b = (status.loc[side].to_numpy(float) for side in ends.T)
    return pd.DataFrame(a - b, columns=status.columns)


def _correlation(sums: np.ndarray) -> np.ndarray:
    """(..., 1) r from (..., 2, 2) sums of the products of x and y. It is 0 if either is all 0."""
    return ratio(sums[..., 0, 1:], np.sqrt((sums[..., 0, :1] * sums[..., 1, 1:]).clip(0)))


def _tree(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    """The cross-validated accuracy, and each attribute's importance in a tree of all the dyads."""
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.tree import DecisionTreeClassifier

    # The paper's C4.5 splits on entropy and prunes; a floor on leaves stands in for pruning.
    tree = DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=max(2, len(y) // 20), random_state=seed
    )
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    predicted = cross_val_predict(tree, x, y, cv=folds)
    return float(np.mean(predicted == y)), tree.fit(x, y).feature_importances_
